#include "ops/cases.h"
#include "whimbrel/graph.h"
#include "whimbrel/ops/activation.h"
#include "whimbrel/ops/control.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel::test {
namespace {

Tensor list(const std::vector<int64_t>& values) { return Tensor::of(values); }

void shapes(Cases& cases, Sampler& random) {
  const Dim n = Dim::symbol("n");
  const auto scalar = Tensor::scalar<int64_t>;
  cases = {
      {ShapeOf{}, {random({2, 0, 3})}},
      {ShapeOf{1, -1}, {random({2, 5, 3})}},
      {Dimensions{{n * 2 + 1, 7}, {2}, DType::i64, {"n"}, {1}}, {random({2, 5})}},
      {Reshape{}, {random({2, 3, 5}), list({0, -1})}},
      {Reshape{true}, {random({3, 2, 0}), list({0, 0, 3})}},
      {Flatten{2}, {random({2, 3, 5})}},
      {Squeeze{}, {random({1, 3, 1})}},
      {Squeeze{{-1}}, {random({1, 3, 1})}},
      {Unsqueeze{{0, 3}}, {random({3, 5})}},
      {Range{}, {scalar(2), scalar(200), scalar(3)}},
      {Range{}, {scalar(2), scalar(2), scalar(1)}},
      {Range{}, {Tensor::scalar(1.0F), Tensor::scalar(-2.0F), Tensor::scalar(-0.25F)}},
  };
}

void movement(Cases& cases, Sampler& random) {
  for (const DType dtype : {DType::f32, DType::u8, DType::i64}) {
    const auto data = [&](const Extents& shape) { return random(shape, 0, 200, dtype); };
    const auto indices = [&](const Extents& shape, double extent) {
      return random(shape, -extent, extent, dtype == DType::u8 ? DType::i32 : DType::i64);
    };
    const Cases typed{
        {Expand{}, {data({3, 1, 5}), list({2, 1, 7, 1})}},
        {Expand{}, {data({}), list({37})}},
        {Expand{}, {data({1, 3}), list({0, 3})}},
        {Concat{}, {data({2, 7}), data({0, 7}), data({3, 7})}},
        {Concat{1}, {data({2, 1, 19}), data({2, 5, 19})}},
        {Concat{-1}, {data({5, 1}), data({5, 18}), data({5, 2})}},
        {Split{1, 3}, {data({2, 8, 3})}},
        {Split{-1, 3}, {data({5, 21}), list({1, 0, 20})}},
        {Slice{}, {data({5, 21}), list({1}), list({INT64_MAX})}},
        {Slice{{-1, 0}, {3, -1}}, {data({5, 4, 21}), list({2, -1}), list({-1, INT64_MIN})}},
        {Slice{{1}}, {data({5, 4}), list({3}), list({1})}},
        {Pad{}, {data({2, 3, 5}), list({0, 1, 2, 0, 3, 1})}},
        {Pad{}, {data({4, 5}), list({-1, 2, 1, -2}), data({})}},
        {Pad{}, {data({0, 5}), list({1, 0, 1, 0})}},
        {Pad{PadMode::reflect}, {data({3, 4}), list({1, 9, 2, 3})}},
        {Pad{PadMode::edge}, {data({3, 4, 2}), list({0, 2, 0, 1, -1, 0})}},
        {Pad{PadMode::wrap}, {data({3, 4}), list({4, 0, 0, 5})}},
        {Gather{}, {data({11, 37}), indices({2, 5}, 11)}},
        {Gather{1}, {data({3, 7, 5}), indices({}, 7)}},
        {Gather{-1}, {data({3, 7}), indices({0}, 7)}},
        {GatherElements{1}, {data({3, 7, 5}), indices({2, 9, 5}, 7)}},
        {GatherND{}, {data({4, 4, 5}), indices({3, 2, 2}, 4)}},
        {GatherND{1}, {data({2, 4, 5}), indices({2, 3, 1}, 4)}},
    };
    cases.insert(cases.end(), typed.begin(), typed.end());
  }
}

Subgraph branch(const Op& op) {
  auto graph = std::make_shared<Graph>();
  const Value x = graph->add_input("x", {DType::f32, {Dim::unknown(), Dim::unknown()}});
  graph->add_output("y", Builder(*graph).add(op, {x}));
  return graph;
}

void control(Cases& cases, Sampler& random) {
  const If choice{branch(Relu{}), branch(Transpose{})};
  const Sequence alike{random({2, 3}), random({2, 3})};
  const Sequence ragged{random({2, 3}), random({5, 3})};
  cases = {
      {choice, {Tensor::scalar(true), random({3, 19})}},
      {choice, {Tensor::of<bool>({false}), random({3, 19})}},
      {MakeSequence{}, {random({2, 3}), random({4})}},
      {SequenceAt{}, {ragged, Tensor::scalar<int64_t>(-1)}},
      {JoinSequence{1}, {alike}},
      {JoinSequence{0, false}, {ragged}},
      {HasValue{}, {random({2})}},
      {GetValue{}, {random({2})}},
      {GetValue{}, {ragged}},
  };
}

}  // namespace

std::vector<Topic> general_topics() {
  std::vector<Topic> topics{{"Shape", shapes}, {"Movement", movement}, {"Control", control}};
  for (const Topic& topic : vision_topics()) topics.push_back(topic);
  return topics;
}

}  // namespace whimbrel::test
