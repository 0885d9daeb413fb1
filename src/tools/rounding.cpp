// Errors e in a filter's weights give its result the variance e'He, where H is the covariance of
// its window. With H = L D L', rounding one weight after another, each with what L passes on from
// those before it, leaves only D of that: the method of GPTQ. H is taken as the product of the
// channels' covariance and a likeness of taps that falls evenly with distance, which few samples
// suffice for. Between taps, the method then comes to error diffusion.

#include "tools/rounding.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <utility>

#include "core/strides.h"

namespace whimbrel::tools {
namespace {

constexpr int64_t block = Covariance::block;
// Sums of products of bytes leave an i32 room for a bias of this many steps.
constexpr double most_bias_steps = 1 << 24;
// Other inputs vary in ways that the samples did not, so their likenesses are not trusted fully.
constexpr double doubt = 0.05;

// L and D for some channels of one block.
struct Factors {
  Factors(const Covariance& data, std::span<const float> steps, int64_t first, int64_t count)
      : channels(count), lower(count * block), variances(count) {
    const auto in_steps = [&](int64_t c) { return data.between(c, c) / steps[c] / steps[c]; };
    std::iota(channels.begin(), channels.end(), first);
    std::ranges::sort(channels, {}, in_steps);
    double added = 1e-9;
    for (const int64_t c : channels) added += doubt * in_steps(c) / count;

    std::vector<double> roots(count * count);  // Cholesky's
    for (int64_t i = 0; i < count; ++i) {
      double* own = &roots[i * count];
      for (int64_t j = 0; j <= i; ++j) {
        const double* other = &roots[j * count];
        const double left = data.between(channels[i], channels[j]) -
                            std::transform_reduce(own, own + j, other, 0.0);
        if (j < i) {
          own[j] = left / other[j];
          lower[i * block + j] = static_cast<float>(own[j] / other[j]);
        } else {
          variances[i] = std::max(left, 0.0) + added * steps[channels[i]] * steps[channels[i]];
          own[i] = std::sqrt(variances[i]);
        }
      }
    }
  }

  std::vector<int64_t> channels;  // the last is rounded first, and varies most
  std::vector<float> lower;
  std::vector<double> variances;
};

class Rounder {
 public:
  Rounder(const Weights& weights, const Statistics& data, std::span<const float> steps)
      : weights_(weights),
        data_(data),
        steps_(steps),
        likeness_(
            static_cast<float>((1 - doubt) * std::pow(data.covariance().likeness_of_neighbours(),
                                                      weights.dilation()))),
        left_over_(weights.taps() * block) {}

  /// Rounds with `nearest(weight, channel, place)`, and gives the variance of the result's error.
  double round(int64_t filter, std::span<float> rounded, const auto& nearest) {
    const int64_t first = weights_.first_channel(filter);
    const int64_t taps = weights_.taps();
    const int64_t width = weights_.width();
    const float* exact = weights_.of(filter).data();
    double variance = 0;
    for (const Factors& factors : factors_from(first)) {
      for (int64_t tap = 0; tap < taps; ++tap) {
        const float across = tap % width > 0 ? likeness_ : 0;
        const float down = tap >= width ? likeness_ : 0;
        const double share = (1 - across * across) * (1 - down * down);
        const int64_t count = std::ssize(factors.channels);
        float* passed = &left_over_[tap * block];
        std::fill_n(passed, round_up(count, 16), 0.0F);
        if (across > 0) add_multiple(passed, passed - block, across, count);
        if (down > 0) add_multiple(passed, passed - width * block, down, count);
        if (across * down > 0)
          add_multiple(passed, passed - (width + 1) * block, -across * down, count);
        for (int64_t i = count; i-- > 0;) {
          const int64_t at = (factors.channels[i] - first) * taps + tap;
          rounded[at] = nearest(exact[at] + passed[i], factors.channels[i], at);
          const float error = exact[at] - rounded[at];
          add_multiple(passed, &factors.lower[i * block], error, i);
          passed[i] += error;
          variance += share * factors.variances[i] * passed[i] * passed[i];
        }
      }
    }
    return variance;
  }

  /// What a filter's bias lacks once its weights are rounded, and its data is less the offsets.
  double shift(int64_t filter, std::span<const float> rounded,
               std::span<const float> offsets) const {
    const float* exact = weights_.of(filter).data();
    double sum = 0;
    for (int64_t c = weights_.first_channel(filter), at = 0; at < std::ssize(rounded); ++c) {
      const double mean = data_.mean(c);
      const double offset = offsets.empty() ? 0 : offsets[c];
      for (const int64_t end = at + weights_.taps(); at < end; ++at)
        sum += exact[at] * mean - rounded[at] * (mean - offset);
    }
    return sum;
  }

 private:
  const std::vector<Factors>& factors_from(int64_t first) {
    if (first == first_) return factors_;
    first_ = first;
    factors_.clear();
    for (const int64_t end = first + weights_.inputs(); first < end;) {
      const int64_t count = std::min(end - first, block - first % block);
      factors_.emplace_back(data_.covariance(), steps_, first, count);
      first += count;
    }
    return factors_;
  }

