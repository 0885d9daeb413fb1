#pragma once

// How one segment runs for one set of shapes: its tasks, and the place of each operand.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "backends/backend.h"
#include "runtime/stretch.h"

namespace whimbrel {

struct Program;
struct Segment;
struct Step;

using SlotId = size_t;
inline constexpr SlotId no_slot = SIZE_MAX;

/// Memories are numbered: the host's, then one for each back end, used if it has a device.
inline constexpr size_t host_memory = 0;

struct Operand {
  enum class Place : uint8_t {
    nowhere,   // left out, or taken in by the workload
    constant,  // at `offset` in `contents`
    arena,     // at `offset` in the arena of `memory`
    frame,     // at `offset` in what `slot` holds during the run: a segment's input or export
  };

  Place place = Place::nowhere;
  DType dtype = DType::u8;
  Extents shape{};
  Tensor contents{};
  size_t memory = host_memory;
  size_t offset = 0;
  SlotId slot = no_slot;
};

struct PlannedStep {
  const Step* step = nullptr;
  std::unique_ptr<Task> task;  // none if its parts are views of its whole
  size_t first_operand = 0;    // its inputs, then its outputs, then its scratch memory
  /// Does the work of this step and the next few, unless they are watched.
  std::unique_ptr<Stretch> stretch{};
};

struct Export {
  SlotId slot = no_slot;
  size_t operand = 0;
  /// Whether the operand lies elsewhere, as a view of an input does, and is copied at the end.
  bool is_copied = false;
};

struct Plan {
  /// What a segment input must be for the plan to hold.
  struct Condition {
    SlotId slot = no_slot;
    Extents shape;
    Tensor contents;  // only if they decide shapes
  };

  std::vector<Condition> conditions;
  std::vector<PlannedStep> steps;
  std::vector<Operand> operands;
  std::vector<Export> exports;
  std::vector<size_t> arena_bytes;  // by memory

  /// `values` is indexed by slot, here and below.
  bool holds_for(std::span<const Datum> values) const;
};

Plan make_plan(const Program& program, const Segment& segment, std::span<const Datum> values);

/// The plans of one segment that were used last, shared between contexts.
class PlanCache {
 public:
  static constexpr size_t capacity = 32;

  std::shared_ptr<const Plan> get(const Program& program, const Segment& segment,
                                  std::span<const Datum> values);

  /// How many plans it has had to make.
  size_t misses() const { return misses_; }

 private:
  std::mutex mutex_;
  std::vector<std::shared_ptr<const Plan>> plans_;  // the latest first
  size_t misses_ = 0;
};

}  // namespace whimbrel
