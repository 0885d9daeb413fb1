// Normalisations.

#include "formats/onnx/translation.h"

namespace whimbrel::onnx {

std::span<const Translator> norms_translators() { return {}; }

}  // namespace whimbrel::onnx
