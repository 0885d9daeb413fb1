#include "whimbrel/ops/detection_post_process.h"

#include <cmath>
#include <functional>

#include "core/check.h"
#include "ops/spatial/suppression.h"
#include "whimbrel/validate.h"

namespace whimbrel {
namespace {

struct Detection {
  Candidate candidate;
  int64_t label;
};

// One picture. Only the boxes that get their turn are decoded.
template <class Score>
class Detector {
 public:
  Detector(const DetectionPostProcess& op, std::span<const Datum> in, int64_t picture)
      : op_(op),
        count_(in[0].tensor().shape()[1]),
        offset_width_(in[0].tensor().shape()[2]),
        score_width_(in[1].tensor().shape()[2]),
        offsets_(in[0].tensor().data<float>() + picture * count_ * offset_width_),
        scores_(in[1].tensor().data<Score>() + picture * count_ * score_width_),
        anchors_(in[2].tensor().data<float>()) {}

  std::array<float, 4> corners_of(int64_t box) const {
    const float* offset = offsets_ + box * offset_width_;
    const float* anchor = anchors_ + box * 4;
    std::array<float, 4> corners{};
    for (size_t axis = 0; axis < 2; ++axis) {
      const double size = anchor[axis + 2];
      const auto centre = static_cast<float>(offset[axis] / op_.scales[axis] * size + anchor[axis]);
      const auto half =
          static_cast<float>(std::exp(offset[axis + 2] / op_.scales[axis + 2]) * size / 2);
      corners[axis] = centre - half;
      corners[axis + 2] = centre + half;
    }
    return corners;
  }

  // Of equal scores, the lower class comes first.
  std::vector<Detection> within_each_class() const {
    std::vector<Detection> found;
    const int64_t most = std::min(op_.detections_per_class, op_.max_detections);
    for (int64_t label = 0; label < op_.classes; ++label) {
      for (const Candidate& taken :
           best_boxes(most, [&](int64_t box) { return row_of(box)[label]; })) {
        found.push_back({taken, label});
      }
    }
    std::ranges::stable_sort(found, std::greater(),
                             [](const Detection& one) { return one.candidate.score; });
    found.resize(std::min(std::ssize(found), op_.max_detections));
    return found;
  }

  std::vector<Detection> across_classes() const {
    const auto best_score = [&](int64_t box) {
      Score best = row_of(box)[0];
      for (const Score score : row_of(box)) best = std::max(best, score);
      return best;
    };
    std::vector<Detection> found;
    for (const Candidate& taken : best_boxes(op_.max_detections, best_score)) {
      std::vector<Candidate> labels;
      for (const Score score : row_of(taken.box)) {
        labels.push_back({std::fmax(real(score), -INFINITY), std::ssize(labels)});
      }
      std::sort(labels.rbegin(), labels.rend());
      labels.resize(op_.classes_per_detection, {0, -1});
      for (const auto& [score, label] : labels) found.push_back({{score, taken.box}, label});
    }
    return found;
  }

 private:
  std::span<const Score> row_of(int64_t box) const {
    return {scores_ + (box + 1) * score_width_ - op_.classes, static_cast<size_t>(op_.classes)};
  }

  float real(Score score) const {
    return (static_cast<float>(score) - static_cast<float>(op_.score_zero_point)) *
           static_cast<float>(op_.score_scale);
  }

  template <class ScoreOf>
  std::vector<Candidate> best_boxes(int64_t most, ScoreOf score_of) const {
    std::vector<Candidate> candidates;
    for (int64_t box = 0; box < count_; ++box) {
      const float score = real(score_of(box));
      if (score >= static_cast<float>(op_.score_threshold)) candidates.push_back({score, box});
    }
    return suppress(candidates, most, static_cast<float>(op_.overlap_threshold),
                    [&](int64_t box) { return Box(corners_of(box).data(), false); });
  }

