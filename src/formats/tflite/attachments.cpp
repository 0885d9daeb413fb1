#include "formats/tflite/attachments.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

#include "core/check.h"

namespace whimbrel::tflite {
namespace {

// One of zip's records. Its fields are named by their offsets where they are read.
class Record {
 public:
  Record(std::string_view file, size_t start) : file_(file), start_(start) {}

  std::string_view bytes(size_t offset, size_t count) const {
    require(start_ <= file_.size() && offset + count <= file_.size() - start_,
            "the archive of the model's attached files is damaged");
    return file_.substr(start_ + offset, count);
  }

  template <class T>
  size_t field(size_t offset) const {
    std::array<char, sizeof(T)> stored{};
    bytes(offset, stored.size()).copy(stored.data(), stored.size());
    return std::bit_cast<T>(stored);
  }

 private:
  std::string_view file_;
  size_t start_;
};

}  // namespace

std::string_view find_attachment(Bytes file, std::string_view name) {
  constexpr size_t end_size = 22;
  constexpr size_t entry_size = 46;
  constexpr size_t header_size = 30;
  const std::string_view text(reinterpret_cast<const char*>(file.data()), file.size());
  const size_t tail = text.size() - std::min<size_t>(text.size(), end_size + UINT16_MAX);
  const size_t found = text.substr(tail).rfind("PK\5\6");
  if (found == std::string_view::npos) return {};

  // Offsets count from the start of the archive, or from that of the file.
  const Record end(text, tail + found);
  size_t position = tail + found - end.field<uint32_t>(12);
  const size_t origin = position - end.field<uint32_t>(16);
  for (size_t left = end.field<uint16_t>(10); left > 0; --left) {
    const Record entry(text, position);
    const size_t name_size = entry.field<uint16_t>(28);
    const bool is_compressed = entry.field<uint16_t>(10) != 0;
    if (entry.bytes(entry_size, name_size) == name && !is_compressed) {
      const Record header(text, origin + entry.field<uint32_t>(42));
      return header.bytes(header_size + header.field<uint16_t>(26) + header.field<uint16_t>(28),
                          entry.field<uint32_t>(20));
    }
    position += entry_size + name_size + entry.field<uint16_t>(30) + entry.field<uint16_t>(32);
  }
  return {};
}

}  // namespace whimbrel::tflite
