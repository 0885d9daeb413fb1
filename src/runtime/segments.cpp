// A segment ends where a shape depends on data that it computes, around a dynamic step, and where
// later steps depend on fewer symbols: so a new size of photograph does not plan the network anew.

#include <algorithm>
#include <ranges>
#include <set>
#include <string>

#include "runtime/program.h"

namespace whimbrel {
namespace {

void mark_shape_deciders(Program& program) {
  for (const Step& step : std::views::reverse(program.steps)) {
    const Traits& traits = step.op.traits();
    const bool evaluated_for_shapes =
        !traits.reads_only_shapes && std::ranges::any_of(step.outputs, [&](SlotId slot) {
          return program.slots[slot].from_shapes && program.slots[slot].decides_shapes;
        });
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      if (step.inputs[i] != no_slot && (evaluated_for_shapes || traits.shape_inputs.contains(i))) {
        program.slots[step.inputs[i]].decides_shapes = true;
      }
    }
  }
}

// For each step, whether a segment has to start there.
std::vector<bool> find_required_starts(const Program& program) {
  std::vector<bool> starts(program.steps.size());
  std::set<SlotId> pending;  // decide shapes, but are known only when the open segment has run
  for (size_t index = 0; index < starts.size(); ++index) {
    const Step& step = program.steps[index];
    bool start = index == 0 || step.is_dynamic() || program.steps[index - 1].is_dynamic();
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      start =
          start || (step.op.traits().shape_inputs.contains(i) && pending.contains(step.inputs[i]));
    }
    starts[index] = start;
    if (start) pending.clear();
    for (const SlotId slot : step.outputs) {
      if (program.slots[slot].decides_shapes && !program.slots[slot].from_shapes)
        pending.insert(slot);
    }
  }
  return starts;
}

// Adds the symbols of a step's inputs. The empty name stands for all that is unknown.
void add_symbols(const Program& program, const Step& step, std::set<std::string>& symbols) {
  for (const SlotId slot : step.inputs) {
    if (slot == no_slot) continue;
    const Shape& shape = program.slots[slot].descriptor.type.shape;
    if (!shape.is_ranked()) symbols.emplace();
    for (const Dim& dim : shape) {
      if (dim.is_unknown()) symbols.emplace();
      for (const std::string& name : dim.symbols()) symbols.insert(name);
    }
  }
}

void start_where_symbols_end(const Program& program, std::vector<bool>& starts) {
  std::set<std::string> later;
  for (size_t index = starts.size(); index-- > 0;) {
    const bool is_last = index + 1 == starts.size() || starts[index + 1];
    if (is_last) later.clear();
    const size_t before = later.size();
    add_symbols(program, program.steps[index], later);
    // What follows from shapes is known to a plan, but not once it has crossed into another
    // segment.
    const bool is_planned = std::ranges::any_of(
        program.steps[index].outputs, [&](SlotId slot) { return program.slots[slot].from_shapes; });
    if (!is_last && !is_planned && later.size() > before) starts[index + 1] = true;
  }
}

void connect_segments(Program& program) {
  constexpr size_t outside = SIZE_MAX;
  std::vector<size_t> made_in(program.slots.size(), outside);
  std::vector<size_t> last_read_in(program.slots.size(), outside);
  std::vector<bool> exported(program.slots.size());
  const auto export_slot = [&](SlotId slot) {
    if (made_in[slot] != outside && !exported[slot]) {
      program.segments[made_in[slot]].exports.push_back(slot);
    }
    exported[slot] = true;
  };
  for (size_t index = 0; index < program.segments.size(); ++index) {
    Segment& segment = program.segments[index];
    for (size_t step = segment.first; step < segment.last; ++step) {
      for (const SlotId slot : program.steps[step].inputs) {
        if (slot == no_slot || program.slots[slot].is_constant) continue;
        if (made_in[slot] == index || last_read_in[slot] == index) continue;
        last_read_in[slot] = index;
        segment.inputs.push_back(slot);
        export_slot(slot);
      }
      for (const SlotId slot : program.steps[step].outputs) {
        made_in[slot] = index;
        if (program.steps[step].is_dynamic()) export_slot(slot);
      }
    }
  }
  for (const SlotId slot : program.outputs) export_slot(slot);
}

}  // namespace

void cut_segments(Program& program) {
  mark_shape_deciders(program);
  std::vector<bool> starts = find_required_starts(program);
  start_where_symbols_end(program, starts);
  for (size_t index = 0; index < starts.size(); ++index) {
    if (starts[index]) program.segments.push_back({.first = index});
    program.segments.back().last = index + 1;
  }
  connect_segments(program);
}

}  // namespace whimbrel
