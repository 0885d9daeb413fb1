// Reductions.

#include "formats/onnx/translation.h"

namespace whimbrel::onnx {

std::span<const Translator> reductions_translators() { return {}; }

}  // namespace whimbrel::onnx
