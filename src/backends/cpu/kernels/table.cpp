#include "backends/cpu/kernels/entry_points.h"

WHIMBREL_BEGIN_KERNELS

extern const TensorKernels tensor_kernels;
extern const Kernels narrow_kernels;

constexpr Kernels table{
    .lanes = lanes,
    .tile_rows = tile_rows,
    .panel_width = panel_width,
    .product_form = ProductForm::plain,
    .gemm_scratch = 0,
    .narrow = &narrow_kernels,
    .pack = pack,
    .gemm = gemm,
    .depthwise = depthwise,
    .pool = pool,
    .winograd_weights = winograd_weights,
    .winograd_input = winograd_input,
    .winograd_output = winograd_output,
    .elementwise = elementwise,
    .whole_elementwise = whole_elementwise,

    .fourier = fourier,
    .spectra = spectra,
    .softmax = softmax,
    .log_softmax = log_softmax,
    .layer_norm = layer_norm,
    .reduce = reduce,
    .dot_rows = dot_rows,
    .weigh_rows = weigh_rows,
    .blend = blend,
    .find_extremes = find_extremes,
    .move = move,
    .pick = pick,
    .transpose = transpose,
#ifdef WHIMBREL_NO_PICTURES
    .pictures = nullptr,
#else
    .pictures = &picture_kernels,
#endif
    .tensors = &tensor_kernels,
};

constexpr Kernels with_product(ProductForm form, decltype(Kernels::pack) packer,
                               decltype(Kernels::gemm) multiplier, int64_t scratch = 0) {
  Kernels other = table;
  other.product_form = form;
  other.pack = packer;
  other.gemm = multiplier;
  other.gemm_scratch = scratch;
  return other;
}

extern constinit const Kernels kernels = table;
constinit const Kernels narrow_kernels =
    with_product(ProductForm::narrow, pack_narrow, gemm_narrow);
#if WHIMBREL_HAS_BF16
extern constinit const Kernels bf16_kernels =
    with_product(ProductForm::bf16, pack_bf16, gemm_bf16, most_block_rows* deepest_block / 2);
#endif

WHIMBREL_END_KERNELS
