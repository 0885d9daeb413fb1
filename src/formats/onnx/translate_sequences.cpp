// Sequences.

#include "formats/onnx/translation.h"

namespace whimbrel::onnx {

std::span<const Translator> sequences_translators() { return {}; }

}  // namespace whimbrel::onnx
