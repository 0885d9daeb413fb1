// What the models share.

#include <algorithm>

#include "core/check.h"
#include "ops/text/components.h"

namespace whimbrel::text {

std::vector<Entry> read_vocabulary(const Setting& model) {
  std::vector<Entry> entries;
  model["vocab"].for_each_member(
      [&](const std::string& token, const Setting& id) { entries.push_back({token, id.count()}); });
  require(!entries.empty(), "the vocabulary is empty");
  return entries;
}

Id read_unknown(const Setting& model, const Trie& vocabulary) {
  const std::string& token = model["unk_token"].text();
  const Id id = vocabulary.find(token);
  require(id != no_id, "the vocabulary lacks \"{}\", which stands for unknown words", token);
  return id;
}

ByteFallback::ByteFallback(const Setting& model, const Trie& vocabulary) {
  const bool is_on = model["byte_fallback"].flag_or(false);
  for (size_t byte = 0; byte < ids_.size(); ++byte) {
    ids_[byte] = is_on ? vocabulary.find(fmt::format("<0x{:02X}>", byte)) : no_id;
  }
}

bool ByteFallback::spell(std::string_view text, std::vector<Id>& ids) const {
  if (std::ranges::any_of(text, [&](uint8_t byte) { return ids_[byte] == no_id; })) return false;
  for (const uint8_t byte : text) ids.push_back(ids_[byte]);
  return true;
}

}  // namespace whimbrel::text
