// Planning infers the segment again with concrete shapes. What follows from shapes alone is
// computed now; views share their input's place, and so do contiguous parts of a Concat, Split or
// Slice; the rest gets tasks and places in the arena.

#include "runtime/plan.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "core/check.h"
#include "core/limit_checks.h"
#include "runtime/arena_layout.h"
#include "runtime/contiguous_parts.h"
#include "runtime/program.h"

namespace whimbrel {
namespace {

using Place = Operand::Place;

// A plan keeps what it computes, so anything larger is left to the runs.
constexpr size_t max_planned_bytes = size_t{1} << 20;

// A task may make tables as long as its result, before any memory is taken for that.
void require_room(const Type& result) {
  constexpr int64_t huge_result = 8 << 20;  // the first look at the limit reads files
  const auto bytes = static_cast<int64_t>(byte_size(result.dtype, result.shape.extents()));
  if (bytes > huge_result && bytes > limit_on(Limit::memory_bytes)) {
    refuse_past(Limit::memory_bytes, fmt::format("its result {}", result));
  }
}

// What planning has found out about a slot.
struct Entry {
  Descriptor descriptor;
  Operand operand;
  Entry* parent = nullptr;  // for a view: the entry in whose storage it lies
  size_t offset = 0;        // in the parent
  size_t last_read = 0;
  bool is_live = false;  // holds a block of the arena

  size_t bytes() const { return byte_size(operand.dtype, operand.shape); }

  // The entry that holds the storage. It becomes the parent, so that `offset` counts from it.
  Entry& owner() {
    for (; parent != nullptr && parent->parent != nullptr; parent = parent->parent) {
      offset += parent->offset;
    }
    return parent != nullptr ? *parent : *this;
  }

  bool fills_its_owner() { return bytes() == owner().bytes(); }

  void become_view_of(Entry& whole, size_t start) {
    parent = &whole;
    offset = start;
    Entry& holder = owner();
    holder.last_read = std::max(holder.last_read, last_read);
  }
};

class Planner {
 public:
  Planner(const Program& program, const Segment& segment, std::span<const Datum> values)
      : program_(program) {
    for (const SlotId slot : segment.inputs) add_input(slot, values[slot].tensor());
    for (size_t index = segment.first; index < segment.last; ++index) {
      const Step& step = program.steps[index];
      within([&] { return to_string(step); }, [&] { add_step(step); });
    }
    for (const SlotId slot : segment.exports) add_export(slot);
    for (size_t position = 0; position < plan_.steps.size();) position += add_stretch(position);
    for (size_t position = 0; position < plan_.steps.size(); ++position) lay_out(position);
    for (Export& exported : plan_.exports) exported.operand = add_operand(entry(exported.slot));
    for (const ArenaLayout& arena : arenas_) plan_.arena_bytes.push_back(arena.size());
  }

  Plan take() { return std::move(plan_); }

 private:
  Entry& define(SlotId slot, Descriptor descriptor, Place place) {
    Entry& result = entries_[slot];
    result.operand = {.place = place,
                      .dtype = descriptor.type.dtype,
                      .shape = descriptor.type.shape.extents(),
                      .contents = place == Place::constant ? descriptor.constant : Tensor(),
                      .memory = program_.slots[slot].memory,
                      .slot = slot};
    if (result.operand.memory != host_memory) descriptor.constant = {};
    result.descriptor = std::move(descriptor);
    return result;
  }

  Entry& entry(SlotId slot) {
    if (const auto known = entries_.find(slot); known != entries_.end()) return known->second;
    const Descriptor& constant = program_.slots[slot].descriptor;
    return define(slot, constant, constant.constant ? Place::constant : Place::nowhere);
  }

  void add_input(SlotId slot, const Tensor& tensor) {
    const Tensor contents = program_.slots[slot].decides_shapes ? tensor.clone() : Tensor();
    plan_.conditions.push_back({slot, tensor.shape(), contents});
    define(slot, {Type::of(tensor), contents}, Place::frame);
  }

  bool is_computed_now(const Step& step, const std::vector<Descriptor>& outputs) {
    const auto is_known = [&](SlotId slot) {
      return slot == no_slot || entry(slot).descriptor.constant;
    };
    if (!program_.slots[step.outputs[0]].from_shapes ||
        !std::ranges::all_of(step.inputs, is_known)) {
      return false;
    }
    const auto decides_shapes = [&](SlotId slot) { return program_.slots[slot].decides_shapes; };
    const auto is_small = [](const Descriptor& output) {
      return byte_size(output.type.dtype, output.type.shape.extents()) <= max_planned_bytes;
    };
    return std::ranges::any_of(step.outputs, decides_shapes) ||
           std::ranges::all_of(outputs, is_small);
  }

