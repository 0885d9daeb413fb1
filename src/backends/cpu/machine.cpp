#include "backends/cpu/machine.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include <unistd.h>

#include "core/pages.h"
#include "core/strides.h"

namespace whimbrel::cpu {

// Weights lie one after another, in the order in which a run streams them, on huge pages.
std::byte* Machine::allocate(size_t bytes) const {
  const std::scoped_lock lock(mutex_);
  if (chunks_.empty() || chunks_.back()->size() - used_ < bytes) {
    // Pages that are never touched cost nothing, but a tiny model should not touch a huge one.
    const size_t usual = chunks_.empty() ? huge_page_bytes / 8 : 32 * huge_page_bytes;
    chunks_.push_back(allocate_pages(std::max(bytes, usual)));
    used_ = 0;
  }
  return chunks_.back()->host() + std::exchange(used_, used_ + bytes);
}

const std::byte* Machine::pack_bytes(WeightForm form, size_t bytes,
                                     const std::function<void(std::byte*)>& fill) const {
  bytes = round_up(bytes, max_lanes * sizeof(float));
  if (const std::byte* stored = packed_.find(form.number, bytes)) return stored;
  std::byte* made = allocate(bytes);
  fill(made);
  packed_.add(form.number, {made, bytes});
  return made;
}

int64_t Machine::threads_for(int64_t operations) const {
  // About two microseconds of work, which is several times the cost of handing it over.
  constexpr int64_t least_share = 12'000;
  return std::clamp<int64_t>(operations / least_share, 1, threads);
}

Packed Machine::pack_product(WeightForm form, int64_t count,
                             const std::function<void(float*)>& fill) const {
  // Their sum is kept behind them, so that loading need not read them all.
  const auto* weights = pack<float>(form, count + 1, [&](float* to) {
    fill(to);
    kernels.reduce({Combine::sum, to, to + count, count, 1, 1});
  });
  if (!std::isfinite(weights[count])) return {weights, 0};
  // A chunk of 8 vectors across takes two thirds of L1, whose size not every system tells.
  const int64_t l1_bytes = std::max<int64_t>(sysconf(_SC_LEVEL1_DCACHE_SIZE), 32 << 10);
  return {weights, std::min<int64_t>(l1_bytes * 2 / 3 / (8 * kernels.lanes * sizeof(float)), 64)};
}

Partition::Partition(int64_t count, int64_t pieces, int64_t granule)
    : count_(count),
      granule_(granule),
      granules_(ceil_div(count, granule)),
      pieces_(std::max<int64_t>(std::min(pieces, granules_), 1)) {}

int64_t Partition::border(int64_t piece) const {
  return std::min(granules_ * piece / pieces_ * granule_, count_);
}

int64_t Partition::longest() const { return ceil_div(granules_, pieces_) * granule_; }

Partition share_out(const Machine& machine, int64_t count, int64_t operations, int64_t granule) {
  const int64_t threads = machine.threads_for(operations);
  const int64_t each = threads > 1 && machine.threads_for(operations / 16) == threads ? 4 : 1;
  return {count, threads * each, granule};
}

}  // namespace whimbrel::cpu
