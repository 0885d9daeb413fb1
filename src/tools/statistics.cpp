#include "tools/statistics.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <utility>

namespace whimbrel::tools {
namespace {

constexpr float least_counted = 1;
constexpr int bin_shift = 21;  // leaves a float's exponent and two bits more
constexpr size_t most_kept_rows = 96;

double middle_of_bin(size_t bin) {
  const auto offset = static_cast<uint32_t>((2 * bin + 1) << (bin_shift - 1));
  return std::bit_cast<float>(std::bit_cast<uint32_t>(least_counted) + offset);
}

}  // namespace

Statistics::Statistics(int64_t channels, bool may_be_clipped)
    : may_be_clipped_(may_be_clipped),
      largest_run_(channels),
      other_runs_(channels),
      sums_(channels),
      squares_(channels),
      not_zero_(channels),
      covariance_(channels) {}

void Statistics::add(std::span<const float> rows) {
  const size_t width = sums_.size();
  Extremes run(width);
  for (size_t first = 0; first < rows.size(); first += width) {
    const std::span<const float> row = rows.subspan(first, width);
    for (size_t c = 0; c < width; ++c) {
      run.low[c] = std::min(run.low[c], row[c]);
      run.high[c] = std::max(run.high[c], row[c]);
    }
    for (size_t c = 0; c < width; ++c) {
      const double number = row[c];
      sums_[c] += number;
      squares_[c] += number * number;
      not_zero_[c] += number != 0 ? 1.0 : 0.0;
    }
    keep(row);
    if (!large_.empty()) count_large(row);
    rows_ += 1;
  }
  add_extremes(std::move(run));
  std::vector<float> means(width);
  for (size_t c = 0; c < width; ++c) means[c] = static_cast<float>(mean(c));
  covariance_.add(rows, means);
}

void Statistics::add_extremes(Extremes run) {
  ++runs_;
  run.peak = std::max(-std::ranges::min(run.low), std::ranges::max(run.high));
  if (run.peak > largest_run_.peak) std::swap(run, largest_run_);
  other_runs_.peak = std::max(other_runs_.peak, run.peak);
  for (size_t c = 0; c < run.low.size(); ++c) {
    other_runs_.low[c] = std::min(other_runs_.low[c], run.low[c]);
    other_runs_.high[c] = std::max(other_runs_.high[c], run.high[c]);
  }
}

bool Statistics::has_wild_run() const {
  constexpr size_t least_runs = 8;
  constexpr float wild = 4;
  return runs_ >= least_runs && other_runs_.peak > 0 && largest_run_.peak > wild * other_runs_.peak;
}

float Statistics::low(size_t channel) const {
  return std::min(other_runs_.low[channel], has_wild_run() ? 0 : largest_run_.low[channel]);
}

float Statistics::high(size_t channel) const {
  return std::max(other_runs_.high[channel], has_wild_run() ? 0 : largest_run_.high[channel]);
}

void Statistics::count_large(std::span<const float> row) {
  for (size_t c = 0; c < row.size(); ++c) {
    const float inverse = inverse_ends_[row[c] > 0 ? 1 : 0][c];
    const float ratio = std::abs(row[c]) * inverse;
    if (!(ratio >= least_counted)) continue;
    const uint32_t bin =
        (std::bit_cast<uint32_t>(ratio) - std::bit_cast<uint32_t>(least_counted)) >> bin_shift;
    large_[c][std::min<size_t>(bin, bins - 1)] += 1 / (inverse * inverse);
  }
}

// Every row so far has the same chance of being among those kept.
void Statistics::keep(std::span<const float> row) {
  const auto seen = static_cast<size_t>(rows_);
  const size_t place = seen < most_kept_rows ? seen : random_() % (seen + 1);
  if (place >= most_kept_rows) return;
  kept_.resize(std::max(kept_.size(), (place + 1) * row.size()));
  std::ranges::copy(row, kept_.begin() + place * row.size());
}

void Statistics::end_early_samples() {
  if (!may_be_clipped_ || is_empty() || !is_finite()) return;
  early_rows_ = rows_;
  early_spans_ = spans();
  const std::array shares{negative_share(), 1 - negative_share()};
  for (const size_t side : {0, 1}) {
    for (const double span : early_spans_)
      inverse_ends_.at(side).push_back(shares.at(side) > 0 ? 1 / (span * shares.at(side)) : 0);
  }
  large_.resize(sums_.size());
}

bool Statistics::is_finite() const {
  // Beyond this, the squares of weighted errors would leave the range of a float.
  return std::ranges::all_of(squares_, [&](double sum) { return sum <= 1e24 * rows_; });
}

double Statistics::variance(size_t channel) const {
  return std::max(squares_[channel] / rows_ - mean(channel) * mean(channel), 0.0);
}

double Statistics::negative_share() const {
  double below = 0;
  double above = 0;
  for (size_t c = 0; c < sums_.size(); ++c) {
    below -= low(c);
    above += high(c);
  }
  if (below == 0) return 0;
  return std::clamp(std::round(255 * below / (below + above)), 1.0, 254.0) / 255;
}

std::vector<double> Statistics::spans() const {
  const double share = negative_share();
  std::vector<double> list(sums_.size());
  for (size_t c = 0; c < list.size(); ++c)
    list[c] = std::max(share > 0 ? -low(c) / share : 0, high(c) / (1 - share));
  // A channel that the samples left quiet may speak for other inputs.
  const double mean_span = std::accumulate(list.begin(), list.end(), 0.0) / list.size();
  for (double& span : list) span = std::max(span, mean_span > 1e-12 ? mean_span / 8 : 1);
  return list;
}

double Statistics::clipping_error(size_t channel, double multiple) const {
  if (large_.empty() || rows_ == early_rows_) return 0;
  double error = 0;
  for (size_t bin = 0; bin < bins; ++bin)
    error += large_[channel][bin] * std::pow(std::max(middle_of_bin(bin) - multiple, 0.0), 2);
  return error / (rows_ - early_rows_);
}

}  // namespace whimbrel::tools
