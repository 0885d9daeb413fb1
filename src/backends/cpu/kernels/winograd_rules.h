#pragma once

// The transforms of Winograd's F(4,3), for floats and for integers, with channels across the lanes.
// Each is a one-dimensional rule applied to columns and then to rows.
//
// It evaluates at 0, ±p, ±q and infinity. `Points` gives p, q, times(factor, b) and plus(a, factor,
// b).

#include "backends/cpu/kernels/simd.h"

WHIMBREL_BEGIN_KERNELS

inline constexpr int tile = Winograd::tile;
inline constexpr int side = tile + 2;

template <class Points>
struct Rules : Points {
  using Points::p;
  using Points::q;

  template <class Vector>
  HWY_INLINE static void input(const Vector (&d)[side], Vector (&out)[side]) {
    const auto less_pp = [](Vector a, Vector b) HWY_ATTR { return Points::plus(a, -p * p, b); };
    const auto less_qq = [](Vector a, Vector b) HWY_ATTR { return Points::plus(a, -q * q, b); };
    const Vector even_p = less_qq(d[4], d[2]);
    const Vector odd_p = less_qq(d[3], d[1]);
    const Vector even_q = less_pp(d[4], d[2]);
    const Vector odd_q = less_pp(d[3], d[1]);
    out[0] = less_pp(even_p, less_qq(d[2], d[0]));
    out[1] = Points::plus(even_p, p, odd_p);
    out[2] = Points::plus(even_p, -p, odd_p);
    out[3] = Points::plus(even_q, q, odd_q);
    out[4] = Points::plus(even_q, -q, odd_q);
    out[5] = less_pp(less_qq(d[5], d[3]), odd_p);
  }

  template <class Vector>
  HWY_INLINE static void output(const Vector (&m)[side], Vector (&out)[tile]) {
    const Vector even_p = m[1] + m[2];
    const Vector odd_p = Points::times(p, m[1] - m[2]);
    const Vector even_q = m[3] + m[4];
    const Vector odd_q = Points::times(q, m[3] - m[4]);
    out[0] = m[0] + even_p + even_q;
    out[1] = odd_p + odd_q;
    out[2] = Points::plus(Points::times(p * p, even_p), q * q, even_q);
    out[3] = Points::plus(Points::plus(m[5], p * p, odd_p), q * q, odd_q);
  }
};

/// Applies a rule to a square: `read(row, column)` gives it, and `write(row, vectors)` takes it.
template <class Vector, int from, int to, class Read, class Write>
HWY_INLINE void transform(void (*rule)(const Vector (&)[from], Vector (&)[to]), const Read& read,
                          const Write& write) {
  Vector half[to][from];
  WHIMBREL_UNROLL
  for (int column = 0; column < from; ++column) {
    Vector in[from];
    Vector out[to];
    WHIMBREL_UNROLL
    for (int row = 0; row < from; ++row) in[row] = read(row, column);
    rule(in, out);
    WHIMBREL_UNROLL
    for (int row = 0; row < to; ++row) half[row][column] = out[row];
  }
  WHIMBREL_UNROLL
  for (int row = 0; row < to; ++row) {
    Vector out[to];
    rule(half[row], out);
    write(row, out);
  }
}

/// The outputs of a tile: its first pixel, and how many of them the picture has room for.
struct TilePlace {
  HWY_INLINE TilePlace(const Window2D& window, int64_t index) {
    const int64_t tiles_across = Winograd::tiles_along(window.x.output, window.x.dilation);
    const int64_t tiles_down = Winograd::tiles_along(window.y.output, window.y.dilation);
    const auto locate = [](const Window2D::Axis& axis, int64_t nth, int64_t& start) {
      const bool is_dilated = axis.dilation > 1;  // most are spared the divisions
      start = nth * tile - (is_dilated ? nth % axis.dilation * (tile - 1) : 0);
      const int64_t left = axis.output - start;
      return least(tile, is_dilated ? divide_up(left, axis.dilation) : left);
    };
    picture = index / tiles_across / tiles_down;
    down = locate(window.y, index / tiles_across % tiles_down, y);
    across = locate(window.x, index % tiles_across, x);
    pixel = (picture * window.y.output + y) * window.x.output + x;
  }

  /// Null for a pixel of the padding.
  template <class Element>
  HWY_INLINE void find_inputs(const Window2D& window, const Element* input,
                              const Element* (&pixels)[side][side]) const {
    const int64_t top = y - window.y.pad_begin;
    const int64_t left = x - window.x.pad_begin;
    const int64_t pitch = window.x.input * window.channels;
    const Element* line = input + (picture * window.y.input + top) * pitch + left * window.channels;
    const auto is_inside = [](int64_t position, const Window2D::Axis& axis) {
      return static_cast<uint64_t>(position) < static_cast<uint64_t>(axis.input);
    };
    for (int row = 0; row < side; ++row, line += window.y.dilation * pitch) {
      for (int column = 0; column < side; ++column)
        pixels[row][column] = line + column * window.x.dilation * window.channels;
    }
    for (int i = 0; i < side; ++i) {
      for (int row = 0; row < side && !is_inside(left + i * window.x.dilation, window.x); ++row)
        pixels[row][i] = nullptr;
      for (int column = 0; column < side && !is_inside(top + i * window.y.dilation, window.y);
           ++column)
        pixels[i][column] = nullptr;
    }
  }

  int64_t picture, y, x, pixel, down, across;
};

/// Writes the rows of a transformed tile to one plane after another.
struct PlaneWriter {
  mutable float* to;
  int64_t plane_stride;

  template <class Vector>
  HWY_INLINE void operator()(int /*row*/, const Vector (&points)[side]) const {
    WHIMBREL_UNROLL
    for (int i = 0; i < side; ++i, to += plane_stride) {
      make_opaque(to);
      store(hn::BitCast(floats, points[i]), to);
    }
  }
};

/// Reads them back, column by column.
template <class Tag>
struct PlaneReader {
  const float* first;
  int64_t plane_stride;
  mutable const float* from = nullptr;

  HWY_INLINE hn::Vec<Tag> operator()(int row, int column) const {
    from = row > 0 ? from + side * plane_stride : first + column * plane_stride;
    make_opaque(from);
    return hn::BitCast(Tag(), load(from));
  }
};

WHIMBREL_END_KERNELS
