#include "runtime/placement.h"

#include <algorithm>
#include <set>
#include <vector>

#include "core/text.h"
#include "passes/rewrites.h"

namespace whimbrel {
namespace {

class Placer {
 public:
  Placer(Graph& graph, Backends backends) : graph_(graph), backends_(backends) {}

  void run() {
    // A decomposition brings new nodes, which the next round offers.
    for (size_t seen = 0; seen != graph_.node_id_limit();) {
      seen = graph_.node_id_limit();
      from_shapes_.resize(seen);
      for (const Node node : graph_.nodes()) {
        if (!node.is_removed() && node.backend().empty()) place(node);
      }
    }
    if (!refusals_.empty()) {
      fail(ErrorCode::unsupported, "no listed back end runs {}", join(refusals_, "; nor "));
    }
  }

 private:
  bool is_shape_arithmetic(Node node) {
    const auto is_from_shapes = [&](Value input) {
      const Node producer = input ? input.producer() : Node();
      return !input || input.constant() ||
             (producer && producer.id() < from_shapes_.size() && from_shapes_[producer.id()]);
    };
    from_shapes_[node.id()] =
        node.op().traits().reads_only_shapes ||
        (node.op().has_reference_kernel() && std::ranges::all_of(node.inputs(), is_from_shapes));
    return from_shapes_[node.id()] && std::ranges::none_of(node.outputs(), is_float, &Value::dtype);
  }

  void place(Node node) {
    if (node.op().is_dynamic() || !node.op().subgraphs().empty() || is_shape_arithmetic(node)) {
      return graph_.set_backend(node, std::string(host_name));
    }
    std::vector<const Descriptor*> inputs;
    for (const Value input : node.inputs()) inputs.push_back(input ? &input.descriptor() : nullptr);
    std::vector<Type> outputs;
    for (const Value output : node.outputs()) outputs.push_back(output.type());

    std::vector<std::string> reasons;
    for (const auto& backend : backends_) {
      const std::optional<std::string> reason =
          node.op().traits().view ? std::nullopt
                                  : backend->refusal({node.op(), Inputs(inputs), outputs});
      if (!reason) return graph_.set_backend(node, backend->name());
      reasons.push_back(fmt::format("{}: {}", backend->name(), *reason));
    }
    if (node.op().has_decomposition()) {
      Builder builder(graph_, node);
      replace_outputs(graph_, node, node.op().decompose(builder, node.inputs()));
    } else {
      refusals_.insert(fmt::format("{} ({})", node, join(reasons, ", ")));
    }
  }

  Graph& graph_;
  Backends backends_;
  std::vector<bool> from_shapes_;
  std::set<std::string> refusals_;
};

}  // namespace

void place(Graph& graph, Backends backends) {
  Placer(graph, backends).run();
  for (const auto& backend : backends) {
    for (const NamedPass& pass : backend->passes()) {
      if (std::ranges::count(backend->disabled_passes, pass.name) == 0) pass.run(graph);
    }
  }
  graph.remove_unused();
}

}  // namespace whimbrel
