// Segments, plans, branches, state and the checks on a caller's inputs.

#include <gmock/gmock.h>

#include "runtime/compiled_model.h"
#include "support/tensors.h"
#include "whimbrel/limits.h"
#include "whimbrel/ops/activation.h"
#include "whimbrel/ops/control.h"
#include "whimbrel/ops/loop.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

const Dim n = Dim::symbol("n");

Tensor floats(const std::vector<float>& values) { return Tensor::of(values); }

std::vector<float> values_of(const Tensor& tensor) {
  return {tensor.values<float>().begin(), tensor.values<float>().end()};
}

std::shared_ptr<CompiledModel> compile_open(Graph graph) {
  return std::make_shared<CompiledModel>(std::move(graph), std::vector{make_backend("cpu")},
                                         Options{.threads = 1});
}

Subgraph unary_branch(const Op& op) {
  auto graph = std::make_shared<Graph>();
  graph->add_output("y", Builder(*graph).add(op, {graph->add_input("x", {DType::f32, {n}})}));
  return graph;
}

TEST(Segments, NewInputSizeDoesNotPlanTheStaticPartAgain) {
  Graph graph;
  Builder b(graph);
  const Value x = graph.add_input("x", {DType::f32, {n, 4}});
  const Value sums = b.add(Reduce{.axes = {0}}, {b.add(Abs{}, {x})});
  graph.add_output("y", b.add(MatMul{}, {sums, b.constant(random_tensor({4, 3}, 1))}));
  const auto model = compile_open(graph);
  const Model plain = compile(graph, {.backends = {"reference"}});
  Context context(model);

  for (int64_t rows = 1; rows <= 50; ++rows) {
    const Tensor input = random_tensor({rows, 4}, rows);
    EXPECT_TRUE(is_close(context.run({{"x", input}})[0], plain.run({{"x", input}})[0]));
  }
  ASSERT_EQ(model->program.segments.size(), 2);
  EXPECT_EQ(model->program.segments[0].plans->misses(), 50);
  EXPECT_EQ(model->program.segments[1].plans->misses(), 1);

  // Another context finds the latest plans in the cache; the oldest have left it.
  Context(model).run({{"x", random_tensor({50, 4}, 0)}});
  EXPECT_EQ(model->program.segments[0].plans->misses(), 50);
  Context(model).run({{"x", random_tensor({1, 4}, 0)}});
  EXPECT_EQ(model->program.segments[0].plans->misses(), 51);
}

TEST(Segments, ShapeMayDependOnComputedData) {
  Graph graph;
  Builder b(graph);
  const Value x = graph.add_input("x", {DType::f32, {4}});
  const Value largest = b.add(Cast{DType::i64}, {b.add(Reduce{Reduction::max}, {x})});
  graph.add_output("y", b.add(Neg{}, {b.add(Slice{}, {x, b.integers({0}), largest})}));
  Context context = compile(graph).context();

  EXPECT_THAT(values_of(context.run({{"x", floats({1, 3, 2, 0})}})[0]), ElementsAre(-1, -3, -2));
  EXPECT_THAT(values_of(context.run({{"x", floats({1, 0, 0, 0})}})[0]), ElementsAre(-1));
  EXPECT_THAT(values_of(context.run({{"x", floats({0, 0, 0, 0})}})[0]), ElementsAre());
}

TEST(Symbols, ReshapeEntryThatTurnsOutZeroStillCopiesItsAxis) {
  Graph graph;
  Builder b(graph);
  const Value shape =
      b.add(ShapeOf{}, {graph.add_input("like", {DType::f32, {Dim::symbol("m"), 2}})});
  const Value x = b.add(Reshape{}, {graph.add_input("x", {DType::f32, {n, 2}}), shape});
  const Value row = b.add(Reshape{}, {graph.add_input("row", {DType::f32, {1, 2}}), shape});
  graph.add_output("shape", b.add(ShapeOf{}, {x}));
  graph.add_output(
      "y",
      b.add(Add{}, {b.add(MatMul{}, {x, b.constant(Tensor::zeros(DType::f32, {2, 2}))}), row}));

  const Outputs outputs = compile(graph).run({{"like", Tensor(DType::f32, {0, 2})},
                                              {"x", random_tensor({3, 2}, 1)},
                                              {"row", floats({1, 2}).reshaped({1, 2})}});
  EXPECT_EQ(outputs["shape"].integer_at(0), 3);
  EXPECT_THAT(values_of(outputs["y"]), ElementsAre(1, 2, 1, 2, 1, 2));
}

