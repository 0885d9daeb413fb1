// Rounding to a step s adds noise of variance s²/12. Fine steps for a quiet channel spare its data,
// but shrink its weights beside the others of their filter. The candidates run from the one extreme
// to the other, and the one with the least noise from both, and from clipping, is taken.

#include "tools/grid.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace whimbrel::tools {
namespace {

constexpr double levels = 255;
// Rounding errors average out in later layers. Clipping takes from the strongest features, and
// always in one direction. Where that does more harm than this, the quantiser widens all ranges.
constexpr double harm_of_clipping = 2;
// Over the window of a convolution, most of the weights' errors are made to cancel.
constexpr double share_of_weight_noise = 0.15;

using Numbers = std::vector<double>;

class Readers {
 public:
  Readers(const Statistics& data, std::span<const Weights> readers)
      : data_(data), readers_(readers), gains_(data.channels()) {
    // Each reader's noise counts relative to its own signal.
    for (const Weights& weights : readers) {
      const Numbers own = weights.gains();
      double signal = 0;
      for (size_t c = 0; c < own.size(); ++c) signal += own[c] * data.variance(c);
      shares_.push_back(signal > 0 ? 1 / signal : 1);
      for (size_t c = 0; c < own.size(); ++c) gains_[c] += own[c] * shares_.back();
    }
  }

  /// How much of each channel's noise reaches the results.
  const Numbers& gains() const { return gains_; }

  /// From rounding the weights. It does not change if all the spans are scaled alike.
  double weight_noise(const Numbers& spans) const {
    Numbers below{0};  // sums of the channels' variances, in units of their spans
    for (size_t c = 0; c < spans.size(); ++c)
      below.push_back(below.back() + data_.variance(c) / (spans[c] * spans[c]));
    double noise = 0;
    for (size_t i = 0; i < readers_.size(); ++i) {
      const Weights& weights = readers_[i];
      const std::vector<float> peaks =
          weights.peaks(std::vector<float>(spans.begin(), spans.end()));
      for (int64_t filter = 0; filter < weights.filters(); ++filter) {
        const int64_t first = weights.first_channel(filter);
        noise += shares_[i] * std::pow(2 * peaks[filter] / levels, 2) / 12 * weights.taps() *
                 (below[first + weights.inputs()] - below[first]);
      }
    }
    return noise;
  }

  /// Spans of at least `own`, `evenness` of the way to those that are all alike or, `by_weights`,
  /// to those that make the channels' weights all alike.
  Numbers evened(Numbers own, double evenness, bool by_weights) const {
    const double least_gain = std::ranges::max(gains_) / 1024 + 1e-30;
    const auto weight = [&](size_t c) {
      return by_weights ? std::sqrt(std::max(gains_[c], least_gain)) : 1;
    };
    double most = 0;
    for (size_t c = 0; c < own.size(); ++c) most = std::max(most, own[c] * weight(c));
    for (size_t c = 0; c < own.size(); ++c) own[c] *= std::pow(most / weight(c) / own[c], evenness);
    return own;
  }

 private:
  const Statistics& data_;
  std::span<const Weights> readers_;
  Numbers shares_;
  Numbers gains_;
};

template <class Visit>
void for_each_evenness(const Visit& visit) {
  visit(0.0, false);
  for (const double evenness : {0.25, 0.5, 0.75, 1.0}) {
    visit(evenness, false);
    visit(evenness, true);
  }
}

// Of rows of (number - offset) / spread, with 0 in each range.
double mean_squared_range(std::span<const float> rows, std::span<const float> offsets,
                          const Numbers& spreads) {
  double sum = 0;
  for (size_t first = 0; first < rows.size(); first += spreads.size()) {
    double low = 0;
    double high = 0;
    for (size_t c = 0; c < spreads.size(); ++c) {
      const double number = (rows[first + c] - offsets[c]) / spreads[c];
      low = std::min(low, number);
      high = std::max(high, number);
    }
    sum += std::pow(high - low, 2);
  }
  return sum * spreads.size() / rows.size();
}

}  // namespace

bool Grid::can_pad() const {
  const auto is_near = [](float offset, float step) { return std::abs(offset) < 0.51F * step; };
  return offsets.empty() || std::ranges::equal(offsets, steps, is_near);
}

