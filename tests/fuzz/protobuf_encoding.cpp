// Protobuf without a schema: whatever parses as a message is taken for one.

#include <algorithm>

#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "fuzz/tree.h"

namespace whimbrel::fuzz {
namespace {

using enum Tree::Kind;

std::optional<Tree> decode_message(std::string_view message, int depth) try {
  const auto is_letter = [](char c) { return c >= ' ' && c <= '~'; };
  if (depth > 24 || std::ranges::all_of(message, is_letter)) return std::nullopt;
  Tree tree;
  for (protozero::pbf_reader reader(message.data(), message.size()); reader.next();) {
    const uint32_t number = reader.tag();
    Tree field;
    if (reader.wire_type() == protozero::pbf_wire_type::varint) {
      field = {.kind = integer, .integer = reader.get_int64()};
    } else if (reader.wire_type() == protozero::pbf_wire_type::fixed32) {
      field = {.kind = real, .real = reader.get_float()};
    } else if (reader.wire_type() == protozero::pbf_wire_type::length_delimited) {
      const std::string held = reader.get_string();
      field = decode_message(held, depth + 1).value_or(Tree{.kind = bytes, .bytes = held});
    } else {
      return std::nullopt;
    }
    if (number > 30) return std::nullopt;  // ONNX has none, so these are a tensor's numbers
    field.key = std::to_string(number);
    tree.children.push_back(std::move(field));
  }
  return tree;
} catch (const protozero::exception&) {
  return std::nullopt;
}

std::string encode(const Tree& tree) {
  std::string message;
  protozero::pbf_writer writer(message);
  for (const Tree& field : tree.children) {
    const uint32_t number = std::stoi(field.key);
    switch (field.kind) {
      case integer: writer.add_int64(number, field.integer); break;
      case real: writer.add_float(number, static_cast<float>(field.real)); break;
      case bytes: writer.add_bytes(number, field.bytes); break;
      default: writer.add_bytes(number, encode(field));
    }
  }
  return message;
}

}  // namespace

const Encoding protobuf_encoding{[](std::string_view file) { return decode_message(file, 0); },
                                 encode};

}  // namespace whimbrel::fuzz
