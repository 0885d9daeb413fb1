#include "backends/cpu/workloads/row_shuffle.h"

#include <algorithm>
#include <array>

namespace whimbrel::cpu {

std::optional<RowShuffle> RowShuffle::of(const Kernels& kernels, int64_t inputs,
                                         std::span<const Blend::Tap> taps,
                                         std::span<const int64_t> starts) {
  if (std::ranges::adjacent_find(starts) != starts.end()) return std::nullopt;
  RowShuffle shuffle;
  shuffle.kernels_ = &kernels;
  shuffle.inputs_ = inputs;
  shuffle.outputs_ = std::ssize(starts) - 1;
  for (int64_t first = 0; first < shuffle.outputs_; first += kernels.lanes) {
    const int64_t count = std::min<int64_t>(kernels.lanes, shuffle.outputs_ - first);
    std::array<int64_t, max_lanes> next{};
    std::copy_n(starts.begin() + first, count, next.begin());
    const auto wanted_by = [&](int64_t lane) {
      return next[lane] < starts[first + lane + 1] ? taps[next[lane]].offset : INT64_MAX;
    };
    // Each term starts at the lowest input that an output wants next, and serves all that it can.
    for (;;) {
      int64_t offset = INT64_MAX;
      for (int64_t lane = 0; lane < count; ++lane) offset = std::min(offset, wanted_by(lane));
      if (offset == INT64_MAX) break;
      offset = std::min(offset, std::max<int64_t>(inputs - kernels.lanes, 0));
      shuffle.offsets_.push_back(offset);
      Shuffle::Term& term = shuffle.terms_.emplace_back();
      std::ranges::fill(term.sources, -1);
      for (int64_t lane = 0; lane < count; ++lane) {
        if (wanted_by(lane) >= offset + kernels.lanes) continue;
        term.sources[lane] = static_cast<int32_t>(wanted_by(lane) - offset);
        term.weights[lane] = taps[next[lane]++].weight;
      }
    }
    shuffle.starts_.push_back(std::ssize(shuffle.terms_));
    if (2 * shuffle.terms_.size() > taps.size()) return std::nullopt;
  }
  return shuffle;
}

void RowShuffle::run(const float* in, int64_t rows, float* out) const {
  kernels_->tensors->shuffle_rows(
      {terms_.data(), offsets_.data(), starts_.data(), inputs_, outputs_}, in, rows, out);
}

}  // namespace whimbrel::cpu
