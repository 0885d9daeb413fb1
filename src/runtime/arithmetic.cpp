#include "runtime/arithmetic.h"

#include <algorithm>

#include "graph/instructions.h"
#include "passes/half_weights.h"
#include "passes/packed_attention.h"
#include "whimbrel/ops/block_matmul.h"
#include "whimbrel/ops/math.h"
#include "whimbrel/ops/nn.h"
#include "whimbrel/ops/quantization.h"
#include "whimbrel/ops/spatial.h"

#ifdef WHIMBREL_OPENCL
#include "backends/opencl/chained_conv.h"
#endif

namespace whimbrel {
namespace {

// Mean, centre, square, sum, scale and shift; or maximum, subtract, exp, sum and divide.
constexpr double flops_to_normalize = 7;
constexpr double flops_of_softmax = 5;

double size(const Operand& operand) { return static_cast<double>(operand.shape.product()); }

double bytes(const Operand& operand) { return size(operand) * size_of(operand.dtype); }

double count_primitives(const Expression& expression) {
  return std::ranges::count_if(flatten(expression), [](const Instruction& instruction) {
    return instruction.primitive != Primitive::input &&
           instruction.primitive != Primitive::constant;
  });
}

}  // namespace

double count_flops(const Op& op, std::span<const Operand> in, std::span<const Operand> out) {
  if (out.empty() || size(out[0]) == 0) return 0;
  const double results = size(out[0]);
  if (op.is_elementwise()) return results * count_primitives(op.formula());
  if (const auto* fused = op.as<WithEpilogue>()) {
    return count_flops(fused->op, in, out) + results * count_primitives(fused->epilogue);
  }
#ifdef WHIMBREL_OPENCL
  if (const auto* chain = op.as<opencl::ChainedConv>()) {
    std::vector<Operand> first(in.begin() + chain->second_inputs - 1, in.end());
    first[0] = in[0];
    Operand between = out[0];
    between.shape[between.shape.size() - 1] = in[1].shape[1];
    return count_flops(chain->first, first, {&between, 1}) + count_flops(chain->second, in, out);
  }
#endif
  if (op.is<Conv>() || op.is<IntegerConv>()) return 2 * results * in[1].shape.product(1);
  if (op.is<ConvTranspose>()) return 2 * size(in[0]) * in[1].shape.product(1);
  if (op.is<MatMul>() || op.is<IntegerMatMul>() || op.is<HalfMatMul>() || op.is<BlockMatMul>())
    return 2 * results * in[0].shape.back();
  if (op.is<Attention>()) {
    const double keys = in[1].shape[in[1].shape.size() - 2];
    const double width = in[2].shape.back();
    return 2 * results / width * keys * (in[0].shape.back() + width);
  }
  if (const auto* packed = op.as<PackedAttention>()) {
    return 2 * results / packed->width * in[1].shape[1] * (packed->depth + packed->width);
  }
  if (const auto* pool = op.as<Pool>()) return results * Extents(pool->kernel).product();
  if (op.is<Reduce>()) return size(in[0]);
  if (op.is<LayerNorm>()) return flops_to_normalize * results;
  return op.is<Softmax>() ? flops_of_softmax * results : 0;
}

double count_bytes(const Op& op, std::span<const Operand> in, std::span<const Operand> out) {
  double written = 0;
  for (const Operand& operand : out) written += bytes(operand);
  // Of its data, an operator that only picks elements reads no more than it writes.
  double read = 0;
  for (size_t i = 0; i < in.size(); ++i) {
    const auto is_same = [&](const Operand& other) { return other.slot == in[i].slot; };
    if (in[i].slot != no_slot && std::ranges::any_of(in.first(i), is_same)) continue;
    read += op.traits().moved_inputs.contains(i) ? std::min(bytes(in[i]), written) : bytes(in[i]);
  }
  return read + written;
}

}  // namespace whimbrel
