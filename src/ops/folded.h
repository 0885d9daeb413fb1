#pragma once

#include <algorithm>
#include <vector>

#include "whimbrel/graph.h"

namespace whimbrel {

/// Adds an operator with one output, or computes it at once if its inputs are constant.
inline Value add_folded(Builder& builder, const Op& op, const std::vector<Value>& inputs) {
  std::vector<Tensor> constants(inputs.size());
  std::ranges::transform(inputs, constants.begin(), &Value::constant);
  if (!std::ranges::all_of(constants, &Tensor::operator bool)) return builder.add(op, inputs);
  return builder.constant(evaluate(op, constants)[0]);
}

}  // namespace whimbrel
