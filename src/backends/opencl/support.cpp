#include "backends/opencl/support.h"

#include <algorithm>

#include "backends/opencl/workloads/geometry.h"
#include "graph/instructions.h"
#include "passes/packed_attention.h"
#include "whimbrel/ops/indexing.h"
#include "whimbrel/ops/quantization.h"
#include "whimbrel/ops/shape.h"
#include "whimbrel/ops/spatial.h"

namespace whimbrel::opencl {
namespace {

template <class... Ops>
bool is_any(const Op& op) {
  return (op.is<Ops>() || ...);
}

bool needs_f64(const Operation& operation) {
  const Op& op = operation.op;
  if (op.traits().moved_inputs.bits != 0 || op.is<Pad>()) return false;
  if (const auto* interpolate = op.as<Interpolate>()) {
    const DType dtype = operation.in[0].dtype;
    return interpolate->sampling != Sampling::nearest && (dtype == DType::f64 || !is_float(dtype));
  }
  if (!op.is_elementwise()) return operation.in[0].dtype == DType::f64;
  std::vector<DType> dtypes(operation.in.size());
  for (size_t i = 0; i < dtypes.size(); ++i) dtypes[i] = operation.in[i].dtype;
  return std::ranges::count(dtypes, DType::f64) > 0 ||
         std::ranges::count(flatten(op.formula(), dtypes), DType::f64, &Instruction::dtype) > 0;
}

}  // namespace

std::optional<Family> family_of(const Operation& operation) {
  const Op& op = operation.op;
  if (op.is_elementwise()) return Family{"formula", plan_formula};
  if (is_depthwise(operation)) return Family{"depthwise", plan_depthwise, pack_depthwise};
  if (is_any<Conv, IntegerConv, ConvTranspose, MatMul, IntegerMatMul>(op)) {
    return Family{"product", plan_product, pack_product};
  }
  if (is_any<Attention, PackedAttention>(op)) return Family{"attention", plan_attention};
  if (op.is<Pool>()) return Family{"pool", plan_pool};
  if (op.is<Softmax>()) return Family{"softmax", plan_softmax};
  if (op.is<LayerNorm>()) return Family{"layer norm", plan_layer_norm};
  if (is_any<Reduce, ArgExtreme>(op)) return Family{"reduce", plan_reduce};
  if (op.is<DynamicQuantize>()) return Family{"reduce", plan_dynamic_quantize};
  if (is_any<Transpose, Expand, Slice, Split, Concat, Range>(op)) return Family{"copy", plan_copy};
  if (is_any<Gather, GatherElements, GatherND>(op)) return Family{"gather", plan_gather};
  if (op.is<Pad>()) return Family{"resample", plan_pad};
  if (op.is<Interpolate>()) return Family{"resample", plan_interpolate};
#ifdef WHIMBREL_VISION
  if (const Planner planner = picture_planner(op)) return Family{"picture", planner};
#endif
  return std::nullopt;
}

Tensor packed_weights(const Target& target, const Operation& operation) {
  const Operation main = main_of(operation);
  const Packer pack = family_of(main)->pack;
  if (pack == nullptr || !main.in.descriptor(1).constant) return {};
  return target.device->upload(pack(main));
}

// A WithEpilogue is refused too: it is taken apart, and fused again by the passes.
std::optional<std::string> refusal(const Target& target, const Operation& operation) {
  const Op& op = operation.op;
  const std::optional<Family> family = family_of(operation);
  if (!family) return "it has no kernel for this operator";
  const Type& data = operation.in[0];
  if (data.dtype == DType::string) return "strings stay on the host";
  if (!target.device->limits.has_f64 && needs_f64(operation)) return "the device has no f64";
  if (family->plan == plan_product && data.dtype == DType::bf16) return "it has no bf16 products";
  if ((as_conv(op) || op.is<Pool>()) && data.rank() > 2 + max_spatial_axes) {
    return fmt::format("its windows have at most {} axes", max_spatial_axes);
  }
  if (op.is<Attention>() && !has_attention_kernel(target, operation)) {
    return "its heads must be of a known size that fits local memory";
  }
  if (const auto* it = op.as<Interpolate>();
      it != nullptr && it->coordinates == Coordinates::region) {
    return "it does not resample regions";
  }
  return std::nullopt;
}

}  // namespace whimbrel::opencl
