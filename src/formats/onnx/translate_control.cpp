// Branches.

#include <array>

#include "formats/onnx/order.h"
#include "formats/onnx/translation.h"
#include "whimbrel/ops/control.h"

namespace whimbrel::onnx {
namespace {

Results branch(Translation& t) {
  Scope& scope = t.scope();
  const Value condition = t.input(0);
  const GraphProto& yes = *t.required("then_branch", AttributeProto::Type::graph).graph;
  const GraphProto& no = *t.required("else_branch", AttributeProto::Type::graph).graph;
  require(yes.outputs.size() == t.node().outputs.size() && yes.outputs.size() == no.outputs.size(),
          "it has {} outputs, but its branches have {} and {}", t.node().outputs.size(),
          yes.outputs.size(), no.outputs.size());

  // Exporters guard with an If what is invalid for some shapes, so a dead branch is never built.
  if (const Tensor& known = condition.constant(); known && known.size() == 1) {
    return scope.import_inline(known.integer_at(0) != 0 ? yes : no);
  }

  std::vector<std::string_view> captures = captured_names(t.node());
  std::erase_if(captures, [&](std::string_view name) {
    return static_cast<bool>(scope.lookup(name).constant());
  });
  std::vector<Value> inputs{condition};
  for (const std::string_view name : captures) inputs.push_back(scope.lookup(name));
  return t.builder().add_node(
      If{scope.import_subgraph(yes, captures), scope.import_subgraph(no, captures)}, inputs);
}

constexpr auto translators = std::to_array<Translator>({{"If", branch}});

}  // namespace

std::span<const Translator> control_translators() { return translators; }

}  // namespace whimbrel::onnx