  void compute_now(const Step& step, std::vector<Descriptor>& outputs) {
    std::vector<Tensor> arguments;
    arguments.reserve(step.inputs.size());
    for (const SlotId slot : step.inputs) {
      arguments.push_back(slot == no_slot ? Tensor() : entry(slot).descriptor.constant);
    }
    const std::vector<Tensor> results = evaluate(step.op, arguments);
    for (size_t i = 0; i < outputs.size(); ++i) outputs[i].constant = results[i];
  }

  std::vector<const Descriptor*> inputs_of(const Step& step) {
    std::vector<const Descriptor*> inputs;
    inputs.reserve(step.inputs.size());
    for (const SlotId slot : step.inputs) {
      inputs.push_back(slot == no_slot ? nullptr : &entry(slot).descriptor);
    }
    return inputs;
  }

  void add_step(const Step& step) {
    const std::vector<const Descriptor*> inputs = inputs_of(step);
    std::vector<Descriptor> outputs = step.op.infer(Inputs(inputs));
    const auto is_known = [&] {
      return step.memory == host_memory &&
             std::ranges::all_of(outputs, [](const Descriptor& output) {
               return static_cast<bool>(output.constant);
             });
    };
    if (!is_known() && is_computed_now(step, outputs)) compute_now(step, outputs);

    const Place place = is_known() ? Place::constant : Place::arena;
    std::vector<Type> types;
    for (size_t i = 0; i < outputs.size(); ++i) {
      types.push_back(outputs[i].type);
      if (place == Place::arena) outputs[i] = {types[i]};
      define(step.outputs[i], std::move(outputs[i]), place);
    }
    const auto is_empty = [](const Type& type) { return type.shape.product() == 0; };
    if (place == Place::constant || std::ranges::all_of(types, is_empty)) return;

    std::unique_ptr<Task> task;
    if (!share_storage(step, Inputs(inputs), types)) {
      if (step.memory == host_memory) require_room(types[0]);
      if (step.workload) task = step.workload->plan({step.op, Inputs(inputs), types});
      if (!task || task->is_view)
        return entry(step.outputs[0]).become_view_of(entry(step.inputs[0]), 0);
    }
    for (const SlotId slot : step.inputs) {
      if (slot != no_slot) entry(slot).owner().last_read = plan_.steps.size();
    }
    plan_.steps.push_back({&step, std::move(task)});
  }

  // Makes all of a step's parts views of its whole, or none of them. A Concat's inputs are then
  // computed where it would have copied them, so each must be all of a block of its own.
  bool share_storage(const Step& step, const Inputs& in, std::span<const Type> out) {
    if (step.memory != host_memory) return false;
    if (const std::vector<size_t> offsets = offsets_in_input(step.op, in, out); !offsets.empty()) {
      for (size_t i = 0; i < offsets.size(); ++i) {
        entry(step.outputs[i]).become_view_of(entry(step.inputs[0]), offsets[i]);
      }
      return true;
    }
    const std::vector<size_t> offsets = offsets_in_output(step.op, in);
    std::unordered_set<const Entry*> owners;
    const auto can_move = [&](SlotId slot) {
      Entry& part = entry(slot);
      return part.owner().operand.place == Place::arena && part.fills_its_owner() &&
             owners.insert(&part.owner()).second;
    };
    if (offsets.empty() || !std::ranges::all_of(step.inputs, can_move)) return false;
    for (size_t i = 0; i < offsets.size(); ++i) {
      entry(step.inputs[i]).owner().become_view_of(entry(step.outputs[0]), offsets[i]);
    }
    return true;
  }

  // An export is computed straight into its own buffer, unless its storage is spoken for.
  void add_export(SlotId slot) {
    Entry& owner = entry(slot).owner();
    const bool is_copied = owner.operand.place != Place::arena || !entry(slot).fills_its_owner();
    if (is_copied) {
      owner.last_read = plan_.steps.size();
    } else {
      owner.operand.place = Place::frame;
      owner.operand.slot = slot;
    }
    plan_.exports.push_back({.slot = slot, .is_copied = is_copied});
  }

  // Whether all that reads the output of the step before is this step's first input.
  bool is_fed_privately(size_t position) {
    const std::vector<SlotId>& inputs = plan_.steps[position].step->inputs;
    const Entry& fed = entry(plan_.steps[position - 1].step->outputs[0]);
    const auto reads_it = [&](SlotId slot) {
      return slot != no_slot && &entry(slot).owner() == &fed;
    };
    return &entry(inputs[0]) == &fed && fed.operand.place == Place::arena &&
           fed.last_read == position && std::ranges::count_if(inputs, reads_it) == 1;
  }

  std::optional<Layer> layer_at(size_t position) {
    const PlannedStep& planned = plan_.steps[position];
    if (!planned.task || planned.task->band_threads == 0) return std::nullopt;
    return Layer::of(*planned.step, *planned.task, inputs_of(*planned.step),
                     entry(planned.step->outputs[0]).descriptor.type);
  }

