#include "core/file.h"

#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include <sys/mman.h>
#include <unistd.h>

#include "core/check.h"

namespace whimbrel {

MappedFile::MappedFile(const std::filesystem::path& path) {
  const auto refuse = [&](const std::error_code& cause) {
    fail(ErrorCode::io, "{}: cannot read the file: {}", path.string(), cause.message());
  };
  std::error_code error;
  const size_t size = std::filesystem::file_size(path, error);
  if (error) refuse(error);
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "rbe"), std::fclose);
  if (!file) refuse({errno, std::generic_category()});
  if (size == 0) return;
  void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, fileno(file.get()), 0);
  if (start == MAP_FAILED) refuse({errno, std::generic_category()});
  bytes_ = {static_cast<std::byte*>(start), size};
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) munmap(bytes_.data(), bytes_.size());
}

void MappedFile::release(std::span<const std::byte> part) const {
  // The pointers of two objects have no order, but their addresses do.
  const size_t offset =
      reinterpret_cast<uintptr_t>(part.data()) - reinterpret_cast<uintptr_t>(bytes_.data());
  if (offset >= bytes_.size() || part.size() > bytes_.size() - offset) return;
  const size_t into_page = offset % static_cast<size_t>(getpagesize());
  madvise(bytes_.data() + offset - into_page, part.size() + into_page, MADV_DONTNEED);
}

}  // namespace whimbrel
