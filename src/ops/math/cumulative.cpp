#include <functional>

#include "core/dispatch.h"
#include "core/strides.h"
#include "ops/checks.h"
#include "ops/math/accumulator.h"
#include "whimbrel/ops/numeric.h"

namespace whimbrel {
namespace {

double log_add_exp(double a, double b) {
  const double peak = larger(a, b);
  return std::isfinite(peak) ? peak + std::log1p(std::exp(-std::abs(a - b))) : peak;
}

template <class T, class Combine>
void accumulate(const Cumulative& op, InTensors in, Tensor& out, Accumulator<T> start,
                Combine combine) {
  const size_t axis = resolve_axis(in[1].integer_at(0), out.rank());
  const int64_t extent = out.shape()[axis];
  const int64_t inner = out.shape().product(axis + 1);
  const T* x = in[0].data<T>();
  T* y = out.data<T>();
  for (int64_t line = 0, lines = out.size() / extent; line < lines; ++line) {
    const int64_t first = line / inner * extent * inner + line % inner;
    Accumulator<T> total = start;
    for (int64_t i = 0; i < extent; ++i) {
      const int64_t at = first + (op.reverse ? extent - 1 - i : i) * inner;
      const Accumulator<T> next = combine(total, widen(x[at]));
      y[at] = static_cast<T>(op.exclusive ? total : next);
      total = next;
    }
  }
}

}  // namespace

Type Cumulative::infer(const Inputs& in) const {
  require(in[0].dtype != DType::boolean, "booleans have no running total");
  if (accumulation == Accumulation::log_sum_exp) require_float(in[0], "data");
  const Dim axis = integer_list(in.descriptor(1), 1, "axis")[0];
  if (axis.is_constant()) resolve_axis(axis.value(), in[0].rank());
  return in[0];
}

void Cumulative::evaluate(InTensors in, OutTensors out) const {
  if (accumulation == Accumulation::log_sum_exp) {
    return visit_float(in[0].dtype(), [&]<class T>(T) {
      accumulate<T>(*this, in, out[0], lowest<double>, log_add_exp);
    });
  }
  visit_number(in[0].dtype(), [&]<class T>(T) {
    if (accumulation == Accumulation::sum) return accumulate<T>(*this, in, out[0], 0, std::plus());
    accumulate<T>(*this, in, out[0], 1, std::multiplies());
  });
}

}  // namespace whimbrel
