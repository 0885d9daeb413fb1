#pragma once

#include <cstdint>
#include <vector>

#include "whimbrel/op.h"

namespace WHIMBREL_PUBLIC whimbrel {

/// The end of an SSD detector: decodes boxes, and takes the best that do not overlap.
///
/// Inputs: f32 offsets, [batch, boxes, 4 or more], which over `scales` move the centre (y, x) and
/// the logarithm of the size (height, width) of their anchors; scores, [batch, boxes, `classes`],
/// perhaps after a column for the background; f32 anchors, [boxes, 4], as centre and size. Integer
/// scores stand for (score - `score_zero_point`) * `score_scale`.
///
/// Outputs, all f32, with `max_detections` * `classes_per_detection` rows, best first and then
/// zeros: boxes as top, left, bottom and right; classes; scores; and [batch] counts.
///
/// Each box competes once, with its best score, and gives a row for each of its best
/// `classes_per_detection`. With `per_class`, it competes within each class, and gives one row.
struct DetectionPostProcess {
  int64_t classes = 1;
  int64_t max_detections = 10;
  int64_t classes_per_detection = 1;
  bool per_class = false;
  int64_t detections_per_class = 100;
  double score_threshold = 0;
  double overlap_threshold = 0.5;
  std::vector<double> scales{10, 10, 5, 5};
  double score_scale = 1;
  int64_t score_zero_point = 0;
  WHIMBREL_OPERATOR(DetectionPostProcess, classes, max_detections, classes_per_detection, per_class,
                    detections_per_class, score_threshold, overlap_threshold, scales, score_scale,
                    score_zero_point)

  static constexpr Traits traits{.min_inputs = 3, .any_rank = true};
  static size_t output_count() { return 4; }
  std::vector<Type> infer(const Inputs& in) const;
  std::vector<Datum> compute(std::span<const Datum> in) const;
};

}  // namespace WHIMBREL_PUBLIC whimbrel
