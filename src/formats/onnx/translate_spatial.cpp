// Operators that resample or search spatial axes.

#include "formats/onnx/translation.h"

namespace whimbrel::onnx {

std::span<const Translator> spatial_translators() { return {}; }

}  // namespace whimbrel::onnx
