#pragma once

// From a detector's outputs to detections: boxes, f32[n,4]; scores, f32[n]; and labels, i64[n].
//
// A box is x0, y0, x1, y1, clipped to the picture. Behind `Graph::prepend` it is in pixels of the
// upright original, whatever was done to that on the way in. Otherwise "geometry" may be the
// picture's height and width, as integers; and without it the units are those of `size`.
//
// A decoder takes one picture, with or without a batch axis, and gives each box its best class.

#include <cstdint>
#include <vector>

#include "whimbrel/op.h"

namespace WHIMBREL_PUBLIC whimbrel {
namespace transforms {

enum class BoxFormat : uint8_t {
  xyxy,  ///< Left, top, right, bottom.
  yxyx,  ///< Top, left, bottom, right.
  xywh,  ///< The centre, then width and height.
  yxhw,  ///< The same with y first.
};

/// What turns a model's numbers into scores.
enum class Scoring : uint8_t { none, sigmoid, softmax };

/// For models that give finished boxes. Inputs: boxes, [n,4]; scores, [n] or [n,classes];
/// optionally labels, [n], and the count of rows that hold a box.
struct DecodeCorners {
  BoxFormat format = BoxFormat::xyxy;
  Scoring scoring = Scoring::none;
  /// Classes that are no objects. Negative ones count from the end.
  std::vector<int64_t> background{};
  /// The height and width of the model's input in the boxes' units, or one number for both.
  std::vector<int64_t> size{1};
  WHIMBREL_OPERATOR(DecodeCorners, format, scoring, background, size)

  static constexpr Traits traits{.min_inputs = 2,
                                 .max_inputs = 5,
                                 .input_names = "boxes, scores, labels, count, geometry",
                                 .output_names = "boxes, scores, labels"};
  static size_t output_count() { return 3; }
  static std::vector<Type> takes();
  std::vector<Type> infer(const Inputs& in) const;
  std::vector<Datum> compute(std::span<const Datum> in) const;
};

/// For models that give offsets from anchors, as SSD and BlazeFace do. Inputs: offsets, [n,4] or
/// wider; scores, [n] or [n,classes]. A centre is anchor's centre + offset / scale * anchor's side.
struct DecodeAnchors {
  /// Anchors of side 1 in the middle of each cell of square grids, row by row: for each grid, the
  /// cells along its side and then the anchors in each cell.
  std::vector<int64_t> grids{};
  /// In the order of the offsets, or one for all.
  std::vector<double> scales{1};
  Scoring scoring = Scoring::none;
  BoxFormat format = BoxFormat::xywh;
  /// Sides are given as logarithms.
  bool exponential = false;
  /// In the place of grids: x, y, width and height of each anchor, as fractions of the picture.
  std::vector<double> anchors{};
  std::vector<int64_t> background{};
  WHIMBREL_OPERATOR(DecodeAnchors, grids, scales, scoring, format, exponential, anchors, background)

  static constexpr Traits traits{.min_inputs = 2,
                                 .max_inputs = 3,
                                 .input_names = "boxes, scores, geometry",
                                 .output_names = "boxes, scores, labels"};
  static size_t output_count() { return 3; }
  static std::vector<Type> takes() { return DecodeCorners::takes(); }
  std::vector<Type> infer(const Inputs& in) const;
  std::vector<Datum> compute(std::span<const Datum> in) const;
};

/// What the channels of a cell hold, before those of the classes.
enum class GridStyle : uint8_t {
  yolov2,      ///< For each anchor: raw x, y, width, height and objectness. Classes by softmax.
  yolov3,      ///< The same, with classes by sigmoid.
  fastestdet,  ///< Objectness as a probability, then raw x, y, width and height.
  yolov5,      ///< As yolov3, but a centre may leave its cell, and sides are squared sigmoids.
};

/// For models that predict for each cell of a grid. Input: [channels,rows,columns], or as
/// YOLOv5's heads give it, with its batch axis: [1,anchors,rows,columns,channels of one anchor].
struct DecodeGrid {
  GridStyle style = GridStyle::yolov3;
  /// The width and height of each of YOLO's anchors, in cells.
  std::vector<double> anchors{1, 1};
  WHIMBREL_OPERATOR(DecodeGrid, style, anchors)

  static constexpr Traits traits{
      .max_inputs = 2, .input_names = "grid, geometry", .output_names = "boxes, scores, labels"};
  static size_t output_count() { return 3; }
  static std::vector<Type> takes();
  std::vector<Type> infer(const Inputs& in) const;
  std::vector<Datum> compute(std::span<const Datum> in) const;
};

/// How a model that decodes its own grids lists the candidates.
enum class CandidateStyle : uint8_t {
  yolov5,  ///< [n,5+classes]: the centre, width and height, objectness, and the classes' scores.
  yolov8,  ///< [4+classes,n]: the same without objectness, in columns.
};

/// For models that give boxes and scores in one tensor, as the usual exports of YOLO do.
struct DecodeCandidates {
  CandidateStyle style = CandidateStyle::yolov5;
  /// The height and width of the model's input in the boxes' units, or one number for both.
  std::vector<int64_t> size{1};
  WHIMBREL_OPERATOR(DecodeCandidates, style, size)

  static constexpr Traits traits{.max_inputs = 2,
                                 .input_names = "candidates, geometry",
                                 .output_names = "boxes, scores, labels"};
  static size_t output_count() { return 3; }
  static std::vector<Type> takes();
  std::vector<Type> infer(const Inputs& in) const;
  std::vector<Datum> compute(std::span<const Datum> in) const;
};

/// Keeps the detections that have at least this score.
struct Threshold {
  double score = 0.5;
  WHIMBREL_OPERATOR(Threshold, score)

  static constexpr Traits traits{.min_inputs = 3,
                                 .input_names = "boxes, scores, labels",
                                 .output_names = "boxes, scores, labels"};
  static size_t output_count() { return 3; }
  static std::vector<Type> takes();
  std::vector<Type> infer(const Inputs& in) const;
  std::vector<Datum> compute(std::span<const Datum> in) const;
};

/// Takes up to `most` detections from the best down. It skips one whose intersection over union
/// with a better one of its class, or `across_classes` of any, is above `overlap`.
struct Nms {
  double overlap = 0.5;
  int64_t most = 100;
  bool across_classes = false;
  WHIMBREL_OPERATOR(Nms, overlap, most, across_classes)

  static constexpr Traits traits = Threshold::traits;
  static size_t output_count() { return 3; }
  static std::vector<Type> takes() { return Threshold::takes(); }
  std::vector<Type> infer(const Inputs& in) const;
  std::vector<Datum> compute(std::span<const Datum> in) const;
};

}  // namespace transforms
}  // namespace WHIMBREL_PUBLIC whimbrel
