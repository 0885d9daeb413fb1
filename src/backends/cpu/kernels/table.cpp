#include "backends/cpu/kernels/entry_points.h"

WHIMBREL_BEGIN_KERNELS

extern constinit const Kernels kernels{
    .lanes = lanes,
    .tile_rows = tile_rows,
    .panel_width = panel_width,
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
    .pictures = &picture_kernels,
};

WHIMBREL_END_KERNELS
