#include "ops/math/dft.h"

#include "core/dispatch.h"
#include "core/strides.h"
#include "ops/checks.h"

namespace whimbrel {
namespace {

// A few bytes of model can ask for any length.
constexpr int64_t max_length = int64_t{1} << 26;

}  // namespace

Type Dft::infer(const Inputs& in) const {
  const Type& type = in[0];
  require_float(type, "a signal");
  require(type.is_tensor() && type.rank() >= 2 &&
              (may_equal(type.shape.back(), 1) || may_equal(type.shape.back(), 2)),
          "expected a signal with 1 or 2 parts on its last axis, but found {}", type);
  require(inverse || !one_sided || may_equal(type.shape.back(), 1),
          "a one-sided transform needs a real signal, but found {}", type);
  const size_t along = resolve_axis(axis, type.rank());
  require(along + 1 < type.rank(), "axis {} holds the real and imaginary parts", axis);

  const bool gives_real = inverse && one_sided;
  const Dim length = in.has(1)    ? integer_list(in.descriptor(1), 1, "length")[0]
                     : gives_real ? (type.shape[along] - 1) * 2
                                  : type.shape[along];
  require(!is_negative(length - 1), "expected a positive length, but found {}", length);
  if (is_negative(max_length - length)) {
    fail(ErrorCode::limit, "a transform may have at most {} points, not {}", max_length, length);
  }
  Shape shape = type.shape;
  shape[along] = one_sided && !inverse ? length / 2 + 1 : length;
  shape[shape.rank() - 1] = gives_real ? 1 : 2;
  return type.with_shape(shape);
}

DftLines::DftLines(const Dft& op, const Extents& in, const Extents& out, int64_t length)
    : is_inverse_(op.inverse), is_one_sided_(op.one_sided) {
  const size_t axis = resolve_axis(op.axis, in.size());
  in_ = {in[axis], in.back()};
  out_ = {out[axis], out.back()};
  inner_ = in.product(axis + 1, in.size() - 1);
  count_ = in.product(0, axis) * inner_;
  length_ = length > 0 ? length : op.inverse ? out_.extent : in_.extent;
}

void Dft::evaluate(InTensors in, OutTensors out) const {
  const DftLines lines(*this, in[0].shape(), out[0].shape(),
                       in.size() > 1 && in[1] ? in[1].integer_at(0) : 0);
  Fourier fourier(lines.length());
  std::pmr::vector<Complex> signal(lines.length(), claimed_memory());
  visit_float(in[0].dtype(), [&]<class T>(T) {
    for (int64_t line = 0; line < lines.count(); ++line) {
      lines.read(in[0].data<T>(), line, [&](int64_t i, Complex point) { signal[i] = point; });
      fourier.transform(signal);
      lines.write(out[0].data<T>(), line, [&](int64_t k) { return signal[k]; });
    }
  });
}

}  // namespace whimbrel
