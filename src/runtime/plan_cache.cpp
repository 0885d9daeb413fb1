#include <algorithm>

#include "runtime/plan.h"

namespace whimbrel {

bool Plan::holds_for(std::span<const Datum> values) const {
  return std::ranges::all_of(conditions, [&](const Condition& condition) {
    const Tensor& tensor = values[condition.slot].tensor();
    return tensor.shape() == condition.shape &&
           (!condition.contents || std::ranges::equal(tensor.bytes(), condition.contents.bytes()));
  });
}

std::shared_ptr<const Plan> PlanCache::get(const Program& program, const Segment& segment,
                                           std::span<const Datum> values) {
  const std::scoped_lock lock(mutex_);
  auto found =
      std::ranges::find_if(plans_, [&](const auto& plan) { return plan->holds_for(values); });
  if (found == plans_.end()) {
    auto plan = std::make_shared<const Plan>(make_plan(program, segment, values));
    if (plans_.size() == capacity) plans_.pop_back();
    found = plans_.insert(plans_.end(), std::move(plan));
    ++misses_;
  }
  std::rotate(plans_.begin(), found, found + 1);
  return plans_.front();
}

}  // namespace whimbrel
