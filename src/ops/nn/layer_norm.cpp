#include <cmath>

#include "core/dispatch.h"
#include "core/strides.h"
#include "ops/checks.h"
#include "ops/math/accumulator.h"
#include "whimbrel/ops/nn.h"

namespace whimbrel {
namespace {

// An optional input, broadcast to the data.
template <class T>
class Parameter {
 public:
  Parameter(InTensors in, size_t position, double absent) : absent_(absent) {
    if (position >= in.size() || !in[position]) return;
    values_ = in[position].data<T>();
    strides_ = broadcast_strides(in[position].shape(), in[0].rank());
  }

  double at(const Extents& index) const {
    return values_ != nullptr ? widen(values_[offset_of(index, strides_)]) : absent_;
  }

 private:
  double absent_;
  const T* values_ = nullptr;
  Extents strides_;
};

template <class T>
void normalize(const LayerNorm& op, InTensors in, Tensor& out) {
  const Extents& shape = in[0].shape();
  const int64_t length = shape.product(resolve_axis(op.axis, shape.size()));
  const Parameter<T> scale(in, 1, 1);
  const Parameter<T> bias(in, 2, 0);
  Extents index = Extents::filled(shape.size(), 0);
  for (int64_t first = 0; first < out.size(); first += length) {
    const std::span<const T> row = in[0].values<T>().subspan(first, length);
    double sum = 0;
    for (const T x : row) sum += widen(x);
    const double mean = sum / static_cast<double>(length);
    double squares = 0;
    for (const T x : row) squares += (widen(x) - mean) * (widen(x) - mean);
    const double deviation = std::sqrt(squares / static_cast<double>(length) + op.epsilon);
    T* y = out.data<T>() + first;
    for (const T x : row) {
      *y++ = static_cast<T>((widen(x) - mean) / deviation * scale.at(index) + bias.at(index));
      advance(index, shape);
    }
  }
}

}  // namespace

Type LayerNorm::infer(const Inputs& in) const {
  require_float(in[0], "data");
  require_one_dtype(in);
  resolve_axis(axis, in[0].rank());
  if (in.has(1)) require_broadcasts_to(in[1].shape, in[0].shape, "a scale");
  if (in.has(2)) require_broadcasts_to(in[2].shape, in[0].shape, "a bias");
  return in[0];
}

void LayerNorm::evaluate(InTensors in, OutTensors out) const {
  visit_float(in[0].dtype(), [&]<class T>(T) { normalize<T>(*this, in, out[0]); });
}

}  // namespace whimbrel
