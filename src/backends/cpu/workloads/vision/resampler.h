#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/kernels/pictures.h"
#include "ops/vision/separable.h"
#include "ops/vision/yuv.h"

namespace whimbrel::cpu {

/// The rows of a picture, or of a YUV frame as RGB.
struct Lines {
  /// `count` pixels with slack behind them: in their place if they can be, or else in `buffer`,
  /// which has room for one more and the slack.
  const uint8_t* get(const PictureKernels& kernels, int64_t row, int64_t column, int64_t count,
                     uint8_t* buffer) const;

  /// Where a pixel lies; for a YUV frame, its Y.
  const uint8_t* place(int64_t row, int64_t column) const;

  std::span<const uint8_t> bytes;
  int64_t channels = 3;
  int64_t stride = 0;
  const vision::YuvFrame* frame = nullptr;
};

/// Runs a separable filter row by row. Rows are filtered across into a ring, which stays in the
/// cache, and only those that the output needs.
class Resampler {
 public:
  /// The filter outlives it.
  Resampler(const PictureKernels& kernels, const vision::Separable& filter, int64_t channels);

  size_t working_bytes() const;
  /// About how many vector operations all rows take; 0 if they are best not shared out.
  int64_t operations() const;
  /// `output` is the part that the filter does not fill, and `rows` are of that.
  void run(const Lines& input, const vision::Target& output, Interval rows, std::byte* work) const;

 private:
  // The layout of the working memory for a filter whose first pass has the taps `across`.
  struct Passes {
    Passes(const vision::Taps& across, const vision::Taps& down, int64_t channels);
    int64_t bytes() const;

    const vision::Taps& across;
    const vision::Taps& down;
    int64_t line_bytes;
    int64_t ring_rows;
    int64_t ring_pitch;
  };

  void filter(const Lines& input, vision::Size origin, const vision::Target& output, Interval rows,
              std::byte* work) const;
  void copy(const Lines& input, const vision::Target& output, int64_t top, std::byte* work) const;
  void run_turned(const Lines& input, const vision::Target& output, std::byte* work) const;

  const PictureKernels& kernels_;
  const vision::Separable& filter_;
  int64_t channels_;
  Passes passes_;
};

}  // namespace whimbrel::cpu
