#pragma once

// Kernels for ranking, short rows, recurrent cells, narrow weights and lines, as plain data for the
// reasons that kernels.h gives.

#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/kernels/line_winograd.h"

namespace whimbrel::cpu {

/// Which element of a line is the best. NaN beats all numbers.
struct Contest {
  bool smallest = false;
  bool last_of_ties = false;
};

/// The first `k` of a row, in the order of TopK.
struct Ranking {
  /// Its scratch holds this much for each element of a row, and for `max_lanes` more.
  static constexpr int64_t scratch_per_element = 28;

  int64_t length = 0;
  int64_t k = 0;
  bool smallest = false;
};

/// Resampling along rows. Each vector of outputs is a sum of terms, each of which shuffles one
/// vector of neighbouring inputs.
struct Shuffle {
  struct Term {
    int32_t sources[max_lanes];  // the lane that each output takes, or negative for none
    float weights[max_lanes];
  };
  const Term* terms;
  const int64_t* offsets;  // of each term's inputs
  const int64_t* starts;   // of each vector's terms, and then the end of the last's
  int64_t inputs, outputs;
};

/// A product with weights of 4 bits, which have a scale and a zero point for each block of depth.
///
/// Each block of a panel of `Kernels::panel_width` columns is a row of scales, perhaps one of zero
/// points, and `block / per_word` rows of words. The top bit of each word is inverted, which makes
/// its last number a signed one that is `sign_offset` too small.
struct NibbleProduct {
  static constexpr int per_word = 8;
  static constexpr int sign_offset = 8;
  /// The floats that a prepared row has before each of its blocks.
  static constexpr int block_header = 2;

  const float* panels = nullptr;
  int64_t depth = 0;
  int64_t columns = 0;
  int64_t block = 0;  // a multiple of `per_word`
  bool has_zero_points = false;
  float zero_point = 0;  // otherwise
};

/// A product with weights of f16 or bf16, in panels of `Kernels::panel_width` columns.
struct HalfProduct {
  const uint16_t* panels;
  int64_t depth, columns;
  bool is_bf16;
};

/// (sum * multiplier + half) >> shift, plus the zero point, within the bounds.
struct SumScaling {
  const int64_t* multipliers;  // one for each sum, like the next two
  const int64_t* halves;
  const int64_t* shifts;
  int64_t zero_point, low, high;
};

/// One step of one sequence. Each gate is given as its sums.
struct LstmStep {
  const float *input, *forget, *candidate, *output;
  float* memory;
  float* hidden;
  int64_t width;
  float bound;  // of the memory
};

struct GruStep {
  const float *update, *candidate;
  const float* reset;  // null if the candidate's sums are complete; else they lack `of_input`
  const float* of_input;
  const float* state;
  float* hidden;
  int64_t width;
};

struct TensorKernels {
  /// Lines are shorter than 2^31, here and in the next two. Rows have at least `max_lanes`.
  void (*best_of_rows)(Contest contest, const Matrix& matrix, int64_t* places);
  void (*best_of_columns)(Contest contest, const Matrix& matrix, int64_t* places);
  void (*top_k)(const Ranking& job, const float* row, float* values, int64_t* places,
                void* scratch);

  /// `out` is laid out like the matrix, and may be in its place.
  void (*softmax_columns)(const Matrix& matrix, float* out);
  void (*shuffle_rows)(const Shuffle& job, const float* in, int64_t rows, float* out);

  /// The dot product of each row with that row of `other`, which is laid out alike.
  void (*dot_pairs)(const Matrix& matrix, const float* other, float* out);
  void (*scale_sums)(const SumScaling& job, const int64_t* sums, int64_t count, int16_t* out);
  void (*lstm_cell)(const LstmStep& step);
  void (*gru_cell)(const GruStep& step);

  void (*pack_halves)(const HalfProduct& job, const float* weights, uint16_t* panels);
  /// `columns` starts at a panel, here and below.
  void (*multiply_halves)(const HalfProduct& job, const float* a, Interval rows, Interval columns,
                          float* out);
  void (*prepare_for_nibbles)(const NibbleProduct& job, const float* row, float* prepared);
  void (*multiply_nibbles)(const NibbleProduct& job, const float* prepared, Interval rows,
                           Interval columns, float* out);

  /// Each point is a plane, with a row for each tile. The first of `rows` is row 0 of the planes.
  void (*line_winograd_input)(const LineWinograd::Input& job, Planes planes);
  void (*line_winograd_output)(const LineWinograd::Output& job, Interval rows, Interval columns,
                               Planes planes);
};

}  // namespace whimbrel::cpu
