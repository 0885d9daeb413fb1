// Windows and Fourier transforms.

#include "formats/onnx/translation.h"

namespace whimbrel::onnx {

std::span<const Translator> signal_translators() { return {}; }

}  // namespace whimbrel::onnx
