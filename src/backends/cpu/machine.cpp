#include "backends/cpu/machine.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <span>
#include <utility>

#include <unistd.h>

#include "core/pages.h"
#include "core/strides.h"

namespace whimbrel::cpu {
namespace {

bool are_first_halves_finite(std::span<const float> pairs) {
  constexpr uint32_t exponent = 0x7f80;
  return std::ranges::none_of(
      pairs, [](float pair) { return (std::bit_cast<uint32_t>(pair) & exponent) == exponent; });
}

}  // namespace

// Weights lie one after another, in the order in which a run streams them, on huge pages.
std::byte* Machine::allocate(size_t bytes) const {
  const std::scoped_lock lock(mutex_);
  if (chunks_.empty() || chunks_.back()->size() - used_ < bytes) {
    // Pages that are never touched cost nothing, but a tiny model should not touch a huge one.
    const size_t usual = chunks_.empty() ? huge_page_bytes / 32 : 32 * huge_page_bytes;
    chunks_.push_back(reserve_pages(std::max(bytes, usual)));
    used_ = 0;
  }
  claim_pages(*chunks_.back(), bytes);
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

const Kernels& Machine::product_kernels(const ProductTraits& product) const {
  const auto [run_length, columns, is_constant, allows_bf16] = product;
  // Short runs save less than either form costs for each.
  if (run_length < 8) return kernels;
  if (bf16_kernels_ != nullptr && (prefers_bf16_ || allows_bf16) && run_length >= 16 &&
      columns > kernels.lanes / 2)
    return *bf16_kernels_;
  return is_constant && columns <= kernels.lanes * 3 / 2 ? *kernels.narrow : kernels;
}

Packed Machine::pack_product(const Kernels& packer, WeightForm form, int64_t count,
                             const std::function<void(float*)>& fill) const {
  // Their sum is kept behind them, so that loading need not read them all.
  const auto* weights = pack<float>(form, count + 1, [&](float* to) {
    fill(to);
    kernels.reduce({Combine::sum, to, to + count, count, 1, 1});
    // In that sum, the first of each pair was only the end of a mantissa.
    if (packer.product_form == ProductForm::bf16 && !are_first_halves_finite({to, to + count}))
      to[count] = NAN;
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
