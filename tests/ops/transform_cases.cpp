// Generic transforms, those that follow a model, and what joins them to it.

#include "ops/cases.h"
#include "whimbrel/ops/chaining.h"
#include "whimbrel/ops/detections.h"
#include "whimbrel/ops/transforms.h"
#include "whimbrel/ops/vision_tracing.h"

namespace whimbrel::test {
namespace {

void generic_cases(Cases& cases, Sampler& random) {
  const Tensor integers = random({9}, 0, 4, DType::i64);
  cases.push_back({transforms::OneHot{5, 0.1}, {integers}});
  cases.push_back({transforms::Slice{.starts = {1, -1}, .steps = {2, -1}}, {random({5, 7})}});
  cases.push_back({transforms::Concatenate{0, {1}, {2, 3}}, {integers, integers}});
  cases.push_back({transforms::PadEnd{{3, -1, 21}, 0.5}, {random({2, 3, 19})}});
  cases.push_back({transforms::Fill{3}, {integers}});
  cases.push_back({transforms::Mask{transforms::Relation::not_equal, 2}, {integers}});
  cases.push_back({transforms::Mask{transforms::Relation::greater, 0, DType::f32}, {random({37})}});
  cases.push_back({transforms::Duplicate{}, {integers}});
  cases.push_back({transforms::Unique{}, {integers}});
  cases.push_back({transforms::Stack{}, {Sequence{random({2, 3}), random({2, 3})}}});
  cases.push_back({NameExtents{2, {Dim::symbol("n"), Dim::symbol("n")}}, {integers, integers}});
  cases.push_back({IsSet{}, {Tensor::scalar(true)}});
}

void after_model_cases(Cases& cases, Sampler& random) {
  cases.push_back({transforms::TopK{3}, {random({2, 37})}});
  cases.push_back({transforms::MeanPool{}, {random({2, 5, 37})}});
  cases.push_back({transforms::MeanPool{}, {random({2, 5, 37}), random({2, 5}, 0, 2, DType::i64)}});
  cases.push_back({transforms::L2Normalize{}, {random({3, 37})}});

  const Tensor boxes = random({12, 4}, 0, 1);
  const Tensor size = Tensor::of<int64_t>({48, 64});
  cases.push_back({transforms::DecodeCorners{}, {boxes, random({12, 3}), {}, {}, size}});
  cases.push_back({transforms::DecodeAnchors{{2, 3}}, {boxes, random({12, 3}), size}});
  cases.push_back({transforms::DecodeGrid{}, {random({1, 7, 3, 4})}});
  cases.push_back({transforms::DecodeCandidates{}, {random({1, 12, 7})}});
  const std::vector<Datum> detections{boxes, random({12}, 0, 1), random({12}, 0, 2, DType::i64)};
  cases.push_back({transforms::Threshold{}, detections});
  cases.push_back({transforms::Nms{0.1}, detections});
#ifdef WHIMBREL_VISION
  cases.push_back({vision::TraceGeometry{vision::Resize(8)}, {size}});
#endif
}

}  // namespace

std::vector<Topic> transform_topics() {
  return {
      {"signals", signal_cases}, {"generic", generic_cases}, {"after_model", after_model_cases}};
}

}  // namespace whimbrel::test
