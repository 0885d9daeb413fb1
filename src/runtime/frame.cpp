#include "runtime/frame.h"

#include <algorithm>
#include <utility>

#include "core/scope_exit.h"
#include "runtime/control_flow.h"

namespace whimbrel {
namespace {

void unshare(Datum& datum) {
  if (datum.is_sequence()) {
    Sequence copies = datum.sequence();
    for (Tensor& tensor : copies) tensor = tensor.clone();
    datum = std::move(copies);
  } else if (datum.is_tensor() && !is_unshared(datum.tensor().buffer())) {
    datum = datum.tensor().clone();
  }
}

// `infer` is skipped while a rank is unknown, and a dynamic step is never planned. But `compute`
// relies on what it validates.
void validate_late(const Step& step, std::span<const Slot> slots, std::span<const Datum> given) {
  const auto is_ranked = [&](SlotId slot) {
    return slot == no_slot || slots[slot].descriptor.type.shape.is_ranked();
  };
  if (step.op.traits().any_rank || std::ranges::all_of(step.inputs, is_ranked)) return;
  std::vector<Descriptor> inputs(given.size());
  std::vector<const Descriptor*> pointers(given.size());
  for (size_t i = 0; i < given.size(); ++i) {
    if (step.inputs[i] == no_slot) continue;
    pointers[i] = &(inputs[i] = slots[step.inputs[i]].descriptor);
    if (is_ranked(step.inputs[i])) continue;
    if (given[i].empty()) return;
    // `tensor` refuses a sequence, whose items might differ in rank.
    inputs[i].type.shape = given[i].tensor().shape();
  }
  step.op.infer(Inputs(pointers));
}

}  // namespace

Frame::Frame(const Program& program)
    : program_(program), values_(program.slots.size()), segments_(program.segments.size()) {
  for (size_t i = 0; i < segments_.size(); ++i) {
    const Step& first = program.steps[program.segments[i].first];
    segments_[i].buffers.resize(program.segments[i].exports.size());
    if (first.is_dynamic()) segments_[i].arguments.resize(first.inputs.size());
    segments_[i].results.resize(first.outputs.size());
    for (const Program& branch : first.branches) segments_[i].branches.emplace_back(branch);
  }
  std::vector<bool> is_taken(values_.size());
  for (const SlotId slot : program.outputs) {
    takes_value_.push_back(!program.slots[slot].is_constant && !is_taken[slot]);
    is_taken[slot] = true;
  }
}

void Frame::offer(size_t output, const Tensor& buffer) {
  if (!program_.may_alias[output]) values_[program_.outputs[output]] = buffer;
}

void Frame::prepare(Workspace& workspace) {
  const ScopeExit forget([&] { forget_values(); });
  if (segments_.empty() || program_.steps.front().is_dynamic()) return;
  plan_for(program_.segments.front(), segments_.front()).bind_arenas(workspace);
}

void Frame::run(Workspace& workspace, std::span<Datum> outputs) {
  {
    const ScopeExit forget([&] { forget_values(); });
    for (size_t i = 0; i < segments_.size(); ++i) {
      const Segment& segment = program_.segments[i];
      if (const Step& first = program_.steps[segment.first]; first.is_dynamic()) {
        run_dynamic(first, segments_[i], workspace);
      } else {
        run_planned(segment, segments_[i], workspace);
      }
    }
    for (size_t i = outputs.size(); i-- > 0;) {
      const SlotId slot = program_.outputs[i];
      if (takes_value_[i]) {
        outputs[i] = std::move(values_[slot]);
      } else {
        outputs[i] = value_of(slot);
      }
    }
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (program_.may_alias[i]) unshare(outputs[i]);
  }
}

void Frame::trim() {
  for (SegmentState& state : segments_) {
    state.plans.clear();
    for (auto& buffers : state.buffers) buffers = {};
    for (Frame& branch : state.branches) branch.trim();
  }
}

Datum Frame::value_of(SlotId slot) const {
  if (slot == no_slot) return {};
  return program_.slots[slot].is_constant ? program_.slots[slot].descriptor.constant
                                          : values_[slot];
}

BoundPlan& Frame::plan_for(const Segment& segment, SegmentState& state) {
  std::vector<BoundPlan>& plans = state.plans;
  auto found = std::ranges::find_if(
      plans, [&](const BoundPlan& bound) { return bound.plan().holds_for(values_); });
  if (found == plans.end()) {
    if (plans.size() == bound_plans_per_segment) plans.pop_back();
    found = plans.emplace(plans.end(), segment.plans->get(program_, segment, values_));
  }
  std::rotate(plans.begin(), found, found + 1);
  return plans.front();
}

void Frame::run_planned(const Segment& segment, SegmentState& state, Workspace& workspace) {
  BoundPlan& bound = plan_for(segment, state);
  const Plan& plan = bound.plan();
  for (size_t i = 0; i < plan.exports.size(); ++i) {
    const Operand& operand = plan.operands[plan.exports[i].operand];
    Datum& value = values_[plan.exports[i].slot];
    if (value.is_tensor() && value.tensor().shape() == operand.shape) continue;  // it was offered
    value = Tensor(operand.dtype, operand.shape,
                   workspace.recycle(state.buffers[i], operand.memory,
                                     byte_size(operand.dtype, operand.shape)));
  }
  bound.run(values_, workspace);
}

void Frame::run_dynamic(const Step& step, SegmentState& state, Workspace& workspace) {
  std::ranges::transform(step.inputs, state.arguments.begin(),
                         [&](SlotId slot) { return value_of(slot); });
  const auto compute = [&] {
    validate_late(step, program_.slots, state.arguments);
    state.results = step.op.compute(state.arguments);
    require(state.results.size() == step.outputs.size(), "expected {} results, but it gave {}",
            step.outputs.size(), state.results.size());
  };
  if (step.branches.empty()) {
    workspace.observer.run(step, nullptr, compute, [&] {
      workspace.observer.report(step, state.arguments, state.results);
    });
  } else {
    within(
        [&] { return to_string(step); },
        [&] { run_control_flow(step, state.branches, state.arguments, workspace, state.results); });
  }
  for (size_t i = 0; i < step.outputs.size(); ++i) {
    values_[step.outputs[i]] = std::move(state.results[i]);
  }
}

void Frame::forget_values() {
  for (SegmentState& state : segments_) std::ranges::fill(state.arguments, Datum());
  for (const SlotId slot : program_.inputs) values_[slot] = {};
  for (const Segment& segment : program_.segments) {
    for (const SlotId slot : segment.exports) values_[slot] = {};
  }
}

}  // namespace whimbrel
