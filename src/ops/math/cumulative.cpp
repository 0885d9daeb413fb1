#include <array>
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
  const int64_t step = op.reverse ? -inner : inner;
  const bool exclusive = op.exclusive;
  // Neighbouring lines go together, since they share the cache's lines.
  const auto run = [&](int64_t at, auto lines) {
    const T* x = in[0].data<T>();
    T* y = out.data<T>();
    std::array<Accumulator<T>, lines> totals;
    totals.fill(start);
    for (int64_t i = 0; i < extent; ++i, at += step) {
      const auto write = [&] {
        for (int j = 0; j < lines; ++j) y[at + j] = static_cast<T>(totals[j]);
      };
      if (exclusive) write();
      for (int j = 0; j < lines; ++j) totals[j] = combine(totals[j], widen(x[at + j]));
      if (!exclusive) write();
    }
  };
  for (int64_t block = 0, size = out.size(); block < size; block += extent * inner) {
    const int64_t first = block + (op.reverse ? (extent - 1) * inner : 0);
    int64_t line = 0;
    if constexpr (std::is_same_v<T, float>) {
      for (; line + 128 <= inner; line += 128)
        run(first + line, std::integral_constant<int, 128>());
    }
    for (; line + 8 <= inner; line += 8) run(first + line, std::integral_constant<int, 8>());
    for (; line < inner; ++line) run(first + line, std::integral_constant<int, 1>());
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
