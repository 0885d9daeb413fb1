// Einsum.

#include "formats/onnx/translation.h"

namespace whimbrel::onnx {

std::span<const Translator> einsum_translators() { return {}; }

}  // namespace whimbrel::onnx
