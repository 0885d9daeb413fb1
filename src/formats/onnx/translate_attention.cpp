// Attention and rotary embeddings.

#include "formats/onnx/translation.h"

namespace whimbrel::onnx {

std::span<const Translator> attention_translators() { return {}; }

}  // namespace whimbrel::onnx
