#include <algorithm>
#include <array>

#include "core/dispatch.h"
#include "core/strides.h"
#include "ops/checks.h"
#include "ops/math/accumulator.h"
#include "whimbrel/ops/math.h"

namespace whimbrel {
namespace {

size_t batch_rank(size_t rank) { return std::max<size_t>(rank, 2) - 2; }

Shape batch_of(const Shape& shape) {
  return std::vector<Dim>(shape.begin(), shape.begin() + batch_rank(shape.rank()));
}

Extents leading(const Extents& shape, size_t count) {
  return Extents(std::span(shape.begin(), count));
}

// A panel of columns at a time, so that the inner loop runs along a row of b.
template <class T>
void multiply(const T* a, const T* b, T* c, int64_t rows, int64_t depth, int64_t columns) {
  constexpr int64_t panel = 128;
  for (int64_t first = 0; first < columns; first += panel) {
    const int64_t width = std::min(panel, columns - first);
    for (int64_t row = 0; row < rows; ++row) {
      std::array<Accumulator<T>, panel> sums{};
      for (int64_t k = 0; k < depth; ++k) {
        const Accumulator<T> factor = widen(a[row * depth + k]);
        const T* line = b + k * columns + first;
        for (int64_t j = 0; j < width; ++j) sums[j] += factor * widen(line[j]);
      }
      for (int64_t j = 0; j < width; ++j) c[row * columns + first + j] = static_cast<T>(sums[j]);
    }
  }
}

}  // namespace

Type MatMul::infer(const Inputs& in) {
  require_one_dtype(in);
  require(in[0].dtype != DType::boolean, "expected numbers, but found {}", in[0]);
  require_min_rank(in[0], 1, "a left operand");
  require_min_rank(in[1], 1, "a right operand");
  const Shape& a = in[0].shape;
  const Shape& b = in[1].shape;
  const Dim& depth = b[batch_rank(b.rank())];
  require(may_equal(a.back(), depth), "the left operand has {} columns, but the right has {} rows",
          a.back(), depth);
  std::vector<Dim> dims = broadcast(batch_of(a), batch_of(b)).dims();
  if (a.rank() > 1) dims.push_back(a[a.rank() - 2]);
  if (b.rank() > 1) dims.push_back(b.back());
  return in[0].with_shape(dims);
}

void MatMul::evaluate(InTensors in, OutTensors out) {
  const Extents& a = in[0].shape();
  const Extents& b = in[1].shape();
  const int64_t rows = a.size() > 1 ? a[a.size() - 2] : 1;
  const int64_t depth = a.back();
  const int64_t columns = b.size() > 1 ? b.back() : 1;
  const Extents batch = leading(out[0].shape(), batch_rank(std::max(a.size(), b.size())));
  const Extents a_strides = broadcast_strides(leading(a, batch_rank(a.size())), batch.size());
  const Extents b_strides = broadcast_strides(leading(b, batch_rank(b.size())), batch.size());
  visit_number(in[0].dtype(), [&]<class T>(T) {
    for_each_index(batch, [&](const Extents& index, int64_t position) {
      multiply(in[0].data<T>() + offset_of(index, a_strides) * rows * depth,
               in[1].data<T>() + offset_of(index, b_strides) * depth * columns,
               out[0].data<T>() + position * rows * columns, rows, depth, columns);
    });
  });
}

}  // namespace whimbrel
