// A view of a view becomes one Reshape. Its shape is spelled out, because a 0 or a -1 in the old
// one may have meant something else for the new input.

#include "passes/input_symbols.h"
#include "passes/rewrites.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel {

bool merge_views(Graph& graph) {
  const InputSymbols symbols(graph);
  return rewrite_nodes(graph, [&](Builder& builder, Node node) -> Value {
    if (!node.op().traits().view) return {};
    const Node inner = node.input(0).producer();
    const Shape& shape = node.output().shape();
    if (!inner || !inner.op().traits().view || !shape.is_ranked()) return {};

    const Value x = inner.input(0);
    if (x.shape() == shape) return x;
    const Value extents = symbols.list(builder, shape.dims());
    return extents ? builder.add(Reshape{.allow_zero = true}, {x, extents}) : Value();
  });
}

}  // namespace whimbrel
