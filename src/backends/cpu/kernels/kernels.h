#pragma once

// The arguments of the CPU kernels, and the table through which they are called.
//
// Each file in this folder is compiled once for each instruction set. An inline function that two
// builds shared could reach a CPU that cannot run it, so this header holds plain data only.
// Strides and offsets count floats. Pictures are channels-last.

#include <cstddef>
#include <cstdint>

namespace whimbrel::cpu {

inline constexpr int max_lanes = 16;

struct Fft;
struct SpectraJob;

enum class Opcode : uint8_t {
  copy,
  add,
  subtract,
  multiply,
  divide,
  power,
  minimum,
  maximum,
  negate,
  absolute,
  square_root,
  exp,
  log,
  sin,
  cos,
  tanh,
  erf,
  floor,
  round,
  equal,
  less,
  less_equal,
  select,    // booleans are 0 and 1
  truncate,  // to a whole number between the other two operands, and NaN to 0
  bit_and,   // for whole numbers
  truth,
  atan,
  log1p,
  // Whole patterns of the above, which stay in registers.
  multiply_add,
  clamp,
  quantize,    // round(x / y) + z
  dequantize,  // (x - y) * z
  leaky,       // x < 0 ? x * y : x
  sigmoid,
  silu,
  gelu,
  gelu_tanh,
  hard_swish,
};

/// How the numbers that a tile program reads or writes are stored. Booleans are `u8`.
enum class Storage : uint8_t { f32, u8, i8, i16, i32, i64, f16, f64 };

/// An elementwise expression, run one instruction at a time over a tile that stays in L1.
struct TileProgram {
  static constexpr int max_operands = 8;
  static constexpr int max_constants = 16;
  static constexpr int max_temporaries = 8;
  static constexpr int max_instructions = 48;
  // Registers are numbered: operands, constants, temporaries, the result.
  static constexpr int first_constant = max_operands;
  static constexpr int first_temporary = first_constant + max_constants;
  static constexpr int result = first_temporary + max_temporaries;

  struct Instruction {
    Opcode opcode = Opcode::copy;
    uint8_t out = result;
    uint8_t in[3] = {};
  };

  int size = 0;
  Instruction instructions[max_instructions];
  float constants[max_constants][max_lanes] = {};  // each fills a vector
  /// Bytes are truncated and saturated as they are stored.
  Storage result_storage = Storage::f32;
};

/// The same for integers, which it holds in 64 bits. Registers are numbered: operands, constants,
/// and then the result of each step.
struct WholeProgram {
  static constexpr int max_registers = 72;

  struct Step {
    Opcode opcode = Opcode::copy;
    uint8_t in[3] = {};
    uint8_t spare_bits = 0;  // above those of its type, to which it wraps
    bool is_signed = true;
  };

  int size = 0;
  Step steps[max_registers] = {};
  int constant_count = 0;
  int64_t constants[max_registers] = {};
  Storage result_storage = Storage::i64;
};

/// A matrix that a tile program reads.
struct TileOperand {
  const void* data = nullptr;
  int64_t row_stride = 0;
  bool one_per_row = false;
  Storage storage = Storage::f32;
};

struct Interval {
  int64_t begin = 0;
  int64_t end = 0;
};

/// What happens to sums on their way out, in this order. The output is a matrix with one row for
/// each pixel. All but `program` is done in registers.
struct Epilogue {
  const float* bias = nullptr;      // one for each column
  const float* residual = nullptr;  // laid out like the output, and perhaps in its place
  bool clamps = false;
  float low = 0;
  float high = 0;
  const TileProgram* program = nullptr;
  int operand_count = 0;
  TileOperand operands[TileProgram::max_operands];  // the first is the output itself
};

/// A product C = A B that never gathers A. Row r of A starts where the digits of r, counted in
/// `row_extents`, lead under `row_strides`. From there it is `run_length` elements at each of
/// `run_offsets`. That describes a matrix, and also the windows of a convolution.
template <class A, class B, class C, class Finish>
struct Product {
  static constexpr int row_axes = 4;

