// Transposing a matrix takes longer than its product with a few vectors.

#include <algorithm>
#include <vector>

#include "ops/shape/transpose.h"
#include "passes/rewrites.h"
#include "passes/vector_passes.h"
#include "whimbrel/ops/math.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel {
namespace {

bool has_few_rows(const Shape& left, const Shape& right) {
  constexpr int64_t few = 8;
  const Dim& rows = left[left.rank() - 2];
  const Dim& depth = left.back();
  if (rows == 1) return right.rank() >= left.rank();  // or else many rows share the matrix
  return rows.is_constant() && rows.value() <= few && depth.is_constant() &&
         depth.value() >= 4 * rows.value() &&
         left.product(0, left.rank() - 2) == right.product(0, right.rank() - 2);
}

}  // namespace

void turn_vector_products(Graph& graph, const std::string& backend) {
  rewrite_f32_nodes(graph, [&](Builder& builder, Node node) -> Value {
    if (node.backend() != backend || !node.op().is<MatMul>()) return {};
    const Value rows = node.input(0);
    const Value turned = node.input(1);
    const size_t rank = turned.shape().rank();
    const auto* transpose = produced_by<Transpose>(turned);
    if (transpose == nullptr || rank < 2 || rows.shape().rank() < 2 ||
        !has_few_rows(rows.shape(), turned.shape()) ||
        !std::ranges::equal(transpose->permutation(rank), of_matrices(rank).perm)) {
      return {};
    }
    const bool is_one = rows.shape()[rows.shape().rank() - 2] == 1;
    const auto turn = [&](Value x, int64_t from, int64_t to) {
      return is_one ? builder.add(Unsqueeze{{to}}, {builder.add(Squeeze{{from}}, {x})})
                    : builder.add(of_matrices(x.shape().rank()), {x});
    };
    return turn(builder.add(MatMul{}, {turned.producer().input(0), turn(rows, -2, -1)}), -1, -2);
  });
}

}  // namespace whimbrel
