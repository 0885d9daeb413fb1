#pragma once

#include <string>

#include "whimbrel/graph.h"
#include "whimbrel/ops/math.h"

namespace whimbrel {

/// A MatMul of f32 whose constant right-hand matrix `storage`, f16 or bf16, holds exactly.
struct HalfMatMul {
  DType storage = DType::f16;
  WHIMBREL_OPERATOR(HalfMatMul, storage)

  static constexpr Traits traits = MatMul::traits;
  static Type infer(const Inputs& in) { return MatMul::infer(in); }
  static void evaluate(InTensors in, OutTensors out) { MatMul::evaluate(in, out); }
};

/// Makes a HalfMatMul of each large product that can be one, and that will mostly have few rows.
void keep_half_weights(Graph& graph, const std::string& backend, bool with_f16);

}  // namespace whimbrel
