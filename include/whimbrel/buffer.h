#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "whimbrel/export.h"

namespace WHIMBREL_PUBLIC whimbrel {

/// A block of memory on the host. Back ends derive from it for memory on their devices.
class Buffer {
 public:
  /// Uninitialised host memory, aligned to 64 bytes.
  static std::shared_ptr<Buffer> allocate(size_t bytes);

  /// Refers to the caller's memory, and keeps `owner` alive for as long as it does.
  static std::shared_ptr<Buffer> borrow(std::span<std::byte> memory,
                                        std::shared_ptr<const void> owner = {});

  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  virtual ~Buffer();

  size_t size() const { return size_; }

  /// Null if the memory is on a device.
  std::byte* host() const { return host_; }

  virtual void read(size_t offset, std::span<std::byte> to) const;
  virtual void write(size_t offset, std::span<const std::byte> from);

 protected:
  Buffer(std::byte* host, size_t size) : host_(host), size_(size) {}

 private:
  std::byte* host_;
  size_t size_;
};

}  // namespace WHIMBREL_PUBLIC whimbrel
