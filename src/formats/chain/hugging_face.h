#pragma once

#include <optional>
#include <string>

namespace whimbrel {

/// The chain text that does what a preprocessor_config.json says. Nothing for a tokenizer.json.
std::optional<std::string> chain_of_preprocessor(const std::string& path);

}  // namespace whimbrel
