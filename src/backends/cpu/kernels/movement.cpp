// Moving elements of any size. Only transposition looks at how large they are.

#include "backends/cpu/kernels/entry_points.h"

WHIMBREL_BEGIN_KERNELS
namespace {

// Four floats from every fourth row, one row in each 128-bit block. Shuffles then stay inside the
// blocks, where every instruction set is quick.
template <class Tag>
HWY_INLINE hn::Vec<Tag> load_blocks(Tag tag, const float* from, int64_t stride) {
  constexpr int count = hn::MaxLanes(Tag());
  if constexpr (count == 4) {
    return hn::LoadU(tag, from);
  } else {
    const hn::Half<Tag> half;
    return hn::Combine(tag, load_blocks(half, from + count / 2 * stride, stride),
                       load_blocks(half, from, stride));
  }
}

// `lanes` rows of 4 columns.
HWY_INLINE void transpose_block(const float* in, int64_t in_stride, float* out,
                                int64_t out_stride) {
  V v[4];
  WHIMBREL_UNROLL
  for (int i = 0; i < 4; ++i) v[i] = load_blocks(floats, in + i * in_stride, in_stride);
  const V even_low = hn::InterleaveLower(floats, v[0], v[2]);
  const V odd_low = hn::InterleaveLower(floats, v[1], v[3]);
  const V even_high = hn::InterleaveUpper(floats, v[0], v[2]);
  const V odd_high = hn::InterleaveUpper(floats, v[1], v[3]);
  store(hn::InterleaveLower(floats, even_low, odd_low), out);
  store(hn::InterleaveUpper(floats, even_low, odd_low), out + out_stride);
  store(hn::InterleaveLower(floats, even_high, odd_high), out + 2 * out_stride);
  store(hn::InterleaveUpper(floats, even_high, odd_high), out + 3 * out_stride);
}

// 128 bits of each of as many rows as that holds elements. Each round interleaves the two halves of
// the rows, which turns the bits of an element's position by one.
template <class T>
HWY_INLINE void transpose_square(const T* in, int64_t in_stride, T* out, int64_t out_stride) {
  constexpr int side = 16 / sizeof(T);
  const hn::FixedTag<T, side> tag;
  hn::Vec<decltype(tag)> v[side];
  WHIMBREL_UNROLL
  for (int i = 0; i < side; ++i) v[i] = hn::LoadU(tag, in + i * in_stride);
  WHIMBREL_UNROLL
  for (int round = 1; round < side; round *= 2) {
    hn::Vec<decltype(tag)> next[side];
    WHIMBREL_UNROLL
    for (int i = 0; i < side / 2; ++i) {
      next[2 * i] = hn::InterleaveLower(tag, v[i], v[side / 2 + i]);
      next[2 * i + 1] = hn::InterleaveUpper(tag, v[i], v[side / 2 + i]);
    }
    WHIMBREL_UNROLL
    for (int i = 0; i < side; ++i) v[i] = next[i];
  }
  WHIMBREL_UNROLL
  for (int i = 0; i < side; ++i) hn::StoreU(v[i], tag, out + i * out_stride);
}

// Covers a length of at least one step. The last step goes back over the one before it.
template <class Body>
HWY_INLINE void for_each_step(int64_t length, int64_t step, const Body& body) {
  for (int64_t i = 0; i < length; i += step) body(least(i, length - step));
}

template <class T, int64_t height, int64_t width, class Block>
HWY_INLINE void transpose_in_blocks(const T* in, int64_t in_stride, int64_t rows, int64_t columns,
                                    T* out, int64_t out_stride, const Block& block) {
  // Strips narrow enough that the lines which they write stay in L1, where lines a large power of
  // two apart share few places.
  const int64_t strip = least(columns, out_stride * sizeof(T) % 1024 == 0 ? 16 : 64);
  for_each_step(columns, strip, [&](int64_t first) HWY_ATTR {
    for_each_step(rows, height, [&](int64_t row) HWY_ATTR {
      for_each_step(strip, width, [&](int64_t column) HWY_ATTR {
        block(in + row * in_stride + first + column, in_stride,
              out + (first + column) * out_stride + row, out_stride);
      });
    });
  });
}

// For two or three rows, such as the groups of a shuffle or the colours of a picture.
template <class T, class Tag>
HWY_INLINE void interleave(Tag tag, const T* in, int64_t stride, int64_t rows, int64_t length,
                           T* out) {
  for_each_step(length, hn::MaxLanes(tag), [&](int64_t i) HWY_ATTR {
    const auto first = hn::LoadU(tag, in + i);
    const auto second = hn::LoadU(tag, in + stride + i);
    if (rows == 2) return hn::StoreInterleaved2(first, second, tag, out + 2 * i);
    hn::StoreInterleaved3(first, second, hn::LoadU(tag, in + 2 * stride + i), tag, out + 3 * i);
  });
}

template <class T, class Tag>
HWY_INLINE void deinterleave(Tag tag, const T* in, int64_t rows, int64_t length, T* out,
                             int64_t stride) {
  for_each_step(length, hn::MaxLanes(tag), [&](int64_t i) HWY_ATTR {
    hn::Vec<Tag> v[3];
    if (rows == 2) {
      hn::LoadInterleaved2(tag, in + 2 * i, v[0], v[1]);
    } else {
      hn::LoadInterleaved3(tag, in + 3 * i, v[0], v[1], v[2]);
      hn::StoreU(v[2], tag, out + 2 * stride + i);
    }
    hn::StoreU(v[0], tag, out + i);
    hn::StoreU(v[1], tag, out + stride + i);
  });
}

template <class T>
HWY_INLINE void transpose_as(const T* in, int64_t in_stride, int64_t rows, int64_t columns, T* out,
                             int64_t out_stride) {
  constexpr hn::CappedTag<T, 16> tag;
  constexpr int64_t width = hn::MaxLanes(tag);
  constexpr int64_t side = 16 / sizeof(T);
  if ((rows == 2 || rows == 3) && out_stride == rows && columns >= width) {
    return interleave(tag, in, in_stride, rows, columns, out);
  }
  if ((columns == 2 || columns == 3) && in_stride == columns && rows >= width) {
    return deinterleave(tag, in, columns, rows, out, out_stride);
  }
  if constexpr (sizeof(T) == sizeof(float)) {
    if (rows >= lanes && columns >= 4) {
      return transpose_in_blocks<T, lanes, 4>(in, in_stride, rows, columns, out, out_stride,
                                              transpose_block);
    }
  }
  if (rows >= side && columns >= side) {
    return transpose_in_blocks<T, side, side>(in, in_stride, rows, columns, out, out_stride,
                                              transpose_square<T>);
  }
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < columns; ++column) {
      out[column * out_stride + row] = in[row * in_stride + column];
    }
  }
}

