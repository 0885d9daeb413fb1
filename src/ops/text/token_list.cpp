#include "ops/text/token_list.h"

#include <algorithm>

#include "core/text.h"
#include "ops/text/setting.h"

namespace whimbrel::text {
namespace {

// Names such as [CLS] and <S> have capitals in uncased vocabularies too.
bool shows_case(std::string_view token) {
  return !token.starts_with('[') && !token.starts_with('<') &&
         std::ranges::any_of(token, [](char byte) { return byte >= 'A' && byte <= 'Z'; });
}

}  // namespace

std::vector<std::string> read_token_list(std::string_view file) {
  std::vector<std::string> tokens;
  for (size_t begin = 0, end = 0; begin < file.size(); begin = end + 1) {
    end = std::min(file.find_first_of("\r\n", begin), file.size());
    const std::string_view line = file.substr(begin, end - begin);
    if (file.substr(end).starts_with("\r\n")) ++end;
    const size_t last = line.find_last_not_of(" \t");
    tokens.emplace_back(last == std::string_view::npos ? line : line.substr(0, last + 1));
  }
  while (!tokens.empty() && tokens.back().empty()) tokens.pop_back();
  require(!tokens.empty(), "the vocabulary is empty");
  const auto empty = std::ranges::find(tokens, "");
  require(empty == tokens.end(),
          "line {} is empty, so the ids after it are in doubt: remove it, or put a token there",
          empty - tokens.begin() + 1);
  return tokens;
}

std::string bert_definition(const std::vector<std::string>& tokens) {
  const auto id_of = [&](std::string_view token) {
    return std::ranges::find(tokens, token) - tokens.begin();
  };
  std::vector<std::string> added;
  for (const std::string_view token : {"[UNK]", "[CLS]", "[SEP]", "[PAD]", "[MASK]"}) {
    if (id_of(token) < std::ssize(tokens)) {
      added.push_back(
          fmt::format(R"({{"id":{},"content":"{}","special":true}})", id_of(token), token));
    } else {
      require(token == "[PAD]" || token == "[MASK]",
              "expected a tokenizer.json, or BERT's vocab.txt with a line \"{}\"", token);
    }
  }
  const auto entry = [&](const std::string& token) {
    return fmt::format("{}:{}", quoted_json(token), &token - tokens.data());
  };
  return fmt::format(
      R"({{"version":"1.0","added_tokens":[{}],)"
      R"("normalizer":{{"type":"BertNormalizer","lowercase":{}}},)"
      R"("pre_tokenizer":{{"type":"BertPreTokenizer"}},)"
      R"("post_processor":{{"type":"BertProcessing","cls":["[CLS]",{}],"sep":["[SEP]",{}]}},)"
      R"("model":{{"type":"WordPiece","unk_token":"[UNK]","vocab":{{{}}}}}}})",
      join(added, ","), std::ranges::none_of(tokens, shows_case), id_of("[CLS]"), id_of("[SEP]"),
      join(tokens, ",", entry));
}

}  // namespace whimbrel::text