TEST(Symbols, CastWrapsAsItWouldOnData) {
  Graph graph;
  Builder b(graph);
  const Value shape = b.add(ShapeOf{}, {graph.add_input("x", {DType::f32, {n}})});
  const Value wrapped = b.add(Cast{DType::i32}, {b.add(Mul{}, {shape, b.integers({1 << 30})})});
  graph.add_output("y", b.add(Less{}, {wrapped, b.scalar(0, DType::i32)}));

  EXPECT_TRUE(*compile(graph).run({{"x", floats({1, 2, 3})}})[0].data<bool>());
}

TEST(Branches, ConditionOnData) {
  Graph graph;
  const Value flag = graph.add_input("flag", {DType::boolean, {}});
  const Value x = graph.add_input("x", {DType::f32, {n}});
  Builder b(graph);
  const Value chosen =
      b.add(If{unary_branch(Relu{}), unary_branch(Neg{})}, {flag, b.add(Add{}, {x, x})});
  graph.add_output("y", b.add(Add{}, {chosen, x}));
  Context context = compile(graph).context();

  for (int round = 0; round < 2; ++round) {
    EXPECT_THAT(values_of(context.run({{"flag", Tensor::scalar(true)}, {"x", floats({1, -2})}})[0]),
                ElementsAre(3, -2));
    EXPECT_THAT(
        values_of(context.run({{"flag", Tensor::scalar(false)}, {"x", floats({1, -2, 4})}})[0]),
        ElementsAre(-1, 2, -4));
  }
}

TEST(Deadlines, EndALoopEvenUnderALaterCheck) {
  const auto body = std::make_shared<Graph>();
  body->add_input("round", {DType::i64, {}});
  body->add_output("again", body->add_constant(Tensor::scalar(true)));
  body->add_output("same", body->add_input("x", {DType::i64, {}}));
  Graph graph;
  const Value rounds = graph.add_input("rounds", {DType::i64, {}});
  const Value yes = graph.add_constant(Tensor::scalar(true));
  graph.add_output("y", Builder(graph).add(Loop{body, 1}, {rounds, yes, rounds}));
  const Model model = compile(graph);
  {
    const Deadline deadline(std::chrono::milliseconds(20));
    const Deadline later(std::chrono::hours(1));
    EXPECT_THAT(error_of([&] { model.run({{"rounds", Tensor::scalar(INT64_MAX)}}); }),
                HasSubstr("the deadline of 20 ms has passed"));
  }
  EXPECT_EQ(model.run({{"rounds", Tensor::scalar(int64_t{3})}})[0].integer_at(0), 3);
}

TEST(Branches, ConditionOnShapesRunsNoKernel) {
  Graph graph;
  const Value x = graph.add_input("x", {DType::f32, {n}});
  Builder b(graph);
  const Value is_short = b.add(Less{}, {b.add(ShapeOf{}, {x}), b.integers({3})});
  graph.add_output("y", b.add(If{unary_branch(Relu{}), unary_branch(Neg{})}, {is_short, x}));
  Context context = compile(graph).context();

  EXPECT_THAT(values_of(context.run({{"x", floats({1, -2})}})[0]), ElementsAre(1, 0));
  EXPECT_THAT(values_of(context.run({{"x", floats({1, -2, 3})}})[0]), ElementsAre(-1, 2, -3));
  const std::vector<NamedInput> inputs{{"x", floats({1})}};
  const std::vector<Timing> timings = context.profile(inputs);
  ASSERT_EQ(timings.size(), 1);
  EXPECT_EQ(timings[0].placement.op, "Relu");
}

