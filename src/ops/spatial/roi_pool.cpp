#include <algorithm>
#include <array>
#include <cmath>

#include "core/dispatch.h"
#include "core/strides.h"
#include "ops/checks.h"
#include "ops/math/accumulator.h"
#include "whimbrel/ops/regions.h"

namespace whimbrel {
namespace {

// Bounds the work for one bin, whatever the box.
constexpr int64_t max_samples = 4096;

// A box along one axis of the map.
class Side {
 public:
  Side(const RoiPool& op, double low, double high, int64_t bins, int64_t extent) : extent_(extent) {
    low *= op.scale;
    high *= op.scale;
    require(std::abs(low) < INT32_MAX && std::abs(high) < INT32_MAX,
            "a box cannot reach from {} to {}", low, high);
    const bool is_whole = op.binning == Binning::whole_max;
    start_ = is_whole ? std::round(low) : low - (op.half_pixel ? 0.5 : 0);
    length_ = is_whole ? std::round(high) - start_ + 1 : high - low;
    if (is_whole || !op.half_pixel) length_ = std::max(length_, 1.0);
    bins_ = static_cast<double>(bins);
    samples_ = op.samples > 0
                   ? op.samples
                   : static_cast<int64_t>(std::ceil(static_cast<float>(length_ / bins_)));
    if (!is_whole && samples_ > max_samples) {
      fail(ErrorCode::limit, "a bin may have at most {} samples a side, but one has {}",
           max_samples, samples_);
    }
  }

  struct Tap {
    int64_t index = 0;
    double weight = 0;
  };

  int64_t samples() const { return std::max<int64_t>(samples_, 0); }

  /// A sample more than one element off the map has no weight.
  std::array<Tap, 2> taps(int64_t bin, int64_t sample) const {
    const double part = (static_cast<double>(sample) + 0.5) / static_cast<double>(samples_);
    const double position = border(static_cast<double>(bin) + part);
    if (position < -1 || position > static_cast<double>(extent_)) return {};
    const double inside = std::clamp(position, 0.0, static_cast<double>(extent_ - 1));
    const auto below = static_cast<int64_t>(inside);
    const double past = inside - static_cast<double>(below);
    return {Tap{below, 1 - past}, Tap{std::min(below + 1, extent_ - 1), past}};
  }

  int64_t first(int64_t bin) const { return clipped(std::floor(border(static_cast<double>(bin)))); }
  int64_t end(int64_t bin) const {
    return clipped(std::ceil(border(static_cast<double>(bin + 1))));
  }

 private:
  double border(double bin) const { return start_ + bin * length_ / bins_; }
  int64_t clipped(double index) const {
    return std::clamp<int64_t>(static_cast<int64_t>(index), 0, extent_);
  }

  int64_t extent_;
  double start_ = 0;
  double length_ = 0;
  double bins_ = 1;
  int64_t samples_ = 0;
};

// A bin with nothing in it gives 0.
template <class T>
double pool_bin(Binning binning, const Side& y, const Side& x, int64_t row, int64_t column,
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
    for (const Side::Tap& down : y.taps(row, sample / x.samples())) {
      for (const Side::Tap& tap : across) take(down.index, tap.index, down.weight * tap.weight);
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
      const int64_t picture = in[2].integer_at(box);
      require(picture >= 0 && picture < shape[0], "box {} is in picture {}, but there are {}", box,
              picture, shape[0]);
      const Side x(*this, in[1].number_at(4 * box), in[1].number_at(4 * box + 2), width, shape[3]);
      const Side y(*this, in[1].number_at(4 * box + 1), in[1].number_at(4 * box + 3), height,
                   shape[2]);
      T* pooled = out[0].data<T>() + box * bins.product();
      for_each_index(bins, [&](const Extents& bin, int64_t position) {
        const T* plane = in[0].data<T>() + (picture * shape[1] + bin[0]) * shape.product(2);
        pooled[position] = static_cast<T>(pool_bin(binning, y, x, bin[1], bin[2], plane, shape[3]));
      });
    }
  });
}

}  // namespace whimbrel
