#pragma once

// A compiled graph: steps that read and write numbered slots, cut into segments. It holds for all
// shapes, and no run changes it but for its caches of plans.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "backends/backend.h"
#include "runtime/placement.h"
#include "runtime/plan.h"
#include "whimbrel/model.h"

namespace whimbrel {

struct Program;

/// A value in one memory. A value that is needed in two has two slots.
struct Slot {
  Descriptor descriptor;  // has the constant only while something may read it
  size_t memory = host_memory;
  bool is_constant = false;
  bool from_shapes = false;     // follows from shapes and constants alone
  bool decides_shapes = false;  // a plan depends on its contents
  std::string name{};
};

struct Step {
  Placement placement;
  Op op;
  std::vector<std::string> sources{};
  std::vector<SlotId> inputs{};
  std::vector<SlotId> outputs{};
  size_t memory = host_memory;           // for a transfer, the device's
  std::unique_ptr<Workload> workload{};  // none for a view, or for the host's own work
  // An If's then and else, or a Loop's body. Clang allows no initialiser while Program is
  // incomplete.
  std::vector<Program> branches;

  /// Whether the shapes of its outputs are known only once it has run.
  bool is_dynamic() const { return !branches.empty() || op.is_dynamic(); }
};

/// Steps that are planned together, or one dynamic step.
struct Segment {
  size_t first = 0;
  size_t last = 0;                // one past it
  std::vector<SlotId> inputs{};   // what it reads from before it, constants aside
  std::vector<SlotId> exports{};  // what is read after it
  std::unique_ptr<PlanCache> plans = std::make_unique<PlanCache>();
};

struct Program {
  std::vector<Slot> slots;
  std::vector<Step> steps;
  std::vector<Segment> segments;
  std::vector<SlotId> inputs;
  std::vector<SlotId> outputs;
  /// For each output, whether it may share its buffer with an input, a constant or another output.
  std::vector<bool> may_alias;
  /// For each input and output, the one memory in which steps use it, copies across the border
  /// aside. A caller's tensor that lies there need not pass through the host.
  std::vector<size_t> input_memories;
  std::vector<size_t> output_memories;
};

/// Places and compiles a graph. Its constants are freed as workloads take them in.
Program compile_program(Graph graph, Backends backends, bool keep_on_device = false);

/// Sets the program's segments.
void cut_segments(Program& program);

/// `node "conv3" (Conv)`, as error messages name it.
std::string to_string(const Step& step);

}  // namespace whimbrel
