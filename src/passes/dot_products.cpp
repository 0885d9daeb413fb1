// As a MatMul of rows by columns, a sum of products takes one pass and stores no product. That is
// most of an RMS norm, and of the length of a vector.

#include "core/strides.h"
#include "passes/rewrites.h"
#include "passes/vector_passes.h"
#include "whimbrel/ops/layers.h"
#include "whimbrel/ops/math.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel {

void use_dot_products(Graph& graph, const std::string& backend, int64_t shortest) {
  rewrite_f32_nodes(graph, [&](Builder& builder, Node node) -> Value {
    const auto* reduce = node.op().as<Reduce>();
    if (reduce == nullptr || node.backend() != backend || reduce->axes.size() != 1 ||
        (reduce->reduction != Reduction::sum && reduce->reduction != Reduction::mean)) {
      return {};
    }
    const Shape& shape = node.input(0).shape();
    const Node product = node.input(0).producer();
    if (!product || !(product.op().is<Mul>() || product.op().is<Square>()) ||
        product.backend() != backend || !node.input(0).sole_consumer() ||
        shape.rank() == max_rank ||
        resolve_axis(reduce->axes[0], shape.rank()) + 1 != shape.rank() ||
        !shape.back().is_constant() || shape.back().value() < shortest) {
      return {};
    }
    const Value a = product.inputs().front();
    const Value b = product.inputs().back();
    if (a.shape() != shape || b.shape() != shape || a.constant() || b.constant()) return {};

    Value sums = builder.add(
        MatMul{}, {builder.add(Unsqueeze{{-2}}, {a}), builder.add(Unsqueeze{{-1}}, {b})});
    sums = builder.add(reduce->keep_dims ? Squeeze{{-1}} : Squeeze{{-2, -1}}, {sums});
    if (reduce->reduction == Reduction::sum) return sums;
    return builder.add(
        Div{}, {sums, builder.scalar(static_cast<double>(shape.back().value()), DType::f32)});
  });
}

}  // namespace whimbrel
