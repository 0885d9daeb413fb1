#pragma once

// Each of these uses a file as a program would. An Error is a fine outcome, and any other exception
// is a finding.

#include <string_view>

namespace whimbrel::fuzz {

/// Keeps each use short. The limit on one tensor stays, so that huge shapes are still planned.
void set_low_limits();

void use_model(std::string_view file);
void use_npy(std::string_view file);
void use_chain(std::string_view text);
/// A tokenizer.json, a vocab.txt or a preprocessor_config.json.
void use_tokenizer(std::string_view file);
void use_picture(std::string_view file);
void use_sound(std::string_view file);

}  // namespace whimbrel::fuzz
