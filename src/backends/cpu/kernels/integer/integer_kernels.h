#pragma once

// The arguments of the 8-bit kernels, and their table: plain data, for the reason in kernels.h.
//
// Products work on words of 32 bits: four bytes where the CPU has a dot product for them, and
// otherwise two 16-bit numbers, whose products cannot saturate. Weights are signed there, and data
// is as `IntegerKernels::signed_data` says. A `flip` of 0x80, applied by XOR, changes between
// signed and unsigned, and moves the zero point by 128.

#include "backends/cpu/kernels/integer/integer_cell.h"
#include "backends/cpu/kernels/kernels.h"

namespace whimbrel::cpu {

/// The last steps to a byte, which work on unsigned numbers.
struct Narrowing {
  int16_t zero_point = 0;
  uint8_t low = 0;
  uint8_t high = 255;
  uint8_t flip = 0;
};

/// What a product knows of the columns of B. Each list fills whole vectors.
struct IntegerColumns {
  const int32_t* bias = nullptr;
  const int32_t* sums = nullptr;         // of the weights less their zero points
  const int32_t* zero_points = nullptr;  // null if all are 0
};

enum class IntegerOutput : uint8_t { sums, floats, bytes };

struct IntegerEpilogue {
  IntegerColumns columns{};  // these count from the product's own first column
  /// The bytes of each run of A that hold data. The rest meet zeros in B.
  int64_t run_bytes = 0;
  /// For data whose zero point is not in the bias: one for each row, or with a stride of 0 for all.
  const uint8_t* row_zero_points = nullptr;
  int64_t row_zero_stride = 0;
  uint8_t row_zero_flip = 0;

  IntegerOutput output = IntegerOutput::sums;
  const float* scales = nullptr;  // one for each column, or else `scale`; below 1 for bytes
  float scale = 1;
  const float* row_scales = nullptr;  // for floats only
  Narrowing narrowing{};
  Epilogue floats{};  // follows the scale
  decltype(Kernels::elementwise) elementwise = nullptr;
};

/// Offsets and lengths in A count bytes, and each run is of whole words.
using IntegerGemm = Product<uint8_t, int32_t, void, IntegerEpilogue>;

/// As `Winograd`, from bytes to bytes, over planes of pairs. The channels are even in number, and
/// fill a vector of pairs at least. Sums without their bias must be smaller than `sum_limit`.
struct IntegerWinograd {
  static constexpr int64_t sum_limit = 1 << 25;

  Window2D window;
  int64_t output_channels;
  const uint8_t* input;
  uint8_t flip;  // to unsigned
  int16_t zero_point;
  uint8_t* output;
  const int32_t* bias;  // fills whole vectors
  const float* scales;  // as in IntegerEpilogue
  float scale;
  Narrowing narrowing;
  const IntegerEpilogue* to_floats = nullptr;  // if given, the output is f32, and ends so
};

/// A depthwise convolution. It interleaves lines of the input into planes of words, so
/// that a dot product takes several rows of the kernel at once, and two output lines share them.
/// Lines are flat, whatever the number of channels.
struct IntegerDepthwise {
  /// Where one vector of an output line finds its first tap and its first channel.
  struct Place {
    int32_t word;
    int32_t channel;
  };

  Window2D window;
  int64_t lines_at_once;  // 1 or 2
  int64_t planes;
  int64_t plane_words;
  /// Channels from pixel to pixel, as computed. Lines are compacted if it exceeds the real number.
  int64_t pixel_pitch;
  const Place* places;  // a multiple of 4
  const int64_t* tap_offsets;
  int64_t taps;

  /// Lists of this length hold each channel, and then the first ones again.
  int64_t channel_pitch;
  const int32_t* weights;  // [tap][line][channel]
  const int32_t* bias;
  const float* scales;  // below 1; or null, for an output of sums
  Narrowing narrowing;

  const uint8_t* input;
  uint8_t flip;
  uint8_t zero_point;  // before the flip
  uint8_t* output;
};

/// (a * multipliers[0] + b * multipliers[1] + offset) >> shift, for unsigned bytes.
struct ByteSum {
  uint8_t flips[2];
  bool repeats[2];  // its first element
  int32_t multipliers[2];
  int32_t offset;
  int shift;
  Narrowing narrowing;
};

/// The least and the greatest of some numbers and 0. Both are NaN if one of the numbers is.
struct Bounds {
  float low;
  float high;
};

/// Sets `out` to (in - offsets) * factors.
struct Equalization {
  const float* offsets;
  const float* factors;
  float* out;
};

struct IntegerKernels {
  int lanes;
  int numbers_per_word;
  bool signed_data;

  /// Flips bytes, and widens them if a word holds two. Writes `count` numbers and no more.
  void (*convert)(const uint8_t* in, int64_t count, uint8_t flip, void* out);
  /// Packs a row-major B of bytes into panels of words.
  void (*pack)(const uint8_t* b, int64_t depth, int64_t columns, uint8_t flip, int32_t* packed);
  /// The sum of each column of a packed B, which is `words` deep.
  void (*sum_columns)(const int32_t* packed, int64_t words, int64_t columns, int32_t* sums);
  void (*gemm)(const IntegerGemm& gemm, Interval rows, Interval columns);

  /// As in `Kernels`, on words of two numbers.
  void (*winograd_weights)(const int32_t* taps, int64_t size, int32_t* points);
  void (*winograd_input)(const IntegerWinograd& job, Interval tiles, Planes planes);
  void (*winograd_output)(const IntegerWinograd& job, Interval tiles, Interval columns,
                          Planes planes);

  /// `scratch` holds the planes, and then `lines_at_once` lines that are not compacted.
  void (*depthwise)(const IntegerDepthwise& job, Interval lines, int32_t* scratch);
  void (*max_pool)(const Window2D& window, uint8_t flip, const uint8_t* in, uint8_t* out,
                   Interval lines);

  void (*add)(const ByteSum& sum, const uint8_t* a, const uint8_t* b, int64_t count, uint8_t* out);
  /// out[i] = table[in[i] ^ flip]
  void (*look_up)(const uint8_t* table, uint8_t flip, const uint8_t* in, int64_t count,
                  uint8_t* out);
  void (*blend_from_bytes)(const Blend& blend, Interval outputs, uint8_t flip, const uint8_t* in,
                           int32_t* out);
  void (*blend_to_bytes)(const Blend& blend, Interval outputs, uint8_t flip, const int32_t* in,
                         uint8_t* out);
  /// Of the input or, if an equalisation is given, of its result.
  Bounds (*find_bounds)(const float* in, int64_t count, const Equalization* equalization);
  /// round(x / scale) + zero_point, saturated.
  void (*quantize)(const float* in, int64_t count, float scale, int16_t zero_point, uint8_t* out);

  void (*cell)(const IntegerCell& cell, const IntegerCellStep& step);
};

}  // namespace whimbrel::cpu
