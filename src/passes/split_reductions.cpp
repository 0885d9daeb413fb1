#include <vector>

#include "ops/checks.h"
#include "passes/rewrites.h"
#include "passes/vector_passes.h"
#include "whimbrel/ops/math.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel {

void split_reductions(Graph& graph, const std::string& backend) {
  rewrite_f32_nodes(graph, [&](Builder& builder, Node node) -> Value {
    const auto* reduce = node.op().as<Reduce>();
    if (reduce == nullptr || node.backend() != backend) return {};
    Value x = node.input(0);
    const AxisSet reduced = resolve_axes(reduce->axes, x.shape().rank());
    std::vector<std::vector<int64_t>> runs;
    for (size_t axis = 0; axis < x.shape().rank(); ++axis) {
      if (!reduced[axis]) continue;
      if (axis == 0 || !reduced[axis - 1]) runs.emplace_back();
      runs.back().push_back(static_cast<int64_t>(axis));
    }
    if (runs.size() < 2) return {};
    for (const std::vector<int64_t>& axes : runs)
      x = builder.add(Reduce{reduce->reduction, axes}, {x});
    return reduce->keep_dims ? x : builder.add(Squeeze{reduce->axes}, {x});
  });
}

}  // namespace whimbrel