  const A* a = nullptr;
  int64_t row_extents[row_axes] = {1, 1, 1, INT64_MAX};
  int64_t row_strides[row_axes] = {};
  const int64_t* run_offsets = nullptr;  // null for a single run
  int64_t run_length = 0;
  int64_t depth = 0;  // of all runs together

  const B* b = nullptr;  // from `pack`
  int64_t columns = 0;
  /// Above 0, zeros of A may be skipped, this much depth at a time. B must then be finite.
  int64_t sparse_chunk = 0;

  C* c = nullptr;
  int64_t c_stride = 0;
  int64_t first_column = 0;  // where this product's columns start, in C and in the epilogue
  const Finish* epilogue = nullptr;
  float* scratch = nullptr;  // `Kernels::gemm_scratch` floats, which no other thread uses
};

using Gemm = Product<float, float, float, Epilogue>;

/// A two-dimensional window sliding over pictures.
struct Window2D {
  struct Axis {
    int64_t input, output, kernel, stride, dilation, pad_begin, pad_end;
  };
  Axis y;
  Axis x;
  int64_t channels;
};

struct Depthwise {
  Window2D window;
  int64_t batch;
  const float* input;
  const float* weights;  // [vector of channels][kernel row][member][kernel column][lane]
  float* output;
  const Epilogue* epilogue;
  int64_t members;  // channels of a group, in and out: a power of two, at most `lanes`
};

struct PoolJob {
  Window2D window;
  const float* input;
  float* output;
  bool averages;
  bool counts_padding;
};

/// A 3x3 convolution of stride 1, cut into square tiles of `tile` outputs a side. Each point of
/// a transformed tile is a plane with one row for each tile.
struct Winograd {
  static constexpr int tile = 4;
  static constexpr int points = (tile + 2) * (tile + 2);
  /// The pixels of a tile lie as far apart as the kernel's taps, so dilated tiles interleave.
  [[gnu::always_inline]] static constexpr int64_t tiles_along(int64_t extent, int64_t dilation) {
    const int64_t left = extent % (tile * dilation);
    return (extent - left) / tile + (left < dilation ? left : dilation);
  }

  Window2D window;
  int64_t output_channels;
  const float* input;
  float* output;
  const Epilogue* epilogue;
};

struct Planes {
  float* data;
  int64_t row_stride;
  int64_t plane_stride;
};

/// Rows that are normalised: softmax(scale * x + mask), or a layer norm.
struct SoftmaxRows {
  const float* input;
  float* output;
  int64_t rows, length, stride;
  float scale = 1;
  const float* mask = nullptr;
  int64_t mask_stride = 0;
  bool zero_nan = false;
};

struct NormRows {
  const float* input;
  float* output;
  int64_t rows, length;
  const float* scale;  // may be null, as may bias
  const float* bias;
  float epsilon;
};

enum class Combine : uint8_t { sum, max, min };

/// Combines `count` rows of `columns` floats into one, and scales that.
struct Reducing {
  Combine combine;
  const float* input;
  float* output;
  int64_t count, columns;
  float scale;
  int64_t batch = 1;  // of such matrices, one after another
};

struct Matrix {
  const float* data;
  int64_t rows, columns, stride;
};

/// One loop of a copy. Its steps count bytes, and may be zero or negative.
struct Steps {
  int64_t extent = 1;
  int64_t from = 0;
  int64_t to = 0;
};

/// Copies `run` bytes in each turn of three loops, of which `columns` is the innermost.
struct Move {
  const std::byte* from;
  std::byte* to;
  int64_t run;
  Steps planes{};
  Steps rows{};
  Steps columns{};
};

/// Fills each row with the runs that start at `offsets` in a row of the source, in bytes.
struct Pick {
  const std::byte* from;
  std::byte* to;
  int64_t run;
  Steps rows;
  const int64_t* offsets;
  int64_t count;
};

/// Each output row of `length` floats is a weighted sum of runs of the input. One with a single tap
/// is a copy, and one with none is filled with `outside`.
struct Blend {
  /// For bytes, weights are whole numbers of so many bits, and each row has one tap or two.
  static constexpr int weight_bits = 11;

