#include "runtime/program.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "backends/reference/reference.h"
#include "core/check.h"
#include "graph/elements.h"
#include "runtime/control_flow.h"
#include "runtime/transfer.h"
#include "whimbrel/ops/loop.h"
#include "whimbrel/ops/math.h"

namespace whimbrel {
namespace {

size_t index_of(Backends backends, const std::string& name) {
  return std::ranges::find(backends, name, &Backend::name) - backends.begin();
}

// Turns nodes into steps and values into slots, with transfers between memories.
class Lowering {
 public:
  Lowering(const Graph& graph, Backends backends, const Reasons& reasons, bool keep_on_device)
      : backends_(backends), reasons_(reasons), slot_of_(graph.value_id_limit(), no_slot) {
    for (const Value input : graph.inputs()) {
      program_.inputs.push_back(slot_of_[input.id()] = add_slot({{input.type()}}, input));
    }
    const std::vector<Node> nodes = graph.nodes();
    program_.steps.reserve(nodes.size());
    program_.slots.reserve(nodes.size() + graph.inputs().size());
    for (const Node node : nodes) add_step(node);
    std::set<SlotId> seen;
    for (const GraphOutput& output : graph.outputs()) {
      const Node producer = output.value.producer();
      const bool may_alias = !seen.insert(slot_of(output.value)).second || !producer ||
                             producer.op().is_dynamic() || producer.op().is<Loop>();
      const bool stays = keep_on_device && !may_alias &&
                         std::ranges::count(graph.states(), output.name, &State::output) == 0;
      const SlotId slot = slot_of(output.value);
      program_.outputs.push_back(stays ? slot : in_memory(slot, host_memory, output.name));
      program_.may_alias.push_back(may_alias);
    }
  }

  Program take() { return std::move(program_); }

 private:
  SlotId add_slot(Slot slot, Value value = {}) {
    if (value) slot.name = value.name();
    program_.slots.push_back(std::move(slot));
    return program_.slots.size() - 1;
  }

  SlotId slot_of(Value value) {
    SlotId& slot = slot_of_[value.id()];
    if (slot == no_slot) slot = add_slot({value.descriptor(), host_memory, true, true}, value);
    return slot;
  }

  SlotId in_memory(SlotId slot, size_t memory, const std::string& name) {
    const size_t current = program_.slots[slot].memory;
    if (current == memory) return slot;
    if (const auto known = copies_.find({slot, memory}); known != copies_.end())
      return known->second;
    Slot copy{{program_.slots[slot].descriptor.type}, memory, program_.slots[slot].is_constant};
    if (copy.is_constant) {
      // The back end sees the contents when it compiles. They are uploaded afterwards.
      copy.descriptor = program_.slots[slot].descriptor;
      return copies_[{slot, memory}] = add_slot(std::move(copy));
    }
    const SlotId source = memory == host_memory ? slot : in_memory(slot, host_memory, name);
    const SlotId result = add_slot(std::move(copy));
    program_.steps.push_back(
        {.placement = Placement{name, "Transfer", std::string(host_name), "copy", 0,
                                "the value is needed in another memory"},
         .op = Transfer{},
         .inputs = {source},
         .outputs = {result},
         .memory = std::max(memory, program_.slots[source].memory),
         .workload = transfer_workload(),
         .branches = {}});
    return copies_[{slot, memory}] = result;
  }

  size_t memory_of(Node node) {
    if (node.op().traits().view) return program_.slots[slot_of(node.input(0))].memory;
    if (node.backend() == host_name) return host_memory;
    const size_t index = index_of(backends_, node.backend());
    return backends_[index]->has_device() ? index + 1 : host_memory;
  }

  void add_step(Node node) {
    const Op& op = node.op();
    const auto* fused = op.as<WithEpilogue>();
    const std::string main_op(fused != nullptr ? fused->op.name() : op.name());
    // Unless its type is named, GCC 12.2 destroys the placement twice when a later member throws.
    Step step{
        .placement = Placement{node.name(), main_op, node.backend(), {}, 0, reasons_.of(node)},
        .op = op,
        .sources = node.sources(),
        .memory = memory_of(node),
        .branches = {}};
    const bool reads_only_shapes = op.traits().reads_only_shapes;
    bool from_shapes =
        reads_only_shapes || (op.has_reference_kernel() && step.memory == host_memory);
    for (size_t i = 0; i < node.inputs().size(); ++i) {
      SlotId slot = node.input(i) ? slot_of(node.input(i)) : no_slot;
      if (slot != no_slot && !reads_only_shapes) {
        const size_t memory = op.traits().shape_inputs.contains(i) ? host_memory : step.memory;
        slot = in_memory(slot, memory, node.name());
        from_shapes = from_shapes && program_.slots[slot].from_shapes;
      }
      step.inputs.push_back(slot);
    }
    for (const Value output : node.outputs()) {
      slot_of_[output.id()] = add_slot({{output.type()}, step.memory, false, from_shapes}, output);
      step.outputs.push_back(slot_of_[output.id()]);
    }
    program_.steps.push_back(std::move(step));
  }

