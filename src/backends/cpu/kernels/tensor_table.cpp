#include "backends/cpu/kernels/tensor_entry_points.h"

WHIMBREL_BEGIN_KERNELS

extern constinit const TensorKernels tensor_kernels{
    .best_of_rows = best_of_rows,
    .best_of_columns = best_of_columns,
    .top_k = top_k,
    .softmax_columns = softmax_columns,
    .shuffle_rows = shuffle_rows,
    .dot_pairs = dot_pairs,
    .scale_sums = scale_sums,
    .lstm_cell = lstm_cell,
    .gru_cell = gru_cell,
    .pack_halves = pack_halves,
    .multiply_halves = multiply_halves,
    .prepare_for_nibbles = prepare_for_nibbles,
    .multiply_nibbles = multiply_nibbles,
    .line_winograd_input = line_winograd_input,
    .line_winograd_output = line_winograd_output,
};

WHIMBREL_END_KERNELS
