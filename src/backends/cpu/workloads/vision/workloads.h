#pragma once

// The cpu back end's transforms of pictures.

#include <memory>
#include <string>

#include "backends/cpu/kernels/pictures.h"
#include "backends/cpu/workloads/workloads.h"
#include "ops/vision/yuv.h"

namespace whimbrel::cpu {

/// Each gives null for an operation that is not its.
std::unique_ptr<Workload> resample_workload(Machine& machine, const Operation& operation);
std::unique_ptr<Workload> warp_workload(Machine& machine, const Operation& operation);
std::unique_ptr<Workload> color_workload(Machine& machine, const Operation& operation);
std::unique_ptr<Workload> levels_workload(Machine& machine, const Operation& operation);

/// Lets a Reframe convert just the pixels that it reads of a YUV frame, as it reads them.
void fuse_yuv(Graph& graph, const std::string& backend);

/// Converts `count` pixels of a row, from an even column on.
void convert_yuv(const PictureKernels& kernels, const vision::YuvFrame& frame,
                 std::span<const uint8_t> bytes, int64_t row, int64_t column, int64_t count,
                 uint8_t* rgb);

}  // namespace whimbrel::cpu