TEST(State, BelongsToTheContextAndChangesOnlyOnSuccess) {
  Graph graph;
  const Value index = graph.add_input("index", {DType::i64, {1}});
  const Value total = graph.add_input("total", {DType::f32, {1}});
  Builder b(graph, "lookup");
  const Value next = b.add(Add{}, {total, b.constant(floats({1}))});
  graph.add_output("next", next);
  graph.add_output("y",
                   b.add(Mul{}, {next, b.add(Gather{}, {b.constant(floats({1, 10})), index})}));
  graph.add_state({"total", "next", floats({0})});
  const Model model = compile(graph);
  const auto at = [](int64_t i) { return Tensor::of<int64_t>({i}); };

  ASSERT_EQ(model.inputs().size(), 1);
  ASSERT_EQ(model.outputs().size(), 1);
  EXPECT_THAT(error_of([&] { model.run({{"index", at(0)}}); }), HasSubstr("context()"));
  Context context = model.context();
  EXPECT_THAT(values_of(context.run({{"index", at(0)}})["y"]), ElementsAre(1));
  EXPECT_THAT(error_of([&] { context.run({{"index", at(7)}}); }),
              HasSubstr("node \"lookup\" (Gather)"));
  EXPECT_THAT(values_of(context.run({{"index", at(1)}})["y"]), ElementsAre(20));
  EXPECT_THAT(values_of(context.run({{"index", at(0)}})["y"]), ElementsAre(3));
  EXPECT_THAT(values_of(model.context().run({{"index", at(0)}})["y"]), ElementsAre(1));
}

TEST(Kinds, SequencesAndOptionalsPassThroughAModel) {
  Graph graph;
  const Value rows = graph.add_input("rows", {DType::f32, {2}, Kind::sequence});
  const Value extra = graph.add_input("extra", {DType::f32, {2}, Kind::tensor, true});
  Builder b(graph);
  const Value negated = b.add(Neg{}, {b.add(JoinSequence{}, {rows})});
  graph.add_output("stacked", negated);
  graph.add_output("given", b.add(HasValue{}, {extra}));
  graph.add_output("twice", b.add(MakeSequence{}, {negated, negated}));
  const Model model = compile(graph);

  const Outputs outputs = model.run({{"rows", Sequence{floats({1, 2}), floats({3, 4})}}});
  EXPECT_THAT(values_of(outputs["stacked"]), ElementsAre(-1, -2, -3, -4));
  EXPECT_FALSE(*outputs["given"].data<bool>());
  EXPECT_EQ(outputs.datum(2).sequence().size(), 2);
  EXPECT_TRUE(*model.run({{"rows", Sequence{floats({1, 2})}}, {"extra", floats({0, 0})}})["given"]
                   .data<bool>());
}

TEST(Outputs, ShareMemoryWithNothing) {
  Graph graph;
  const Value x = graph.add_input("x", {DType::f32, {2}});
  Builder b(graph);
  const Value negated = b.add(Neg{}, {x});
  graph.add_output("input", x);
  graph.add_output("view of input", b.add(Unsqueeze{{0}}, {x}));
  graph.add_output("constant", b.constant(floats({5, 6})));
  graph.add_output("result", negated);
  graph.add_output("result again", negated);
  graph.add_output("view of result", b.add(Unsqueeze{{0}}, {negated}));
  Context context = compile(graph).context();
  const Tensor input = floats({1, 2});
  const std::vector<float> expected{1, 1, 5, -1, -1, -1};

  std::vector<Outputs> kept;
  for (int round = 0; round < 4; ++round) {
    kept.push_back(context.run({{"x", input}}));
    for (size_t i = 0; i < expected.size(); ++i) {
      Tensor output = kept.back()[i];
      EXPECT_EQ(std::exchange(*output.data<float>(), 100.0F + round), expected[i]) << i;
    }
  }
  EXPECT_THAT(values_of(input), ElementsAre(1, 2));
  for (int round = 0; round < 4; ++round)
    EXPECT_EQ(*kept[round]["result"].data<float>(), 100 + round);
  EXPECT_EQ(input.buffer().use_count(), 1);
}

