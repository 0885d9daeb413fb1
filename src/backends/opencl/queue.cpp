#include "backends/opencl/queue.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/check.h"
#include "core/strides.h"

namespace whimbrel::opencl {
namespace {

// The host copies one piece while the device takes the one before.
constexpr size_t piece_bytes = size_t{256} << 10;
constexpr size_t staging_bytes = size_t{4} << 20;

// As gather.cl writes it.
struct Fault {
  int32_t has_happened;
  int32_t extent;
  int64_t index;
};

}  // namespace

DeviceQueue::DeviceQueue(std::shared_ptr<Device> device)
    : device_(std::move(device)), queue_(device_->open_queue()) {}

DeviceQueue::~DeviceQueue() {
  if (is_inherited()) return;
  if (staging_start_ != nullptr) {
    cl().EnqueueUnmapMemObject(queue_.get(), staging_.get(), staging_start_, 0, nullptr, nullptr);
  }
  cl().Finish(queue_.get());
}

cl_mem DeviceQueue::memory_of(const Tensor& tensor) const {
  const DeviceBuffer& buffer = DeviceBuffer::of(tensor);
  require(&buffer.device() == device_.get(), "the tensor belongs to another OpenCL context");
  require(tensor.offset() % tensor_alignment == 0,
          "a tensor on a device must start at a multiple of {} bytes", tensor_alignment);
  return buffer.memory();
}

void DeviceQueue::copy(const Tensor& from, Tensor& to) {
  if (from.size() == 0) return;
  if (from.buffer()->host() != nullptr) return upload(from.bytes(), to);
  if (to.buffer()->host() != nullptr) return download(from, to.bytes());
  check(cl().EnqueueCopyBuffer(queue_.get(), memory_of(from), memory_of(to), from.offset(),
                               to.offset(), from.byte_size(), 0, nullptr, nullptr),
        "copy a buffer");
}

std::byte* DeviceQueue::stage(size_t bytes) {
  if (staging_start_ == nullptr) {
    staging_ = create("allocate pinned memory", cl().CreateBuffer, device_->context(),
                      CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR, staging_bytes, nullptr);
    cl_int status = CL_SUCCESS;
    staging_start_ = static_cast<std::byte*>(
        cl().EnqueueMapBuffer(queue_.get(), staging_.get(), CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0,
                              staging_bytes, 0, nullptr, nullptr, &status));
    check(status, "map pinned memory");
  }
  if (staged_bytes_ + bytes > staging_bytes) wait();
  const size_t end = round_up(staged_bytes_ + bytes, tensor_alignment);
  return staging_start_ + std::exchange(staged_bytes_, end);
}

void DeviceQueue::upload(std::span<const std::byte> from, const Tensor& to) {
  for (size_t done = 0; done < from.size(); done += piece_bytes) {
    const size_t bytes = std::min(piece_bytes, from.size() - done);
    void* pinned = std::memcpy(stage(bytes), from.data() + done, bytes);
    check(cl().EnqueueWriteBuffer(queue_.get(), memory_of(to), CL_FALSE, to.offset() + done, bytes,
                                  pinned, 0, nullptr, nullptr),
          "write a buffer");
  }
}

void DeviceQueue::download(const Tensor& from, std::span<std::byte> to) {
  for (size_t done = 0; done < to.size(); done += staging_bytes) {
    const size_t bytes = std::min(staging_bytes, to.size() - done);
    std::byte* pinned = stage(bytes);
    check(cl().EnqueueReadBuffer(queue_.get(), memory_of(from), CL_FALSE, from.offset() + done,
                                 bytes, pinned, 0, nullptr, nullptr),
          "read a buffer");
    wait();
    std::memcpy(to.data() + done, pinned, bytes);
  }
  // The host must not go on with what a faulty kernel has left.
  if (std::exchange(may_have_fault_, false)) raise_fault();
}

void DeviceQueue::wait() {
  staged_bytes_ = 0;
  check(cl().Finish(queue_.get()), "finish its commands");
}

void DeviceQueue::finish() {
  if (std::exchange(may_have_fault_, false)) raise_fault();
  wait();
}

const Tensor& DeviceQueue::fault() {
  if (!fault_) fault_ = device_->upload(Tensor::zeros(DType::i32, {sizeof(Fault) / 4}));
  may_have_fault_ = true;
  return fault_;
}

void DeviceQueue::raise_fault() {
  Fault fault{};
  const auto bytes = std::as_writable_bytes(std::span(&fault, 1));
  download(fault_, bytes);
  if (fault.has_happened == 0) return;
  fault_ = {};
  fail("index {} is out of range for an extent of {}", fault.index, fault.extent);
}

void DeviceQueue::enqueue(cl_kernel kernel, size_t groups, size_t items) {
  const size_t all_items = groups * items;
  cl_event event = nullptr;
  check(cl().EnqueueNDRangeKernel(queue_.get(), kernel, 1, nullptr, &all_items, &items, 0, nullptr,
                                  events_ != nullptr ? &event : nullptr),
        "start a kernel");
  if (events_ != nullptr) events_->emplace_back(event);
}

double DeviceQueue::seconds_of(const std::function<void()>& enqueue) {
  if (!timed_queue_) timed_queue_ = device_->open_queue(CL_QUEUE_PROFILING_ENABLE);
  std::vector<Owned<cl_event>> events;
  const auto change_queue = [this](std::vector<Owned<cl_event>>* list) {
    const cl_int status = cl().Finish(queue_.get());
    std::swap(queue_, timed_queue_);
    events_ = list;
    return status;
  };
  wait();
  change_queue(&events);
  try {
    enqueue();
  } catch (...) {
    change_queue(nullptr);
    throw;
  }
  check(change_queue(nullptr), "finish its commands");
  cl_ulong nanoseconds = 0;
  for (const Owned<cl_event>& event : events) {
    nanoseconds +=
        query<cl_ulong>(cl().GetEventProfilingInfo, event.get(), CL_PROFILING_COMMAND_END) -
        query<cl_ulong>(cl().GetEventProfilingInfo, event.get(), CL_PROFILING_COMMAND_START);
  }
  return static_cast<double>(nanoseconds) * 1e-9;
}

}  // namespace whimbrel::opencl
