#include "whimbrel/npy.h"

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <random>
#include <system_error>

#include "core/file.h"
#include "core/strides.h"
#include "formats/npy_header.h"
#include "formats/stored.h"

namespace whimbrel {
namespace {

namespace fs = std::filesystem;

static_assert(std::endian::native == std::endian::little);

// Copies the elements in row-major order and in the machine's byte order.
void copy_elements(const NpyHeader& header, std::string_view data, std::span<std::byte> to) {
  const size_t size = header.unit_size * header.units;
  if (header.fortran_order) {
    Extents strides = header.shape;
    for (size_t axis = 0; axis < strides.size(); ++axis) {
      strides[axis] = header.shape.product(0, axis);
    }
    for_each_index(header.shape, [&](const Extents& index, int64_t position) {
      std::memcpy(&to[position * size], &data[offset_of(index, strides) * size], size);
    });
  } else {
    std::ranges::copy(std::as_bytes(std::span(data)), to.begin());
  }
  for (size_t i = 0; header.big_endian && i < to.size(); i += header.unit_size) {
    std::ranges::reverse(to.subspan(i, header.unit_size));
  }
}

// Paths are the one converter between UTF-8 and UTF-32 that the standard has not deprecated.
template <class Text>
auto transcoded(const Text& text) {
  try {
    if constexpr (std::is_same_v<Text, std::string>) {
      return fs::path(text).u32string();
    } else {
      return fs::path(text).string();
    }
  } catch (const fs::filesystem_error&) {
    fail("a string is not valid Unicode");
  }
}

template <class Character>
void read_strings(const NpyHeader& header, std::string_view data, Tensor& tensor) {
  std::vector<Character> characters(data.size() / sizeof(Character));
  copy_elements(header, data, std::as_writable_bytes(std::span(characters)));
  const Character* next = characters.data();
  for (std::string& string : tensor.values<std::string>()) {
    std::basic_string_view<Character> text(next, header.units);
    text = text.substr(0, text.find_last_not_of(Character{}) + 1);
    string = transcoded(text);
    next += header.units;
  }
}

Tensor parse(std::string_view data) {
  const NpyHeader header = NpyHeader::take(data);
  const size_t count = byte_size(DType::u8, header.shape);
  size_t needed = 0;
  const bool overflows = __builtin_mul_overflow(count * header.unit_size, header.units, &needed);
  require(!overflows && needed == data.size(),
          "the header promises {}{}, which is {} bytes, but {} follow it", header.dtype,
          header.shape, overflows ? "too many" : std::to_string(needed), data.size());

  Tensor tensor(header.dtype, header.shape);
  if (header.dtype != DType::string) {
    copy_elements(header, data, tensor.bytes());
  } else if (header.unit_size == 1) {
    read_strings<char>(header, data, tensor);
  } else {
    read_strings<char32_t>(header, data, tensor);
  }
  return with_valid_booleans(std::move(tensor));
}

// The strings as UTF-32, each padded to `width`, which grows to fit the longest.
std::u32string padded_strings(const Tensor& tensor, size_t& width) {
  std::vector<std::u32string> strings;
  for (const std::string& string : tensor.values<std::string>()) {
    width = std::max(width, strings.emplace_back(transcoded(string)).size());
  }
  std::u32string all;
  for (const std::u32string& string : strings) all.append(string).append(width - string.size(), 0);
  return all;
}

// Where no old file is at stake it does not wait for the disk, as a job may write thousands.
void write_whole(const fs::path& path, std::string_view header, std::span<const std::byte> data) {
  if (std::error_code absent; fs::exists(path, absent)) {
    NewFile file(path);
    file.write(0, std::as_bytes(std::span(header)));
    file.write(header.size(), data);
    return file.commit();
  }
  const fs::path draft = path.parent_path() / fmt::format(".{:x}.part", std::random_device()());
  std::ofstream file(draft, std::ios::binary);
  file << header;
  file.write(reinterpret_cast<const char*>(data.data()), std::ssize(data));
  file.close();
  std::error_code error(errno, std::generic_category());
  if (file) fs::rename(draft, path, error);
  if (file && !error) return;
  std::error_code ignored;
  fs::remove(draft, ignored);
  fail(ErrorCode::io, "{}: cannot write the file: {}", path.string(), error.message());
}

}  // namespace

Tensor read_npy(const fs::path& path) {
  const MappedFile file(path);
  const std::string_view text(reinterpret_cast<const char*>(file.bytes().data()),
                              file.bytes().size());
  return within([&] { return path.string(); }, [&] { return parse(text); });
}

void write_npy(const fs::path& path, const Tensor& tensor) {
  NpyHeader header{tensor.dtype(), tensor.shape(), size_of(tensor.dtype())};
  const auto name = [&] { return path.string(); };
  const auto write = [&](std::span<const std::byte> data) {
    write_whole(path, within(name, [&] { return header.encode(); }), data);
  };
  if (tensor.dtype() != DType::string) return write(tensor.bytes());
  const std::u32string text = within(name, [&] { return padded_strings(tensor, header.units); });
  write(std::as_bytes(std::span(text)));
}

}  // namespace whimbrel
