#pragma once

// One OpenCL device in one context, with its limits, its buffers and the programs built for it.

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>

#include "backends/opencl/api.h"
#include "whimbrel/opencl.h"

namespace whimbrel::opencl {

/// Kernels move at most this many bytes at once, so every tensor starts at a multiple of it.
inline constexpr size_t tensor_alignment = 64;

struct Limits {
  explicit Limits(cl_device_id device);

  int64_t compute_units;
  int64_t group_items;
  int64_t local_bytes;
  size_t largest_buffer;
  bool has_f64;
  bool divides_exactly;
  bool has_own_memory;
  bool has_wgmma;  ///< The joint products of kernels/tile_hopper.cl.
};

/// A built program, and its one kernel. The lock covers setting arguments and enqueueing.
struct Program {
  Owned<cl_program> program;
  Owned<cl_kernel> kernel;
  int64_t group_items = 0;  ///< Fewer than the device's, if the kernel needs many registers.
  std::mutex mutex;
};

DeviceInfo describe(cl_device_id device);

class Device : public std::enable_shared_from_this<Device> {
 public:
  Device(Owned<cl_context> context, cl_device_id id);

  const DeviceInfo info;
  const Limits limits;

  cl_device_id id() const { return id_; }
  cl_context context() const { return context_.get(); }
  /// The device and its driver, for keys of the disk cache.
  std::string identity() const;
  Owned<cl_command_queue> open_queue(cl_command_queue_properties properties = 0) const;

  std::shared_ptr<Buffer> allocate(size_t bytes);
  /// Retains a buffer of the caller's.
  std::shared_ptr<Buffer> adopt(cl_mem memory);
  Tensor upload(const Tensor& tensor);
  size_t allocated_bytes() const { return allocated_bytes_; }

  /// Takes the program from those in use, or from the disk cache, if it can.
  std::shared_ptr<Program> build(const std::string& source, const std::string& options,
                                 const std::string& entry);

 private:
  friend class DeviceBuffer;

  Owned<cl_program> from_binary(const std::string& binary, const std::string& options) const;
  Owned<cl_program> from_source(const std::string& source, const std::string& options) const;

  Owned<cl_context> context_;
  cl_device_id id_;
  Owned<cl_command_queue> transfers_;  // for what happens outside runs, always blocking
  std::atomic<size_t> allocated_bytes_ = 0;
  std::mutex programs_mutex_;
  std::unordered_map<std::string, std::weak_ptr<Program>> programs_;
};

class DeviceBuffer final : public Buffer {
 public:
  DeviceBuffer(std::shared_ptr<Device> device, Owned<cl_mem> memory, size_t bytes, bool is_ours);
  ~DeviceBuffer() override;

  /// An error if the tensor is not on an OpenCL device.
  static const DeviceBuffer& of(const Tensor& tensor);

  const Device& device() const { return *device_; }
  cl_mem memory() const { return memory_.get(); }
  bool is_read_only() const { return is_read_only_; }
  void read(size_t offset, std::span<std::byte> to) const override;
  void write(size_t offset, std::span<const std::byte> from) override;

 private:
  std::shared_ptr<Device> device_;
  Owned<cl_mem> memory_;
  size_t counted_bytes_;
  bool is_read_only_;  // for kernels
};

/// "opencl", "opencl:N" or the name of a SharedContext. An error if there is no such device.
std::shared_ptr<Device> open_device(const std::string& backend);

}  // namespace whimbrel::opencl
