#pragma once

// The layers of Caffe's SSD and of Faster R-CNN that make and choose boxes, all in f32. A box is
// left, top, right, bottom. Pairs of numbers are horizontal, then vertical.

#include <cstdint>
#include <vector>

#include "whimbrel/ops/nn.h"

namespace WHIMBREL_PUBLIC whimbrel {

/// The boxes around each pixel of a feature map, as fractions of the picture. Inputs: the map and
/// the picture, of which only the shapes count. The output is [1, 2, boxes * 4]: boxes, variances.
///
/// For each of `min_sizes` there is a square of that side; a square whose side is the geometric
/// mean with its entry in `max_sizes`; and a box of its area in each of `aspect_ratios`.
struct PriorBox {
  std::vector<double> min_sizes{};
  std::vector<double> max_sizes{};
  std::vector<double> aspect_ratios{};
  bool flip = true;  ///< Each ratio is followed by its reciprocal.
  bool clip = false;
  std::vector<double> variances{0.1};  ///< One, or four.
  std::vector<double> steps{};         ///< By default the picture's size over the map's.
  double offset = 0.5;
  std::vector<int64_t> image_size{};  ///< By default the picture's.
  Layout layout = Layout::channels_first;
  WHIMBREL_OPERATOR(PriorBox, min_sizes, max_sizes, aspect_ratios, flip, clip, variances, steps,
                    offset, image_size, layout)

  static constexpr Traits traits{.min_inputs = 2};
  Type infer(const Inputs& in) const;
  Value decompose(Builder& builder, std::span<const Value> in) const;
};

/// What a location says about its prior.
enum class BoxCoding : uint8_t {
  centre_size,  ///< The shift of its centre in units of its size, and the logarithm of its growth.
  corner,       ///< The shifts of its corners.
  corner_size,  ///< The same, in units of its size.
};

/// Inputs: locations, [batch, priors * 4], or one for each class without `share_location`;
/// confidences, [batch, priors * classes]; the output of PriorBox. Of each class, the `top_k` best
/// boxes above the threshold go through non-maximum suppression. The `keep_top_k` best of each
/// picture are given, best first, as [detections, 7]: picture, class, score, box. A limit or a
/// `background` of -1 means none.
struct DetectionOutput {
  int64_t classes = 2;
  int64_t background = 0;
  BoxCoding coding = BoxCoding::centre_size;
  bool share_location = true;
  bool variance_encoded_in_target = false;
  double confidence_threshold = 0;
  double nms_threshold = 0.45;
  int64_t top_k = -1;
  int64_t keep_top_k = -1;
  /// Each box that a class keeps multiplies its `nms_threshold` by this, while that is above 0.5.
  double eta = 1;
  WHIMBREL_OPERATOR(DetectionOutput, classes, background, coding, share_location,
                    variance_encoded_in_target, confidence_threshold, nms_threshold, top_k,
                    keep_top_k, eta)

  static constexpr Traits traits{.min_inputs = 3};
  Type infer(const Inputs& in) const;
  Value decompose(Builder& builder, std::span<const Value> in) const;
};

/// Moves and resizes boxes, and clips them to the picture. Inputs: boxes, [count, 4], in pixels and
/// with both edges included; deltas, [count, classes * 4], coded as `centre_size` and multiplied by
/// `weights`. The output has the shape of the deltas.
struct BoundingBoxTransform {
  std::vector<int64_t> image_size{};
  double scale = 1;          ///< The boxes and the picture's size are divided by it first.
  bool apply_scale = false;  ///< The result is multiplied by it again.
  std::vector<double> weights{1, 1, 1, 1};
  bool correct_transform_coords = false;  ///< Takes one pixel off the right and bottom edges.
  double max_log_growth = 4.135166556742356;
  WHIMBREL_OPERATOR(BoundingBoxTransform, image_size, scale, apply_scale, weights,
                    correct_transform_coords, max_log_growth)

  static constexpr Traits traits{.min_inputs = 2};
  Type infer(const Inputs& in) const;
  Value decompose(Builder& builder, std::span<const Value> in) const;
};

/// Inputs: a map of scores with a channel for each anchor; a map of deltas with four; the anchors
/// of the first pixel, [anchors, 4]. Of each picture, the `pre_nms_top_n` best anchors are
/// transformed, those with a side under `min_size * image_scale` are dropped, and at most
/// `post_nms_top_n` come out of non-maximum suppression. A limit of -1 means none. The output is
/// [proposals, 6]: picture, box, score.
struct GenerateProposals {
  std::vector<int64_t> image_size{};
  double image_scale = 1;
  double spatial_scale = 1;  ///< The map's size over the picture's.
  int64_t pre_nms_top_n = 6000;
  int64_t post_nms_top_n = 300;
  double nms_threshold = 0.7;
  double min_size = 16;
  Layout layout = Layout::channels_first;
  WHIMBREL_OPERATOR(GenerateProposals, image_size, image_scale, spatial_scale, pre_nms_top_n,
                    post_nms_top_n, nms_threshold, min_size, layout)

  static constexpr Traits traits{.min_inputs = 3};
  Type infer(const Inputs& in) const;
  Value decompose(Builder& builder, std::span<const Value> in) const;
};

}  // namespace WHIMBREL_PUBLIC whimbrel
