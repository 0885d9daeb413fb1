#pragma once

#include <optional>
#include <string>
#include <vector>

#include "backends/backend.h"

namespace whimbrel {

/// Why the back end cannot run the node, or nothing if it can.
inline std::optional<std::string> refusal_of(const Backend& backend, Node node) {
  std::vector<const Descriptor*> inputs;
  for (const Value input : node.inputs()) inputs.push_back(input ? &input.descriptor() : nullptr);
  std::vector<Type> outputs;
  for (const Value output : node.outputs()) outputs.push_back(output.type());
  return backend.refusal({node.op(), Inputs(inputs), outputs});
}

}  // namespace whimbrel
