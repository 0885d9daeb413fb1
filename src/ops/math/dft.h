#pragma once

#include <cstdint>

#include "ops/math/fourier.h"
#include "whimbrel/ops/numeric.h"

namespace whimbrel {

/// Turns each signal of a Dft into a forward, complex transform of `length` points, and back.
class DftLines {
 public:
  /// `length` is that of the operator's second input, or 0 if it has none.
  DftLines(const Dft& op, const Extents& in, const Extents& out, int64_t length);

  int64_t length() const { return length_; }
  int64_t count() const { return count_; }
  /// Whether each signal, and each result, lies in one piece, and needs no change.
  bool is_plain() const { return inner_ == 1 && !is_inverse_ && in_.extent >= length_; }
  int64_t in_stride() const { return in_.extent * in_.parts; }
  int64_t out_stride() const { return out_.extent * out_.parts; }

  /// Calls `set(i, point)` for each point of a signal.
  template <class T, class Set>
  void read(const T* data, int64_t line, const Set& set) const {
    const T* first = data + start(in_, line);
    for (int64_t i = 0; i < length_; ++i) {
      const bool is_mirrored = is_inverse_ && is_one_sided_ && i > length_ / 2;
      const int64_t index = is_mirrored ? length_ - i : i;
      Complex point = 0;
      if (index < in_.extent) {
        const T* x = first + index * inner_ * in_.parts;
        point = {static_cast<double>(x[0]), in_.parts == 2 ? static_cast<double>(x[1]) : 0};
      }
      set(i, is_mirrored ? std::conj(point) : point);
    }
  }

  /// `get(k)` gives a point of the signal's forward transform.
  template <class T, class Get>
  void write(T* data, int64_t line, const Get& get) const {
    T* to = data + start(out_, line);
    for (int64_t i = 0; i < out_.extent; ++i, to += inner_ * out_.parts) {
      // The inverse transform is the forward one, read backwards.
      const Complex point =
          is_inverse_ ? get(i == 0 ? 0 : length_ - i) / static_cast<double>(length_) : get(i);
      to[0] = static_cast<T>(point.real());
      if (out_.parts == 2) to[1] = static_cast<T>(point.imag());
    }
  }

 private:
  struct Side {
    int64_t extent, parts;
  };

  int64_t start(Side side, int64_t line) const {
    return (line / inner_ * side.extent * inner_ + line % inner_) * side.parts;
  }

  bool is_inverse_, is_one_sided_;
  Side in_, out_;
  int64_t inner_, count_, length_;
};

}  // namespace whimbrel
