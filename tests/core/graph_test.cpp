#include "whimbrel/graph.h"

#include <algorithm>
#include <random>

#include <gmock/gmock.h>

#include "graph/instructions.h"
#include "support/tensors.h"
#include "whimbrel/ops/activation.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel {
namespace {

using test::error_of;
using testing::ElementsAre;
using testing::HasSubstr;

std::string type_of(const Expression& expression, const std::vector<DType>& inputs) {
  std::string type;
  const std::string error =
      error_of([&] { type = to_string(flatten(expression, inputs).back().dtype); });
  return type.empty() ? error : type;
}

TEST(Expression, IsTypedByItsInputs) {
  const Expression x = Expression::input(0);
  const Expression y = Expression::input(1);
  const Expression two = 2;
  EXPECT_EQ(type_of(x * 2 + 1, {DType::i32}), "i32");
  EXPECT_EQ(type_of(x < y, {DType::f16, DType::f16}), "bool");
  EXPECT_EQ(type_of(select(x < two, y, two), {DType::i8, DType::f64}), "f64");
  EXPECT_EQ(type_of(cast(x, DType::f32) + y, {DType::u8, DType::f32}), "f32");
  EXPECT_THAT(type_of(x + y, {DType::i32, DType::f32}), HasSubstr("i32 and f32"));
  EXPECT_THAT(type_of(exp(x), {DType::i32}), HasSubstr("exp is not defined for i32"));
  EXPECT_THAT(type_of(x + x, {DType::boolean}), HasSubstr("not defined for bool"));
  EXPECT_THAT(type_of(select(x, x, x), {DType::f32}), HasSubstr("expected bool"));
  EXPECT_THAT(type_of(x + y, {DType::f32}), HasSubstr("expected 2 inputs"));
}

TEST(Expression, VisitsSharedPartsOnce) {
  Expression doubled = Expression::input(0);
  for (int i = 0; i < 60; ++i) doubled = doubled + doubled;
  const std::vector<Expression> inputs{-Expression::input(0)};
  EXPECT_EQ(flatten(doubled.substitute(inputs)).size(), 62U);
  EXPECT_THAT(type_of(doubled.substitute({&doubled, 1}), {DType::f32}), HasSubstr("at most 96"));
}

std::vector<std::string_view> op_names(const Graph& graph) {
  std::vector<std::string_view> names;
  for (const Node node : graph.nodes()) names.push_back(node.op().name());
  return names;
}

// Edges agree in both directions, and each node comes after its producers.
void expect_consistent(const Graph& graph) {
  std::vector<bool> listed(graph.node_id_limit());
  for (const Node node : graph.nodes()) {
    for (size_t i = 0; i < node.inputs().size(); ++i) {
      const Value input = node.input(i);
      ASSERT_TRUE(!input.producer() || listed[input.producer().id()]);
      const auto is_this = [&](const Use& use) { return use.node == node && use.input == i; };
      ASSERT_EQ(std::ranges::count_if(input.uses(), is_this), 1);
      for (const Use& use : input.uses()) {
        ASSERT_TRUE(!use.node.is_removed() && use.node.input(use.input) == input);
      }
    }
    listed[node.id()] = true;
  }
}

class GraphEdits : public testing::Test {
 protected:
  Graph graph;
  Builder builder{graph};
  Value x = graph.add_input("x", {DType::f32, {Dim::symbol("n"), 3}});
};

TEST_F(GraphEdits, ReplaceRemovesWhatServedOnlyTheOldValue) {
  const Value weights = builder.constant(Tensor::zeros(DType::f32, {3}));
  const Value shared = builder.add(Neg{}, {x});
  const Value old = builder.add(Relu{}, {builder.add(Add{}, {shared, weights})});
  graph.add_output("direct", old);
  graph.add_output("product", builder.add(Mul{}, {old, old}));
  const Value fresh = Builder(graph, old.producer()).add(Abs{}, {shared});
  graph.replace(old, fresh);

  EXPECT_THAT(op_names(graph), ElementsAre("Neg", "Abs", "Mul"));
  EXPECT_EQ(graph.outputs()[0].value, fresh);
  EXPECT_EQ(fresh.producer().name(), old.producer().name());
  EXPECT_EQ(shared.sole_consumer(), fresh.producer());
  EXPECT_FALSE(weights.constant());
  EXPECT_THAT(error_of([&] { graph.replace(fresh, builder.integers({1})); }),
              HasSubstr("cannot replace f32[n,3] by i64[1]"));
}

TEST_F(GraphEdits, RemoveUnusedKeepsANodeWithOneUsedOutput) {
  const Node split = builder.add_node(Split{.axis = 1}, {x});
  builder.add(Relu{}, {builder.add(Neg{}, {split.output(0)})});
  graph.add_output("y", split.output(1));
  graph.remove_unused();
  EXPECT_THAT(op_names(graph), ElementsAre("Split"));
}

TEST_F(GraphEdits, CopiesAreIndependentButShareConstants) {
  const Value weights = builder.constant(Tensor::zeros(DType::f32, {3}));
  graph.add_output("y", builder.add(Add{}, {x, weights}));
  graph.metadata()["key"] = "value";
  Graph copy = graph;
  EXPECT_EQ(copy.nodes()[0].input(1).constant().buffer(), weights.constant().buffer());
  EXPECT_EQ(copy.metadata(), graph.metadata());
  copy.replace(copy.outputs()[0].value, copy.inputs()[0]);
  EXPECT_TRUE(copy.nodes().empty());
  EXPECT_THAT(op_names(graph), ElementsAre("Add"));
  EXPECT_TRUE(weights.constant());
}

TEST_F(GraphEdits, SpliceInfersForItsNewInputs) {
  graph.add_output("y", builder.add(Transpose{}, {x}));
  graph.add_output("same", x);
  Graph outer;
  const std::vector<Value> inputs{outer.add_input("z", {DType::f32, {5, 3}})};
  const std::vector<Value> results = outer.splice(graph, inputs);
  EXPECT_EQ(to_string(results[0].type()), "f32[3,5]");
  EXPECT_EQ(results[1], inputs[0]);
  EXPECT_THAT(error_of([&] { outer.splice(graph, {}); }), HasSubstr("takes 1 inputs"));
}

TEST_F(GraphEdits, ARefusedNodeIsNamedAndLeavesNoTrace) {
  const Value other = builder.constant(Tensor::zeros(DType::f32, {4}));
  EXPECT_THAT(error_of([&] { Builder(graph, "sum").add(Add{}, {x, other}); }),
              testing::AllOf(HasSubstr("node \"sum\" (Add)"), HasSubstr("\"x\" f32[n,3]")));
  Graph foreign;
  EXPECT_THAT(error_of([&] { Builder(foreign).add(Neg{}, {x}); }), HasSubstr("another graph"));
  EXPECT_TRUE(graph.nodes().empty());
  EXPECT_TRUE(x.uses().empty());
}

TEST_F(GraphEdits, RandomEditsKeepEdgesConsistent) {
  for (uint32_t seed = 0; seed < 50; ++seed) {
    std::mt19937 engine(seed);
    Graph edited = graph;
    std::vector<Value> values{edited.inputs()[0]};
    const auto any_value = [&] { return values[engine() % values.size()]; };
    for (int i = 0; i < 40; ++i) {
      values.push_back(Builder(edited).add(Add{}, {any_value(), any_value()}));
    }
    edited.add_output("y", values.back());
    for (int edit = 0; edit < 10 && !edited.nodes().empty(); ++edit) {
      const std::vector<Node> nodes = edited.nodes();
      const Node node = nodes[engine() % nodes.size()];
      edited.replace(node.output(), edit % 2 == 0
                                        ? node.input(0)
                                        : Builder(edited, node).add(Neg{}, {node.input(0)}));
      if (edit == 5) edited.remove_unused();
      expect_consistent(edited);
    }
  }
}

TEST_F(GraphEdits, ALongChainNeedsNoDeepRecursion) {
  constexpr size_t length = 100000;
  Value last = x;
  for (size_t i = 0; i < length; ++i) last = builder.add(Neg{}, {last});
  graph.add_output("y", last);
  EXPECT_EQ(Graph(graph).nodes().size(), length);
  graph.replace(last, x);
  EXPECT_TRUE(graph.nodes().empty());
}

}  // namespace
}  // namespace whimbrel
