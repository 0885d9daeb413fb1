#include "whimbrel/chain.h"

#include <charconv>
#include <iterator>
#include <sstream>
#include <string>

#include "core/text.h"
#include "whimbrel/ops/vision.h"

namespace whimbrel {

#ifdef WHIMBREL_VISION

namespace {

using Words = std::vector<std::string>;

constexpr std::string_view imagenet =
    "decode | resize 256 | center_crop 224 | to_tensor"
    "| normalize 0.485,0.456,0.406 0.229,0.224,0.225";

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (size_t start = 0; start <= text.size(); start += parts.back().size() + 1) {
    parts.push_back(text.substr(start, text.find(separator, start) - start));
  }
  return parts;
}

Words words_of(std::string_view text) {
  std::istringstream stream{std::string(text)};
  return {std::istream_iterator<std::string>(stream), {}};
}

template <class T>
T number(std::string_view text) {
  T value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  require(error == std::errc() && end == text.end(), "expected a {}number, but found \"{}\"",
          std::is_integral_v<T> ? "whole " : "", text);
  return value;
}

std::vector<double> numbers(std::string_view text) {
  std::vector<double> values;
  for (const std::string_view part : split(text, ',')) values.push_back(number<double>(part));
  return values;
}

Op parse_resize(Words words) {
  const bool cubic = words.back() == "bicubic";
  if (cubic || words.back() == "bilinear") words.pop_back();
  require(words.size() == 2 || words.size() == 3,
          "expected the shorter side, or a height and a width; then perhaps bilinear or bicubic");
  const auto filter = cubic ? vision::Interpolation::bicubic : vision::Interpolation::bilinear;
  if (words.size() == 2) return vision::Resize(number<int64_t>(words[1]), filter);
  return vision::Resize(number<int64_t>(words[1]), number<int64_t>(words[2]), filter);
}

Op parse_step(const Words& words) {
  const std::string& name = words[0];
  if (name == "resize") return parse_resize(words);
  if (name == "center_crop") {
    require(words.size() == 2 || words.size() == 3, "expected a side, or a height and a width");
    return vision::CenterCrop(number<int64_t>(words[1]), number<int64_t>(words.back()));
  }
  if (name == "normalize") {
    require(words.size() == 3,
            "expected means and standard deviations, as in \"normalize 0.5,0.5,0.5 0.2,0.2,0.2\"");
    return vision::Normalize{numbers(words[1]), numbers(words[2])};
  }
  require(name == "decode" || name == "to_tensor",
          "expected the preset imagenet alone, or steps out of decode, resize, center_crop, "
          "to_tensor and normalize with \"|\" between them");
  require(words.size() == 1, "it takes no arguments");
  return name == "decode" ? Op(vision::Decode()) : Op(vision::ToTensor());
}

}  // namespace

std::vector<Op> parse_chain(std::string_view spec) {
  if (words_of(spec) == Words{"imagenet"}) spec = imagenet;
  std::vector<Op> transforms;
  for (const std::string_view step : split(spec, '|')) {
    const Words words = words_of(step);
    require(!words.empty(), "the preprocessing \"{}\" has an empty step", spec);
    transforms.push_back(
        within([&] { return fmt::format("preprocessing step \"{}\"", join(words, " ")); },
               [&] { return parse_step(words); }));
  }
  return transforms;
}

#else

std::vector<Op> parse_chain(std::string_view spec) {
  fail(ErrorCode::unsupported, "the preprocessing \"{}\" needs a build with WHIMBREL_VISION", spec);
}

#endif

}  // namespace whimbrel