TEST(Inputs, EachFaultIsNamed) {
  Graph graph;
  graph.set_source("sum.onnx");
  const Value a = graph.add_input("a", {DType::f32, {n}});
  graph.add_output("y", Builder(graph).add(Add{}, {a, graph.add_input("b", {DType::f32, {n}})}));
  const Model model = compile(graph);
  const Tensor two = floats({1, 2});
  const auto error = [&](std::vector<NamedInput> inputs) {
    return error_of([&] { model.run(inputs); });
  };

  EXPECT_EQ(error({{"a", two}}), "sum.onnx: input \"b\" is missing: it must be f32[n]");
  EXPECT_THAT(error({{"a", two}, {"c", two}}), HasSubstr("there is no input \"c\""));
  EXPECT_THAT(error({{"a", two}, {"a", two}}), HasSubstr("given twice"));
  EXPECT_THAT(error({{"a", two}, {"b", Tensor::of<double>({1, 2})}}),
              HasSubstr("must be f32[n], but is f64[2]"));
  EXPECT_THAT(error({{"a", two}, {"b", two.reshaped({1, 2})}}), HasSubstr("but is f32[1,2]"));
  EXPECT_THAT(error({{"a", two}, {"b", floats({1})}}),
              HasSubstr("\"n\" is 2 on axis 0 of input \"a\", but 1"));
  EXPECT_THAT(error({{"a", two}, {"b", Sequence{two}}}), HasSubstr("but is a sequence"));
  EXPECT_THAT(values_of(model.run({{"b", two}, {"a", two}})["y"]), ElementsAre(2, 4));
}

TEST(Inputs, ExtentsThatAreExpressionsAreChecked) {
  const auto error = [](const Dim& a, const Dim& b, int64_t first, int64_t second) {
    const Model model = compile_workload(Concat{}, {{{DType::f32, {a}}}, {{DType::f32, {b}}}});
    return error_of([&] {
      model.run({{"input0", random_tensor({first}, 1)}, {"input1", random_tensor({second}, 1)}});
    });
  };
  const Dim n = Dim::symbol("n");
  EXPECT_EQ(error(2 * n, n, 6, 3), "no error");
  EXPECT_THAT(error(2 * n, n, 4, 3), HasSubstr("\"input0\" is 2*n, which cannot be 4"));
  EXPECT_EQ(error(2 * n, n + 1, 6, 4), "no error");
  EXPECT_THAT(error(2 * n, n + 1, 6, 5), HasSubstr("is n+1, which cannot be 5"));
  EXPECT_THAT(error(2 * n, 1, 5, 1), HasSubstr("cannot be 5"));
  EXPECT_THAT(error(n + 2, 1, 1, 1), HasSubstr("cannot be 1"));
}

TEST(Outputs, MayOverlapInputsButNotEachOther) {
  Context context = compile_workload(Split{}, {{{DType::f32, {32}}}}).context();
  const Tensor memory = random_tensor({64}, 1);
  const auto part = [&](size_t first, int64_t count) {
    return Tensor(DType::f32, {count}, memory.buffer(), first * sizeof(float));
  };
  const std::vector<Tensor> expected = evaluate(Split{}, {part(0, 32).clone()});
  context.bind({part(0, 32)}, {part(16, 16), part(0, 16)});
  context.execute();
  EXPECT_TRUE(is_close(part(16, 16), expected[0], 0));
  EXPECT_TRUE(is_close(part(0, 16), expected[1], 0));
  context.bind({part(0, 32)}, {part(47, 16), part(32, 16)});
  EXPECT_THAT(error_of([&] { context.execute(); }), HasSubstr("share a buffer"));
}

TEST(Options, EachFaultIsNamed) {
  const auto error = [](const Options& options) { return error_of([&] { compile({}, options); }); };
  EXPECT_THAT(error({.backends = {"npu", "cpu"}}), HasSubstr("there is no back end \"npu\""));
  EXPECT_THAT(error({.backends = {"cpu:mmx"}}), HasSubstr("\"mmx\""));
  EXPECT_THAT(error({.backends = {}}), HasSubstr("at least one back end"));
  EXPECT_THAT(error({.threads = -1}), HasSubstr("threads"));
  EXPECT_THAT(error({.precision = "f8"}), HasSubstr("\"f8\""));
}

}  // namespace
}  // namespace whimbrel::test
