#pragma once

// The windows of a convolution as the rows of a product, over an input that holds its padding.

#include <algorithm>
#include <vector>

#include "backends/cpu/workloads/conv.h"
#include "core/strides.h"

namespace whimbrel::cpu {

/// How many neighbouring taps make one run: one, if other groups' channels or skipped pixels lie
/// between them.
inline int64_t taps_per_run(int64_t groups, int64_t kernel_width, int64_t dilation) {
  return groups == 1 && dilation == 1 ? kernel_width : 1;
}

class ConvWindows {
 public:
  /// The product counts `unit` for each element.
  ConvWindows(const Geometry& geometry, const Filters& filters, int64_t unit = 1);

  /// The shape of the input with its padding, always with three spatial axes.
  const Extents& padded() const { return padded_; }
  bool is_padded() const { return is_padded_; }
  int64_t line_count() const { return padded_.product(0, 3); }

  /// Sets where the rows and the runs of A start.
  template <class Job>
  void describe(Job& gemm) const {
    std::ranges::copy(row_extents_, gemm.row_extents);
    std::ranges::copy(row_strides_, gemm.row_strides);
    gemm.run_offsets = run_offsets_.data();
  }

  /// Makes lines of the padded input from calls to `copy(from, to, count)` and `fill(to, count)`,
  /// which count elements.
  template <class Copy, class Fill>
  void pad(Interval lines, const Copy& copy, const Fill& fill) const {
    const auto& [z, y, x] = geometry_.axes;
    const int64_t length = x.input * geometry_.channels;
    const int64_t pitch = padded_.product(3);
    const Extents counts{padded_[0], padded_[1], padded_[2]};
    Extents index = index_at(lines.begin, counts);
    int64_t done = lines.begin * pitch;
    for (int64_t line = lines.begin; line < lines.end; ++line, advance(index, counts)) {
      const int64_t plane = index[1] - z.pad_begin;
      const int64_t row = index[2] - y.pad_begin;
      if (plane < 0 || plane >= z.input || row < 0 || row >= y.input) continue;
      const int64_t start = line * pitch + x.pad_begin * geometry_.channels;
      fill(done, start - done);
      copy(((index[0] * z.input + plane) * y.input + row) * length, start, length);
      done = start + length;
    }
    fill(done, lines.end * pitch - done);
  }

 private:
  Geometry geometry_;
  Extents padded_;
  bool is_padded_ = false;
  Extents row_extents_;
  Extents row_strides_;
  std::vector<int64_t> run_offsets_;
};

/// Pads an input of floats at the start of the scratch memory. The windows outlive it.
class FloatPadding {
 public:
  FloatPadding(const Machine& machine, const ConvWindows& windows);

  int64_t floats() const { return floats_; }
  /// Gives the input itself if it needs none.
  const float* run(const Call& call, float* scratch) const;

 private:
  const ConvWindows& windows_;
  int64_t floats_ = 0;
  Partition lines_;
};

}  // namespace whimbrel::cpu
