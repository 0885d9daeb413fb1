#include "tools/covariance.h"

#include <algorithm>
#include <cmath>

#include "core/strides.h"

namespace whimbrel::tools {

Covariance::Covariance(int64_t channels)
    : channels_(channels), products_(channels * block), squared_changes_(channels) {}

void Covariance::add(std::span<const float> rows, std::span<const float> means) {
  constexpr int64_t most_rows = 64;
  constexpr double golden_ratio = 0.6180339887;  // its multiples keep to no line or column
  const int64_t all = std::ssize(rows) / channels_;
  const int64_t count = std::min(all, most_rows);
  const int64_t pitch = round_up(channels_, 16);
  std::vector<float> centred(count * pitch);
  for (int64_t i = 0; i < count; ++i, ++rows_) {
    const int64_t row = count == all ? i : std::llround(all * rows_ * golden_ratio) % all;
    const float* own = &rows[row * channels_];
    const float* next = &rows[(row + 1) % all * channels_];
    for (int64_t c = 0; c < channels_; ++c) {
      centred[i * pitch + c] = own[c] - means[c];
      squared_changes_[c] += (own[c] - next[c]) * (own[c] - next[c]);
    }
  }
  for (int64_t c = 0; c < channels_; ++c) {
    for (int64_t at = c; at < std::ssize(centred); at += pitch)
      add_multiple(&products_[c * block], &centred[at - c % block], centred[at], c % block + 1);
  }
}

double Covariance::between(int64_t a, int64_t b) const {
  return products_[std::max(a, b) * block + std::min(a, b) % block] / rows_;
}

double Covariance::likeness_of_neighbours() const {
  double sum = 0;
  double varying = 0;
  for (int64_t c = 0; c < channels_; ++c) {
    if (!(between(c, c) > 0)) continue;
    sum += std::max(1 - squared_changes_[c] / rows_ / (2 * between(c, c)), 0.0);
    varying += 1;
  }
  return sum / std::max(varying, 1.0);
}

}  // namespace whimbrel::tools
