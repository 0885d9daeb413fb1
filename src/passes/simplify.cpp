#include <array>
#include <memory>

#include "passes/passes.h"
#include "passes/rewrites.h"

namespace whimbrel {
namespace {

// Folding comes before recognition, because a ShapeOf that reads an intermediate result blocks a
// pattern. Transposes merge before views do, which would hide the Reshapes around them.
constexpr std::array rewrites{
    remove_duplicates,      //
    fold_constants,         //
    fold_shapes,            //
    inline_branches,        //
    remove_no_ops,          //
    merge_transposes,       //
    merge_views,            //
    recognize_activations,  //
    recognize_layer_norm,   //
    recognize_attention,    //
    fold_pad_into_conv,     //
    fold_scale_into_conv,
};

// One rewrite can make work for an earlier one. Real models settle in three or four rounds, and the
// bound keeps the time linear for all others.
constexpr int max_rounds = 8;

Subgraph simplified(const Subgraph& original) {
  auto copy = std::make_shared<Graph>(*original);
  simplify(*copy);
  return copy;
}

void simplify_subgraphs(Graph& graph) {
  for (const Node node : graph.nodes()) {
    if (node.is_removed() || node.op().subgraphs().empty()) continue;
    const Node copy = Builder(graph, node)
                          .add_node(node.op().map_subgraphs(simplified),
                                    {node.inputs().begin(), node.inputs().end()});
    replace_outputs(graph, node, copy.outputs());
  }
}

}  // namespace

void simplify(Graph& graph) {
  graph.remove_unused();
  simplify_subgraphs(graph);
  bool changed = true;
  for (int round = 0; changed && round < max_rounds; ++round) {
    changed = false;
    for (const auto rewrite : rewrites) {
      if (!rewrite(graph)) continue;
      graph.remove_unused();
      changed = true;
    }
  }
}

}  // namespace whimbrel
