#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>

#include "whimbrel/buffer.h"

namespace whimbrel {

/// A file as it was at one time.
struct FileVersion {
  std::filesystem::path path;      // absolute
  std::array<int64_t, 4> stamp{};  // inode, size, and the second and nanosecond of the last write
};

/// A regular file, mapped for reading. Errors name the path.
class MappedFile {
 public:
  explicit MappedFile(const std::filesystem::path& path);
  /// An error if the file has changed since.
  explicit MappedFile(const FileVersion& version);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::span<const std::byte> bytes() const { return bytes_; }

  /// Takes a part of `bytes()` out of resident memory. It stays readable.
  void release(std::span<const std::byte> part) const;

  /// A copy of a part of `bytes()`, for a weight. It must not be changed, because a model that has
  /// freed it saves the file's bytes in its place.
  std::shared_ptr<Buffer> copy(std::span<const std::byte> part) const;

 private:
  std::optional<size_t> offset_of(std::span<const std::byte> part) const;

  std::span<std::byte> bytes_;
  std::shared_ptr<const FileVersion> version_;
};

struct FilePlace {
  std::shared_ptr<const FileVersion> file;
  size_t offset = 0;
};

/// Where the buffer's bytes came from, if `MappedFile::copy` made it.
std::optional<FilePlace> origin_of(const Buffer& buffer);

/// A buffer that only tells where the bytes of such a copy came from. It has none to read.
std::shared_ptr<Buffer> reference_to(const FilePlace& origin, size_t bytes);

/// A file that takes the place of `path` once it is whole and on the disk. Until `commit`, any old
/// file stays as it is, whatever happens. Errors name the path.
class NewFile {
 public:
  explicit NewFile(const std::filesystem::path& path);
  NewFile(const NewFile&) = delete;
  NewFile& operator=(const NewFile&) = delete;
  ~NewFile();

  void write(size_t offset, std::span<const std::byte> bytes);
  void commit();

 private:
  void check(bool succeeded) const;

  std::filesystem::path path_;
  std::filesystem::path draft_;
  int descriptor_ = -1;
};

}  // namespace whimbrel
