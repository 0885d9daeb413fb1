#pragma once

#include <span>
#include <string>

#include "core/check.h"
#include "whimbrel/op.h"

namespace whimbrel {

/// See `Executor::aipp_config`.
#ifdef WHIMBREL_VISION
std::string aipp_config_of(std::span<const Op> transforms);
#else
inline std::string aipp_config_of(std::span<const Op> /*transforms*/) {
  fail(ErrorCode::unsupported, "AIPP needs a build with WHIMBREL_VISION");
}
#endif

}  // namespace whimbrel
