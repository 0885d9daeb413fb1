#include "whimbrel/chain.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "core/text.h"
#include "formats/chain/arguments.h"
#include "formats/chain/hugging_face.h"
#include "whimbrel/operators.h"
#include "whimbrel/suggestion.h"

namespace whimbrel {
namespace {

using Step = std::vector<Word>;

constexpr std::array<std::pair<std::string_view, std::string_view>, 4> presets{{
    {"imagenet",
     "vision.decode | resize 256 | center_crop 224 | to_tensor"
     "| normalize 0.485,0.456,0.406 0.229,0.224,0.225"},
    {"clip",
     "vision.decode | resize 224 bicubic | center_crop 224 round_down | to_tensor"
     "| normalize 0.48145466,0.4578275,0.40821073 0.26862954,0.26130258,0.27577711"},
    {"whisper", "audio.decode | mix_down | resample 16000 | whisper_log_mel"},
    {"wav2vec2", "audio.decode | mix_down | resample 16000 | layer_norm epsilon=1e-7"},
}};

// In the order in which they claim a name that no other step decides. Last come plain operators.
constexpr std::array<std::string_view, 5> topics{"vision", "audio", "text", "transforms", ""};

std::vector<Step> steps_of(std::string_view spec) {
  std::vector<Step> steps(1);
  bool in_word = false;
  for (size_t i = 0; i < spec.size(); ++i) {
    const char c = spec[i];
    if (c == '|') steps.emplace_back();
    const bool is_gap = c == '|' || std::isspace(static_cast<unsigned char>(c)) != 0;
    if (!is_gap && !in_word) steps.back().emplace_back();
    in_word = !is_gap;
    if (is_gap) continue;
    Word& word = steps.back().back();
    if ((c == '"' || c == '\'') && word.text.empty()) {
      const size_t end = spec.find(c, i + 1);
      require(end != spec.npos, "the chain \"{}\" has a quote that is not closed", spec);
      word.text = spec.substr(i + 1, end - i - 1);
      word.is_quoted = true;
      i = end;
    } else if (c == '=' && word.name.empty() && !word.is_quoted && steps.back().size() > 1) {
      word.name.swap(word.text);
    } else {
      word.text += c;
    }
  }
  require(std::ranges::none_of(steps, &Step::empty), "the chain \"{}\" has an empty step", spec);
  return steps;
}

std::string_view topic_of(std::string_view name) {
  return name.find('.') == name.npos ? "" : name.substr(0, name.find('.'));
}

std::string_view without_topic(std::string_view name) { return name.substr(name.find('.') + 1); }

// "center_crop" is CenterCrop, and "l2_normalize" L2Normalize.
std::string plain(std::string_view name) {
  std::string letters;
  for (const unsigned char c : name) {
    if (c != '_') letters += static_cast<char>(std::tolower(c));
  }
  return letters;
}

std::string snake_case(std::string_view name) {
  std::string text;
  for (const unsigned char c : name) {
    if (std::isupper(c) != 0 && !text.empty()) text += '_';
    text += static_cast<char>(std::tolower(c));
  }
  return text;
}

// The operators that a step may mean, by their topics.
using Meanings = std::map<std::string_view, Op>;

Meanings meanings_of(const std::string& word, const std::vector<Op>& all) {
  Meanings meanings;
  for (const Op& op : all) {
    const std::string_view name = topic_of(word).empty() ? without_topic(op.name()) : op.name();
    if (plain(name) == plain(word)) meanings.emplace(topic_of(op.name()), op);
  }
  if (!meanings.empty()) return meanings;
  std::set<std::string> known;
  for (const Op& op : all) {
    if (!topic_of(op.name()).empty()) known.insert(snake_case(without_topic(op.name())));
  }
  std::vector<std::string> names(known.begin(), known.end());
  for (const auto& [name, chain] : presets) names.emplace_back(name);
  fail("there is no such transform{}. The presets are {}, and the transforms are {}",
       suggestion(word, names),
       join(presets, ", ", [](const auto& preset) { return preset.first; }), join(known, ", "));
}

// A name that several topics have goes with the nearest step that is of one of them alone.
Op choose(const std::vector<Meanings>& steps, size_t position) {
  const Meanings& own = steps[position];
  for (size_t distance = 1; distance < steps.size(); ++distance) {
    for (const size_t other : {position - distance, position + distance}) {
      if (other >= steps.size() || steps[other].size() != 1) continue;
      const std::string_view topic = steps[other].begin()->first;
      if (!topic.empty() && own.contains(topic)) return own.at(topic);
    }
  }
  return own.at(*std::ranges::find_if(topics, [&](auto topic) { return own.contains(topic); }));
}

bool names_json(std::string_view path) { return plain(path).ends_with(".json"); }
bool names_file(std::string_view path) { return names_json(path) || plain(path).ends_with(".txt"); }

void require_allowed(Files files, const std::string& path) {
  require(files == Files::allowed, "a model's own chain may not read the file {}", path);
}

// The steps that a preset or a file stands for, or else the step itself.
std::vector<Step> expand(Step step, Files files) {
  const std::string head = step[0].text;
  for (const auto& [name, chain] : presets) {
    if (name != head) continue;
    require(step.size() == 1, "a preset takes no arguments");
    return steps_of(chain);
  }
  if (!names_file(head)) return {step};
  require_allowed(files, head);
  if (const auto chain = names_json(head) ? chain_of_preprocessor(head) : std::nullopt) {
    require(step.size() == 1, "a preprocessor's configuration takes no arguments");
    return steps_of(*chain);
  }
  step.insert(step.begin(), {"text.tokenizer"});
  return {step};
}

Op build(Op op, std::span<const Word> words, Files files) {
  if (op.is_built_from_file() && !words.empty() && words[0].name.empty()) {
    require_allowed(files, words[0].text);
    op = op.from_file(words[0].text);
    words = words.subspan(1);
  }
  return with_arguments(std::move(op), words);
}

template <class Body>
auto in_step(const Step& step, const Body& body) {
  const auto show = [](const Word& word) {
    return word.name.empty() ? word.text : word.name + "=" + word.text;
  };
  return within([&] { return fmt::format("step \"{}\"", join(step, " ", show)); }, body);
}

}  // namespace

std::vector<Op> parse_chain(std::string_view spec, Files files) {
  // A path on its own needs no quotes.
  std::error_code ignored;
  const bool is_path = names_file(spec) && std::filesystem::is_regular_file(spec, ignored);
  std::vector<Step> steps;
  for (const Step& step : is_path ? std::vector(1, Step{{std::string(spec)}}) : steps_of(spec)) {
    const std::vector<Step> expanded = in_step(step, [&] { return expand(step, files); });
    steps.insert(steps.end(), expanded.begin(), expanded.end());
  }
  constexpr size_t max_steps = 1000;
  if (steps.size() > max_steps) fail(ErrorCode::limit, "a chain may have {} steps", max_steps);

  const std::vector<Op> all = operators();
  std::vector<Meanings> meanings;
  meanings.reserve(steps.size());
  for (const Step& step : steps) {
    meanings.push_back(in_step(step, [&] { return meanings_of(step[0].text, all); }));
  }
  std::vector<Op> transforms;
  transforms.reserve(steps.size());
  for (size_t i = 0; i < steps.size(); ++i) {
    transforms.push_back(in_step(steps[i], [&] {
      return build(choose(meanings, i), std::span(steps[i]).subspan(1), files);
    }));
  }
  return transforms;
}

}  // namespace whimbrel
