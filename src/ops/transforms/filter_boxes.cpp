#include <algorithm>
#include <cmath>
#include <map>

#include "core/check.h"
#include "ops/transforms/detection_list.h"
#include "whimbrel/ops/detections.h"
#include "whimbrel/ops/regions.h"

namespace whimbrel::transforms {
namespace {

void check_detections(const Type& boxes, const Type& scores, const Type& labels) {
  const Dim count = boxes.rank() > 0 ? boxes.shape[0] : Dim::unknown();
  const auto is = [](const Type& type, DType dtype, const Shape& shape) {
    return type.is_tensor() && type.dtype == dtype && may_equal(type.shape, shape);
  };
  require(is(boxes, DType::f32, {count, 4}) && is(scores, DType::f32, {count}) &&
              is(labels, DType::i64, {count}),
          "expected f32[n,4], f32[n] and i64[n], as a decoder gives, but found {}, {} and {}",
          boxes, scores, labels);
}

struct Detections {
  explicit Detections(std::span<const Datum> in) {
    check_detections(Type::of(in[0].tensor()), Type::of(in[1].tensor()), Type::of(in[2].tensor()));
    boxes = in[0].tensor().values<float>();
    scores = in[1].tensor().values<float>();
    labels = in[2].tensor().values<int64_t>();
  }

  std::vector<Datum> select(std::span<const int64_t> rows) const {
    DetectionList list;
    for (const int64_t row : rows) {
      const std::span box = boxes.subspan(4 * row);
      list.add({box[0], box[1], box[2], box[3]}, scores[row], labels[row]);
    }
    return list.results();
  }

  std::span<const float> boxes;
  std::span<const float> scores;
  std::span<const int64_t> labels;
};

}  // namespace

std::vector<Type> Threshold::takes() { return DetectionList::types(); }

std::vector<Type> Threshold::infer(const Inputs& in) const {
  require(!std::isnan(score), "the threshold is not a number");
  check_detections(in[0], in[1], in[2]);
  return DetectionList::types();
}

std::vector<Datum> Threshold::compute(std::span<const Datum> in) const {
  const Detections all(in);
  std::vector<int64_t> kept;
  for (int64_t row = 0; row < std::ssize(all.scores); ++row) {
    if (all.scores[row] >= static_cast<float>(score)) kept.push_back(row);
  }
  return all.select(kept);
}

std::vector<Type> Nms::infer(const Inputs& in) const {
  require(overlap >= 0 && overlap <= 1, "the overlap {} is not from 0 to 1", overlap);
  require(most > 0, "expected `most` to be at least 1, but found {}", most);
  check_detections(in[0], in[1], in[2]);
  return DetectionList::types();
}

std::vector<Datum> Nms::compute(std::span<const Datum> in) const {
  const Detections all(in);
  std::map<int64_t, std::vector<int64_t>> rivals;
  for (int64_t row = 0; row < std::ssize(all.labels); ++row) {
    rivals[across_classes ? 0 : all.labels[row]].push_back(row);
  }
  std::vector<int64_t> kept;
  for (const auto& [label, rows] : rivals) {
    const std::vector<Datum> group = all.select(rows);
    const std::vector<Datum> arguments{group[0].tensor().reshaped({1, std::ssize(rows), 4}),
                                       group[1].tensor().reshaped({1, 1, std::ssize(rows)}),
                                       Tensor::scalar(most), Tensor::scalar(overlap)};
    const Tensor taken = NonMaxSuppression{}.compute(arguments)[0].tensor();
    for (int64_t i = 0; i < taken.shape()[0]; ++i)
      kept.push_back(rows[taken.integer_at(3 * i + 2)]);
  }
  std::ranges::sort(kept, {}, [&](int64_t row) { return std::pair(-all.scores[row], row); });
  kept.resize(std::min(std::ssize(kept), most));
  return all.select(kept);
}

}  // namespace whimbrel::transforms
