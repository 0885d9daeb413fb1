#include <algorithm>
#include <limits>
#include <memory>
#include <random>

#include "passes/passes.h"
#include "passes/simplify_fixture.h"
#include "whimbrel/ops/activation.h"
#include "whimbrel/ops/control.h"
#include "whimbrel/ops/nn.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel::test {
namespace {

const Dim n = Dim::symbol("n");
const Dim length = Dim::symbol("length");

class Folding : public SimplifyTest {
 protected:
  Value conv(Value x, int64_t groups = 1) {
    return add(Conv{.groups = groups}, {x, weights({4, 4 / groups, 3, 3}), weights({4})});
  }
  Value image() { return input({n, 4, 6, 6}); }
  Value batch_norm(Value x) {
    return add(BatchNorm{}, {x, weights({4}), weights({4}), weights({4}), weights({4}, 0.5, 2)});
  }
  Value reshape(Value x, const std::vector<int64_t>& shape) {
    return add(Reshape{}, {x, list(shape)});
  }
};

// `op` of its input, behind a Transpose that changes nothing.
Subgraph branch(const Op& op) {
  auto graph = std::make_shared<Graph>();
  Builder builder(*graph);
  const Value x = graph->add_input("x", {DType::f32, {n, 2}});
  graph->add_output("y", builder.add(op, {builder.add(Transpose{{0, 1}}, {x})}));
  return graph;
}

TEST_F(Folding, ComputesWhatIsConstant) {
  const Value matrix = add(Transpose{}, {add(Exp{}, {weights({20, 30})})});
  EXPECT_EQ(simplified({add(MatMul{}, {input({n, 30}), matrix})}), "MatMul");

  const Node halves = Builder(graph).add_node(Split{}, {weights({200})});
  EXPECT_EQ(simplified({add(Add{}, {input({100}), halves.output(1)}), halves.output(0)}), "Add");
}

class Gathers : public Folding {
 protected:
  Value extent(Value x, int64_t axis) {
    return add(Squeeze{}, {add(ShapeOf{axis, axis + 1}, {x})});
  }
  Value count(Value limit, const std::vector<int64_t>& shape) {
    return reshape(add(Range{}, {number(0, DType::i64), limit, number(1, DType::i64)}), shape);
  }
  bool keeps_gather(Value value) { return simplified({value}).find("Gather") != std::string::npos; }
};

TEST_F(Gathers, OfEverythingInOrderAreViews) {
  const auto flat = [&](int64_t step, const std::vector<int64_t>& columns) {
    const Value x = input({n, 3});
    const Value rows = add(Mul{}, {count(extent(x, 0), {-1, 1}), number(step, DType::i64)});
    return add(Gather{}, {reshape(x, {-1}), add(Add{}, {rows, list(columns)})});
  };
  EXPECT_FALSE(keeps_gather(flat(3, {0, 1, 2})));
  EXPECT_TRUE(keeps_gather(flat(3, {0, 2, 1})));
  EXPECT_TRUE(keeps_gather(flat(3, {0, 1})));
  EXPECT_TRUE(keeps_gather(flat(2, {0, 1, 2})));
  EXPECT_TRUE(keeps_gather(flat(3, {-1, 0, 1})));
}

TEST_F(Gathers, ByEveryCoordinateInOrderAreViews) {
  const auto by_coordinates = [&](bool swapped) {
    const Value x = input({n, n});
    const Value shape = add(Concat{}, {add(ShapeOf{}, {x}), list({1})});
    const Value rows = add(Expand{}, {count(extent(x, 0), {-1, 1, 1}), shape});
    const Value columns = add(Expand{}, {count(extent(x, 1), {1, -1, 1}), shape});
    return add(GatherND{},
               {x, add(Concat{-1}, {swapped ? columns : rows, swapped ? rows : columns})});
  };
  EXPECT_FALSE(keeps_gather(by_coordinates(false)));
  EXPECT_TRUE(keeps_gather(by_coordinates(true)));
}

TEST_F(Folding, FreesTheConstantsThatItReplaces) {
  const Value original = weights({20, 30});
  const std::weak_ptr<Buffer> memory = original.constant().buffer();
  graph.add_output("y", add(Transpose{}, {original}));
  simplify(graph);
  EXPECT_TRUE(memory.expired());
}

TEST_F(Folding, DoesNotBlowUpConstants) {
  graph.add_output("filled", add(Expand{}, {number(1), list({1 << 16, 1 << 16})}));
  Value doubled = weights({1024});
  for (int i = 0; i < 24; ++i) doubled = add(Concat{}, {doubled, doubled});
  graph.add_output("doubled", doubled);
  simplify(graph);
  for (const GraphOutput& output : graph.outputs()) EXPECT_FALSE(output.value.constant());
}

TEST_F(Folding, ReadsShapesFromTheInputs) {
  const Value x = add(Relu{}, {input({n, length, 6})});
  const Value rows = add(Mul{}, {add(ShapeOf{0, 1}, {x}), add(ShapeOf{1, 2}, {x})});
  EXPECT_EQ(simplified({add(Reshape{}, {x, add(Concat{}, {rows, add(ShapeOf{2}, {x})})})}),
            "Relu Dimensions Reshape");
  EXPECT_EQ(result.nodes()[1].input(0), result.inputs()[0]);

  EXPECT_EQ(simplified({add(ShapeOf{1}, {add(Relu{}, {input({n, 5})})})}), "");
}

TEST_F(Folding, KeepsShapesThatDependOnData) {
  const Value steps = add(Range{}, {number(-4), input({}), number(1)});
  EXPECT_TRUE(is_left_alone({add(ShapeOf{}, {steps})}));
}

TEST_F(Folding, InlinesTheBranchThatIsTaken) {
  for (const int64_t width : {2, 3}) {
    const Value x = input({n, 2});
    const Value condition = add(Equal{}, {add(ShapeOf{1}, {x}), list({width})});
    EXPECT_EQ(simplified({add(If{branch(Relu{}), branch(Tanh{})}, {condition, x})}),
              width == 2 ? "Relu" : "Tanh");
  }
}

TEST_F(Folding, SimplifiesInsideBranches) {
  const Value x = input({n, 2});
  const Value condition = add(Equal{}, {add(ShapeOf{0, 1}, {x}), list({1})});
  EXPECT_EQ(simplified({add(If{branch(Relu{}), branch(Tanh{})}, {condition, x}),
                        add(If{branch(Abs{}), branch(Exp{})}, {condition, x})}),
            "Dimensions Equal If If");
  for (const Subgraph& inner : result.nodes().back().op().subgraphs()) {
    EXPECT_EQ(inner->nodes().size(), 1);
  }
}

TEST_F(Folding, RemovesDeadAndDuplicateNodes) {
  Value x = input({n, 2});
  add(Exp{}, {x});
  const auto shifted = [&](double by) { return add(Relu{}, {add(Add{}, {x, number(by)})}); };
  EXPECT_EQ(simplified({add(Max{}, {shifted(2), shifted(2)})}), "Add Relu Max");

  x = input({n, 2});
  EXPECT_TRUE(is_left_alone({shifted(2), shifted(3), add(Clip{0, 1}, {x}), add(Clip{0, 2}, {x})}));
}

TEST_F(Folding, RemovesNoOps) {
  Value x = input({n, 3});
  x = add(Transpose{{0, 1}}, {x});
  x = add(Cast{DType::f32}, {reshape(x, {0, -1})});
  x = add(Expand{}, {x, list({1, 3})});
  x = add(Slice{{0}}, {x, list({0}), list({INT64_MAX})});
  x = add(Pad{}, {add(Concat{}, {x}), list({0, 0, 0, 0})});
  x = add(Div{}, {add(Mul{}, {number(1), x}), number(1)});
  EXPECT_EQ(simplified({add(Add{}, {add(MatMul{}, {x, weights({3, 3})}), weights({3})})}),
            "MatMul Add");
}

TEST_F(Folding, KeepsWhatOnlyKeepsTheShape) {
  const Value x = input({3, 3});
  EXPECT_TRUE(is_left_alone({
      add(Transpose{}, {x}),
      add(Slice{{0}, {-1}}, {x, list({-1}), list({INT64_MIN})}),
      add(Pad{}, {x, list({0, -1, 0, 1})}),
      add(Mul{}, {x, graph.add_constant(Tensor::of<float>({1, 1, 1}, {1}))}),
      add(Div{}, {number(1), x}),
      add(Cast{DType::boolean}, {add(Cast{DType::i32}, {x})}),
  }));
}

TEST_F(Folding, MergesTransposes) {
  std::mt19937 engine(1);
  std::vector<int64_t> perm{0, 1, 2, 3};
  for (int trial = 0; trial < 20; ++trial) {
    Value x = input({n, 2, 3, 4});
    for (int i = 0; i < 3; ++i) {
      std::ranges::shuffle(perm, engine);
      x = add(Transpose{perm}, {x});
    }
    const bool cancels = x.shape() == graph.inputs()[0].shape();
    EXPECT_EQ(simplified({x}), cancels ? "" : "Transpose");
  }
}

TEST_F(Folding, SeesATransposeBetweenReshapes) {
  const auto swapped = [&](Value x, const std::vector<int64_t>& in,
                           const std::vector<int64_t>& out) {
    return reshape(add(Transpose{{0, 2, 1}}, {reshape(x, in)}), out);
  };
  EXPECT_EQ(simplified({swapped(input({n, 2, 3, 4}), {-1, 3, 4}, {-1, 2, 4, 3})}), "Transpose");
  EXPECT_EQ(simplified({swapped(input({1, 1, 3, 4}), {-1, 3, 4}, {1, 1, 4, 3})}), "Transpose");
  EXPECT_EQ(simplified({swapped(input({n, 2, 3, 4}), {-1, 6, 4}, {-1, 4, 2, 3})}), "Transpose");
  // A shuffle of channels parts an axis, and the other cuts across two.
  EXPECT_TRUE(is_left_alone({swapped(input({n, 6}), {-1, 2, 3}, {-1, 6})}));
  EXPECT_TRUE(is_left_alone({swapped(input({n, 2, 3, 4}), {-1, 4, 6}, {-1, 2, 4, 3})}));
}

TEST_F(Folding, MergesViews) {
  const Value flat = add(Flatten{}, {add(Unsqueeze{{1}}, {input({2, 3, 4})})});
  EXPECT_EQ(simplified({reshape(flat, {0, 0, 1})}), "Reshape");
  EXPECT_EQ(simplified({add(Squeeze{{0}}, {add(Unsqueeze{{0}}, {input({n, length})})})}), "");

  const Value empty = reshape(input({0, 6, 2}), {3, 2, -1});
  EXPECT_EQ(simplified({add(Reshape{.allow_zero = true}, {empty, list({0, 0, 3})})}), "Reshape");
  EXPECT_EQ(result.outputs()[0].value.shape(), Shape({0, 0, 3}));
}

TEST_F(Folding, MovesZeroPaddingIntoConv) {
  const Value padded = add(Pad{}, {image(), list({0, 0, 1, 2, 0, 0, 0, 3}), number(0)});
  const Conv strided{.strides = {2, 1}, .pads = {1, 0, 0, 1}};
  EXPECT_EQ(simplified({add(strided, {padded, weights({2, 4, 3, 3})})}), "Conv");
}

TEST_F(Folding, TrimsTapsThatSeeOnlyPadding) {
  const auto kernel_left = [&](const Conv& layer, const Shape& picture) {
    simplified({add(layer, {input(picture), weights({2, 4, 3, 3}), weights({2})})});
    return to_string(result.nodes().back().input(1).shape());
  };
  EXPECT_EQ(kernel_left({.dilations = {6, 5}, .pads = {6, 5, 6, 5}}, {n, 4, 6, 6}), "[2,4,1,3]");
  EXPECT_EQ(kernel_left({.padding = Padding::same_upper}, {n, 4, 1, 2}), "[2,4,1,3]");
  EXPECT_EQ(kernel_left({.strides = {2, 2}, .pads = {1, 1, 1, 1}}, {n, 4, 2, length}), "[2,4,2,3]");
}

TEST_F(Folding, TrimsNoTapThatCounts) {
  std::mt19937 random(5);
  const auto up_to = [&](int most) { return static_cast<int64_t>(random() % (most + 1)); };
  for (int round = 0; round < 300; ++round) {
    const Conv layer{{1 + up_to(3)}, {1 + up_to(4)}, {up_to(9), up_to(9)}};
    const int64_t taps = 1 + up_to(4);
    const int64_t reach = (taps - 1) * layer.dilations[0] + 1;
    const int64_t extent = std::max(1 + up_to(4), reach - layer.pads[0] - layer.pads[1]);
    EXPECT_EQ(simplified({add(layer, {input({2, 3, extent}), weights({2, 3, taps})})}), "Conv");
  }
}

TEST_F(Folding, KeepsOtherPadding) {
  const std::vector<int64_t> around{0, 0, 1, 1, 0, 0, 1, 1};
  const auto padded = [&](PadMode mode, const std::vector<int64_t>& amounts, double fill = 0) {
    return add(Pad{mode}, {image(), list(amounts), number(fill)});
  };
  EXPECT_TRUE(is_left_alone({conv(padded(PadMode::constant, around, 1))}));
  EXPECT_TRUE(is_left_alone({conv(padded(PadMode::reflect, around))}));
  EXPECT_TRUE(is_left_alone({conv(padded(PadMode::constant, {0, 0, -1, -1, 0, 0, 0, 0}))}));
  EXPECT_TRUE(is_left_alone({conv(padded(PadMode::constant, {1, 0, 0, 0, 0, 0, 0, 0}))}));
  EXPECT_TRUE(is_left_alone({add(Conv{.padding = Padding::same_upper},
                                 {padded(PadMode::constant, around), weights({2, 4, 3, 3})})}));
  EXPECT_TRUE(is_left_alone(
      {add(Pool{.kernel = {3, 3}, .strides = {3, 3}}, {padded(PadMode::constant, around)})}));
}

TEST_F(Folding, MovesScalesIntoConv) {
  for (const int64_t groups : {1, 2, 4}) {
    Value x = add(Mul{}, {weights({4, 1, 1}), batch_norm(conv(image(), groups))});
    x = add(Mul{}, {add(Add{}, {x, weights({1, 4, 1, 1})}), number(3)});
    EXPECT_EQ(simplified({x}), "Conv");
  }
  const Value last =
      add(Conv{.layout = Layout::channels_last}, {input({n, 6, 6, 4}), weights({4, 4, 3, 3})});
  EXPECT_EQ(simplified({add(Mul{}, {last, weights({4})})}), "Conv");
}

TEST_F(Folding, ScalesSharedWeightsApart) {
  const Value shared = weights({4, 4, 1, 1});
  EXPECT_EQ(simplified({batch_norm(add(Conv{}, {image(), shared})),
                        batch_norm(add(Conv{}, {image(), shared}))}),
            "Conv Conv");
}

TEST_F(Folding, KeepsOtherScales) {
  // The result is 4 x 4 x 4, so the first two run along its width and its height.
  for (const Extents& shape : {Extents{4}, Extents{4, 1}, Extents{1, 1, 4, 1, 1}}) {
    EXPECT_TRUE(is_left_alone({add(Mul{}, {conv(image()), weights(shape)})}));
  }
  const Value exposed = conv(image());
  EXPECT_TRUE(is_left_alone({batch_norm(exposed), exposed}));
  const Value shared = conv(image());
  EXPECT_TRUE(is_left_alone({add(Add{}, {batch_norm(shared), shared})}));
  EXPECT_TRUE(is_left_alone({batch_norm(add(Conv{}, {image(), input({4, 4, 1, 1})}))}));
  EXPECT_TRUE(is_left_alone(
      {add(Mul{}, {conv(image()), number(std::numeric_limits<double>::infinity())})}));
}

TEST_F(Folding, HandlesLongChains) {
  Value x = input({n, 2});
  for (int i = 0; i < 5000; ++i) x = add(Transpose{}, {add(Mul{}, {x, number(1)})});
  graph.add_output("y", x);
  simplify(graph);
  EXPECT_EQ(graph.outputs()[0].value, graph.inputs()[0]);
}

}  // namespace
}  // namespace whimbrel::test
