#include "ops/text/layout.h"

#include <algorithm>

#include "core/check.h"
#include "core/strides.h"

namespace whimbrel::text {
namespace {

Side read_side(const Setting& setting) {
  return static_cast<Side>(setting["direction"].choice({"Right", "Left"}));
}

std::vector<Id> read_ids(const Setting& list) {
  std::vector<Id> ids;
  for (const Setting& id : list.items()) ids.push_back(id.count());
  return ids;
}

}  // namespace

Layout::Layout(const Setting& tokenizer)
    : templates_{Template{{.text = 0}}, Template{{.text = 0}, {.text = 1, .type = 1}}} {
  const Setting truncation = tokenizer["truncation"];
  max_length_ = truncation ? truncation["max_length"].count() : 0;
  cut_ =
      static_cast<Cut>(truncation["strategy"].choice({"LongestFirst", "OnlyFirst", "OnlySecond"}));
  cut_side_ = read_side(truncation);

  const Setting padding = tokenizer["padding"];
  if (!padding["strategy"].is_text()) pad_to_ = padding["strategy"]["Fixed"].count_or(0);
  pad_multiple_ = std::max(padding["pad_to_multiple_of"].count_or(1), 1);
  require_padded_length(pad_multiple_);
  padding_ = {padding["pad_id"].count_or(0), 0, padding["pad_type_id"].count_or(0)};
  pad_side_ = read_side(padding);
  for (const Setting& token : tokenizer["added_tokens"].items()) {
    const std::string& content = token["content"].text();
    if (!padding && (content == "[PAD]" || content == "<pad>")) padding_[0] = token["id"].count();
  }

  bool has_template = false;
  for (const Setting& processor : tokenizer["post_processor"].flattened("processors")) {
    if (processor["type"].text() == "ByteLevel") continue;  // it changes offsets, and no ids
    if (has_template) fail(ErrorCode::unsupported, "a second post-processor is not supported");
    read_post_processor(processor);
    has_template = true;
  }
}

void Layout::read_post_processor(const Setting& setting) {
  const std::string& type = setting["type"].text();
  if (type == "TemplateProcessing") {
    templates_ = {read_template(setting["single"], setting["special_tokens"], 1),
                  read_template(setting["pair"], setting["special_tokens"], 2)};
    return;
  }
  if (type != "BertProcessing" && type != "RobertaProcessing")
    setting.refuse_type("post-processor");
  const Id start = setting["cls"].item(1).count();
  const Id end = setting["sep"].item(1).count();
  templates_[0] = templates_[1] = {{.ids = {start}}, {.text = 0}, {.ids = {end}}};
  const Template second = type == "BertProcessing"
                              ? Template{{.text = 1, .type = 1}, {.ids = {end}, .type = 1}}
                              : Template{{.ids = {end}}, {.text = 1}, {.ids = {end}}};
  templates_[1].insert(templates_[1].end(), second.begin(), second.end());
}

// The first version of the format wraps each part, and gives special tokens by name.
Layout::Template Layout::read_template(const Setting& parts, const Setting& special_tokens,
                                       size_t texts) {
  // Each part may repeat a text, or a token's ids.
  constexpr size_t most = 256;
  const auto require_few = [&](size_t count) {
    if (count <= most) return;
    fail(ErrorCode::limit, "a template may have {} parts, of as many ids each", most);
  };
  Template result;
  for (const Setting& part : parts.items()) {
    require_few(result.size() + 1);
    if (const Setting token = part["SpecialToken"]) {
      const std::string& name = token["id"].text();
      const Setting ids = special_tokens[name.c_str()]["ids"];
      require(ids.is_list(), "the template's token \"{}\" has no ids", name);
      result.push_back({.ids = read_ids(ids), .type = token["type_id"].count_or(0)});
      require_few(result.back().ids.size());
      continue;
    }
    const Setting inner = part["Sequence"] ? part["Sequence"] : part;
    Part& added =
        result.emplace_back(Part{{}, read_ids(inner["ids"]), inner["type_id"].count_or(0)});
    if (inner["ids"]) continue;
    added.text = inner[part["Sequence"] ? "id" : "seq"].choice({"A", "B"});
    require(*added.text < texts, "the template for one text has a place for a second");
  }
  return result;
}

int64_t Layout::special_count(const Tokenizer& op) const {
  int64_t count = 0;
  for (const Part& part : templates_[op.pairs]) count += std::ssize(part.ids);
  return op.special_tokens ? count : 0;
}

int64_t Layout::max_length(const Tokenizer& op) const {
  return op.max_length == 0 ? max_length_ : std::max<int64_t>(op.max_length, 0);
}

// A definition's fixed length goes with its own limit, so a lower limit lowers it too.
int64_t Layout::pad_to(const Tokenizer& op) const {
  if (op.pad_to != 0) return std::max<int64_t>(op.pad_to, 0);
  return round_up(op.max_length > 0 ? std::min(pad_to_, op.max_length) : pad_to_, pad_multiple_);
}

Dim Layout::length(const Tokenizer& op) const {
  require(op.max_length >= -1 && op.pad_to >= -1, "max_length and pad_to cannot be below -1");
  require(!templates_[op.pairs].empty(), "the tokenizer has no template for {}",
          op.pairs ? "a pair" : "a text");
  const int64_t limit = max_length(op);
  require(limit == 0 || limit > special_count(op),
          "a max_length of {} leaves no room beside {} special tokens", limit, special_count(op));
  const int64_t padded = pad_to(op);
  if (padded > 0) require_padded_length(padded);
  return limit > 0 && limit <= padded ? padded : Dim::unknown();
}

std::array<int64_t, 2> Layout::kept(int64_t first, int64_t second, int64_t room, bool pairs) const {
  if (first + second <= room) return {first, second};
  if (cut_ == Cut::longest_first) {
    // The shorter text keeps up to half. With equal lengths, that is the first.
    const int64_t shorter = std::min({first, second, room / 2});
    return first <= second ? std::array{shorter, room - shorter}
                           : std::array{room - shorter, shorter};
  }
  require(pairs || cut_ == Cut::only_first,
          "only a second text may be truncated, and none is given");
  const int64_t whole = cut_ == Cut::only_first ? second : first;
  require(whole < room, "the text that may not be truncated has {} ids, with room for {}", whole,
          room - 1);
  return cut_ == Cut::only_first ? std::array{room - whole, whole}
                                 : std::array{whole, room - whole};
}

std::vector<Datum> Layout::arrange(const Tokenizer& op,
                                   std::array<std::span<const Id>, 2> texts) const {
  int64_t count = special_count(op);
  if (const int64_t limit = max_length(op); limit > 0) {
    const auto sizes = kept(std::ssize(texts[0]), std::ssize(texts[1]), limit - count, op.pairs);
    for (size_t i = 0; i < texts.size(); ++i) {
      texts[i] = cut_side_ == Side::right ? texts[i].first(sizes[i]) : texts[i].last(sizes[i]);
    }
  }
  const Template& parts = templates_[op.pairs];
  for (const Part& part : parts) count += part.text ? std::ssize(texts[*part.text]) : 0;

  const int64_t padded = pad_to(op);
  const int64_t rounded = op.pad_to == 0 && padded == 0 ? round_up(count, pad_multiple_) : count;
  TokenWriter writer({std::max(rounded, padded)});
  writer.start_row(count, padding_, pad_side_);
  for (const Part& part : parts) {
    if (!part.text && !op.special_tokens) continue;
    for (const Id id : part.text ? texts[*part.text] : part.ids) writer.add({id, 1, part.type});
  }
  return writer.finish();
}

}  // namespace whimbrel::text
