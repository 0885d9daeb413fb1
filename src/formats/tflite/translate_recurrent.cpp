// Recurrent layers.

#include "formats/tflite/translation.h"

namespace whimbrel::tflite {

std::span<const Translator> recurrent_translators() { return {}; }

}  // namespace whimbrel::tflite