// Calls `body(from, to)` for the start of each plane.
template <class Body>
HWY_INLINE void for_each_plane(const Move& job, const Body& body) {
  for (int64_t plane = 0; plane < job.planes.extent; ++plane) {
    body(job.from + plane * job.planes.from, job.to + plane * job.planes.to);
  }
}

template <class T>
HWY_FLATTEN HWY_NOINLINE void transpose_planes(const Move job) {
  constexpr int64_t size = sizeof(T);
  for_each_plane(job, [&](const std::byte* from, std::byte* to) HWY_ATTR {
    transpose_as(reinterpret_cast<const T*>(from), job.columns.from / size, job.columns.extent,
                 job.rows.extent, reinterpret_cast<T*>(to), job.rows.to / size);
  });
}

template <class T>
HWY_FLATTEN HWY_NOINLINE void fill_rows(const Move job) {
  for_each_plane(job, [&](const std::byte* from, std::byte* to) HWY_ATTR {
    for (int64_t row = 0; row < job.rows.extent; ++row) {
      const T element = *reinterpret_cast<const T*>(from + row * job.rows.from);
      T* next = reinterpret_cast<T*>(to + row * job.rows.to);
      for (int64_t column = 0; column < job.columns.extent; ++column) next[column] = element;
    }
  });
}