  // Returns how many steps it has dealt with.
  size_t add_stretch(size_t first) {
    std::vector<Layer> layers;
    for (size_t position = first;
         position < std::min(plan_.steps.size(), first + Stretch::most_layers); ++position) {
      std::optional<Layer> layer = layer_at(position);
      if (!layer || (position > first && !is_fed_privately(position))) break;
      layers.push_back(std::move(*layer));
      if (!layers.back().is_large()) break;
    }
    const std::unique_ptr<Stretch>& stretch = plan_.steps[first].stretch = Stretch::of(layers);
    if (!stretch) return 1;

    // The layers take turns, so what any of them reads from outside must last until the end.
    const size_t last = first + stretch->size() - 1;
    for (size_t position = first; position <= last; ++position) {
      const std::vector<SlotId>& inputs = plan_.steps[position].step->inputs;
      for (const SlotId slot : std::span(inputs).subspan(position == first ? 0 : 1)) {
        if (slot == no_slot) continue;
        Entry& owner = entry(slot).owner();
        if (owner.last_read <= last) held_to_end_[last].push_back(&owner);
        owner.last_read = std::max(owner.last_read, last);
      }
    }
    Task& task = *plan_.steps[last].task;
    task.overwritable = {};
    task.scratch_bytes = std::max(task.scratch_bytes, stretch->scratch_bytes());
    return stretch->size();
  }

  ArenaLayout& arena(size_t memory) {
    arenas_.resize(std::max(arenas_.size(), memory + 1));
    return arenas_[memory];
  }

  // An input whose block the first output may take over.
  Entry* overwritten_by(const PlannedStep& planned, size_t position) {
    const Step& step = *planned.step;
    if (!planned.task || !entry(step.outputs[0]).fills_its_owner()) return nullptr;
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      if (step.inputs[i] == no_slot || !planned.task->overwritable.contains(i)) continue;
      Entry* owner = &entry(step.inputs[i]).owner();
      const auto shares_it = [&](SlotId slot) {
        return slot != no_slot && &entry(slot).owner() == owner;
      };
      if (owner->is_live && owner->last_read == position &&
          entry(step.inputs[i]).fills_its_owner() &&
          owner->bytes() == entry(step.outputs[0]).bytes() &&
          std::ranges::count_if(step.inputs, shares_it) == 1) {
        return owner;
      }
    }
    return nullptr;
  }

  void lay_out(size_t position) {
    PlannedStep& planned = plan_.steps[position];
    const Step& step = *planned.step;
    for (const SlotId slot : step.outputs) {
      Entry& output = entry(slot).owner();
      if (output.operand.place != Place::arena || output.is_live) continue;
      Entry* reused = slot == step.outputs[0] ? overwritten_by(planned, position) : nullptr;
      output.operand.offset = reused != nullptr ? reused->operand.offset
                                                : arena(output.operand.memory).take(output.bytes());
      output.is_live = true;
      if (reused != nullptr) reused->is_live = false;
    }
    const size_t scratch_bytes = planned.task ? planned.task->scratch_bytes : 0;
    const size_t scratch_offset = arena(step.memory).take(scratch_bytes);
    arena(step.memory).give_back(scratch_offset, scratch_bytes);

    planned.first_operand = plan_.operands.size();
    for (const auto* slots : {&step.inputs, &step.outputs}) {
      for (const SlotId slot : *slots) {
        if (slot == no_slot) {
          plan_.operands.emplace_back();
          continue;
        }
        add_operand(entry(slot));
        release(entry(slot).owner(), position);
      }
    }
    if (const auto held = held_to_end_.find(position); held != held_to_end_.end()) {
      for (Entry* owner : held->second) release(*owner, position);
    }
    plan_.operands.push_back({.place = Place::arena,
                              .shape = {static_cast<int64_t>(scratch_bytes)},
                              .memory = step.memory,
                              .offset = scratch_offset});
  }

  void release(Entry& owner, size_t position) {
    if (owner.last_read <= position && std::exchange(owner.is_live, false))
      arena(owner.operand.memory).give_back(owner.operand.offset, owner.bytes());
  }

  size_t add_operand(Entry& of) {
    Operand& operand = plan_.operands.emplace_back(of.owner().operand);
    operand.offset += of.offset;
    operand.dtype = of.operand.dtype;  // a view may read the same bytes as another type
    operand.shape = of.operand.shape;
    if (operand.place == Place::arena) arena(operand.memory);
    return plan_.operands.size() - 1;
  }

  const Program& program_;
  Plan plan_;
  std::unordered_map<SlotId, Entry> entries_;
  std::unordered_map<size_t, std::vector<Entry*>> held_to_end_;  // by the last step of a stretch
  std::vector<ArenaLayout> arenas_;
};

}  // namespace

Plan make_plan(const Program& program, const Segment& segment, std::span<const Datum> values) {
  return Planner(program, segment, values).take();
}

}  // namespace whimbrel
