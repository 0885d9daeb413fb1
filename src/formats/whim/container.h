#pragma once

// The outside of a .whim file: a header, four sections and a checksum. See docs/format.md.

#include <array>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <vector>

#include "core/file.h"

namespace whimbrel::whim {

using Bytes = std::span<const std::byte>;

/// Of each section, and of each weight within one.
inline constexpr size_t alignment = 64;

enum class Section : uint8_t { graph, weights, packed_index, packed_weights };
using SectionSizes = std::array<uint64_t, 4>;

bool is_whim(Bytes contents);

/// A whole and undamaged file. It is the buffer of the constants that are read from it.
class File final : public Buffer {
 public:
  static std::shared_ptr<File> map(const std::filesystem::path& path);
  static std::shared_ptr<File> copy(Bytes contents);
  /// One of the two holds the bytes.
  File(std::unique_ptr<MappedFile> mapping, std::shared_ptr<Buffer> memory);

  Bytes section(Section which) const { return sections_[static_cast<size_t>(which)]; }
  /// An error unless the part lies in the section, and is aligned.
  Bytes part(Section which, uint64_t offset, uint64_t size) const;
  /// Takes a part out of resident memory, if the file is mapped. It stays readable.
  void release(Bytes part) const;

 private:
  void verify();

  std::unique_ptr<MappedFile> mapping_;
  std::shared_ptr<Buffer> memory_;
  std::array<Bytes, 4> sections_;
};

/// Writes a file from its start to its end.
class FileWriter {
 public:
  FileWriter(const std::filesystem::path& path, const SectionSizes& sizes);

  /// Parts come in the order of the file. What lies between them is zero.
  void put(Section section, uint64_t offset, Bytes bytes);
  /// Only now does the file take the place of the old one.
  void commit();

 private:
  void pad_to(uint64_t position);
  void append(Bytes bytes);
  void flush();

  NewFile file_;
  std::array<uint64_t, 5> starts_{};  // of the sections, and the file's size
  uint64_t position_;
  std::vector<std::byte> piece_;
  std::vector<uint64_t> piece_hashes_;
};

}  // namespace whimbrel::whim
