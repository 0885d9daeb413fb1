// A product with few rows takes as long as reading its weights. Many networks were trained in 16
// bits, and then half as many bytes hold the very same numbers.

#include "passes/half_weights.h"

#include <algorithm>
#include <bit>
#include <span>

#include "passes/rewrites.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel {
namespace {

// Smaller weights tend to stay in the caches.
constexpr int64_t least_weights = 1 << 17;
constexpr int64_t few_rows = 4;

// The bits that a conversion would lose, if any. Neither keeps every NaN.
uint32_t lost_in_bf16(float x) { return std::bit_cast<uint32_t>(x) & 0xffff; }

uint32_t lost_in_f16(float x) {
  const uint32_t size = std::bit_cast<uint32_t>(x) & INT32_MAX;
  // Adding a half rounds what is small to a multiple of 2^-24, which is f16's least number.
  const float small = std::bit_cast<float>(size < 0x38800000 ? size : 0);
  const uint32_t rounded = std::bit_cast<uint32_t>(small + 0.5F - 0.5F);
  return (size & 0x1fff) | (size > 0x477fe000 ? 1 : 0) | (rounded ^ std::bit_cast<uint32_t>(small));
}

template <uint32_t (*lost_in)(float)>
bool are_exact(std::span<const float> numbers) {
  constexpr size_t block = 256;
  uint32_t lost = 0;
  for (; numbers.size() >= block && lost == 0; numbers = numbers.subspan(block)) {
    for (size_t i = 0; i < block; ++i) lost |= lost_in(numbers[i]);
  }
  return lost == 0 && std::ranges::none_of(numbers, lost_in);
}

// A graph that hands back one of its inputs with more behind it is a step of a decoder.
bool extends_a_cache(const Graph& graph) {
  return std::ranges::any_of(graph.nodes(), [](Node node) {
    return !node.is_removed() && node.op().is<Concat>() && node.output().is_graph_output() &&
           !node.input(0).producer() && !node.input(0).constant();
  });
}

}  // namespace

void keep_half_weights(Graph& graph, const std::string& backend, bool with_f16) {
  const bool is_decoder = extends_a_cache(graph);
  rewrite_f32_nodes(graph, [&](Builder& builder, Node node) -> Value {
    if (node.backend() != backend || !node.op().is<MatMul>()) return {};
    const Tensor& weights = node.input(1).constant();
    if (!weights || weights.rank() != 2 || weights.size() < least_weights) return {};
    const Shape& left = node.input(0).shape();
    const Dim rows = left.product(0, left.rank() - 1);
    if (rows.is_constant() ? rows.value() > few_rows : !is_decoder) return {};
    const bool is_bf16 = are_exact<lost_in_bf16>(weights.values<float>());
    if (!is_bf16 && !(with_f16 && are_exact<lost_in_f16>(weights.values<float>()))) return {};
    return builder.add(HalfMatMul{is_bf16 ? DType::bf16 : DType::f16},
                       {node.input(0), node.input(1)});
  });
}

}  // namespace whimbrel
