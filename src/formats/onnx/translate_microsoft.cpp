// The com.microsoft domain.

#include "formats/onnx/translation.h"

namespace whimbrel::onnx {

std::span<const Translator> microsoft_translators() { return {}; }

}  // namespace whimbrel::onnx
