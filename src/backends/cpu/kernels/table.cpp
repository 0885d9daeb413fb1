#include "backends/cpu/kernels/entry_points.h"

WHIMBREL_BEGIN_KERNELS

namespace {
bool is_one_pass(int64_t depth) { return block_depth(depth) == depth; }
}  // namespace

extern constinit const Kernels kernels{
    .lanes = lanes,
    .tile_rows = tile_rows,
    .panel_width = panel_width,
    .pack = pack,
    .gemm = gemm,
    .is_one_pass = is_one_pass,
    .depthwise = depthwise,
    .pool = pool,
    .winograd_weights = winograd_weights,
    .winograd_input = winograd_input,
    .winograd_output = winograd_output,
    .elementwise = elementwise,
    .softmax = softmax,
    .layer_norm = layer_norm,
    .reduce = reduce,
    .transpose = transpose,
};

WHIMBREL_END_KERNELS
