// Operators that search, select or scatter.

#include "formats/onnx/translation.h"

namespace whimbrel::onnx {

std::span<const Translator> indexing_translators() { return {}; }

}  // namespace whimbrel::onnx
