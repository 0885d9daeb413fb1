#include "passes/equalized_quantize.h"

#include "passes/pattern.h"
#include "passes/rewrites.h"

namespace whimbrel {

void fuse_equalization(Graph& graph, const std::string& backend) {
  const Pattern data = Pattern::any();
  const Pattern offsets = Pattern::constant();
  const Pattern factors = Pattern::constant();
  for (const Node node : graph.nodes()) {
    const auto* op = node.op().as<DynamicQuantize>();
    if (op == nullptr || !op->by_row || op->symmetric || node.backend() != backend) continue;
    const Value rows = node.input(0);
    const Match match{((data - offsets) | data) * factors, rows};
    if (!match || !rows.sole_consumer() || !rows.shape().is_ranked()) continue;
    const Shape columns{rows.shape().back()};
    if (match[data].shape() != rows.shape() || match[factors].shape() != columns ||
        (match[offsets] && match[offsets].shape() != columns)) {
      continue;
    }
    Builder builder(graph, node);
    const Value subtracted = match[offsets]
                                 ? match[offsets]
                                 : builder.constant(Tensor::zeros(DType::f32, columns.extents()));
    const Node fused =
        builder.add_node(EqualizedQuantize{}, {match[data], subtracted, match[factors]});
    replace_outputs(graph, node, fused.outputs());
  }
  graph.remove_unused();
}

}  // namespace whimbrel
