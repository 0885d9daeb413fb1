// Loops.

#include "formats/onnx/translation.h"

namespace whimbrel::onnx {

std::span<const Translator> loops_translators() { return {}; }

}  // namespace whimbrel::onnx
