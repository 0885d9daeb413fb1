#pragma once

#include <string_view>

#include "formats/stored.h"

namespace whimbrel::tflite {

/// A member of the zip archive that ends a model's file. Empty if there is no such member, or if it
/// is compressed, which the tools that attach files never do and TFLite's own readers refuse.
std::string_view find_attachment(Bytes file, std::string_view name);

}  // namespace whimbrel::tflite