// Candidates are made from the early samples and tried on the later ones, so a range that fits
// only what it was made from shows its clipping. The winner is then widened to take in the later
// ones.
Grid choose_fixed_grid(const Statistics& data, std::span<const Weights> readers, double ceiling) {
  const Readers model(data, readers);
  const bool is_tried = !data.early_spans().empty();
  const Numbers all = data.spans();
  const Numbers& early = is_tried ? data.early_spans() : all;
  if (data.negative_share() > 0) ceiling = INFINITY;

  Grid grid{.zero_point = std::llround(levels * data.negative_share())};
  double least = INFINITY;
  for_each_evenness([&](double evenness, bool by_weights) {
    const Numbers spans = model.evened(early, evenness, by_weights);
    const double weight_noise = share_of_weight_noise * model.weight_noise(spans);
    for (const double stretch : {1.0, 1.2, 1.5, 2.0, 2.5, 3.0}) {
      if (stretch != 1 && !is_tried) break;
      double noise = weight_noise;
      for (size_t c = 0; c < spans.size(); ++c) {
        const double span = std::min(stretch * spans[c], ceiling);
        noise +=
            model.gains()[c] *
            (std::pow(span / levels, 2) / 12 * data.share_not_zero(c) +
             (span < ceiling ? harm_of_clipping * data.clipping_error(c, span / early[c]) : 0));
      }
      if (noise >= least) continue;
      least = noise;
      grid.steps.clear();
      for (size_t c = 0; c < spans.size(); ++c) {
        const double span = std::max(stretch * spans[c], all[c]);
        grid.steps.push_back(static_cast<float>(std::min(span, ceiling) / levels));
      }
    }
  });
  grid.most_widening = ceiling / levels / std::ranges::max(grid.steps);
  return grid;
}

std::optional<Grid> exact_grid(const Statistics& data) {
  Grid grid;
  for (int64_t c = 0; c < data.channels(); ++c) {
    const auto step = static_cast<float>((data.high(c) - data.low(c)) / levels);
    if (!(step > 0)) return std::nullopt;
    if (c == 0) grid.zero_point = std::llround(-data.low(c) / step);
    grid.steps.push_back(step);
    grid.offsets.push_back(data.low(c) + static_cast<float>(grid.zero_point) * step);
  }
  // Zeros, and the ends of a clamp, would lie on any such grid.
  constexpr size_t least_evidence = 16;
  size_t between_ends = 0;
  const std::span<const float> rows = data.kept_rows();
  for (size_t i = 0; i < rows.size(); ++i) {
    const size_t c = i % data.channels();
    const double level = (rows[i] - data.low(c)) / grid.steps[c];
    if (std::abs(level - std::round(level)) > 0.01) return std::nullopt;
    between_ends += level > 0.5 && level < levels - 0.5;
  }
  return between_ends >= least_evidence ? std::optional(grid) : std::nullopt;
}

Grid choose_dynamic_grid(const Statistics& data, std::span<const Weights> readers) {
  const Readers model(data, readers);
  const size_t channels = data.channels();
  std::vector<float> centres(channels);
  Numbers own(channels);
  for (size_t c = 0; c < channels; ++c) {
    // Numbers that are mostly near zero are best left there: off a step, they all round one way.
    if (std::pow(data.mean(c), 2) > data.variance(c)) centres[c] = static_cast<float>(data.mean(c));
    own[c] = std::sqrt(std::sqrt(data.variance(c)) * (data.high(c) - data.low(c)));
  }
  const double mean = std::accumulate(own.begin(), own.end(), 0.0) / channels;
  for (double& spread : own) spread = std::max(spread, mean > 1e-12 ? mean / 4 : 1);

  Grid grid;
  double least = INFINITY;
  for_each_evenness([&](double evenness, bool by_weights) {
    const Numbers spreads = model.evened(own, evenness, by_weights);
    const double weight_noise = model.weight_noise(spreads);
    // After a ReLU, one centred channel can cost the others half of their levels.
    for (const std::vector<float>& offsets : {centres, std::vector<float>(channels)}) {
      const double squared_step =
          mean_squared_range(data.kept_rows(), offsets, spreads) / (levels * levels);
      double noise = weight_noise;
      for (size_t c = 0; c < channels; ++c) {
        noise += model.gains()[c] * squared_step * spreads[c] * spreads[c] / 12 *
                 (offsets[c] == 0 ? data.share_not_zero(c) : 1);
      }
      if (noise >= least) continue;
      least = noise;
      grid = {.steps = {spreads.begin(), spreads.end()}, .offsets = offsets};
    }
  });
  return grid;
}

}  // namespace whimbrel::tools
