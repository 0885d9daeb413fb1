// JSON, and chains of steps made of words.

#include <charconv>
#include <sstream>

#include <nlohmann/json.hpp>

#include "fuzz/tree.h"

namespace whimbrel::fuzz {
namespace {

using Json = nlohmann::ordered_json;
using enum Tree::Kind;

// Marks the integers that stand for false, true and null.
constexpr std::string_view literal = "(literal)";

Tree from_json(const Json& json) {
  if (json.is_number_integer()) return {.kind = integer, .integer = json.get<int64_t>()};
  if (json.is_number()) return {.kind = real, .real = json.get<double>()};
  if (json.is_string()) return {.kind = bytes, .bytes = json.get<std::string>()};
  if (json.is_primitive()) {
    return {.kind = integer, .integer = json.is_null() ? 2 : json == true, .bytes{literal}};
  }
  Tree tree{.kind = json.is_array() ? list : record};
  for (const auto& [key, item] : json.items()) {
    tree.children.push_back(from_json(item));
    if (json.is_object()) tree.children.back().key = key;
  }
  return tree;
}

Json to_json(const Tree& tree) {
  if (tree.kind == bytes) return tree.bytes;
  if (tree.kind == real) return tree.real;
  if (tree.bytes == literal) return tree.integer == 2 ? Json() : Json(tree.integer % 2 != 0);
  if (tree.kind == integer) return tree.integer;
  Json json = tree.kind == list ? Json::array() : Json::object();
  for (const Tree& child : tree.children) {
    (tree.kind == list ? json.emplace_back() : json[child.key]) = to_json(child);
  }
  return json;
}

std::optional<Tree> decode_json(std::string_view file) {
  const auto is_shallow = [](int depth, Json::parse_event_t, Json&) { return depth < 24; };
  const Json json = Json::parse(file, is_shallow, false);
  return json.is_discarded() ? std::nullopt : std::optional(from_json(json));
}

std::string encode_json(const Tree& tree) {
  return to_json(tree).dump(-1, ' ', false, Json::error_handler_t::replace);
}

template <class Number>
bool parse(const std::string& text, Number& number) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size();
}

// What parts a chain, a step, a word and a value.
constexpr std::string_view separators = "| =,";

Tree from_text(const std::string& text, size_t level) {
  if (level == separators.size()) {
    if (int64_t number = 0; parse(text, number)) return {.kind = integer, .integer = number};
    if (double number = 0; parse(text, number)) return {.kind = real, .real = number};
    return {.kind = bytes, .bytes = text};
  }
  Tree tree{.kind = list};
  std::istringstream parts(text);
  for (std::string part; std::getline(parts, part, separators[level]);) {
    if (part.empty()) continue;
    tree.children.push_back(from_text(part, level + 1));
    // The name of a step takes the place of another name, and not of an argument.
    if (level == 1 && tree.children.size() == 1) tree.children[0].key = "name";
  }
  return tree;
}

std::string to_text(const Tree& tree, size_t level) {
  if (tree.kind == integer) return std::to_string(tree.integer);
  if (tree.kind == real) return (std::ostringstream() << tree.real).str();
  std::string text = tree.bytes;
  for (const Tree& child : tree.children) {
    if (!text.empty()) text += separators[level];
    text += to_text(child, level + 1);
  }
  return text;
}

}  // namespace

const Encoding json_encoding{decode_json, encode_json};
const Encoding chain_encoding{
    [](std::string_view file) { return std::optional(from_text(std::string(file), 0)); },
    [](const Tree& tree) { return to_text(tree, 0); }};

}  // namespace whimbrel::fuzz
