#include <algorithm>
#include <optional>

#include "core/dispatch.h"
#include "core/strides.h"
#include "ops/checks.h"
#include "ops/math/fourier.h"
#include "whimbrel/ops/numeric.h"

namespace whimbrel {
namespace {

// A few bytes of model can ask for any length.
constexpr int64_t max_length = int64_t{1} << 26;

struct Layout {
  size_t axis;
  Dim length;
  Type output;
};

Layout layout_of(const Dft& op, const Type& type, const std::optional<Dim>& given) {
  require_float(type, "a signal");
  require(type.is_tensor() && type.rank() >= 2 &&
              (may_equal(type.shape.back(), 1) || may_equal(type.shape.back(), 2)),
          "expected a signal with 1 or 2 parts on its last axis, but found {}", type);
  require(op.inverse || !op.one_sided || may_equal(type.shape.back(), 1),
          "a one-sided transform needs a real signal, but found {}", type);
  const size_t axis = resolve_axis(op.axis, type.rank());
  require(axis + 1 < type.rank(), "axis {} holds the real and imaginary parts", op.axis);

  const bool gives_real = op.inverse && op.one_sided;
  const Dim length = given.value_or(gives_real ? (type.shape[axis] - 1) * 2 : type.shape[axis]);
  require(!is_negative(length - 1), "expected a positive length, but found {}", length);
  if (is_negative(max_length - length)) {
    fail(ErrorCode::limit, "a transform may have at most {} points, not {}", max_length, length);
  }
  Shape shape = type.shape;
  shape[axis] = op.one_sided && !op.inverse ? length / 2 + 1 : length;
  shape[shape.rank() - 1] = gives_real ? 1 : 2;
  return {axis, length, type.with_shape(shape)};
}

// One signal of a tensor.
template <class T>
struct Line {
  Line(T* data, const Extents& shape, size_t axis, int64_t line)
      : extent(shape[axis]), stride(shape.product(axis + 1)), parts(shape.back()) {
    const int64_t inner = stride / parts;
    first = data + line / inner * extent * stride + line % inner * parts;
  }

  Complex get(int64_t i) const {
    if (i >= extent) return 0;
    const T* x = first + i * stride;
    return {static_cast<double>(x[0]), parts == 2 ? static_cast<double>(x[1]) : 0};
  }

  void set(int64_t i, Complex value) const {
    first[i * stride] = static_cast<T>(value.real());
    if (parts == 2) first[i * stride + 1] = static_cast<T>(value.imag());
  }

  int64_t extent, stride, parts;
  T* first;
};

}  // namespace

Type Dft::infer(const Inputs& in) const {
  std::optional<Dim> length;
  if (in.has(1)) length = integer_list(in.descriptor(1), 1, "length")[0];
  return layout_of(*this, in[0], length).output;
}

std::vector<Datum> Dft::compute(std::span<const Datum> in) const {
  const Tensor& x = in[0].tensor();
  std::optional<Dim> given;
  if (in.size() > 1 && !in[1].empty()) {
    given = integer_list(Descriptor::of(in[1].tensor()), 1, "length")[0];
  }
  const Layout layout = layout_of(*this, Type::of(x), given);
  const int64_t n = layout.length.value();
  Tensor y(x.dtype(), layout.output.shape.extents());
  const int64_t lines = y.size() / y.shape()[layout.axis] / y.shape().back();
  Fourier fourier(n);
  std::vector<Complex> signal(n);
  visit_float(x.dtype(), [&]<class T>(T) {
    for (int64_t line = 0; line < lines; ++line) {
      const Line from(x.data<T>(), x.shape(), layout.axis, line);
      const Line to(y.data<T>(), y.shape(), layout.axis, line);
      for (int64_t i = 0; i < n; ++i) {
        const bool is_mirrored = inverse && one_sided && i > n / 2;
        signal[i] = is_mirrored ? std::conj(from.get(n - i)) : from.get(i);
      }
      fourier.transform(signal);
      // The inverse transform is the forward one, read backwards.
      for (int64_t i = 0; i < to.extent; ++i) {
        to.set(i, inverse ? signal[(n - i) % n] / static_cast<double>(n) : signal[i]);
      }
    }
  });
  return {y};
}

}  // namespace whimbrel
