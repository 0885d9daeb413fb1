#include "runtime/placement.h"

#include <algorithm>
#include <set>
#include <vector>

#include "backends/refusal.h"
#include "core/text.h"
#include "ops/built_in.h"
#include "ops/decompose.h"
#include "passes/rewrites.h"

namespace whimbrel {
namespace {

// Back ends pack the weights of a product before any plan has validated them.
void validate_weights(Node node) {
  const size_t count = node.inputs().size();
  const bool has_weights = count >= 2 && count <= 4 && node.input(1) && node.input(1).constant();
  if (has_weights && !node.output(0).shape().is_ranked() && is_built_in(node.op())) {
    require_valid_for_some_ranks(node);
  }
}

class Placer {
 public:
  Placer(Graph& graph, Backends backends) : graph_(graph), backends_(backends) {}

  Reasons run() {
    // A decomposition brings new nodes, which the next round offers.
    for (size_t seen = 0; seen != graph_.node_id_limit();) {
      seen = graph_.node_id_limit();
      from_shapes_.resize(seen);
      is_hinted_.resize(seen);
      is_placed_.resize(seen);
      for (const Node node : graph_.nodes()) {
        if (!node.is_removed() && !is_placed_[node.id()]) place(node);
      }
    }
    if (!refusals_.empty()) {
      fail(ErrorCode::unsupported, "no listed back end runs {}", join(refusals_, "; nor "));
    }
    join_islands(graph_, backends_, is_hinted_, reasons_);
    return std::move(reasons_);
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
    return from_shapes_[node.id()] && !is_mask(node) &&
           std::ranges::none_of(node.outputs(), is_float, &Value::dtype);
  }

  // Masks are made from shapes too, but may be too large for a plan to keep, and then need kernels.
  bool is_mask(Node node) const {
    if (!node.op().is_elementwise() || backends_.front()->has_device()) return false;
    const Shape& shape = node.output().shape();
    return shape.is_ranked() && shape.rank() > 1 &&
           (!shape.is_static() || shape.extents().product() > 4096);
  }

  void put(Node node, std::string_view backend, std::string reason) {
    graph_.set_backend(node, std::string(backend));
    if (!reason.empty()) reasons_.add(node, std::move(reason));
  }

  // The new nodes inherit the hint.
  void decompose(Node node) {
    Builder builder(graph_, node);
    replace_outputs(graph_, node, add_decomposition(builder, node));
  }

  void place(Node node) {
    const Op& op = node.op();
    is_placed_[node.id()] = true;
    if (op.is_dynamic()) return put(node, host_name, "the shapes of its outputs depend on data");
    if (!op.subgraphs().empty()) return put(node, host_name, "it is control flow");
    if (is_shape_arithmetic(node)) return put(node, host_name, "it is arithmetic on shapes");

    validate_weights(node);
    std::vector<std::string> refusals;
    const Backend* hinted = find_backend(backends_, node.backend());
    if (hinted != nullptr) {
      const std::optional<std::string> reason = refusal(*hinted, node);
      is_hinted_[node.id()] = !reason;
      if (!reason) return put(node, hinted->name(), "it is hinted there");
      if (op.has_decomposition()) return decompose(node);
      refusals.push_back(fmt::format("{}, the hint: {}", hinted->name(), *reason));
    } else if (!node.backend().empty() && node.backend() != host_name) {
      refusals.push_back(fmt::format("{}, the hint: it is not listed", node.backend()));
    }
    if (const Node source = op.traits().view ? node.input(0).producer() : Node();
        source && is_placed(source) && source.backend() != host_name && backends_.size() > 1) {
      return put(node, source.backend(), "a view stays with its input");
    }
    for (const auto& backend : backends_) {
      if (backend.get() == hinted) continue;
      const std::optional<std::string> reason = refusal(*backend, node);
      if (!reason) {
        return put(node, backend->name(),
                   refusals.empty() ? "" : "refused by " + join(refusals, "; "));
      }
      refusals.push_back(fmt::format("{}: {}", backend->name(), *reason));
    }
    if (op.has_decomposition()) return decompose(node);
    refusals_.insert(fmt::format("{} ({})", node, join(refusals, ", ")));
  }

  bool is_placed(Node node) const {
    return node.id() < is_placed_.size() && is_placed_[node.id()] && !node.backend().empty();
  }

  Graph& graph_;
  Backends backends_;
  Reasons reasons_;
  std::vector<bool> from_shapes_;  // by node, here and below
  std::vector<bool> is_hinted_;
  std::vector<bool> is_placed_;
  std::set<std::string> refusals_;
};

}  // namespace

std::string Reasons::of(Node node) const {
  const auto found = reasons_.find({node.name(), node.backend()});
  return found != reasons_.end() ? found->second : "it is the first listed back end";
}

Backend* find_backend(Backends backends, std::string_view name) {
  const auto found = std::ranges::find(backends, name, &Backend::name);
  return found != backends.end() ? found->get() : nullptr;
}

std::optional<std::string> refusal(const Backend& backend, Node node) {
  if (node.op().traits().view) return std::nullopt;
  return refusal_of(backend, node);
}

Reasons place(Graph& graph, Backends backends) {
  Reasons reasons = Placer(graph, backends).run();
  for (const auto& backend : backends) {
    for (const NamedPass& pass : backend->passes()) {
      if (std::ranges::count(backend->disabled_passes, pass.name) == 0) pass.run(graph);
    }
  }
  graph.remove_unused();
  return reasons;
}

}  // namespace whimbrel
