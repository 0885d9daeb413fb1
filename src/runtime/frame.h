#pragma once

#include <memory>
#include <span>
#include <vector>

#include "runtime/bound_plan.h"
#include "runtime/program.h"
#include "runtime/workspace.h"

namespace whimbrel {

/// Runs one program for one context. It holds the values that cross between segments, the plans
/// that the context has bound, and a frame for each branch.
class Frame {
 public:
  explicit Frame(const Program& program);

  /// Where the caller puts an input before `run`.
  Datum& input(size_t index) { return values_[program_.inputs[index]]; }

  /// Has the next run compute an output straight into `buffer`, if it can.
  void offer(size_t output, const Tensor& buffer);

  /// Plans and binds the first segment for the inputs, and forgets them. Later ones have to wait
  /// for its results.
  void prepare(Workspace& workspace);

  /// The outputs share their buffers with nothing that is still in use. Afterwards the frame refers
  /// to no input, even if the run fails.
  void run(Workspace& workspace, std::span<Datum> outputs);

  /// Lets go of its buffers and bound plans.
  void trim();

 private:
  static constexpr size_t bound_plans_per_segment = 8;

  struct SegmentState {
    std::vector<BoundPlan> plans;            // the latest first
    std::vector<Workspace::Spares> buffers;  // by export
    std::vector<Frame> branches;
    std::vector<Datum> arguments;  // of a dynamic step
    std::vector<Datum> results;
  };

  Datum value_of(SlotId slot) const;
  BoundPlan& plan_for(const Segment& segment, SegmentState& state);
  void run_planned(const Segment& segment, SegmentState& state, Workspace& workspace);
  void run_dynamic(const Step& step, SegmentState& state, Workspace& workspace);
  void forget_values();

  const Program& program_;
  std::vector<Datum> values_;  // by slot
  std::vector<SegmentState> segments_;
  std::vector<bool> takes_value_;  // by output: it is the first of its slot, and need not copy
};

}  // namespace whimbrel
