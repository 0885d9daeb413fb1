// Axes that are contiguous on both sides merge, so that memcpy moves the longest possible runs. The
// two axes that are quickest in the target and in the source then make a plane, which is copied in
// tiles if they differ: a transposition uses each cache line while it is loaded.

#include "ops/shape/strided_copy.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <span>
#include <utility>

#include "core/strides.h"

namespace whimbrel {
namespace {

// Steps are in bytes.
struct Axis {
  int64_t extent = 1;
  int64_t from = 0;
  int64_t to = 0;
};

// Interleaving the two halves of a square's rows, once for each bit of its side, transposes it.
template <class Element, size_t... lane>
void transpose_square(const std::byte* from, int64_t from_step, std::byte* to, int64_t to_step,
                      std::index_sequence<lane...> /*lanes*/) {
  constexpr size_t side = sizeof...(lane);
  using Row [[gnu::vector_size(16)]] = Element;
  Row rows[side];
#pragma GCC unroll 16
  for (int64_t i = 0; i < int64_t{side}; ++i)
    std::memcpy(&rows[i], from + i * from_step, sizeof(Row));
#pragma GCC unroll 4
  for (size_t bit = 1; bit < side; bit *= 2) {
    Row mixed[side];
#pragma GCC unroll 8
    for (size_t i = 0; i < side / 2; ++i) {
      const Row a = rows[i];
      const Row b = rows[i + side / 2];
      mixed[2 * i] = __builtin_shufflevector(a, b, (lane / 2 + lane % 2 * side)...);
      mixed[2 * i + 1] = __builtin_shufflevector(a, b, (side / 2 + lane / 2 + lane % 2 * side)...);
    }
    std::memcpy(rows, mixed, sizeof rows);
  }
#pragma GCC unroll 16
  for (int64_t i = 0; i < int64_t{side}; ++i) std::memcpy(to + i * to_step, &rows[i], sizeof(Row));
}

// A constant `Bytes` turns memcpy into one move; 0 stands for `run_bytes`.
template <size_t Bytes>
void copy_plane(const std::byte* from, std::byte* to, Axis rows, Axis columns, size_t run_bytes) {
  constexpr int64_t tile = 32;
  const int64_t width = std::abs(rows.from) < std::abs(columns.from) ? tile : columns.extent;
  for (int64_t top = 0; top < rows.extent; top += tile) {
    for (int64_t left = 0; left < columns.extent; left += width) {
      const int64_t bottom = std::min(top + tile, rows.extent);
      const int64_t right = std::min(left + width, columns.extent);
      for (int64_t row = top; row < bottom; ++row) {
        for (int64_t column = left; column < right; ++column) {
          std::memcpy(to + row * rows.to + column * columns.to,
                      from + row * rows.from + column * columns.from,
                      Bytes != 0 ? Bytes : run_bytes);
        }
      }
    }
  }
}

// Where the plane is a matrix to transpose, all but its edges go through vector registers.
template <class Element>
void copy_elements(const std::byte* from, std::byte* to, Axis rows, Axis columns) {
  constexpr int64_t bytes = sizeof(Element);
  constexpr int64_t side = 16 / bytes;
  constexpr int64_t band = 64 / bytes;  // a cache line of the source
  const bool is_matrix = rows.from == bytes && columns.to == bytes;
  const int64_t height = is_matrix ? rows.extent / side * side : 0;
  const int64_t width = columns.extent / side * side;
  for (int64_t top = 0; top < height; top += band) {
    for (int64_t left = 0; left < width; left += side) {
      for (int64_t row = top; row < std::min(top + band, height); row += side) {
        transpose_square<Element>(from + row * bytes + left * columns.from, columns.from,
                                  to + row * rows.to + left * bytes, rows.to,
                                  std::make_index_sequence<side>());
      }
    }
  }
  const auto copy_rest = [&](int64_t top, int64_t bottom, int64_t left) {
    copy_plane<bytes>(from + top * rows.from + left * columns.from,
                      to + top * rows.to + left * columns.to, {bottom - top, rows.from, rows.to},
                      {columns.extent - left, columns.from, columns.to}, bytes);
  };
  if (height > 0 && width < columns.extent) copy_rest(0, height, width);
  if (height < rows.extent) copy_rest(height, rows.extent, 0);
}

// The innermost axis comes first.
void copy_axes(const std::byte* from, std::byte* to, std::span<const Axis> axes, size_t run_bytes) {
  if (axes.size() > 2) {
    const Axis& outer = axes.back();
    for (int64_t i = 0; i < outer.extent; ++i) {
      copy_axes(from + i * outer.from, to + i * outer.to, axes.first(axes.size() - 1), run_bytes);
    }
    return;
  }
  const Axis columns = !axes.empty() ? axes[0] : Axis{};
  const Axis rows = axes.size() > 1 ? axes[1] : Axis{};
  switch (run_bytes) {
    case 1: return copy_elements<uint8_t>(from, to, rows, columns);
    case 2: return copy_elements<uint16_t>(from, to, rows, columns);
    case 4: return copy_elements<uint32_t>(from, to, rows, columns);
    case 8: return copy_plane<8>(from, to, rows, columns, run_bytes);
    default: return copy_plane<0>(from, to, rows, columns, run_bytes);
  }
}

}  // namespace

void strided_copy(const Extents& shape, const Tensor& source, const Strided& from, Tensor& target,
                  const Strided& to) {
  if (shape.product() == 0) return;
  const auto element = static_cast<int64_t>(size_of(source.dtype()));

  // The first entry is the run of contiguous bytes, which is one element at least.
  std::array<Axis, max_rank + 1> merged{Axis{element, 1, 1}};
  size_t count = 1;
  for (size_t i = shape.size(); i-- > 0;) {
    if (shape[i] == 1) continue;
    const Axis axis{shape[i], from.strides[i] * element, to.strides[i] * element};
    Axis& inner = merged[count - 1];
    if (axis.from == inner.from * inner.extent && axis.to == inner.to * inner.extent) {
      inner.extent *= axis.extent;
    } else {
      merged[count++] = axis;
    }
  }

  const std::span<Axis> axes = std::span(merged).subspan(1, count - 1);
  if (axes.size() > 2) {
    const auto quickest = std::ranges::min_element(
        axes.subspan(1), {}, [](const Axis& axis) { return std::abs(axis.from); });
    std::rotate(axes.begin() + 1, quickest, quickest + 1);
  }
  copy_axes(source.bytes().data() + from.first * element,
            target.bytes().data() + to.first * element, axes, merged[0].extent);
}

void strided_copy(const Tensor& source, const Strided& from, Tensor& target) {
  strided_copy(target.shape(), source, from, target, {strides_of(target.shape())});
}

}  // namespace whimbrel
