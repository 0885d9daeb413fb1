#include "core/file.h"

#include <algorithm>
#include <cerrno>
#include <random>
#include <system_error>
#include <tuple>
#include <utility>

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/check.h"
#include "core/pages.h"
#include "core/scope_exit.h"

namespace whimbrel {
namespace {

namespace fs = std::filesystem;

class FileCopy final : public Buffer {
 public:
  FileCopy(std::shared_ptr<Buffer> memory, FilePlace origin)
      : Buffer(memory->host(), memory->size()),
        origin(std::move(origin)),
        memory_(std::move(memory)) {}
  FileCopy(size_t bytes, FilePlace origin) : Buffer(nullptr, bytes), origin(std::move(origin)) {}

  const FilePlace origin;

 private:
  std::shared_ptr<Buffer> memory_;
};

std::error_code last_error() { return {errno, std::generic_category()}; }

}  // namespace

MappedFile::MappedFile(const fs::path& path) {
  const auto refuse = [&](const std::error_code& cause) {
    fail(ErrorCode::io, "{}: cannot read the file: {}", path.string(), cause.message());
  };
  // This refuses folders, and pipes, which opening would wait for.
  std::error_code error;
  std::ignore = fs::file_size(path, error);
  if (error) refuse(error);
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) refuse(last_error());
  const ScopeExit closing([&] { close(descriptor); });
  struct stat status{};
  if (fstat(descriptor, &status) != 0) refuse(last_error());
  version_ = std::make_shared<const FileVersion>(
      FileVersion{fs::absolute(path),
                  {static_cast<int64_t>(status.st_ino), status.st_size, status.st_mtim.tv_sec,
                   status.st_mtim.tv_nsec}});
  if (status.st_size == 0) return;
  void* start = mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (start == MAP_FAILED) refuse(last_error());
  bytes_ = {static_cast<std::byte*>(start), static_cast<size_t>(status.st_size)};
}

MappedFile::MappedFile(const FileVersion& version) : MappedFile(version.path) {
  if (version_->stamp != version.stamp) {
    fail(ErrorCode::io, "{}: the file has changed since it was read", version.path.string());
  }
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) munmap(bytes_.data(), bytes_.size());
}

std::optional<size_t> MappedFile::offset_of(std::span<const std::byte> part) const {
  // The pointers of two objects have no order, but their addresses do.
  const size_t offset =
      reinterpret_cast<uintptr_t>(part.data()) - reinterpret_cast<uintptr_t>(bytes_.data());
  if (offset >= bytes_.size() || part.size() > bytes_.size() - offset) return std::nullopt;
  return offset;
}

void MappedFile::release(std::span<const std::byte> part) const {
  const std::optional<size_t> offset = offset_of(part);
  if (!offset) return;
  const size_t into_page = *offset % static_cast<size_t>(getpagesize());
  madvise(bytes_.data() + *offset - into_page, part.size() + into_page, MADV_DONTNEED);
}

std::shared_ptr<Buffer> MappedFile::copy(std::span<const std::byte> part) const {
  // Releasing costs more than it saves, unless there is much to release.
  constexpr size_t large_file = size_t{8} << 20;
  constexpr size_t large_part = size_t{32} << 10;
  std::shared_ptr<Buffer> memory = Buffer::allocate(part.size());
  for (size_t offset = 0; offset < part.size(); offset += huge_page_bytes) {
    const std::span piece = part.subspan(offset, std::min(huge_page_bytes, part.size() - offset));
    memory->write(offset, piece);
    if (bytes_.size() >= large_file && piece.size() >= large_part) release(piece);
  }
  const std::optional<size_t> offset = offset_of(part);
  return offset ? std::make_shared<FileCopy>(std::move(memory), FilePlace{version_, *offset})
                : memory;
}

std::optional<FilePlace> origin_of(const Buffer& buffer) {
  const auto* copy = dynamic_cast<const FileCopy*>(&buffer);
  return copy != nullptr ? std::optional(copy->origin) : std::nullopt;
}

std::shared_ptr<Buffer> reference_to(const FilePlace& origin, size_t bytes) {
  return std::make_shared<FileCopy>(bytes, origin);
}

NewFile::NewFile(const fs::path& path) : path_(path) {
  std::error_code absent;
  const fs::file_status old = fs::status(path, absent);
  if (!absent && !is_regular_file(old)) {
    fail(ErrorCode::io, "{}: cannot write the file: something else has its name", path.string());
  }
  // A link stays a link, and a private file stays private.
  if (!absent) path_ = fs::canonical(path);
  draft_ = path_.parent_path() / fmt::format(".whimbrel-{:08x}.part", std::random_device()());
  const auto mode = absent ? 0666 : static_cast<mode_t>(old.permissions());
  descriptor_ = open(draft_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
  check(descriptor_ >= 0);
  if (!absent) fchmod(descriptor_, mode);
}

NewFile::~NewFile() {
  close(descriptor_);
  if (!draft_.empty()) unlink(draft_.c_str());
}

void NewFile::write(size_t offset, std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t written =
        pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    check(written > 0);
    bytes = bytes.subspan(written);
    offset += written;
  }
}

void NewFile::commit() {
  check(fsync(descriptor_) == 0 && rename(draft_.c_str(), path_.c_str()) == 0);
  draft_.clear();
}

void NewFile::check(bool succeeded) const {
  if (succeeded) return;
  fail(ErrorCode::io, "{}: cannot write the file: {}", path_.string(), last_error().message());
}

}  // namespace whimbrel
