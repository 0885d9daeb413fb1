#pragma once

// Small groups of nodes that many translators need.

#include <cstdint>
#include <vector>

#include "formats/onnx/translation.h"
#include "whimbrel/ops/indexing.h"

namespace whimbrel::onnx {

/// The operator itself where the axes and steps are constant, and otherwise a WithAxes.
Value add_with_axes(Translation& t, const WithAxes& op, std::vector<Value> inputs, Value axes,
                    Value steps = {});

/// Pads for every axis of `x`, from those at the starts and then at the ends of `axes`.
Value spread_pads(Translation& t, Value x, Value pads, Value axes);

/// An attribute that names an element type.
DType dtype_attribute(Translation& t, std::string_view name, DType fallback);

Value log_softmax(Translation& t, Value logits, int64_t axis);

/// Translates Softmax and its like. Before opset 13, they work on all the axes from "axis" on,
/// taken as one.
Value along_axis(Translation& t, Value (*normalize)(Translation&, Value, int64_t));

}  // namespace whimbrel::onnx
