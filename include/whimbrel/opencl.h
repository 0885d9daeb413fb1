#pragma once

// OpenCL devices, and tensors in their memory. Handles are those of <CL/cl.h>, which this header
// does not need.

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "whimbrel/tensor.h"

// NOLINTBEGIN(bugprone-reserved-identifier)
struct _cl_context;
struct _cl_device_id;
struct _cl_mem;
// NOLINTEND(bugprone-reserved-identifier)

namespace WHIMBREL_PUBLIC whimbrel {
namespace opencl {

struct DeviceInfo {
  std::string backend;  ///< The name that picks it, such as "opencl:0".
  std::string name;
  std::string platform;
  std::string driver;
  bool is_gpu = false;
  bool has_tensor_cores = false;  ///< Of a kind that Whimbrel uses.
  size_t memory_bytes = 0;
};

/// The devices of OpenCL 1.2 or later, GPUs first. The back end "opencl" is the first of them.
std::vector<DeviceInfo> devices();

/// What keeps this machine's devices from being listed, and what to do about it. Empty if nothing.
std::string advice();

/// A copy of a tensor in a device's memory. Every model on that device can read and write it, and
/// `Tensor::clone` brings it back.
Tensor to_device(const Tensor& tensor, const std::string& backend = "opencl");

/// The buffer in which a device tensor starts at `tensor.offset()`. It is not retained.
_cl_mem* memory_of(const Tensor& tensor);

/// The size of all buffers that Whimbrel has allocated on a device and not yet freed.
size_t allocated_bytes(const std::string& backend = "opencl");

class Device;

/// Lets models run in the caller's own OpenCL context. Runs use queues of their own: finish your
/// commands on a buffer before a run. When the run returns, its commands have finished too.
class SharedContext {
 public:
  /// Retains the context, which must include the device.
  SharedContext(_cl_context* context, _cl_device_id* device);

  /// For `Options::backends`. It is valid while this object, or a model or tensor on it, lives.
  const std::string& backend() const { return backend_; }

  /// A tensor in one of the context's buffers, which it retains. `offset` is a multiple of 64.
  Tensor wrap(_cl_mem* memory, DType dtype, const Extents& shape, size_t offset = 0) const;

 private:
  std::shared_ptr<Device> device_;
  std::string backend_;
};

}  // namespace opencl
}  // namespace WHIMBREL_PUBLIC whimbrel
