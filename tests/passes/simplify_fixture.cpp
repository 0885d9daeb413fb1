#include "passes/simplify_fixture.h"

#include "core/text.h"
#include "passes/passes.h"
#include "support/tensors.h"
#include "whimbrel/model.h"

namespace whimbrel::test {
namespace {

std::string operators_of(const Graph& graph) {
  return join(graph.nodes(), " ", [](Node node) { return node.op().name(); });
}

// A symbol's extent is the length of its name plus `extra`, so that symbols differ.
Outputs run_on_reference(const Graph& graph, int64_t extra) {
  const auto extent_of = [&](const std::string& symbol) { return Dim(std::ssize(symbol) + extra); };
  std::vector<NamedInput> inputs;
  for (const Value input : graph.inputs()) {
    Extents shape;
    for (const Dim& dim : input.shape()) shape.push_back(dim.substitute(extent_of).value());
    inputs.push_back(
        {input.name(), random_tensor(shape, 100 + inputs.size() + extra, -3, 3, input.dtype())});
  }
  return compile(graph, {.backends = {"reference"}, .threads = 1}).run(inputs);
}

}  // namespace

Value SimplifyTest::input(Shape shape, DType dtype) {
  return graph.add_input(fmt::format("in{}", graph.inputs().size()), {dtype, std::move(shape)});
}

Value SimplifyTest::weights(const Extents& shape, double low, double high) {
  return graph.add_constant(random_tensor(shape, ++seed_, low, high));
}

std::string SimplifyTest::simplified(const std::vector<Value>& outputs) {
  for (const Value output : outputs) {
    graph.add_output(fmt::format("out{}", graph.outputs().size()), output);
  }
  const Graph original = std::exchange(graph, Graph());
  result = original;
  simplify(result);
  for (const int64_t extra : {0, 2}) {
    const Outputs expected = run_on_reference(original, extra);
    const Outputs actual = run_on_reference(result, extra);
    for (size_t i = 0; i < expected.size(); ++i)
      EXPECT_TRUE(is_close(actual[i], expected[i], 1e-5));
  }
  return operators_of(result);
}

bool SimplifyTest::is_left_alone(const std::vector<Value>& outputs) {
  const std::string before = operators_of(graph);
  return simplified(outputs) == before;
}

}  // namespace whimbrel::test