  const DetectionPostProcess& op_;
  int64_t count_;
  int64_t offset_width_;
  int64_t score_width_;
  const float* offsets_;
  const Score* scores_;
  const float* anchors_;
};

template <class Score>
void detect(const DetectionPostProcess& op, std::span<const Datum> in, std::span<Tensor> out) {
  for (int64_t picture = 0; picture < out[3].size(); ++picture) {
    const Detector<Score> detector(op, in, picture);
    const std::vector<Detection> found =
        op.per_class ? detector.within_each_class() : detector.across_classes();
    int64_t row = picture * out[1].shape()[1];
    for (const auto& [candidate, label] : found) {
      if (label >= 0) {
        std::ranges::copy(detector.corners_of(candidate.box), out[0].data<float>() + 4 * row);
        out[1].data<float>()[row] = static_cast<float>(label);
        out[2].data<float>()[row] = candidate.score;
      }
      ++row;
    }
    const int64_t count = std::ssize(found) / (op.per_class ? 1 : op.classes_per_detection);
    out[3].data<float>()[picture] = static_cast<float>(count);
  }
}

std::vector<Type> output_types(const DetectionPostProcess& op, const Type& offsets,
                               const Type& scores, const Type& anchors) {
  validate_dtype(offsets, {DType::f32}, "offsets");
  validate_dtype(scores, {DType::f32, DType::u8, DType::i8, DType::i16}, "scores");
  validate_dtype(anchors, {DType::f32}, "anchors");
  validate_rank(offsets, 3, "offsets");
  const Shape shape = offsets.shape.is_ranked() ? offsets.shape : std::vector(3, Dim::unknown());
  const Dim& batch = shape[0];
  const Dim& boxes = shape[1];
  require(may_equal(min(shape[2], 4), 4) && may_equal(anchors.shape, {boxes, 4}),
          "the offsets {} do not fit the anchors {}", offsets, anchors);
  require(may_equal(scores.shape, {batch, boxes, op.classes}) ||
              may_equal(scores.shape, {batch, boxes, op.classes + 1}),
          "the scores {} do not fit {} boxes and {} classes", scores, boxes, op.classes);
  const int64_t rows = op.max_detections * op.classes_per_detection;
  return {{DType::f32, {batch, rows, 4}},
          {DType::f32, {batch, rows}},
          {DType::f32, {batch, rows}},
          {DType::f32, {batch}}};
}

}  // namespace

std::vector<Type> DetectionPostProcess::infer(const Inputs& in) const {
  constexpr int64_t most = 1 << 24;  // as far as f32 counts
  for (const int64_t count :
       {classes, max_detections, classes_per_detection, detections_per_class}) {
    require(count > 0 && count <= most, "expected counts from 1 to {}, but found {}", most, count);
  }
  require(max_detections * classes_per_detection <= most, "it may give at most {} rows", most);
  require(overlap_threshold > 0 && overlap_threshold <= 1,
          "expected an overlap above 0 and up to 1, but found {}", overlap_threshold);
  validate_count(scales.size(), 4, 4, "scales");
  require(score_scale > 0, "expected a positive scale of scores, but found {}", score_scale);
  return output_types(*this, in[0], in[1], in[2]);
}

std::vector<Datum> DetectionPostProcess::compute(std::span<const Datum> in) const {
  const auto type = [&](size_t index) { return Type::of(in[index].tensor()); };
  std::vector<Tensor> out;
  for (const Type& output : output_types(*this, type(0), type(1), type(2))) {
    out.push_back(Tensor::zeros(output.dtype, output.shape.extents()));
  }
  switch (type(1).dtype) {
    case DType::u8: detect<uint8_t>(*this, in, out); break;
    case DType::i8: detect<int8_t>(*this, in, out); break;
    case DType::i16: detect<int16_t>(*this, in, out); break;
    default: detect<float>(*this, in, out);
  }
  return {out.begin(), out.end()};
}

}  // namespace whimbrel
