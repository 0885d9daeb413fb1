#include <algorithm>
#include <cmath>

#include "core/dispatch.h"
#include "ops/checks.h"
#include "ops/math/accumulator.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel {
namespace {

Dim integer_count(const Inputs& in) {
  const auto scalar = [&](size_t i) {
    const std::optional<std::vector<Dim>> elements = in.descriptor(i).integers();
    return elements ? elements->front() : Dim::unknown();
  };
  const Dim start = scalar(0);
  const Dim limit = scalar(1);
  const Dim step = scalar(2);
  require(step != 0, "the step must not be 0");
  if (!step.is_constant()) return Dim::unknown();
  Dim count = max(0 - (start - limit) / step, 0);
  require(count.is_constant() || !start.is_constant() || !limit.is_constant(),
          "the range from {} to {} in steps of {} overflows", start, limit, step);
  return count;
}

Dim float_count(const Inputs& in) {
  for (size_t i = 0; i < in.size(); ++i) {
    if (!in.descriptor(i).constant) return Dim::unknown();
  }
  const auto scalar = [&](size_t i) { return in.descriptor(i).constant.number_at(0); };
  require(scalar(2) != 0, "the step must not be 0");
  const double count = std::ceil((scalar(1) - scalar(0)) / scalar(2));
  require(count < static_cast<double>(beyond_any_extent),
          "no tensor holds the range from {} to {} in steps of {}", scalar(0), scalar(1),
          scalar(2));
  return static_cast<int64_t>(std::max(count, 0.0));
}

}  // namespace

Type Range::infer(const Inputs& in) {
  require_one_dtype(in);
  require(in[0].dtype != DType::boolean, "expected numbers, but found {}", in[0]);
  require_one_element(in[0], "a start");
  require_one_element(in[1], "a limit");
  require_one_element(in[2], "a step");
  return {in[0].dtype, {is_float(in[0].dtype) ? float_count(in) : integer_count(in)}};
}

void Range::evaluate(InTensors in, OutTensors out) {
  visit_number(out[0].dtype(), [&]<class T>(T) {
    const Accumulator<T> start = widen(*in[0].data<T>());
    const Accumulator<T> step = widen(*in[2].data<T>());
    Accumulator<T> steps = 0;
    for (T& y : out[0].values<T>()) y = static_cast<T>(start + step * steps++);
  });
}

}  // namespace whimbrel
