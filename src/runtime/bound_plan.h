#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "runtime/plan.h"
#include "runtime/workspace.h"

namespace whimbrel {

/// A plan with its operands resolved into one context's memory.
class BoundPlan {
 public:
  explicit BoundPlan(std::shared_ptr<const Plan> plan);

  const Plan& plan() const { return *plan_; }

  /// `values` holds the segment's inputs, and a tensor for each of its exports, by slot.
  void run(std::span<const Datum> values, Workspace& workspace);
  /// `run` does this whenever it is needed.
  void bind_arenas(Workspace& workspace);

 private:
  std::shared_ptr<const Plan> plan_;
  std::vector<Tensor> tensors_;   // one for each operand; they own nothing
  std::vector<size_t> in_frame_;  // the operands that change with every run
  size_t generation_ = 0;
};

}  // namespace whimbrel
