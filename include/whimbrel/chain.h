#pragma once

#include <string_view>
#include <vector>

#include "whimbrel/op.h"

namespace WHIMBREL_PUBLIC whimbrel {

/// The metadata entry in which a model may carry its own chain.
inline constexpr std::string_view preprocess_key = "whimbrel.preprocess";

/// The transforms of the preset "imagenet", or of steps with "|" between them:
///
///     decode
///     resize SHORTER_SIDE [bilinear|bicubic]
///     resize HEIGHT WIDTH [bilinear|bicubic]
///     center_crop SIDE
///     center_crop HEIGHT WIDTH
///     to_tensor
///     normalize MEAN,MEAN,MEAN STDDEV,STDDEV,STDDEV
std::vector<Op> parse_chain(std::string_view spec);

}  // namespace WHIMBREL_PUBLIC whimbrel
