#pragma once

// Reading Quantize and Dequantize nodes, for the rewrites that remove them.

#include <optional>

#include "whimbrel/quantized.h"

namespace whimbrel {

/// The quantisation of such a node, if it is constant, valid, in f32 and not blocked.
std::optional<Quantization> quantization_of(Node node);

/// The integers that the value was dequantised from; or else the value, with no quantisation.
QuantizedValue before_dequantize(Value value);

}  // namespace whimbrel
