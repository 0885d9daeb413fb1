#pragma once

// One instruction set's kernels. `Kernels` in kernels.h describes them.

#include "backends/cpu/kernels/simd.h"

#define WHIMBREL_HAS_BF16 (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3)

WHIMBREL_BEGIN_KERNELS

// With 32 registers: 24 sums, 4 vectors of B and 1 of A. With 16: 12, 2 and 1.
inline constexpr int tile_rows = 6;
inline constexpr int panel_vectors = registers == 32 ? 4 : 2;
inline constexpr int panel_width = panel_vectors * lanes;

/// With a block of depth, this many rows of A stay in L2 beside two panels.
inline constexpr int64_t most_block_rows = 240;
inline constexpr int64_t deepest_block = 768;

/// The product works through its depth in blocks, so that a block of a panel stays in L2.
HWY_INLINE int64_t block_depth(int64_t depth) {
  if (depth <= deepest_block) return depth;
  return divide_up(depth, divide_up(depth, deepest_block) * 32) * 32;
}

void pack(const float* b, int64_t stride, bool transposed, int64_t depth, int64_t columns,
          float* packed);
void gemm(const Gemm& gemm, Interval rows, Interval columns);
void pack_bf16(const float* b, int64_t stride, bool transposed, int64_t depth, int64_t columns,
               float* packed);
void gemm_bf16(const Gemm& gemm, Interval rows, Interval columns);
void pack_narrow(const float* b, int64_t stride, bool transposed, int64_t depth, int64_t columns,
                 float* packed);
void gemm_narrow(const Gemm& gemm, Interval rows, Interval columns);
void depthwise(const Depthwise& depthwise, Interval lines);
/// False, with nothing done, for any other window. It needs 32 registers and masks.
bool depthwise_3x3(const Depthwise& job, Interval lines);
void pool(const PoolJob& job, Interval lines);
void winograd_weights(const float* taps, int64_t size, float* points);
void winograd_input(const Winograd& winograd, Interval tiles, Planes planes);
void winograd_output(const Winograd& winograd, Interval tiles, Interval columns, Planes planes);
void elementwise(const TileProgram& program, const TileOperand* operands, int operand_count,
                 void* out, int64_t out_stride, Interval rows, Interval columns);
void fourier(const Fft& fft, float* points, float* bins);
void spectra(const SpectraJob& job, const float* signal, int64_t frames, float* out,
             int64_t out_stride, float* scratch);
void whole_elementwise(const WholeProgram& program, const TileOperand* operands, int operand_count,
                       void* out, int64_t out_stride, Interval rows, Interval columns);
void softmax(const SoftmaxRows& rows);
void log_softmax(const float* input, float* output, int64_t rows, int64_t length);
void layer_norm(const NormRows& rows);
void reduce(const Reducing& reducing);
void dot_rows(const Matrix& given, const float* vector, float* out);
void weigh_rows(const Matrix& given, const float* weights, float* out);
void blend(const Blend& job, const float* input, Interval rows, float* output);
void find_extremes(const Extremes& job, Interval rows);
void move(const Move& moving);
void pick(const Pick& picking);
void transpose(const float* in, int64_t in_stride, int64_t rows, int64_t columns, float* out,
               int64_t out_stride);

extern const PictureKernels picture_kernels;

WHIMBREL_END_KERNELS
