#pragma once

#include <string_view>
#include <vector>

#include "whimbrel/op.h"

namespace WHIMBREL_PUBLIC whimbrel {

/// The metadata entries in which a model may carry its own chain, and its classes' names, one on
/// each line.
inline constexpr std::string_view preprocess_key = "whimbrel.preprocess";
inline constexpr std::string_view labels_key = "whimbrel.labels";

/// A chain from a model's metadata is untrusted, and may not read files.
enum class Files : uint8_t { allowed, refused };

/// The transforms of steps with "|" between them:
///
///     decode | resize 256 bicubic | center_crop 224 | to_tensor | normalize 0.5 stddev=0.5
///
/// A step is a preset, the path of a Hugging Face preprocessor_config.json or tokenizer.json, or an
/// operator in snake case with its attributes: in order or by name, with commas in lists, and in
/// quotes if they hold spaces. An enumerator, or the name of a flag, may stand anywhere.
std::vector<Op> parse_chain(std::string_view spec, Files files = Files::allowed);

}  // namespace WHIMBREL_PUBLIC whimbrel
