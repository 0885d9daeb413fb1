#include <algorithm>
#include <array>

#include "core/dispatch.h"
#include "core/strides.h"
#include "ops/indexing/order.h"
#include "whimbrel/ops/indexing.h"

namespace whimbrel {
namespace {

template <class T>
int64_t find_extreme(const ArgExtreme& op, const T* first, int64_t extent) {
  const int64_t step = op.last_of_ties ? -1 : 1;
  int64_t found = op.last_of_ties ? extent - 1 : 0;
  auto best = static_cast<Comparable<T>>(first[found]);
  for (int64_t i = found, left = extent; left > 0; i += step, --left) {
    const auto x = static_cast<Comparable<T>>(first[i]);
    if (is_nan(x)) return i;
    if (op.smallest ? x < best : x > best) {
      best = x;
      found = i;
    }
  }
  return found;
}

constexpr int64_t strip = 256;

// The same for up to `strip` neighbouring lines, such as those through the class maps of a picture.
// It reads them in the order of memory, and has no branch to mispredict.
template <class T>
void find_extremes(const ArgExtreme& op, const T* first, int64_t extent, int64_t stride,
                   std::span<int64_t> found) {
  using Number = std::conditional_t<std::is_arithmetic_v<T>, T, double>;
  const bool smallest = op.smallest;
  std::array<Number, strip> best{};
  std::ranges::fill(found, 0);
  for (int64_t k = 0; k < extent; ++k) {
    const int64_t i = op.last_of_ties ? extent - 1 - k : k;
    for (size_t line = 0; line < found.size(); ++line) {
      const auto x = static_cast<Number>(first[i * stride + line]);
      const Number old = best[line];
      const int64_t loses = smallest ? x >= old : x <= old;
      const int64_t stays =
          (loses | static_cast<int64_t>(is_nan(old))) & static_cast<int64_t>(k > 0);
      best[line] = std::array{x, old}[stays];
      found[line] = std::array{i, found[line]}[stays];
    }
  }
}

}  // namespace

Type ArgExtreme::infer(const Inputs& in) const {
  Shape shape = in[0].shape;
  if (shape.is_ranked()) {
    Dim& extent = shape[resolve_axis(axis, shape.rank())];
    require(extent != 0, "axis {} is empty, and so has no extreme", axis);
    extent = 1;
  }
  return {DType::i64, shape};
}

void ArgExtreme::evaluate(InTensors in, OutTensors out) const {
  const size_t along = resolve_axis(axis, in[0].rank());
  const int64_t extent = in[0].shape()[along];
  const int64_t inner = in[0].shape().product(along + 1);
  auto* next = out[0].data<int64_t>();
  visit_number(in[0].dtype(), [&]<class T>(T) {
    const T* x = in[0].data<T>();
    for (const T* end = x + in[0].size(); x != end; x += extent * inner) {
      if (inner == 1) *next = find_extreme(*this, x, extent);
      for (int64_t i = 0; inner > 1 && i < inner; i += strip) {
        find_extremes(*this, x + i, extent, inner, std::span(next + i, std::min(strip, inner - i)));
      }
      next += inner;
    }
  });
}

}  // namespace whimbrel