  struct Tap {
    int64_t offset;
    float weight;
  };
  const Tap* taps;
  const int64_t* starts;  // of each row's taps, and then the end of the last's
  int64_t length;
  float outside;
};

/// Where the greatest byte of each row is, after an exclusive or with `flip`.
struct Extremes {
  static constexpr int position_bits = 23;

  const uint8_t* input = nullptr;
  int64_t* output = nullptr;
  int64_t length = 0;
  int flip = 0;
  bool last_of_ties = false;
};

struct PictureKernels;
struct TensorKernels;

enum class ProductForm : uint8_t {
  plain,
  bf16,    // rounds its factors, and packs two steps of depth in each float
  narrow,  // for up to 1.5 vectors of columns, each two lanes wide; every run is packed on its own
};

struct Kernels {
  int lanes;
  /// The register tile of the product. B is packed in panels of `panel_width` columns.
  int tile_rows;
  int panel_width;

  /// `pack` and `gemm` come in several forms, each in a table of its own.
  ProductForm product_form;
  int64_t gemm_scratch;
  const Kernels* narrow;

  /// Packs B, whose element (k, n) is at `b[k * stride + n]`, or if transposed at
  /// `b[n * stride + k]`. The plain form takes depth * round_up(columns, lanes) floats.
  void (*pack)(const float* b, int64_t stride, bool transposed, int64_t depth, int64_t columns,
               float* packed);
  /// `columns` starts at a panel.
  void (*gemm)(const Gemm& gemm, Interval rows, Interval columns);

  /// `lines` count over all pictures of the batch, here and in `pool`.
  void (*depthwise)(const Depthwise& depthwise, Interval lines);
  void (*pool)(const PoolJob& job, Interval lines);

  /// Turns 9 planes of `size` floats, a multiple of `lanes`, into one for each point.
  void (*winograd_weights)(const float* taps, int64_t size, float* points);
  /// The first of `tiles` is row 0 of the planes.
  void (*winograd_input)(const Winograd& winograd, Interval tiles, Planes planes);
  void (*winograd_output)(const Winograd& winograd, Interval tiles, Interval columns,
                          Planes planes);

  /// `out` is the matrix's start, like the operands' data.
  void (*elementwise)(const TileProgram& program, const TileOperand* operands, int operand_count,
                      void* out, int64_t out_stride, Interval rows, Interval columns);
  void (*whole_elementwise)(const WholeProgram& program, const TileOperand* operands,
                            int operand_count, void* out, int64_t out_stride, Interval rows,
                            Interval columns);

  /// Overwrites the points. Both are described in fft.h, as is the next one's job.
  void (*fourier)(const Fft& fft, float* points, float* bins);
  /// For up to `lanes` frames. The scratch has room for the points and the bins.
  void (*spectra)(const SpectraJob& job, const float* signal, int64_t frames, float* out,
                  int64_t out_stride, float* scratch);
  void (*softmax)(const SoftmaxRows& rows);
  void (*log_softmax)(const float* input, float* output, int64_t rows, int64_t length);
  void (*layer_norm)(const NormRows& rows);
  void (*reduce)(const Reducing& reducing);
  /// matrix * vector, and weights * matrix.
  void (*dot_rows)(const Matrix& matrix, const float* vector, float* out);
  void (*weigh_rows)(const Matrix& matrix, const float* weights, float* out);
  /// `output` is where the first of `rows` goes.
  void (*blend)(const Blend& job, const float* input, Interval rows, float* output);
  void (*find_extremes)(const Extremes& job, Interval rows);
  void (*move)(const Move& moving);
  void (*pick)(const Pick& picking);
  /// out[column * out_stride + row] = in[row * in_stride + column]
  void (*transpose)(const float* in, int64_t in_stride, int64_t rows, int64_t columns, float* out,
                    int64_t out_stride);

  const PictureKernels* pictures;
  const TensorKernels* tensors = nullptr;
};

}  // namespace whimbrel::cpu
