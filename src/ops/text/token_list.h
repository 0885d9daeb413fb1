#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace whimbrel::text {

/// The lines of a vocabulary file, without the blanks at their ends. A line of blanks alone is a
/// token too, as vocabularies of characters have one.
std::vector<std::string> read_token_list(std::string_view file);

/// The tokenizer.json that BERT has for these tokens.
std::string bert_definition(const std::vector<std::string>& tokens);

}  // namespace whimbrel::text
