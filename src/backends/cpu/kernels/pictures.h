#pragma once

// The kernels for pictures of bytes, as plain data for the reasons that kernels.h gives. A pixel
// has one to four channels. ops/vision/ defines the arithmetic, which they follow bit for bit.

#include <cstdint>

namespace whimbrel::cpu {

/// Kernels that say so touch up to this many bytes past the end of a row.
inline constexpr int64_t picture_slack = 128;

/// The first pass of a separable filter, over a band of rows. It reads and writes with slack.
struct FilterAcross {
  static constexpr int band = 4;

  const uint8_t* in[band];    // each at the pixel `first[0]`
  const uint8_t* next[band];  // the same for the next band, which is fetched meanwhile
  int16_t* out[band];
  const int32_t* first;
  const int16_t* weights;
  int64_t pairs;  // of weights, for each output
  int64_t count;
  int64_t channels;
  int shift;
  int16_t lowest, highest;
};

/// The second pass, for one row. Tap t reads row `(start + t) & mask` of the ring, with slack.
struct FilterDown {
  const int16_t* ring;
  int64_t pitch, mask, start;
  const int16_t* weights;
  int64_t pairs;
  int shift;
  uint8_t* out;
  int64_t length;  // in bytes
};

/// Bilinear samples. Plain loads fetch their pixels faster than a gather instruction does.
struct Samples {
  static constexpr int capacity = 64;
  static constexpr int fraction_bits = 11;

  struct Corners {
    uint8_t upper[8];  // two neighbouring pixels
    uint8_t lower[8];
  };
  struct Weights {
    int16_t left, right;
    int32_t down;
    int64_t unused;  // fills a block
  };

  Corners corners[capacity];
  Weights weights[capacity];
};

struct Recoloring {
  static constexpr int luma_bits = 16;

  int64_t inputs, outputs;
  int64_t sources[4];  // negative for 255
  bool is_luma;
  int32_t luma_weights[3];
};

/// An even number of pixels, at least `least_count`, of a row of a YUV frame. It reads up to 16
/// bytes from each sample on.
struct YuvRow {
  static constexpr int least_count = 32;
  static constexpr int coefficient_bits = 13;
  static constexpr int sum_bits = 5;

  const uint8_t *y, *u, *v;
  int64_t luma_step, chroma_step;
  int16_t black, y_gain, v_to_red, u_to_green, v_to_green, u_to_blue;
};

/// level * scale + bias, for each channel.
struct Levelling {
  int64_t channels;
  float scales[4];
  float biases[4];
};

struct PictureKernels {
  void (*filter_across)(const FilterAcross& job);
  void (*filter_down)(const FilterDown& job);
  /// Gives `Samples::capacity` pixels, and writes with slack.
  void (*sample)(const Samples& samples, int64_t channels, uint8_t* out);
  void (*recolor)(const Recoloring& job, const uint8_t* in, int64_t count, uint8_t* out);
  void (*yuv_to_rgb)(const YuvRow& row, int64_t count, uint8_t* rgb);
  void (*level_pixels)(const Levelling& job, const uint8_t* in, int64_t count, float* out);
  /// The same, with each channel in a plane of its own.
  void (*level_planes)(const Levelling& job, const uint8_t* in, int64_t count, float* out,
                       int64_t plane_stride);
};

}  // namespace whimbrel::cpu
