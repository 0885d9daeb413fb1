#pragma once

// What calibration learns of a layer's data, in memory that does not grow with the samples.

#include <array>
#include <cstdint>
#include <random>
#include <span>
#include <vector>

#include "tools/covariance.h"

namespace whimbrel::tools {

class Statistics {
 public:
  /// Data that is quantised as it comes is never clipped.
  Statistics(int64_t channels, bool may_be_clipped);

  void add(std::span<const float> rows);
  /// Fixes the early ranges. What later samples do to those tells how a range treats new inputs.
  void end_early_samples();

  int64_t channels() const { return std::ssize(sums_); }
  bool is_empty() const { return rows_ == 0; }
  bool is_finite() const;

  /// Without a run whose numbers are far larger than those of all the others.
  float low(size_t channel) const;
  float high(size_t channel) const;
  double mean(size_t channel) const { return sums_[channel] / rows_; }
  double variance(size_t channel) const;
  double share_not_zero(size_t channel) const { return not_zero_[channel] / rows_; }

  /// The share of a range that lies below zero, which all the channels have in common.
  double negative_share() const;
  /// For each channel, the length of the shortest such range that holds its numbers. Never 0.
  std::vector<double> spans() const;

  const std::vector<double>& early_spans() const { return early_spans_; }
  /// The mean squared error of later numbers, if clipped to this multiple of the early range.
  double clipping_error(size_t channel, double multiple) const;

  const Covariance& covariance() const { return covariance_; }
  /// A few rows, taken at random.
  std::span<const float> kept_rows() const { return kept_; }

 private:
  // Magnitudes are counted from the end of the early range up, in four bins for each doubling.
  static constexpr size_t bins = 32;

  struct Extremes {
    explicit Extremes(size_t channels) : low(channels), high(channels) {}

    std::vector<float> low;
    std::vector<float> high;
    float peak = 0;
  };

  void add_extremes(Extremes run);
  bool has_wild_run() const;
  void count_large(std::span<const float> row);
  void keep(std::span<const float> row);

  bool may_be_clipped_;
  double rows_ = 0;
  double early_rows_ = 0;
  size_t runs_ = 0;
  Extremes largest_run_;
  Extremes other_runs_;
  std::vector<double> sums_;
  std::vector<double> squares_;
  std::vector<double> not_zero_;
  std::vector<double> early_spans_;
  std::array<std::vector<float>, 2> inverse_ends_;  // of the early range: below zero, and above
  std::vector<std::array<float, bins>> large_;      // weighted by the square of that end
  Covariance covariance_;
  std::vector<float> kept_;
  std::minstd_rand random_;
};

}  // namespace whimbrel::tools
