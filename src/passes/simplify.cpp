#include <algorithm>
#include <array>
#include <memory>

#include "core/pages.h"
#include "passes/passes.h"
#include "passes/rewrites.h"

namespace whimbrel {
namespace {

struct Rewrite {
  std::string_view name;
  bool (*run)(Graph&);
};

// Folding comes before recognition, because a ShapeOf that reads an intermediate result blocks a
// pattern. Transposes merge before views do, which would hide the Reshapes around them.
constexpr auto rewrites = std::to_array<Rewrite>({
    {"widen_halves", widen_halves},
    {"remove_duplicates", remove_duplicates},
    {"fold_constants", fold_constants},
    {"fold_shapes", fold_shapes},
    {"inline_branches", inline_branches},
    {"remove_no_ops", remove_no_ops},
    {"move_quantization", move_quantization},
    {"tabulate", tabulate},
    {"fuse_quantized", fuse_quantized},
    {"remove_ordered_gathers", remove_ordered_gathers},
    {"merge_transposes", merge_transposes},
    {"merge_views", merge_views},
    {"recognize_activations", recognize_activations},
    {"recognize_layer_norm", recognize_layer_norm},
    {"recognize_attention", recognize_attention},
    {"fold_pad_into_conv", fold_pad_into_conv},
    {"fold_pad_into_pool", fold_pad_into_pool},
    {"fold_scale_into_conv", fold_scale_into_conv},
    {"trim_kernels", trim_kernels},
    {"remove_broadcasts", remove_broadcasts},
#ifdef WHIMBREL_VISION
    {"fuse_pictures", fuse_pictures},
#endif
});

// One rewrite can make work for an earlier one. Real models settle in three or four rounds, and the
// bound keeps the time linear for all others.
constexpr size_t max_rounds = 8;

void simplify_subgraphs(Graph& graph, std::span<const std::string> disabled) {
  const auto simplified = [&](const Subgraph& original) -> Subgraph {
    auto copy = std::make_shared<Graph>(*original);
    simplify(*copy, disabled);
    return copy;
  };
  for (const Node node : graph.nodes()) {
    if (node.is_removed() || node.op().subgraphs().empty()) continue;
    const Node copy = Builder(graph, node)
                          .add_node(node.op().map_subgraphs(simplified),
                                    {node.inputs().begin(), node.inputs().end()});
    replace_outputs(graph, node, copy.outputs());
  }
}

}  // namespace

std::vector<std::string> rewrite_names() {
  std::vector<std::string> names(rewrites.size());
  std::ranges::transform(rewrites, names.begin(), &Rewrite::name);
  return names;
}

void simplify(Graph& graph, std::span<const std::string> disabled) {
  graph.fill_constants();
  graph.remove_unused();
  const PassingWeights passing;
  simplify_subgraphs(graph, disabled);
  // It ends once every rewrite has seen the graph as it is.
  for (size_t turn = 0, idle = 0; idle < rewrites.size() && turn < max_rounds * rewrites.size();
       ++turn) {
    const Rewrite& rewrite = rewrites[turn % rewrites.size()];
    ++idle;
    if (std::ranges::count(disabled, rewrite.name) > 0 || !rewrite.run(graph)) continue;
    graph.remove_unused();
    idle = 0;
  }
}

}  // namespace whimbrel
