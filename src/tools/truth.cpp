#include "tools/truth.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>

#include "core/check.h"
#include "tools/lines.h"
#include "whimbrel/chain.h"

namespace whimbrel::tools {
namespace {

constexpr std::string_view separators = " \t,;";
constexpr std::string_view padding = " \t,;\"";
constexpr size_t ambiguous = SIZE_MAX;

using Index = std::map<std::string, size_t, std::less<>>;

template <class Number>
std::optional<Number> parsed(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number)
                                                                  : std::nullopt;
}

// Samples are known by their names, and by their files' names where those are unique.
Index index_of(const Samples& samples) {
  Index index;
  for (size_t i = 0; i < samples.names.size(); ++i) {
    const auto [entry, is_new] =
        index.emplace(std::filesystem::path(samples.names[i]).filename(), i);
    if (!is_new) entry->second = ambiguous;
  }
  for (size_t i = 0; i < samples.names.size(); ++i) index[samples.names[i]] = i;
  return index;
}

// Names may hold separators, so the longest one that begins the line is taken. It may stand behind
// the folder's own path.
std::optional<std::pair<size_t, std::string_view>> split(std::string_view line,
                                                         const Index& index) {
  for (size_t end = line.size(); end > 0 && end != line.npos;
       end = line.find_last_of(separators, end - 1)) {
    for (std::string_view name = trimmed(line.substr(0, end), padding);;) {
      if (const auto found = index.find(name); found != index.end()) {
        require(found->second != ambiguous, "several samples are called {}", name);
        return std::pair(found->second, trimmed(line.substr(end), padding));
      }
      const size_t slash = name.find_first_of("/\\");
      if (slash == name.npos) break;
      name.remove_prefix(slash + 1);
    }
  }
  return std::nullopt;
}

}  // namespace

Truth::Truth(const std::filesystem::path& path, const Samples& samples, const Graph& graph,
             const Judge& judge)
    : judge_(judge), question_(judge.questions()[0]) {
  require(question_.task != Purpose::embedding && question_.task != Purpose::values,
          "{}: true answers are classes, decisions or boxes, but \"{}\" is compared as {}",
          path.string(), question_.name, question_.task);
  const auto labels = graph.metadata().find(std::string(labels_key));
  if (labels != graph.metadata().end()) labels_ = lines_of(labels->second);

  const Index index = index_of(samples);
  size_t number = 0;
  for (const std::string& line : read_lines(path)) {
    ++number;
    if (trimmed(line, padding).empty()) continue;
    within([&] { return fmt::format("{}:{}", path.string(), number); },
           [&] {
             const auto parts = split(line, index);
             const bool is_header = number == 1 && line.find('.') == line.npos;
             require(parts || is_header, "\"{}\" does not begin with the name of a sample", line);
             if (parts) add(parts->first, parts->second);
           });
  }
  require(!classes_.empty() || !boxes_.empty(), "{}: it names none of the samples", path.string());
}

int64_t Truth::class_named(std::string_view text) const {
  if (const auto number = parsed<int64_t>(text); number && *number >= 0) return *number;
  const auto found = std::ranges::find(labels_, text);
  require(found != labels_.end(), "\"{}\" is neither a class's number nor one of the labels", text);
  return found - labels_.begin();
}

void Truth::add(size_t sample, std::string_view text) {
  if (question_.task != Purpose::boxes) {
    require(classes_.emplace(sample, class_named(text)).second, "the sample has an answer already");
    return;
  }
  std::vector<Detection>& boxes = boxes_[sample];
  if (text.empty()) return;
  std::array<float, 4> corners{};
  for (size_t i = corners.size(); i-- > 0;) {
    const size_t gap = text.find_last_of(separators);
    const auto number = parsed<float>(trimmed(text.substr(gap + 1), padding));
    require(number && gap != text.npos, "expected a class, then x0, y0, x1 and y1");
    corners.at(i) = *number;
    text = trimmed(text.substr(0, gap), padding);
  }
  boxes.push_back({.box = Box(corners.data(), false), .label = class_named(text)});
}

Tally Truth::measure(size_t sample, const Answer& answer) const {
  if (const auto boxes = boxes_.find(sample); boxes != boxes_.end()) {
    return tally_boxes(boxes->second, judge_.detections(question_, answer),
                       judge_.criteria().overlap);
  }
  const auto known = classes_.find(sample);
  if (known == classes_.end()) return {};
  const Tensor& result = answer[question_.outputs[0]];
  int64_t given = -1;
  if (result.dtype() != DType::f32) {
    if (result.size() > 0) given = result.integer_at(0);
  } else if (question_.task == Purpose::decisions) {
    given = std::ranges::any_of(result.values<float>(),
                                [&](float score) { return score >= judge_.criteria().threshold; });
  } else {
    const std::vector<int64_t> best = best_classes(result);
    require(best.size() == 1, "a true class needs one row of scores, but they are {}",
            result.shape());
    require(known->second < result.size(), "the true class is {}, but the model has {} classes",
            known->second, result.size());
    given = best[0];
  }
  return {.answers = 1, .lost = given != known->second ? 1.0 : 0.0};
}

}  // namespace whimbrel::tools