  Backends backends_;
  const Reasons& reasons_;
  Program program_;
  std::vector<SlotId> slot_of_;
  std::map<std::pair<SlotId, size_t>, SlotId> copies_;
};

void compile_step(Step& step, const std::vector<Slot>& slots, Backends backends) {
  if (!step.op.subgraphs().empty()) {
    compile_control_flow(step, backends);
  } else if (step.op.traits().view) {
    step.placement.kernel = "view";
  } else if (step.op.traits().reads_only_shapes) {
    step.placement.kernel = "shape";
  } else if (step.op.is_dynamic()) {
    step.placement.kernel = "compute";
  } else if (!step.workload) {
    std::vector<const Descriptor*> inputs;
    inputs.reserve(step.inputs.size());
    for (const SlotId slot : step.inputs) {
      inputs.push_back(slot == no_slot ? nullptr : &slots[slot].descriptor);
    }
    std::vector<Type> outputs;
    outputs.reserve(step.outputs.size());
    for (const SlotId slot : step.outputs) outputs.push_back(slots[slot].descriptor.type);
    step.workload = step.placement.backend == host_name
                        ? reference_workload()
                        : backends[index_of(backends, step.placement.backend)]->compile(
                              {step.op, Inputs(inputs), outputs});
    step.placement.kernel = step.workload->kernel();
  }
}

// Compiles each step, and frees each constant once the last of its readers has taken it in.
void compile_steps(Program& program, Backends backends) {
  std::vector<size_t> readers(program.slots.size());
  for (const SlotId slot : program.outputs) ++readers[slot];
  for (const Step& step : program.steps) {
    for (const SlotId slot : step.inputs) {
      if (slot != no_slot) ++readers[slot];
    }
  }
  for (SlotId slot = 0; slot < readers.size(); ++slot) {
    if (readers[slot] == 0) program.slots[slot].descriptor.constant = {};
  }
  for (Step& step : program.steps) {
    within([&] { return to_string(step); }, [&] { compile_step(step, program.slots, backends); });
    // Planning may evaluate such a step with its reference kernel.
    if (!step.workload || program.slots[step.outputs[0]].from_shapes) continue;
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      const SlotId slot = step.inputs[i];
      if (slot == no_slot || step.workload->reads(i) || --readers[slot] > 0) continue;
      Descriptor& descriptor = program.slots[slot].descriptor;
      if (!is_followed(descriptor.type)) descriptor.constant = {};
    }
  }
}

void upload_constants(Program& program, Backends backends) {
  for (Slot& slot : program.slots) {
    Tensor& contents = slot.descriptor.constant;
    if (!contents || slot.memory == host_memory) continue;
    Tensor uploaded(contents.dtype(), contents.shape(),
                    backends[slot.memory - 1]->allocate(contents.byte_size()));
    transfer(contents, uploaded);
    contents = std::move(uploaded);
  }
}

void find_port_memories(Program& program) {
  std::vector<std::optional<size_t>> used_in(program.slots.size());
  const auto use = [&](SlotId slot, size_t memory) {
    if (slot == no_slot) return;
    used_in[slot] = used_in[slot].value_or(memory) == memory ? memory : host_memory;
  };
  for (const Step& step : program.steps) {
    for (const SlotId slot : step.outputs) use(slot, step.memory);
    if (step.op.traits().reads_only_shapes) continue;
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      use(step.inputs[i], step.op.traits().shape_inputs.contains(i) ? host_memory : step.memory);
    }
  }
  for (size_t i = 0; i < program.outputs.size(); ++i) {
    if (program.may_alias[i]) use(program.outputs[i], host_memory);
  }
  const auto memory_of = [&](SlotId slot) { return used_in[slot].value_or(host_memory); };
  for (const SlotId slot : program.inputs) program.input_memories.push_back(memory_of(slot));
  for (const SlotId slot : program.outputs) program.output_memories.push_back(memory_of(slot));
}

}  // namespace

Program compile_program(Graph graph, Backends backends, bool keep_on_device) {
  graph.fill_constants();
  graph.remove_unused();
  const Reasons reasons = place(graph, backends);
  Program program = Lowering(graph, backends, reasons, keep_on_device).take();
  graph = {};  // leaves the slots as the only owners of the constants
  compile_steps(program, backends);
  upload_constants(program, backends);
  cut_segments(program);
  find_port_memories(program);
  return program;
}

std::string to_string(const Step& step) {
  return fmt::format("node \"{}\" ({})", step.placement.name, step.placement.op);
}

}  // namespace whimbrel
