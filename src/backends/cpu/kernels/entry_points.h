#pragma once

// One instruction set's kernels. `Kernels` in kernels.h describes them.

#include "backends/cpu/kernels/simd.h"

WHIMBREL_BEGIN_KERNELS

// With 32 registers: 24 sums, 4 vectors of B and 1 of A. With 16: 12, 2 and 1.
inline constexpr int tile_rows = 6;
inline constexpr int panel_vectors = registers == 32 ? 4 : 2;
inline constexpr int panel_width = panel_vectors * lanes;

/// The product works through its depth in equal blocks, so that a block of a panel stays in L2.
HWY_INLINE int64_t block_depth(int64_t depth) {
  constexpr int64_t deepest = 768;
  return depth <= deepest ? depth : divide_up(depth, divide_up(depth, deepest));
}

void pack(const float* b, int64_t stride, bool transposed, int64_t depth, int64_t columns,
          float* packed);
void gemm(const Gemm& gemm, Interval rows, Interval columns);
void depthwise(const Depthwise& depthwise, Interval lines);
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
