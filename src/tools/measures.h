#pragma once

// How far one result is from another, for each task.

#include <cstdint>
#include <vector>

#include "ops/spatial/suppression.h"
#include "whimbrel/tensor.h"

namespace whimbrel::tools {

/// Sums, which add up over samples.
struct Tally {
  double answers = 0;
  double lost = 0;  ///< The answers that changed, or how much they did.
  /// The loss to expect of other samples with errors of this size. It varies less than `lost`.
  double at_risk = 0;
  double squared_distance = 0;  ///< Relative, for each sample.
  double samples = 0;
  double second = 0;  ///< Classes: the best one kept in the top five. Boxes: those that were lost.
  double third = 0;   ///< Classes: the top five's shared part. Boxes: those that were added.

  Tally& operator+=(const Tally& other);
  double agreement() const { return answers > 0 ? 1 - lost / answers : 1; }
};

struct Detection {
  Box box;
  float score = 1;
  int64_t label = 0;
};

inline bool is_probability(float number) { return number >= 0 && number <= 1; }

/// The axis of a tensor of scores that runs over the classes: the second for maps, else the last.
size_t class_axis(const Extents& shape);
/// The best class of each position.
std::vector<int64_t> best_classes(const Tensor& scores);

// Tensors of other shapes, and numbers that are finite only in `expected`, lose every answer.
Tally tally_classes(const Tensor& expected, const Tensor& actual);
/// For classes that are sorted already, the best first.
Tally tally_ranked(const Tensor& expected, const Tensor& actual);
Tally tally_decisions(const Tensor& expected, const Tensor& actual, double threshold);
Tally tally_embeddings(const Tensor& expected, const Tensor& actual);
Tally tally_values(const Tensor& expected, const Tensor& actual);
Tally tally_boxes(std::vector<Detection> expected, std::vector<Detection> actual, double overlap);

/// The squared relative L2 distance of f32 tensors, up to 1.
double squared_distance(const Tensor& expected, const Tensor& actual);

}  // namespace whimbrel::tools
