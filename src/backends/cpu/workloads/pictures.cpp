#include "backends/cpu/workloads/pictures.h"

#include "backends/cpu/workloads/vision/workloads.h"
#include "passes/vision/map_levels.h"
#include "whimbrel/ops/vision_pixels.h"

namespace whimbrel::cpu {

#ifdef WHIMBREL_VISION

bool is_tuned_picture_transform(const Op& op) { return op.is<vision::ConvertColor>(); }

std::unique_ptr<Workload> picture_workload(Machine& machine, const Operation& operation) {
  for (const auto make : {resample_workload, warp_workload, color_workload, levels_workload}) {
    if (std::unique_ptr<Workload> workload = make(machine, operation)) return workload;
  }
  return nullptr;
}

void tabulate_picture_levels(Graph& graph, const std::string& backend) {
  tabulate_levels(graph, backend);
}

void fuse_picture_kernels(Graph& graph, const std::string& backend) {
  fuse_planes(graph, backend);
  fuse_yuv(graph, backend);
}

#else

bool is_tuned_picture_transform(const Op& /*op*/) { return false; }

std::unique_ptr<Workload> picture_workload(Machine& /*machine*/, const Operation& /*operation*/) {
  return nullptr;
}

void tabulate_picture_levels(Graph& /*graph*/, const std::string& /*backend*/) {}

void fuse_picture_kernels(Graph& /*graph*/, const std::string& /*backend*/) {}

#endif

}  // namespace whimbrel::cpu
