#include "core/dispatch.h"
#include "core/strides.h"
#include "ops/checks.h"
#include "ops/math/accumulator.h"
#include "ops/spatial/box_side.h"
#include "whimbrel/interrupt.h"
#include "whimbrel/ops/regions.h"

namespace whimbrel {
namespace {

// A bin with nothing in it gives 0.
template <class T>
double pool_bin(Binning binning, const BoxSide& y, const BoxSide& x, int64_t row, int64_t column,
                const T* plane, int64_t stride) {
  double sum = 0;
  double best = lowest<double>;
  bool is_empty = true;
  const auto take = [&](int64_t i, int64_t j, double weight) {
    const double term = weight * widen(plane[i * stride + j]);
    sum += term;
    best = larger(best, term);
    is_empty = false;
  };
  if (binning == Binning::whole_max) {
    for (int64_t i = y.first(row), end = y.end(row); i < end; ++i) {
      for (int64_t j = x.first(column), last = x.end(column); j < last; ++j) take(i, j, 1);
    }
    return is_empty ? 0 : best;
  }
  const int64_t samples = y.samples() * x.samples();
  for (int64_t sample = 0; sample < samples; ++sample) {
    const auto across = x.taps(column, sample % x.samples());
    for (const BoxSide::Tap& down : y.taps(row, sample / x.samples())) {
      for (const BoxSide::Tap& tap : across) take(down.index, tap.index, down.weight * tap.weight);
    }
  }
  if (is_empty) return 0;
  return binning == Binning::sampled_max ? best : sum / static_cast<double>(samples);
}

}  // namespace

Type RoiPool::infer(const Inputs& in) const {
  require_float(in[0], "data");
  require_float(in[1], "boxes");
  require_integer(in[2], "pictures");
  require(in[0].rank() == 4 && in[0].shape.product(2) != 0,
          "expected maps of rank 4 that are not empty, but found {}", in[0]);
  require(may_equal(in[1].shape, {Dim::unknown(), 4}) && may_equal(in[2].shape, {in[1].shape[0]}),
          "expected boxes of 4 numbers and a picture for each, but found {} and {}", in[1], in[2]);
  require(height > 0 && width > 0 && samples >= 0, "cannot pool into {}x{} bins of {} samples",
          height, width, samples);
  return in[0].with_shape({in[1].shape[0], in[0].shape[1], height, width});
}

void RoiPool::evaluate(InTensors in, OutTensors out) const {
  const Extents& shape = in[0].shape();
  const Extents bins{shape[1], height, width};
  visit_float(in[0].dtype(), [&]<class T>(T) {
    for (int64_t box = 0; box < in[2].size(); ++box) {
      const PooledBox place(*this, in, box);
      T* pooled = out[0].data<T>() + box * bins.product();
      for_each_index(bins, [&](const Extents& bin, int64_t position) {
        InterruptCheck::poll();  // a bin may have millions of samples
        const T* plane = in[0].data<T>() + (place.picture * shape[1] + bin[0]) * shape.product(2);
        pooled[position] =
            static_cast<T>(pool_bin(binning, place.y, place.x, bin[1], bin[2], plane, shape[3]));
      });
    }
  });
}

}  // namespace whimbrel
