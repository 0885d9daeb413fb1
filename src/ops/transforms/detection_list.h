#pragma once

#include <cstdint>
#include <vector>

#include "ops/transforms/geometry.h"
#include "whimbrel/datum.h"

namespace whimbrel::transforms {

/// Collects the three outputs of an operator that gives detections.
class DetectionList {
 public:
  static std::vector<Type> types() {
    const Dim count = Dim::unknown();
    return {{DType::f32, {count, 4}}, {DType::f32, {count}}, {DType::i64, {count}}};
  }

  void add(const Corners& box, double score, int64_t label) {
    boxes_.insert(boxes_.end(), box.begin(), box.end());
    scores_.push_back(static_cast<float>(score));
    labels_.push_back(label);
  }

  std::vector<Datum> results() const {
    return {Tensor::of({std::ssize(scores_), 4}, boxes_), Tensor::of(scores_), Tensor::of(labels_)};
  }

 private:
  std::vector<float> boxes_;
  std::vector<float> scores_;
  std::vector<int64_t> labels_;
};

}  // namespace whimbrel::transforms
