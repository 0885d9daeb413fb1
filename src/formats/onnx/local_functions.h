#pragma once

#include "formats/onnx/proto.h"

namespace whimbrel::onnx {

/// Replaces each call of one of the model's own functions by the nodes of that function.
void inline_functions(ModelProto& model);

}  // namespace whimbrel::onnx
