// The reference kernels against answers that are known, or worked out from a definition.

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <random>

#include <gmock/gmock.h>

#include "core/strides.h"
#include "support/tensors.h"
#include "whimbrel/model.h"
#include "whimbrel/ops/activation.h"
#include "whimbrel/ops/control.h"
#include "whimbrel/ops/nn.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel {
namespace {

using test::error_of;
using test::is_close;
using test::random_tensor;
using testing::HasSubstr;

constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();
constexpr float infinity = std::numeric_limits<float>::infinity();

Tensor floats(const Extents& shape, const std::vector<float>& values) {
  return Tensor::of(shape, values);
}
Tensor floats(const std::vector<float>& values) { return Tensor::of(values); }
Tensor ints(const Extents& shape, const std::vector<int64_t>& values) {
  return Tensor::of(shape, values);
}
Tensor ints(const std::vector<int64_t>& values) { return Tensor::of(values); }

Tensor counting(const Extents& shape) {
  Tensor tensor(DType::i64, shape);
  std::iota(tensor.data<int64_t>(), tensor.data<int64_t>() + tensor.size(), 0);
  return tensor;
}

Tensor answer(const Op& op, const std::vector<Tensor>& inputs) {
  if (op.has_reference_kernel()) return evaluate(op, inputs)[0];
  Graph graph;
  std::vector<Value> values{graph.add_input("x", Type::of(inputs[0]))};
  for (size_t i = 1; i < inputs.size(); ++i) values.push_back(graph.add_constant(inputs[i]));
  graph.add_output("y", Builder(graph).add(op, values));
  return compile(graph, {.backends = {"reference"}}).run({{"x", inputs[0]}})[0];
}

struct Known {
  Op op;
  std::vector<Tensor> inputs;
  Tensor expected;
};

void expect_answers(const std::vector<Known>& table) {
  for (const auto& [op, inputs, expected] : table) {
    EXPECT_TRUE(is_close(answer(op, inputs), expected)) << to_string(op);
  }
}

TEST(Answers, Elementwise) {
  const auto i32 = [](const std::vector<int32_t>& values) { return Tensor::of(values); };
  const auto truth = [](const std::vector<bool>& values) { return Tensor::of(values); };
  expect_answers({
      {Add{},
       {counting({2, 3}), ints({1, 3}, {10, 20, 30})},
       ints({2, 3}, {10, 21, 32, 13, 24, 35})},
      {Add{}, {counting({5, 2}), ints({0, 10})}, ints({5, 2}, {0, 11, 2, 13, 4, 15, 6, 17, 8, 19})},
      {Xor{},
       {truth({false, false, true, true}), truth({false, true, false, true})},
       truth({false, true, true, false})},
      {Add{}, {ints({5'000'000'000}), ints({3'000'000'000})}, ints({8'000'000'000})},
      {Greater{}, {ints({int64_t{1} << 35}), ints({int64_t{1} << 36})}, truth({false})},
      {Div{}, {i32({7, INT32_MIN, -7}), i32({0, -1, 2})}, i32({0, INT32_MIN, -3})},
      {Div{}, {ints({INT64_MIN}), ints({-1})}, ints({INT64_MIN})},
      {Relu{}, {floats({not_a_number, -1, 2})}, floats({not_a_number, 0, 2})},
      {Clip{0, 6}, {floats({not_a_number, -1, 7})}, floats({not_a_number, 0, 6})},
      {Round{}, {floats({0.5, 1.5, -2.5})}, floats({0, 2, -2})},
      {Cast{DType::i32}, {floats({-0.9F, 1e20F, not_a_number})}, i32({0, INT32_MAX, 0})},
      {Gelu{}, {floats({1, -1})}, floats({0.841345F, -0.158655F})},
  });
}

TEST(Answers, ReductionsAndProducts) {
  expect_answers({
      {Reduce{Reduction::sum, {0}, false}, {counting({2, 3})}, ints({3, 5, 7})},
      {Reduce{Reduction::sum, {0, -1}}, {counting({2, 2, 2})}, ints({1, 2, 1}, {10, 18})},
      {Reduce{Reduction::mean}, {ints({-7, 2})}, ints({-2})},
      {Reduce{Reduction::product}, {ints({-2, 3, 4})}, ints({-24})},
      {Reduce{Reduction::min}, {ints({INT64_MAX, INT64_MAX - 1})}, ints({INT64_MAX - 1})},
      {Reduce{Reduction::max}, {floats({1, not_a_number, 2})}, floats({not_a_number})},
      {Reduce{Reduction::max}, {floats({-3, -2})}, floats({-2})},
      {Reduce{Reduction::sum}, {floats({1e8, 1, -1e8})}, floats({1})},
      {Reduce{Reduction::sum, {1}, false}, {floats({2, 0}, {})}, floats({0, 0})},
      {MatMul{}, {counting({2, 3}), counting({3, 2})}, ints({2, 2}, {10, 13, 28, 40})},
      {MatMul{}, {ints({1, -1}), counting({2, 2, 1})}, ints({2, 1}, {-1, -1})},
      {MatMul{}, {counting({2, 1, 1, 2}), counting({2, 2, 1})}, ints({2, 2, 1, 1}, {1, 3, 3, 13})},
      {MatMul{}, {ints({1, 2}), ints({3, 4})}, ints({}, {11})},
      {MatMul{}, {floats({1, 0}, {}), floats({0, 2}, {})}, floats({1, 2}, {0, 0})},
      {WithEpilogue{MatMul{}, 2, Expression::input(0) - Expression::input(1)},
       {floats({1, 2}, {1, 2}), floats({2, 2}, {1, 0, 0, 1}), floats({10, 20})},
       floats({1, 2}, {-9, -18})},
  });
}

TEST(Answers, Pooling) {
  const Tensor five = floats({1, 1, 5}, {1, 2, 3, 4, 5});
  const Pooling average = Pooling::average;
  expect_answers({
      {Pool{.pooling = average,
            .kernel = {2},
            .strides = {2},
            .ceil_mode = true,
            .count_padding = true},
       {five},
       floats({1, 1, 3}, {1.5, 3.5, 5})},
      {Pool{.pooling = average,
            .kernel = {2},
            .strides = {2},
            .pads = {1, 0},
            .count_padding = true},
       {five},
       floats({1, 1, 3}, {0.5, 2.5, 4.5})},
      {Pool{.pooling = average, .kernel = {2}, .strides = {2}, .padding = Padding::same_lower},
       {five},
       floats({1, 1, 3}, {1, 2.5, 4.5})},
      {Pool{.kernel = {2}, .dilations = {3}, .pads = {0, 2}},
       {five},
       floats({1, 1, 4}, {4, 5, 3, 4})},
      {Pool{.kernel = {2}},
       {floats({1, 1, 4}, {1, not_a_number, -2, -3})},
       floats({1, 1, 3}, {not_a_number, not_a_number, -2})},
      {Pool{.kernel = {2}, .layout = Layout::channels_last},
       {counting({1, 3, 2})},
       ints({1, 2, 2}, {2, 3, 4, 5})},
      {Pool{.kernel = {INT32_MAX}, .padding = Padding::same_upper},
       {five},
       floats({1, 1, 5}, {5, 5, 5, 5, 5})},
  });
  const Pool overhanging{
      .kernel = {3, 3, 3}, .strides = {3, 3, 3}, .pads = {1, 1, 1, 1, 1, 1}, .ceil_mode = true};
  EXPECT_EQ(to_string(answer(overhanging, {counting({1, 2, 3, 6, 5})}).shape()), "[1,2,2,3,2]");
}

TEST(Answers, NormsAndAttention) {
  const Tensor queries = floats({2, 1}, {1, 1});
  const Tensor keys = floats({2, 1}, {0, std::log(3.0F) / 2});
  const Tensor values = floats({2, 1}, {4, 8});
  const Tensor mask = floats({2, 2}, {0, -infinity, -infinity, -infinity});
  expect_answers({
      {LayerNorm{},
       {floats({40000, 40001, 40002, 40003})},
       floats({-1.3416F, -0.4472F, 0.4472F, 1.3416F})},
      {LayerNorm{}, {floats(std::vector<float>(256, 1234))}, Tensor::zeros(DType::f32, {256})},
      {LayerNorm{0, 0},
       {floats({2, 2}, {0, 0, 2, 2}), floats({1, 2}), floats({2, 1}, {10, 20})},
       floats({2, 2}, {9, 8, 21, 22})},
      {Softmax{0}, {floats({2, 2}, {1000, -infinity, 1000, 0})}, floats({2, 2}, {0.5, 0, 0.5, 1})},
      {BatchNorm{1},
       {floats({1, 2, 2}, {1, 3, 5, 8}), floats({4, 3}), floats({0, 1}), floats({1, 2}),
        floats({3, 8})},
       floats({1, 2, 2}, {0, 4, 4, 7})},
      {Attention{2}, {queries, keys, values}, floats({2, 1}, {7, 7})},
      {Attention{}, {queries, keys, values, mask}, floats({2, 1}, {4, not_a_number})},
      {Attention{.zero_nan_weights = true}, {queries, keys, values, mask}, floats({2, 1}, {4, 0})},
  });
}

TEST(Answers, Movement) {
  const Tensor ten = counting({10});
  const Tensor three = ints({1, 2, 3});
  const Tensor grid = counting({2, 3});
  const auto scalar = Tensor::scalar<int64_t>;
  expect_answers({
      {Slice{.steps = {-3}}, {ten, ints({9}), ints({0})}, ints({9, 6, 3})},
      {Slice{.steps = {-1}},
       {ten, ints({-1}), ints({INT64_MIN})},
       ints({9, 8, 7, 6, 5, 4, 3, 2, 1, 0})},
      {Slice{.steps = {INT64_MIN}}, {ten, ints({INT64_MAX}), ints({INT64_MIN})}, ints({9})},
      {Slice{.steps = {INT64_MAX}}, {grid, ints({1}), ints({INT64_MAX})}, ints({1, 3}, {3, 4, 5})},
      {Pad{PadMode::reflect}, {floats({1, 1.2F}), ints({2, 0})}, floats({1, 1.2F, 1, 1.2F})},
      {Pad{}, {three, ints({-1, 1})}, ints({2, 3, 0})},
      {Pad{}, {three, ints({-5, 4}), scalar(7)}, ints({7, 7})},
      {Pad{PadMode::wrap}, {three, ints({4, -1})}, ints({1, 2, 1, 2, 1, 2})},
      {Pad{PadMode::edge}, {grid, ints({1, -1, 0, 1})}, ints({3, 3}, {1, 2, 2, 1, 2, 2, 4, 5, 5})},
      {Pad{}, {grid, ints({0, 0, 1, 0}), scalar(9)}, ints({3, 3}, {0, 1, 2, 3, 4, 5, 9, 9, 9})},
      {Expand{}, {counting({2, 1}), ints({2, 1, 2})}, ints({2, 2, 2}, {0, 0, 1, 1, 0, 0, 1, 1})},
      {Concat{-1},
       {grid, counting({2, 0}), counting({2, 1})},
       ints({2, 4}, {0, 1, 2, 0, 3, 4, 5, 1})},
      {Gather{1}, {grid, ints({1, 2}, {-1, 0})}, ints({2, 1, 2}, {2, 0, 5, 3})},
      {GatherElements{0}, {grid, ints({1, 2}, {1, -2})}, ints({1, 2}, {3, 1})},
      {GatherND{}, {grid, ints({2, 2}, {1, 0, 0, -1})}, ints({3, 2})},
      {GatherND{1}, {counting({2, 2, 2}), ints({2, 1}, {1, 0})}, ints({2, 2}, {2, 3, 4, 5})},
      {Range{}, {scalar(10), scalar(3), scalar(-3)}, ints({10, 7, 4})},
      {Range{}, {floats({1}), floats({2.1F}), floats({0.5})}, floats({1, 1.5, 2})},
      {Reshape{}, {counting({0, 6, 2}), ints({3, 2, -1})}, counting({3, 2, 0})},
      {Reshape{true}, {counting({3, 2, 0}), ints({0, 0, 3})}, counting({0, 0, 3})},
      {Reshape{}, {counting({0, 6, 2}), ints({0, -1})}, counting({0, 12})},
  });
  const std::vector<Tensor> parts = evaluate(Split{.axis = 1}, {grid});
  EXPECT_TRUE(is_close(parts[0], ints({2, 2}, {0, 1, 3, 4})));
  EXPECT_TRUE(is_close(parts[1], ints({2, 1}, {2, 5})));
}

TEST(Answers, AnIndexOutOfRangeIsAnError) {
  const auto refusal = [](const Op& op, const Tensor& indices) {
    return error_of([&] { evaluate(op, {counting({3}), indices}); });
  };
  for (const Op& op : {Op(Gather{}), Op(GatherElements{}), Op(GatherND{})}) {
    EXPECT_THAT(refusal(op, ints({3})), HasSubstr("index 3 is out of range for an extent of 3"));
    EXPECT_THAT(refusal(op, ints({-4})), HasSubstr("index -4"));
    EXPECT_THAT(refusal(op, Tensor::of<uint64_t>({UINT64_MAX})), HasSubstr("out of range"));
  }
}

TEST(Answers, SequencesAndOptionals) {
  const std::vector<Datum> items{ints({1, 2}), ints({3, 4})};
  const std::vector<Datum> sequence = MakeSequence::compute(items);
  const auto at = [&](int64_t position) {
    return SequenceAt::compute(std::vector<Datum>{sequence[0], ints({position})})[0].tensor();
  };
  EXPECT_TRUE(is_close(at(-1), ints({3, 4})));
  EXPECT_THAT(error_of([&] { at(2); }), HasSubstr("out of range for a sequence of 2"));
  EXPECT_TRUE(is_close(JoinSequence{-1}.compute(sequence)[0].tensor(), ints({2, 2}, {1, 3, 2, 4})));
  EXPECT_TRUE(is_close(JoinSequence{0, false}.compute(sequence)[0].tensor(), ints({1, 2, 3, 4})));

  const std::vector<Datum> nothing(1);
  EXPECT_EQ(HasValue::compute(nothing)[0].tensor().integer_at(0), 0);
  EXPECT_EQ(HasValue::compute(sequence)[0].tensor().integer_at(0), 1);
  EXPECT_THAT(error_of([&] { GetValue::compute(nothing); }), HasSubstr("empty"));
}

class Definitions : public testing::Test {
 protected:
  int64_t between(int64_t low, int64_t high) {
    return std::uniform_int_distribution(low, high)(engine);
  }

  std::mt19937 engine{1};
};

TEST_F(Definitions, Transpose) {
  for (int trial = 0; trial < 200; ++trial) {
    std::vector<int64_t> perm(between(1, 5));
    Extents shape;
    while (shape.size() < perm.size()) shape.push_back(between(1, perm.size() <= 2 ? 70 : 4));
    std::iota(perm.begin(), perm.end(), 0);
    std::ranges::shuffle(perm, engine);
    const DType dtype = std::array{DType::u8, DType::i16, DType::f32, DType::f64}[trial % 4];
    const Tensor x = random_tensor(shape, trial, 0, 250, dtype);
    const Tensor y = answer(Transpose{perm}, {x});
    for_each_index(y.shape(), [&](const Extents& index, int64_t position) {
      Extents source = index;
      for (size_t axis = 0; axis < perm.size(); ++axis) source[perm[axis]] = index[axis];
      ASSERT_EQ(y.number_at(position), x.number_at(offset_of(source, strides_of(shape))));
    });
  }
}

// As the ONNX document defines it.
std::vector<int64_t> onnx_slice(int64_t length, int64_t start, int64_t end, int64_t step) {
  const int64_t least = step < 0 ? -1 : 0;
  const auto adjust = [&](int64_t i) {
    return std::clamp(i < 0 ? i + length : i, least, length + least);
  };
  std::vector<int64_t> indices;
  const int64_t first = std::min(std::max<int64_t>(adjust(start), 0), length + least);
  for (int64_t i = first; (adjust(end) - i) * step > 0; i += step) indices.push_back(i);
  return indices;
}

TEST_F(Definitions, Slice) {
  for (int trial = 0; trial < 2000; ++trial) {
    const Tensor x = counting({between(0, 5), between(0, 5), 2});
    const int64_t axis = between(0, 1);
    const int64_t start = between(-7, 7);
    const int64_t end = between(-7, 7);
    const int64_t step = between(1, 3) * (trial % 2 == 0 ? 1 : -1);
    const Tensor indices = ints(onnx_slice(x.shape()[axis], start, end, step));
    ASSERT_TRUE(is_close(answer(Slice{{axis}, {step}}, {x, ints({start}), ints({end})}),
                         answer(Gather{axis}, {x, indices})))
        << start << ":" << end << ":" << step << " of " << x.shape()[axis];
  }
}

// One output of a two-dimensional convolution without padding.
double convolve_at(const Conv& conv, const Tensor& x, const Tensor& weights, const Extents& at) {
  const Extents& shape = weights.shape();
  const Extents filter{shape[1], shape[2], shape[3]};
  const int64_t group = at[1] / (shape[0] / conv.groups);
  double sum = 0;
  for_each_index(filter, [&](const Extents& tap, int64_t position) {
    const Extents source{at[0], group * shape[1] + tap[0],
                         at[2] * conv.strides[0] + tap[1] * conv.dilations[0],
                         at[3] * conv.strides[1] + tap[2] * conv.dilations[1]};
    sum += x.number_at(offset_of(source, strides_of(x.shape()))) *
           weights.number_at(at[1] * filter.product() + position);
  });
  return sum;
}

TEST_F(Definitions, Conv) {
  for (uint32_t trial = 0; trial < 60; ++trial) {
    Conv conv{.strides = {between(1, 3), between(1, 3)},
              .dilations = {between(1, 2), between(1, 2)},
              .pads = {between(0, 3), between(0, 3), between(0, 3), between(0, 3)},
              .groups = between(1, 3)};
    const Extents shape{conv.groups * between(1, 11), between(1, 3), between(1, 3), between(1, 3)};
    const Tensor weights = random_tensor(shape, trial);
    const Tensor bias = random_tensor({shape[0]}, trial + 100);
    const Tensor x = random_tensor({2, conv.groups * shape[1], 5, 6}, trial + 200);
    const std::vector<int64_t>& pads = conv.pads;
    const Tensor padded =
        answer(Pad{}, {x, ints({0, 0, pads[0], pads[1], 0, 0, pads[2], pads[3]})});

    const auto windows = [&](size_t i) {
      return ceil_div(padded.shape()[i + 2] - (shape[i + 2] - 1) * conv.dilations[i],
                      conv.strides[i]);
    };
    Tensor expected(DType::f32, {2, shape[0], windows(0), windows(1)});
    for_each_index(expected.shape(), [&](const Extents& at, int64_t position) {
      expected.data<float>()[position] =
          static_cast<float>(convolve_at(conv, padded, weights, at) + bias.number_at(at[1]));
    });
    ASSERT_TRUE(is_close(answer(conv, {x, weights, bias}), expected)) << to_string(Op(conv));

    conv.layout = Layout::channels_last;
    const Transpose to_last{{0, 2, 3, 1}};
    ASSERT_TRUE(
        is_close(answer(conv, {answer(to_last, {x}), weights, bias}), answer(to_last, {expected})));
  }
}

}  // namespace
}  // namespace whimbrel
