// Trigonometry, remainders, bits and tests of numbers.

#include "formats/onnx/translation.h"

namespace whimbrel::onnx {

std::span<const Translator> functions_translators() { return {}; }

}  // namespace whimbrel::onnx
