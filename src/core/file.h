#pragma once

#include <cstddef>
#include <filesystem>
#include <span>

namespace whimbrel {

/// A regular file, mapped for reading. Errors name the path.
class MappedFile {
 public:
  explicit MappedFile(const std::filesystem::path& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::span<const std::byte> bytes() const { return bytes_; }

  /// Takes a part of `bytes()` out of resident memory. It stays readable.
  void release(std::span<const std::byte> part) const;

 private:
  std::span<std::byte> bytes_;
};

}  // namespace whimbrel
