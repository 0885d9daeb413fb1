// The workloads of a program as users see them.

#include "runtime/workloads.h"

#include <map>

#include "core/check.h"
#include "whimbrel/ops/math.h"

namespace whimbrel {
namespace {

void for_each_step(auto& program, const auto& visit) {
  for (auto& step : program.steps) {
    visit(program, step);
    for (auto& branch : step.branches) for_each_step(branch, visit);
  }
}

// FNV-1a, because std::hash may differ from one build to the next.
uint64_t hash(std::string_view text) {
  uint64_t result = 0xcbf29ce484222325;
  for (const unsigned char byte : text) result = (result ^ byte) * 0x100000001b3;
  return result;
}

std::vector<Port> ports_of(const Program& program, std::span<const SlotId> slots) {
  std::vector<Port> ports;
  for (const SlotId slot : slots) {
    if (slot == no_slot) continue;
    ports.push_back({program.slots[slot].name, program.slots[slot].descriptor.type});
  }
  return ports;
}

}  // namespace

Program with_workload_ids(Program program) {
  std::map<uint64_t, uint64_t> namesakes;
  for_each_step(program, [&](const Program& /*owner*/, Step& step) {
    const uint64_t first = hash(fmt::format("{} {}", step.placement.op, step.placement.name));
    step.placement.id = hash(fmt::format("{} {}", first, namesakes[first]++));
  });
  return program;
}

void require_workload(const Program& program, uint64_t id) {
  bool found = false;
  for_each_step(program, [&](const Program& /*owner*/, const Step& step) {
    found = found || step.placement.id == id;
  });
  require(found, "there is no workload with the id {}", id);
}

std::vector<WorkloadInfo> describe_workloads(const Program& program) {
  std::vector<WorkloadInfo> list;
  for_each_step(program, [&](const Program& owner, const Step& step) {
    const auto* fused = step.op.as<WithEpilogue>();
    list.push_back({step.placement, step.sources, fused != nullptr ? fused->op : step.op,
                    ports_of(owner, step.inputs), ports_of(owner, step.outputs)});
    if (fused != nullptr) list.back().epilogue = fused->epilogue;
  });
  return list;
}

}  // namespace whimbrel
