#pragma once

#include <string_view>

#include "whimbrel/export.h"

namespace WHIMBREL_PUBLIC whimbrel {

inline constexpr std::string_view version = "0.1.0";

}  // namespace WHIMBREL_PUBLIC whimbrel
