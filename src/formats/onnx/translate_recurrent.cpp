// Recurrent layers.

#include "formats/onnx/translation.h"

namespace whimbrel::onnx {

std::span<const Translator> recurrent_translators() { return {}; }

}  // namespace whimbrel::onnx
