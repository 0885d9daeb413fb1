#include "backends/cpu/kernels/integer/words.h"

WHIMBREL_BEGIN_KERNELS

// Winograd needs 16-bit numbers. The linker drops its code from the other sets.
constexpr bool on_pairs = numbers_per_word == 2;

extern constinit const IntegerKernels integer_kernels{
    .lanes = lanes,
    .numbers_per_word = numbers_per_word,
    .signed_data = signed_data,
    .convert = convert,
    .pack = pack,
    .sum_columns = sum_columns,
    .gemm = gemm,
    .winograd_weights = on_pairs ? winograd_weights : nullptr,
    .winograd_input = on_pairs ? winograd_input : nullptr,
    .winograd_output = on_pairs ? winograd_output : nullptr,
    .depthwise = depthwise,
    .max_pool = max_pool,
    .add = add,
    .look_up = look_up,
    .blend_from_bytes = blend_from_bytes,
    .blend_to_bytes = blend_to_bytes,
    .find_bounds = find_bounds,
    .quantize = quantize,
    .cell = cell,
};

WHIMBREL_END_KERNELS
