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

}  // namespace

void copy(const float* in, int64_t in_stride, int64_t rows, int64_t columns, float* out,
          int64_t out_stride) {
  for (int64_t row = 0; row < rows; ++row, in += in_stride, out += out_stride) {
    for_each_vector(columns, [&](int64_t i, int64_t count)
                                 HWY_ATTR { store(load(in + i, count), out + i, count); });
  }
}

void transpose(const float* in, int64_t in_stride, int64_t rows, int64_t columns, float* out,
               int64_t out_stride) {
  const auto one_by_one = [&](Interval part_rows, Interval part_columns) {
    for (int64_t row = part_rows.begin; row < part_rows.end; ++row) {
      for (int64_t column = part_columns.begin; column < part_columns.end; ++column) {
        out[column * out_stride + row] = in[row * in_stride + column];
      }
    }
  };
  if (rows == 3 && out_stride == 3) {  // the colour planes of a picture
    int64_t i = 0;
    for (; i + lanes <= columns; i += lanes) {
      hn::StoreInterleaved3(load(in + i), load(in + in_stride + i), load(in + 2 * in_stride + i),
                            floats, out + 3 * i);
    }
    return one_by_one({0, rows}, {i, columns});
  }

  // Strips narrow enough that the lines which they write stay in L1.
  constexpr int64_t strip = 64;
  const int64_t whole_rows = rows / lanes * lanes;
  const int64_t whole_columns = columns / 4 * 4;
  for (int64_t first = 0; first < whole_columns; first += strip) {
    const int64_t last = least(first + strip, whole_columns);
    for (int64_t row = 0; row < whole_rows; row += lanes) {
      for (int64_t column = first; column < last; column += 4) {
        transpose_block(in + row * in_stride + column, in_stride, out + column * out_stride + row,
                        out_stride);
      }
    }
    one_by_one({whole_rows, rows}, {first, last});
  }
  one_by_one({0, rows}, {whole_columns, columns});
}

WHIMBREL_END_KERNELS
