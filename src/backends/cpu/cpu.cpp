#include "backends/cpu/cpu.h"

#include <algorithm>
#include <array>
#include <utility>

#include "backends/cpu/epilogue_recipe.h"
#include "backends/cpu/isa.h"
#include "backends/cpu/machine.h"
#include "backends/cpu/native_bytes.h"
#include "backends/cpu/workloads/integer_product.h"
#include "backends/cpu/workloads/pictures.h"
#include "backends/cpu/workloads/tensor_workloads.h"
#include "backends/cpu/workloads/workloads.h"
#include "backends/reference/reference.h"
#include "passes/backend_passes.h"
#include "passes/equalized_quantize.h"
#include "passes/half_weights.h"
#include "passes/packed_attention.h"
#include "passes/phased_conv.h"
#include "passes/rewrites.h"
#include "passes/vector_passes.h"
#include "whimbrel/ops/math.h"
#include "whimbrel/ops/nn.h"
#include "whimbrel/ops/quantization.h"

namespace whimbrel::cpu {
namespace {

constexpr std::array tuned{
    block_matmul_workload,   matrix_vector_workload,
    sampling_workload,       top_k_workload,
    half_matmul_workload,    scale_sums_workload,
    arg_extreme_workload,    attention_workload,
    byte_map_workload,       concat_workload,
    conv_workload,           elementwise_workload,
    fourier_workload,        gather_workload,
    integer_conv_workload,   integer_interpolate_workload,
    integer_matmul_workload, integer_recurrence_workload,
    interpolate_workload,    layer_norm_workload,
    matmul_workload,         pad_workload,
    picture_workload,        pool_workload,
    recurrence_workload,     reduce_workload,
    softmax_workload,        strided_workload,
};

bool has_integer_product(const Machine& machine, const Operation& operation) {
  return has_integer_conv_kernel(machine, operation) ||
         has_integer_matmul_kernel(machine, operation);
}

bool can_fuse(const Machine& machine, const Operation& operation) {
  const Op& op = operation.op;
  if (op.is_elementwise()) return has_elementwise_kernel(operation);
  if (has_interpolate_kernel(operation)) return true;
  const Operation main = main_operation(operation);
  if (has_matrix_vector_kernel(main)) return false;
  const bool is_product = has_conv_kernel(main) || has_integer_product(machine, main) ||
                          (has_matmul_kernel(main) && main.in[1].rank() > 1);
  const std::optional<EpilogueRecipe> recipe =
      is_product ? EpilogueRecipe::of(operation) : std::nullopt;
  // The integer depthwise kernel makes no floats, and is worth more than their epilogue.
  return recipe && (recipe->narrowing() || !is_integer_depthwise(main));
}

class CpuBackend final : public Backend {
 public:
  CpuBackend(std::string name, const Isa& isa, const BackendOptions& options)
      : name_(std::move(name)),
        isa_(isa),
        machine_(isa, options.threads, options.precision == "bf16", packed) {}

  std::string name() const override { return name_; }
  std::optional<std::string> packing_key() const override {
    return std::string(isa_.name) + (has_precision("bf16") ? "+bf16" : "") +
           (winograd_kernels(machine_) != nullptr ? "+winograd" : "");
  }
  bool has_precision(const std::string& precision) const override {
    return precision == "f32" || (precision == "bf16" && isa_.bf16_kernels != nullptr);
  }

  // Even a WithEpilogue is refused: it is taken apart, and fused again as far as the kernels allow.
  std::optional<std::string> refusal(const Operation& operation) const override {
    if (operation.op.is<Attention>() && is_ranked_f32(operation)) return std::nullopt;
    if (has_log_softmax_kernel(operation) || has_block_matmul_kernel(operation))
      return std::nullopt;
    if (has_byte_map_kernel(operation) ||
        (has_integer_product(machine_, operation) && !stays_channels_first(operation.op)))
      return std::nullopt;
    if (is_tuned_picture_transform(operation.op)) return std::nullopt;
    return ReferenceBackend().refusal(operation);
  }

  std::vector<NamedPass> passes() const override {
    const auto on_own_nodes = [this](auto pass, const auto&... more) {
      return [=, this](Graph& graph) { pass(graph, name_, more...); };
    };
    const AcceptsFusion accepts_fusion = [this](const Op& op, const Inputs& in,
                                                const Type& result) {
      return can_fuse(machine_, {op, in, {&result, 1}});
    };
    // Epilogues come first, so that a chain which the kernels cannot take whole still gives them
    // its start, and again last, for chains that fork and join.
    return {
        {"fold_constants", fold_constants},  // decompositions bring arithmetic on weights
        {"pack_attention", on_own_nodes(pack_attention)},
        {"lower_conv_transpose", on_own_nodes(lower_conv_transpose)},
        {"tabulate_levels", on_own_nodes(tabulate_picture_levels)},
        {"merge_narrow_convs", on_own_nodes(merge_narrow_convs, machine_.kernels.lanes)},
        {"channels_last", on_own_nodes(use_channels_last)},
        {"fuse_picture_kernels", on_own_nodes(fuse_picture_kernels)},
        {"split_reductions", on_own_nodes(split_reductions)},
        {"dot_products", on_own_nodes(use_dot_products, max_lanes)},
        {"turn_vector_products", on_own_nodes(turn_vector_products)},
        // SSE4 has no instruction that widens f16.
        {"half_weights", on_own_nodes(keep_half_weights, isa_.name != "sse4")},
        {"join_transposes", on_own_nodes(join_transposes)},
        {"fuse_equalization", on_own_nodes(fuse_equalization)},
        {"fuse_epilogues", on_own_nodes(fuse_epilogues, accepts_fusion)},
        {"fuse_chains", on_own_nodes(fuse_chains, accepts_fusion)},
        {"fuse_epilogues", on_own_nodes(fuse_epilogues, accepts_fusion)},
        {"fuse_into_resizes", on_own_nodes(fuse_into_resizes, accepts_fusion)},
        {"native_bytes", on_own_nodes(use_native_bytes, std::cref(machine_))},
    };
  }

  std::unique_ptr<Workload> compile(const Operation& operation) override {
    for (const auto make : tuned) {
      if (std::unique_ptr<Workload> workload = make(machine_, operation)) return workload;
    }
    return reference_workload();
  }

 private:
  // Nodes are placed before the pass that gives them the kernels' layout.
  bool stays_channels_first(const Op& op) const {
    const auto* conv = op.as<IntegerConv>();
    return conv != nullptr && conv->layout != Layout::channels_last &&
           std::ranges::count(disabled_passes, "channels_last") > 0;
  }

  std::string name_;
  Isa isa_;
  Machine machine_;
};

}  // namespace

bool is_ranked_f32(const Operation& operation) {
  for (size_t i = 0; i < operation.in.size(); ++i) {
    if (!operation.in.has(i)) continue;
    if (operation.in[i].dtype != DType::f32 || !operation.in[i].shape.is_ranked()) return false;
  }
  return true;
}

std::shared_ptr<Backend> make_backend(const std::string& isa, const BackendOptions& options) {
  return std::make_shared<CpuBackend>(isa.empty() ? "cpu" : "cpu:" + isa, choose_isa(isa), options);
}

}  // namespace whimbrel::cpu
