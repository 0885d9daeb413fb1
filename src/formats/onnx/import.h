#pragma once

#include "formats/onnx/proto.h"
#include "formats/onnx/tensors.h"
#include "whimbrel/graph.h"

namespace whimbrel::onnx {

/// The versions of the default domain whose operators we know.
inline constexpr int64_t oldest_opset = 7;
inline constexpr int64_t newest_opset = 29;

Graph import_model(ModelProto model, TensorReader& tensors);

}  // namespace whimbrel::onnx
