#pragma once

// The launches of a ChainedConv.

#include <optional>

#include "backends/opencl/workloads/geometry.h"
#include "backends/opencl/workloads/workloads.h"

namespace whimbrel::opencl {

Launches plan_chain(const Operation& chain, const Job& first, const Job& second);

/// What computes a product's left factor, as in kernels/prologue.cl.
struct Prologue {
  const Operation& chain;
  Result result;
  std::optional<Geometry> depthwise{};
  View filters{};
};

/// Nothing if the prologue is better off with a launch of its own.
std::optional<Launch> plan_product_after(const Prologue& prologue, const Job& job);

}  // namespace whimbrel::opencl
