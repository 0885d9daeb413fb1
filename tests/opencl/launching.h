#pragma once

// Runs a planner's launches by themselves, so that a test can choose their target.

#include <cstdlib>
#include <functional>
#include <vector>

#include "backends/opencl/queue.h"
#include "backends/opencl/workloads/workloads.h"

namespace whimbrel::test {

inline bool runs_every_case() { return std::getenv("WHIMBREL_EVERY_CASE") != nullptr; }

/// The planner sees every input as a constant.
inline Tensor launch(const opencl::Target& target, const Op& op, const std::vector<Tensor>& inputs,
                     const std::function<opencl::Launches(const Operation&)>& plan) {
  opencl::Device& device = *target.device;
  std::vector<Descriptor> descriptors(inputs.size());
  std::vector<const Descriptor*> pointers;
  std::vector<Tensor> in;
  for (size_t i = 0; i < inputs.size(); ++i) {
    pointers.push_back(&(descriptors[i] = Descriptor::of(inputs[i])));
    in.push_back(device.upload(inputs[i]));
  }
  const Type result = op.infer(Inputs(pointers))[0].type;
  const opencl::Launches launches = plan({op, Inputs(pointers), {&result, 1}});

  Tensor out = device.upload(Tensor::zeros(result.dtype, result.shape.extents()));
  Tensor scratch = device.upload(Tensor::zeros(DType::u8, {int64_t(launches.scratch_bytes)}));
  ThreadPool threads(1);
  opencl::DeviceQueue queue(target.device);
  launches.run({in, {&out, 1}, scratch, threads, &queue});
  queue.finish();
  return out.clone();
}

}  // namespace whimbrel::test
