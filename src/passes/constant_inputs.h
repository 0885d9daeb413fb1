#pragma once

// What several rewrites ask of a node's constant inputs.

#include <optional>

#include "passes/rewrites.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel {

/// Whether a convolution's weights are constant, and its bias too if it has one.
inline bool has_constant_weights(Node conv) {
  return conv.input(1).constant() && (!conv.input(2) || conv.input(2).constant());
}

/// The number in a constant with one element. An input that is left out is 0.
inline std::optional<double> number_in(Value scalar) {
  if (!scalar) return 0;
  return scalar.constant() ? std::optional(scalar.constant().number_at(0)) : std::nullopt;
}

/// Whether the value comes from a Pad that adds constant amounts of this number.
inline bool is_padded_with(Value value, double filler) {
  const auto* pad = produced_by<Pad>(value);
  return pad != nullptr && pad->mode == PadMode::constant && value.producer().input(1).constant() &&
         number_in(value.producer().input(2)) == filler;
}

}  // namespace whimbrel
