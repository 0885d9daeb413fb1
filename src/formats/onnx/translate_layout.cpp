// Operators that rearrange or make patterns.

#include "formats/onnx/translation.h"

namespace whimbrel::onnx {

std::span<const Translator> layout_translators() { return {}; }

}  // namespace whimbrel::onnx
