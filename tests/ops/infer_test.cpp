// What inference proves about symbolic shapes, and what it refuses.

#include <gmock/gmock.h>

#include "core/text.h"
#include "support/tensors.h"
#include "whimbrel/graph.h"
#include "whimbrel/ops/activation.h"
#include "whimbrel/ops/control.h"
#include "whimbrel/ops/detection_post_process.h"
#include "whimbrel/ops/fixed_point.h"
#include "whimbrel/ops/nn.h"
#include "whimbrel/ops/quantized_softmax.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel {
namespace {

Descriptor floats(const Shape& shape) { return {{DType::f32, shape}}; }
Descriptor ints(const Shape& shape) { return {{DType::i64, shape}}; }

// Integers whose values are known.
Descriptor list(const std::vector<Dim>& values) {
  return {.type = {DType::i64, {Dim(std::ssize(values))}}, .elements = values};
}

Descriptor real(float value) { return Descriptor::of(Tensor::scalar(value)); }

std::vector<Descriptor> infer(const Op& op, const std::vector<Descriptor>& inputs) {
  std::vector<const Descriptor*> pointers(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) pointers[i] = &inputs[i];
  return op.infer(Inputs(pointers));
}

struct Row {
  Op op;
  std::vector<Descriptor> inputs;
  std::string expected;
};

// A branch that applies `op` to one input.
Subgraph branch(const Op& op, const Shape& shape) {
  auto graph = std::make_shared<Graph>();
  graph->add_output("y", Builder(*graph).add(op, {graph->add_input("x", {DType::f32, shape})}));
  return graph;
}

class Infer : public testing::Test {
 protected:
  const Dim n = Dim::symbol("n");
  const Dim m = Dim::symbol("m");
  const Dim unknown = Dim::unknown();
  const Descriptor condition{{DType::boolean}};
  const Descriptor unranked = floats(Shape::unranked());
  const Expression x = Expression::input(0);
};

TEST_F(Infer, KeepsWhatCanBeProven) {
  const std::vector<Row> table{
      {Reshape{}, {floats({n, m, 384}), list({n, m, -1, 32})}, "f32[n,m,12,32]"},
      {Reshape{}, {floats({n, 6, 2}), list({-1, 4})}, "f32[3*n,4]"},
      {Reshape{}, {floats({unknown, 6, 2}), list({0, -1})}, "f32[?,12]"},
      {Reshape{}, {unranked, list({0, 2, -1})}, "f32[?,2,?]"},
      {Reshape{}, {floats({6}), ints({2})}, "f32[?,?]"},
      {Reshape{}, {floats({6}), ints({n})}, "f32[...]"},
      {Flatten{-1}, {floats({n, 2, 5})}, "f32[2*n,5]"},
      {Squeeze{{0}}, {floats({n, 1})}, "f32[1]"},
      {Squeeze{}, {floats({n, 1})}, "f32[...]"},
      {Unsqueeze{{-1, 0}}, {floats({n})}, "f32[1,n,1]"},
      {Slice{{1}}, {floats({1, 512}), list({0}), list({n})}, "f32[1,min(n,512)]"},
      {Slice{}, {floats({n - 2}), list({0}), list({INT64_MAX})}, "f32[n-2]"},
      {Slice{}, {floats({n}), list({-1}), list({INT64_MAX})}, "f32[min(1,n)]"},
      {Slice{}, {floats({n + 1}), list({1}), list({INT64_MAX})}, "f32[n]"},
      {Slice{}, {floats({n * 3}), list({n}), list({n * 2})}, "f32[n]"},
      {Slice{.steps = {-1}}, {floats({n}), list({-1}), list({INT64_MIN})}, "f32[n]"},
      {Slice{.steps = {2}}, {floats({n * 2}), list({0}), list({INT64_MAX})}, "f32[n]"},
      {Slice{{0}}, {floats({4, 3}), ints({1}), ints({1})}, "f32[?,3]"},
      {Range{}, {list({0}), list({n}), list({1})}, "i64[n]"},
      {Range{}, {list({n}), list({0}), list({-1})}, "i64[n]"},
      {Range{}, {list({5}), list({0}), list({1})}, "i64[0]"},
      {Expand{}, {floats({1, 1, 8}), list({n, m, 1})}, "f32[n,m,8]"},
      {Concat{1}, {floats({unknown, 1}), floats({n, m})}, "f32[n,m+1]"},
      {Split{0, 3}, {floats({n * 3})}, "f32[n] f32[n] f32[n]"},
      {Split{}, {floats({n + 2}), list({2, n})}, "f32[2] f32[n]"},
      {Split{}, {unranked}, "f32[...] f32[...]"},
      {Pad{}, {floats({n, 3}), list({1, 0, 1, m})}, "f32[n+2,m+3]"},
      {Gather{1}, {floats({2, 9, 4}), ints({n, m})}, "f32[2,n,m,4]"},
      {GatherND{}, {floats({n, m, 7}), ints({n, 1, 2})}, "f32[n,1,7]"},
      {ShapeOf{-2, 100}, {floats({n, 2, 3})}, "i64[2]"},
      {ShapeOf{}, {unranked}, "i64[?]"},
      {MatMul{}, {floats({n, 1, m, 8}), floats({4, 8, 5})}, "f32[n,4,m,5]"},
      {Reduce{Reduction::mean, {-1, 1}, false}, {floats({n, 2, 3, m})}, "f32[n,3]"},
      {Conv{.strides = {2}, .pads = {1, 1}},
       {floats({n, 3, m * 2}), floats({8, 3, 3})},
       "f32[n,8,m]"},
      {Attention{},
       {floats({n, 4, m, 8}), floats({n, 1, 7, 8}), floats({n, 1, 7, 5})},
       "f32[n,4,m,5]"},
      {WithEpilogue{MatMul{}, 2, x < 0}, {unranked, floats({2, 2})}, "bool[...]"},
      {FixedPointScale{{1, 2}}, {{{DType::i32, Shape::unranked()}}}, "i16[...]"},
      {RowDots{}, {{{DType::i16, Shape::unranked()}}, {{DType::i16, {2, 3}}}}, "i32[?,?]"},
      {QuantizedSoftmax{}, {{{DType::u8, Shape::unranked()}}, floats({256})}, "i8[...]"},
      {DetectionPostProcess{},
       {unranked, unranked, floats({5, 4})},
       "f32[?,10,4] f32[?,10] f32[?,10] f32[?]"},
      {If{branch(Relu{}, {n, 2}), branch(Reduce{.axes = {1}}, {n, 2})},
       {condition, floats({n, 2})},
       "f32[n,?]"},
      {MakeSequence{}, {floats({2, 3}), floats({2, 4})}, "sequence<f32[2,?]>"},
      {JoinSequence{1}, {{{DType::u8, {2, 3}, Kind::sequence}}}, "u8[2,?,3]"},
  };
  for (const auto& [op, inputs, expected] : table) {
    EXPECT_EQ(join(infer(op, inputs), " ", std::mem_fn(&Descriptor::type)), expected)
        << to_string(op);
  }
}

TEST_F(Infer, SymbolicSlicesAgreeWithConcreteOnes) {
  const std::vector<Dim> bounds{INT64_MIN, -3, -1, 0, 1, 4, INT64_MAX, m, n, n + m, -1 - m};
  const auto extent = [](const Dim& length, const Dim& start, const Dim& end, int64_t step) {
    return infer(Slice{.steps = {step}}, {floats({length}), list({start}), list({end})})[0]
        .type.shape[0];
  };
  const auto check = [&](const Dim& start, const Dim& end, int64_t step) {
    const Dim symbolic = extent(n, start, end, step);
    for (int64_t both = 0; both < 18; ++both) {
      const auto lookup = [&](const std::string& name) {
        return name == "n" ? both % 6 : both / 6;
      };
      ASSERT_EQ(symbolic.substitute(lookup),
                extent(both % 6, start.substitute(lookup), end.substitute(lookup), step))
          << to_string(start) << ":" << to_string(end) << ":" << step << " gave "
          << to_string(symbolic);
    }
  };
  for (const Dim& start : bounds) {
    for (const Dim& end : bounds) {
      for (const int64_t step : {1, 2, -1, -3}) check(start, end, step);
    }
  }
}

TEST_F(Infer, DimensionsReadsItsSymbolsFromItsInputs) {
  const Dimensions op{
      .values = {n * 2, n + m}, .shape = {2}, .symbols = {"n", "m"}, .axes = {0, 1}};
  EXPECT_EQ(join(*infer(op, {floats({3}), floats({1, m})})[0].integers(), ","), "6,m+3");
}

TEST_F(Infer, RefusesWhatWouldMisleadAKernel) {
  const Descriptor image = floats({1, 4, 5, 5});
  const Descriptor filters = floats({6, 4, 3, 3});
  const Descriptor matrix = floats({2, 3});
  const Descriptor three = floats({3});
  const Subgraph relu = branch(Relu{}, {2, 3});
  const int64_t huge = int64_t{1} << 39;
  const std::vector<Row> table{
      {Conv{},
       {image, floats({6, 3, 3, 3})},
       "weights expect 3 input channels, but the data has 4"},
      {Conv{}, {image, floats({6, 4, 3})}, "expected weights of rank 4"},
      {Conv{}, {image, filters, three}, "expected a bias of shape [6]"},
      {Conv{}, {image, ints({6, 4, 3, 3})}, "expected input 1 to be f32"},
      {Conv{}, {image, floats({6, 4, 0, 3})}, "kernel is empty"},
      {Conv{}, {matrix, matrix}, "rank 3 or more"},
      {Conv{.groups = 0}, {image, filters}, "groups, but found 0"},
      {Conv{.groups = 4}, {image, floats({6, 1, 3, 3})}, "do not divide into 4 groups"},
      {Conv{.groups = 3}, {image, floats({6, 1, 3, 3})}, "weights expect 3 input channels"},
      {Conv{.strides = {1, 0}}, {image, filters}, "strides must lie between 1"},
      {Conv{.pads = {1, 1}}, {image, filters}, "expected 4 pads"},
      {Conv{.dilations = {3, 1}}, {image, filters}, "a window of 7 does not fit"},
      {Pool{.kernel = {2}}, {image}, "expected 2 kernel extents"},
      {Pool{Pooling::average, {1}}, {ints({1, 1, 1})}, "floating-point"},
      {BatchNorm{}, {matrix, three, three, floats({2}), three}, "expected a mean of shape [3]"},
      {LayerNorm{}, {three, matrix}, "a scale that broadcasts to [3]"},
      {Softmax{2}, {matrix}, "axis 2 is out of range for rank 2"},
      {Attention{}, {matrix, floats({4, 2}), floats({4, 2})}, "keys of depth 3"},
      {Attention{}, {matrix, matrix, floats({4, 2})}, "expected 2 values"},
      {Attention{}, {matrix, matrix, matrix, three}, "a mask that broadcasts to [2,2]"},
      {MatMul{}, {matrix, matrix}, "3 columns, but the right has 2 rows"},
      {MatMul{}, {floats({}), three}, "rank 1 or more"},
      {MatMul{}, {floats({2, 1, 1}), floats({3, 1, 1})}, "do not broadcast"},
      {Reduce{.axes = {1, -1}}, {matrix}, "axis 1 is listed twice"},
      {WithEpilogue{MatMul{}, 3}, {matrix, three}, "op_inputs between 1 and 2"},
      {WithEpilogue{}, {matrix, three, matrix}, "broadcasts to [2]"},
      {WithEpilogue{.epilogue = Expression::input(1)}, {matrix, three}, "expected 2 inputs"},
      {Reshape{}, {matrix, list({4, -1})}, "cannot reshape the 6 elements"},
      {Reshape{}, {matrix, list({-1, -1})}, "at most one -1"},
      {Reshape{}, {matrix, list({-2, -3})}, "extents of -1 or more"},
      {Reshape{}, {matrix, list({INT64_MIN})}, "extent"},
      {Reshape{}, {matrix, list({2, 3, 0})}, "copies axis 2"},
      {Reshape{true}, {floats({0}), list({0, -1})}, "ambiguous"},
      {Reshape{}, {matrix, list({huge, huge, -1})}, "tensor_bytes="},
      {Reshape{}, {matrix, list({huge, huge})}, "tensor_bytes="},
      {Reshape{}, {matrix, three}, "a shape of an integer type"},
      {Reshape{}, {matrix, ints({9})}, "at most 8 axes"},
      {Flatten{3}, {matrix}, "axis 3 is out of range"},
      {Squeeze{{0}}, {matrix}, "expected extent 1 on axis 0, but found 2"},
      {Unsqueeze{{0, 1, 2, 3, 4, 5, 6}}, {matrix}, "at most 8 axes"},
      {Transpose{{0, 0}}, {matrix}, "listed twice"},
      {Transpose{{0}}, {matrix}, "a permutation of 2 axes"},
      {Expand{}, {matrix, list({3, 3})}, "do not broadcast"},
      {Expand{}, {floats({1}), list({-1})}, "extents of 0 or more"},
      {Concat{}, {matrix, floats({2, 4})}, "on all axes but 0"},
      {Concat{}, {matrix, three}, "on all axes but 0"},
      {Split{0, -1}, {unranked}, "parts, but found -1"},
      {Split{0, 4}, {floats({5})}, "too short for 4 parts"},
      {Split{}, {three, list({1, 1})}, "add up to 3"},
      {Split{}, {three, list({4, -1})}, "extents of 0 or more"},
      {Split{}, {three, list({3})}, "expected 2 extents"},
      {Slice{.steps = {0}}, {three, list({0}), list({1})}, "step must not be 0"},
      {Slice{}, {three, list({0, 0}), list({1, 1})}, "axis 1 is out of range"},
      {Slice{{0}}, {matrix, list({0}), list({1, 1})}, "expected 1 ends"},
      {Pad{}, {three, list({1})}, "expected 2 amounts"},
      {Pad{}, {three, list({-2, -2})}, "negative extent"},
      {Pad{}, {three, list({INT64_MAX, -INT64_MAX})}, "more than any tensor holds"},
      {Pad{}, {three, list({1, 1}), floats({0})}, "a filler of one element"},
      {Pad{PadMode::edge}, {three, list({-3, 1})}, "keeps no elements"},
      {Gather{}, {matrix, three}, "indices of an integer type"},
      {GatherElements{}, {matrix, ints({1, 4})}, "at most 3 indices on axis 1"},
      {GatherND{}, {matrix, ints({3})}, "at most 2 coordinates"},
      {GatherND{1}, {matrix, ints({3, 1})}, "batch axis 0"},
      {Range{}, {list({0}), list({1}), list({0})}, "step must not be 0"},
      {Range{}, {list({INT64_MIN}), list({INT64_MAX}), list({1})}, "overflows"},
      {Range{}, {real(0), real(1e30F), real(1)}, "no tensor holds"},
      {Dimensions{{n}, {}, DType::i64, {"m"}, {0}}, {three}, "no input gives the symbol \"n\""},
      {If{relu, nullptr}, {condition, matrix}, "the else branch is missing"},
      {If{relu, relu}, {condition}, "takes 1 inputs"},
      {If{relu, relu}, {condition, three}, "expects input 1 to be f32[2,3]"},
      {If{relu, relu}, {real(1), matrix}, "a boolean condition"},
      {If{relu, branch(IsNaN{}, {2, 3})}, {condition, matrix}, "bool[2,3] in the else branch"},
      {SequenceAt{}, {matrix, ints({})}, "expected a sequence"},
  };
  for (const Row& row : table) {
    EXPECT_THAT(test::error_of([&] { infer(row.op, row.inputs); }),
                testing::HasSubstr(row.expected))
        << to_string(row.op);
  }
}

}  // namespace
}  // namespace whimbrel
