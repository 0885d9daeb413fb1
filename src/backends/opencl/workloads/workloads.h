#pragma once

// The back end's kernels, by the operators that they serve. A planner gives the launches for static
// shapes; an operation may have an epilogue wherever WithEpilogue allows one.

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "backends/backend.h"
#include "backends/opencl/kernel.h"

namespace whimbrel::opencl {

/// What one model is compiled for.
struct Target {
  std::shared_ptr<Device> device;
  bool uses_tensor_cores = false;
  bool tunes = false;
  /// How many of the most promising tiles a product passes over, so that tests reach the others.
  size_t skipped_tiles = 0;
};

struct Launches final : Task {
  std::vector<Launch> list;
  /// For a table that the host works out from the data of each run.
  std::function<void(const Call&)> prepare;

  Launches() = default;
  Launches(Launch only) : list{std::move(only)} {}

  void run(const Call& call) const override {
    if (prepare) prepare(call);
    for (const Launch& launch : list) launch.enqueue(call);
  }
};

/// `weights` is what the operator's packer has made of input 1, if that is constant.
struct Job {
  const Target& target;
  const Operation& operation;
  const Tensor& weights;

  Device& device() const { return *target.device; }
};

using Planner = Launches (*)(const Job& job);
using Packer = Tensor (*)(const Operation& operation);

Launches plan_formula(const Job& job);
/// Transpose, Expand, Slice, Split, Concat and Range.
Launches plan_copy(const Job& job);
Launches plan_gather(const Job& job);
Launches plan_pad(const Job& job);
Launches plan_interpolate(const Job& job);
Launches plan_reduce(const Job& job);
Launches plan_dynamic_quantize(const Job& job);
Launches plan_softmax(const Job& job);
Launches plan_layer_norm(const Job& job);
Launches plan_pool(const Job& job);
Launches plan_depthwise(const Job& job);
Launches plan_product(const Job& job);
Launches plan_attention(const Job& job);

/// Null unless the operator is a vision transform with a kernel of its own.
Planner picture_planner(const Op& op);

Tensor pack_depthwise(const Operation& operation);
Tensor pack_product(const Operation& operation);

bool is_depthwise(const Operation& operation);
bool has_attention_kernel(const Target& target, const Operation& operation);

/// Computes the result's formula from its operands.
Launch map(Device& device, const Result& result);
Launch copy(Device& device, const Extents& shape, const View& from, const View& to);

}  // namespace whimbrel::opencl
