#include "backends/cpu/workloads/box_copy.h"

#include <algorithm>

#include "backends/cpu/workloads/loop_nest.h"

namespace whimbrel::cpu {
namespace {

constexpr size_t kernel_axes = 3;

}  // namespace

BoxCopy::BoxCopy(const Machine& machine, DType dtype, const Extents& shape, const Strided& from,
                 const Strided& to)
    : kernels_(machine.kernels), run_(static_cast<int64_t>(size_of(dtype))) {
  from_ = from.first * run_;
  to_ = to.first * run_;
  const LoopNest nest(shape, {from.strides, to.strides}, kernel_axes);
  for (size_t i = 0; i < nest.shape.size(); ++i) {
    axes_.push_back({nest.shape[i], nest.strides[0][i] * run_, nest.strides[1][i] * run_});
  }
  if (axes_.back().from == run_ && axes_.back().to == run_) {
    run_ *= axes_.back().extent;
    axes_.pop_back();
    if (axes_.size() < kernel_axes) axes_.insert(axes_.begin(), Steps());
  }
  // The axis that is contiguous in the source makes a plane with the one that is in the target.
  const auto last = axes_.end() - 1;
  const auto across = std::ranges::find(axes_.begin(), last, run_, &Steps::from);
  if (across != last) std::rotate(across, across + 1, last);

  const int64_t operations = 2 * static_cast<int64_t>(byte_size(dtype, shape)) / kernels_.lanes;
  const int64_t threads = machine.threads_for(operations);
  // Outer axes are best, because each thread then copies what it has probably just written.
  auto shared = std::ranges::find_if(axes_, [&](const Steps& axis) {
    return axis.extent >= 4 * max_lanes * threads ||
           (&axis < &axes_.back() - 1 &&
            (axis.extent >= 4 * threads || axis.extent % threads == 0));
  });
  if (shared == axes_.end()) shared = std::ranges::max_element(axes_, {}, &Steps::extent);
  shared_ = shared - axes_.begin();
  const bool cuts_blocks = across != last && shared >= last - 1;
  shares_ = share_out(machine, shared->extent, operations, cuts_blocks ? max_lanes : 1);
}

bool BoxCopy::is_one_run() const {
  return std::ranges::all_of(axes_, [](const Steps& axis) { return axis.extent == 1; });
}

void BoxCopy::run(const std::byte* source, std::byte* target, ThreadPool& threads) const {
  threads.for_each(shares_.size(), [&](int64_t piece, int /*thread*/) {
    const auto [first, last] = shares_[piece];
    walk(source + from_ + first * axes_[shared_].from, target + to_ + first * axes_[shared_].to, 0,
         last - first);
  });
}

void BoxCopy::walk(const std::byte* from, std::byte* to, size_t axis, int64_t shared_extent) const {
  const auto steps = [&](size_t i) {
    return Steps{i == shared_ ? shared_extent : axes_[i].extent, axes_[i].from, axes_[i].to};
  };
  const Steps outer = steps(axis);
  if (axis + kernel_axes == axes_.size()) {
    return kernels_.move({from, to, run_, outer, steps(axis + 1), steps(axis + 2)});
  }
  for (int64_t i = 0; i < outer.extent; ++i) {
    walk(from + i * outer.from, to + i * outer.to, axis + 1, shared_extent);
  }
}

}  // namespace whimbrel::cpu
