// Losses.

#include "formats/onnx/translation.h"

namespace whimbrel::onnx {

std::span<const Translator> losses_translators() { return {}; }

}  // namespace whimbrel::onnx
