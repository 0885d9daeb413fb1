#pragma once

// One instruction set's `TensorKernels`.

#include "backends/cpu/kernels/entry_points.h"
#include "backends/cpu/kernels/tensors.h"

WHIMBREL_BEGIN_KERNELS

void best_of_rows(Contest contest, const Matrix& matrix, int64_t* places);
void best_of_columns(Contest contest, const Matrix& matrix, int64_t* places);
void top_k(const Ranking& job, const float* row, float* values, int64_t* places, void* scratch);
void softmax_columns(const Matrix& matrix, float* out);
void shuffle_rows(const Shuffle& job, const float* in, int64_t rows, float* out);
void dot_pairs(const Matrix& matrix, const float* other, float* out);
void scale_sums(const SumScaling& job, const int64_t* sums, int64_t count, int16_t* out);
void lstm_cell(const LstmStep& step);
void gru_cell(const GruStep& step);
void pack_halves(const HalfProduct& job, const float* weights, uint16_t* panels);
void multiply_halves(const HalfProduct& job, const float* a, Interval rows, Interval columns,
                     float* out);
void prepare_for_nibbles(const NibbleProduct& job, const float* row, float* prepared);
void multiply_nibbles(const NibbleProduct& job, const float* prepared, Interval rows,
                      Interval columns, float* out);
void line_winograd_input(const LineWinograd::Input& given, Planes planes);
void line_winograd_output(const LineWinograd::Output& given, Interval rows, Interval columns,
                          Planes planes);

/// Calls `body(row, column)` for each tile of a product whose rows of A are `depth` floats. A band
/// of those stays in L2 while the panels pass.
template <class Body>
HWY_INLINE void for_each_tile(Interval rows, Interval columns, int64_t height, int64_t depth,
                              const Body& body) {
  const int64_t band = most(100'000 / depth / height, 4) * height;
  for (int64_t top = rows.begin; top < rows.end; top += band) {
    for (int64_t column = columns.begin; column < columns.end; column += panel_width) {
      for (int64_t row = top; row < least(top + band, rows.end); row += height) body(row, column);
    }
  }
}

WHIMBREL_END_KERNELS