  const Weights& weights_;
  const Statistics& data_;
  std::span<const float> steps_;
  float likeness_;
  std::vector<float> left_over_;  // for each tap, the errors that nothing has made up for
  int64_t first_ = -1;
  std::vector<Factors> factors_;  // of the group that begins with that channel
};

// Adding this leaves no bits for a fraction, and is quicker than a call of nearbyint.
float whole(float x) {
  constexpr float shifter = 0x1.8p23F;
  return (x + shifter) - shifter;
}

// What the integers of each filter must reach, once its weights are times the data's steps.
struct Reach {
  float middle;
  float radius;
};

std::vector<Reach> reaches_of(const Weights& weights, const Grid& grid, bool may_shift) {
  constexpr double clearly_less = 0.85;
  std::vector<Reach> list;
  double shifted_noise = 0;
  double noise = 0;
  for (int64_t filter = 0; filter < weights.filters(); ++filter) {
    const float* next = weights.of(filter).data();
    const float* steps = &grid.steps[weights.first_channel(filter)];
    float low = 0;
    float high = 0;
    for (int64_t input = 0; input < weights.inputs(); ++input) {
      for (int64_t tap = 0; tap < weights.taps(); ++tap, ++next) {
        low = std::min(low, *next * steps[input]);
        high = std::max(high, *next * steps[input]);
      }
    }
    list.push_back({(high + low) / 2, (high - low) / 2});
    shifted_noise += std::pow(list.back().radius, 2);
    noise += std::pow(std::max(high, -low), 2);
  }
  if (!may_shift || shifted_noise >= clearly_less * noise) {
    for (Reach& reach : list) reach = {0, reach.radius + std::abs(reach.middle)};
  }
  return list;
}

}  // namespace

RoundedWeights round_to_bytes(const Weights& weights, std::vector<double> bias,
                              const Statistics& data, const Grid& grid, bool may_shift) {
  constexpr float largest = 127;
  const int64_t length = weights.inputs() * weights.taps();
  // Few weights may all lie near the steps of a slightly larger scale.
  const int64_t scales_tried = std::min<int64_t>(2048 / length, 32);
  const std::vector<Reach> reaches = reaches_of(weights, grid, may_shift);
  Rounder rounder(weights, data, grid.steps);
  Tensor rows(DType::i8, {weights.filters(), length});
  std::vector<double> scales;
  std::vector<int64_t> zero_points;
  std::vector<float> rounded(length);
  for (int64_t filter = 0; filter < weights.filters(); ++filter) {
    const auto middle_in = [&](float scale) { return whole(reaches[filter].middle / scale); };
    const auto round_with = [&](float scale) {
      const float middle = middle_in(scale);
      int8_t* integers = rows.data<int8_t>() + filter * length;
      return rounder.round(filter, rounded, [&](float weight, int64_t channel, int64_t at) {
        const float unit = scale / grid.steps[channel];
        const float steps =
            whole(std::clamp(weight * (1 / unit), middle - largest, middle + largest));
        integers[at] = static_cast<int8_t>(steps - middle);
        return unit * steps;
      });
    };
    const auto finest = static_cast<float>(std::max<double>(
        {reaches[filter].radius / largest, std::abs(bias[filter]) / most_bias_steps, 1e-24}));
    std::pair<double, float> best(INFINITY, finest);
    for (int64_t i = 0; i < scales_tried && scales_tried > 1; ++i) {
      const float scale = finest * (1 + static_cast<float>(i) / 200);
      best = std::min(best, {round_with(scale), scale});
    }
    round_with(best.second);
    scales.push_back(best.second);
    zero_points.push_back(-std::llround(middle_in(best.second)));
    bias[filter] += rounder.shift(filter, rounded, grid.offsets);
  }
  if (std::ranges::count(zero_points, 0) == weights.filters()) zero_points = {0};
  return {weights.laid_out(rows), std::move(bias), std::move(scales), std::move(zero_points)};
}

RoundedWeights round_to_bf16(const Weights& weights, std::vector<double> bias,
                             const Statistics& data, const Grid& grid) {
  const int64_t length = weights.inputs() * weights.taps();
  Rounder rounder(weights, data, grid.steps);
  Tensor rows(DType::bf16, {weights.filters(), length});
  std::vector<float> rounded(length);
  for (int64_t filter = 0; filter < weights.filters(); ++filter) {
    BFloat16* halves = rows.data<BFloat16>() + filter * length;
    rounder.round(filter, rounded, [&](float weight, int64_t /*channel*/, int64_t at) {
      const uint32_t upper = (std::bit_cast<uint32_t>(weight) + 0x8000) >> 16;
      halves[at].bits = static_cast<uint16_t>(upper);
      return std::bit_cast<float>(upper << 16);
    });
    bias[filter] += rounder.shift(filter, rounded, {});
  }
  return {weights.laid_out(rows), std::move(bias)};
}

}  // namespace whimbrel::tools