// With a constant step the compiler loads whole vectors, and shuffles them.
template <class T, int step>
HWY_FLATTEN HWY_NOINLINE void thin_rows(const Move job) {
  for_each_plane(job, [&](const std::byte* from, std::byte* to) HWY_ATTR {
    for (int64_t row = 0; row < job.rows.extent; ++row) {
      const T* HWY_RESTRICT x = reinterpret_cast<const T*>(from + row * job.rows.from);
      T* HWY_RESTRICT y = reinterpret_cast<T*>(to + row * job.rows.to);
      for (int64_t i = 0; i < job.columns.extent; ++i) y[i] = x[i * step];
    }
  });
}

// False unless each run is one T, and the target's rows are a transposition, a repetition, or
// elements of the source at short steps.
template <class T>
HWY_INLINE bool move_elements(const Move& job) {
  const uintptr_t addresses = reinterpret_cast<uintptr_t>(job.from) |
                              reinterpret_cast<uintptr_t>(job.to) | job.planes.from |
                              job.planes.to | job.rows.from | job.rows.to | job.columns.from;
  if (job.run != sizeof(T) || job.columns.to != job.run || addresses % sizeof(T) != 0) return false;
  if (job.columns.from == 0) {
    fill_rows<T>(job);
  } else if (job.rows.from == job.run &&
             (job.rows.extent >= 4 || job.columns.from != 4 * job.run)) {
    transpose_planes<T>(job);
  } else if (job.columns.from == -job.run) {
    thin_rows<T, -1>(job);
  } else if (job.columns.from == 2 * job.run) {
    thin_rows<T, 2>(job);
  } else if (job.columns.from == 4 * job.run) {
    thin_rows<T, 4>(job);
  } else {
    return false;
  }
  return true;
}

// Calls `body(copy)` with the quickest way to `copy(from, to)` a run of this many bytes. A short
// run is a few moves of a fixed size, of which the last overlaps the one before it.
template <int64_t step = sizeof(float) * lanes, class Body>
HWY_INLINE void with_copier(int64_t run, const Body& body) {
  constexpr int64_t long_run = 1024;
  if (step == sizeof(float) * lanes && run >= long_run) {
    return body([run](const std::byte* from, std::byte* to) { std::memcpy(to, from, run); });
  }
  if constexpr (step > 1) {
    if (run < step) return with_copier<step / 2>(run, body);
  }
  if (run == step) {
    return body([](const std::byte* from, std::byte* to) { std::memcpy(to, from, step); });
  }
  body([run](const std::byte* from, std::byte* to) HWY_ATTR {
    for_each_step(run, step, [&](int64_t i) { std::memcpy(to + i, from + i, step); });
  });
}

}  // namespace

HWY_FLATTEN void transpose(const float* in, int64_t in_stride, int64_t rows, int64_t columns,
                           float* out, int64_t out_stride) {
  transpose_as(in, in_stride, rows, columns, out, out_stride);
}

HWY_FLATTEN void move(const Move& moving) {
  const Move job = moving;
  if (job.run == 0 || move_elements<uint8_t>(job) || move_elements<uint16_t>(job) ||
      move_elements<float>(job) || move_elements<uint64_t>(job)) {
    return;
  }
  with_copier(job.run, [&](const auto& copy) HWY_ATTR {
    for_each_plane(job, [&](const std::byte* from, std::byte* to) HWY_ATTR {
      for (int64_t row = 0; row < job.rows.extent; ++row) {
        for (int64_t column = 0; column < job.columns.extent; ++column) {
          copy(from + row * job.rows.from + column * job.columns.from,
               to + row * job.rows.to + column * job.columns.to);
        }
      }
    });
  });
}

HWY_FLATTEN void pick(const Pick& picking) {
  const Pick job = picking;
  with_copier(job.run, [&](const auto& copy) HWY_ATTR {
    for (int64_t row = 0; row < job.rows.extent; ++row) {
      for (int64_t i = 0; i < job.count; ++i) {
        copy(job.from + row * job.rows.from + job.offsets[i],
             job.to + row * job.rows.to + i * job.run);
      }
    }
  });
}

WHIMBREL_END_KERNELS
