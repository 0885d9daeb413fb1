#include <cmath>

#include "core/dispatch.h"
#include "core/strides.h"
#include "ops/checks.h"
#include "ops/math/accumulator.h"
#include "whimbrel/ops/nn.h"

namespace whimbrel {
namespace {

template <class T>
void softmax(const T* x, T* y, int64_t length, int64_t stride) {
  const int64_t end = length * stride;
  double peak = lowest<double>;
  for (int64_t i = 0; i < end; i += stride) peak = larger(peak, widen(x[i]));
  double sum = 0;
  for (int64_t i = 0; i < end; i += stride) sum += std::exp(widen(x[i]) - peak);
  for (int64_t i = 0; i < end; i += stride) {
    y[i] = static_cast<T>(std::exp(widen(x[i]) - peak) / sum);
  }
}

}  // namespace

Type Softmax::infer(const Inputs& in) const {
  require_float(in[0], "data");
  resolve_axis(axis, in[0].rank());
  return in[0];
}

void Softmax::evaluate(InTensors in, OutTensors out) const {
  const size_t along = resolve_axis(axis, in[0].rank());
  const int64_t length = in[0].shape()[along];
  const int64_t inner = in[0].shape().product(along + 1);
  visit_float(in[0].dtype(), [&]<class T>(T) {
    for (int64_t block = 0; block < out[0].size(); block += length * inner) {
      for (int64_t first = block; first < block + inner; ++first) {
        softmax(in[0].data<T>() + first, out[0].data<T>() + first, length, inner);
      }
    }
  });
}

}  // namespace whimbrel
