// The header is a magic string, a version, a length, and a Python dict such as
// {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }

#include "formats/npy_header.h"

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <cstring>

#include "core/strides.h"
#include "core/text.h"

namespace whimbrel {
namespace {

constexpr std::string_view magic = "\x93NUMPY";

std::string_view take_bytes(std::string_view& file, size_t count) {
  require(count <= file.size(), "the .npy header is truncated");
  const std::string_view taken = file.substr(0, count);
  file.remove_prefix(count);
  return taken;
}

void skip(std::string_view& text, std::string_view characters) {
  text.remove_prefix(std::min(text.find_first_not_of(characters), text.size()));
}

int64_t take_count(std::string_view& text) {
  int64_t count = -1;
  text.remove_prefix(std::from_chars(text.begin(), text.end(), count).ptr - text.begin());
  require(count >= 0, "the .npy header is damaged: expected a size at \"{:.20}\"", text);
  return count;
}

// The dict from the start of a key's value on.
std::string_view value_of(std::string_view dict, std::string_view key) {
  const size_t position = dict.find(key);
  require(position != std::string_view::npos, "the .npy header is damaged: it has no {}", key);
  dict.remove_prefix(position + key.size());
  skip(dict, "'\"");
  skip(dict, ": ");
  return dict;
}

char kind_of(DType dtype) {
  if (dtype == DType::bf16) return 'V';
  return dtype == DType::string ? 'U' : to_string(dtype).front();
}

void parse_type(std::string_view text, NpyHeader& header) {
  skip(text, "'\"");
  const std::string_view descr = text.substr(0, text.find_first_of("'\""));
  if (descr.size() > 2 && descr.find_first_of("<>|=") == 0) {
    header.big_endian = descr[0] == '>';
    if (descr[1] == 'U' || descr[1] == 'S') {
      text.remove_prefix(2);
      header.dtype = DType::string;
      header.unit_size = descr[1] == 'U' ? 4 : 1;
      header.units = take_count(text);
      require(header.units > 0, "the .npy header is damaged: its strings have no width");
      return;
    }
    for (auto code = uint8_t{0}; code < static_cast<uint8_t>(DType::string); ++code) {
      header.dtype = static_cast<DType>(code);
      header.unit_size = size_of(header.dtype);
      const std::string name = fmt::format("{}{}", kind_of(header.dtype), header.unit_size);
      if (descr.substr(1) == name && descr != "|V2") return;
    }
  }
  fail(ErrorCode::unsupported, "expected numbers or strings, but the NumPy type is \"{:.20}\"",
       descr.starts_with('[') ? "structured" : descr);
}

Extents parse_shape(std::string_view text) {
  require(text.starts_with('('), "the .npy header is damaged: its shape is not a tuple");
  Extents shape;
  // Python 2 wrote "3L".
  for (skip(text, "( "); !text.starts_with(')'); skip(text, "L, ")) {
    shape.push_back(take_count(text));
  }
  return shape;
}

}  // namespace

NpyHeader NpyHeader::take(std::string_view& file) {
  require(file.starts_with(magic), "this is not an .npy file");
  const int version = static_cast<uint8_t>(take_bytes(file, magic.size() + 2)[magic.size()]);
  if (version < 1 || version > 3) fail(ErrorCode::unsupported, "unknown .npy version {}", version);
  uint32_t length = 0;
  const std::string_view field = take_bytes(file, version == 1 ? 2 : 4);
  std::memcpy(&length, field.data(), field.size());
  const std::string_view dict = take_bytes(file, length);

  NpyHeader header;
  parse_type(value_of(dict, "descr"), header);
  header.shape = parse_shape(value_of(dict, "shape"));
  const std::string_view order = value_of(dict, "fortran_order");
  header.fortran_order = order.starts_with("True");
  require(header.fortran_order || order.starts_with("False"),
          "the .npy header is damaged: fortran_order is neither True nor False");
  return header;
}

std::string NpyHeader::encode() const {
  std::string dict = fmt::format(
      "{{'descr': '{}{}{}', 'fortran_order': {}, 'shape': ({}{}), }}", big_endian ? '>' : '<',
      kind_of(dtype), dtype == DType::string ? units : unit_size, fortran_order ? "True" : "False",
      join(shape, ", "), shape.size() == 1 ? "," : "");
  constexpr int64_t prefix = magic.size() + 4;
  const int64_t length = round_up(prefix + std::ssize(dict) + 1, 64) - prefix;
  return fmt::format("{}\1{}{:c}{:c}{:{}}\n", magic, '\0', static_cast<char>(length % 256),
                     static_cast<char>(length / 256), dict, length - 1);
}

}  // namespace whimbrel
