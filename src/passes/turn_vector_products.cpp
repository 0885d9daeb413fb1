// Transposing a matrix takes longer than its product with a vector.

#include <algorithm>
#include <numeric>
#include <vector>

#include "passes/rewrites.h"
#include "passes/vector_passes.h"
#include "whimbrel/ops/math.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel {
namespace {

Transpose of_matrices(size_t rank) {
  std::vector<int64_t> perm(rank);
  std::iota(perm.begin(), perm.end(), 0);
  std::swap(perm[rank - 2], perm[rank - 1]);
  return {perm};
}

}  // namespace

void turn_vector_products(Graph& graph, const std::string& backend) {
  rewrite_f32_nodes(graph, [&](Builder& builder, Node node) -> Value {
    if (node.backend() != backend || !node.op().is<MatMul>()) return {};
    const Value row = node.input(0);
    const Value turned = node.input(1);
    const size_t rank = row.shape().rank();
    const auto* transpose = produced_by<Transpose>(turned);
    if (transpose == nullptr || turned.shape().rank() < 2 || rank < 2 ||
        row.shape()[rank - 2] != 1 ||
        (rank > 2 && turned.shape().rank() < rank) ||  // many rows share the matrix
        !std::ranges::equal(transpose->permutation(turned.shape().rank()),
                            of_matrices(turned.shape().rank()).perm)) {
      return {};
    }
    const Value column = builder.add(Unsqueeze{{-1}}, {builder.add(Squeeze{{-2}}, {row})});
    const Value product = builder.add(MatMul{}, {turned.producer().input(0), column});
    return builder.add(Unsqueeze{{-2}}, {builder.add(Squeeze{{-1}}, {product})});
  });
}

}  // namespace whimbrel
