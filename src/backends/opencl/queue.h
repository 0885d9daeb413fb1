#pragma once

// One context's commands. They run in order, and the host waits only for what it has to read.

#include <cstdint>
#include <memory>
#include <vector>

#include "backends/backend.h"
#include "backends/opencl/device.h"

namespace whimbrel::opencl {

class DeviceQueue final : public Queue {
 public:
  explicit DeviceQueue(std::shared_ptr<Device> device);
  ~DeviceQueue() override;

  void copy(const Tensor& from, Tensor& to) override;
  void finish() override;
  double seconds_of(const std::function<void()>& enqueue) override;

  /// An error if the tensor is on another device, or is not aligned.
  cl_mem memory_of(const Tensor& tensor) const;
  /// Where kernels report an index that is out of range, for `finish` to find.
  const Tensor& fault();
  void enqueue(cl_kernel kernel, size_t groups, size_t items);

  /// Fills the start of a tensor.
  void upload(std::span<const std::byte> from, const Tensor& to);

 private:
  void download(const Tensor& from, std::span<std::byte> to);
  std::byte* stage(size_t bytes);
  void wait();
  void raise_fault();

  std::shared_ptr<Device> device_;
  Owned<cl_command_queue> queue_;

  Owned<cl_mem> staging_;  // pinned, and mapped for as long as it lives
  std::byte* staging_start_ = nullptr;
  size_t staged_bytes_ = 0;

  Tensor fault_;
  bool may_have_fault_ = false;

  // A queue that keeps times is slower, so it stands in only while something is timed.
  Owned<cl_command_queue> timed_queue_;
  std::vector<Owned<cl_event>>* events_ = nullptr;
};

}  // namespace whimbrel::opencl
