// The arithmetic of LiteRT's kernels on quantised i16.

#include "formats/tflite/translation.h"

namespace whimbrel::tflite {

std::span<const Translator> int16_translators() { return {}; }

}  // namespace whimbrel::tflite
