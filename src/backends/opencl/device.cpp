#include "backends/opencl/device.h"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include <CL/cl_ext.h>

#include "backends/opencl/disk_cache.h"
#include "core/check.h"

namespace whimbrel::opencl {
namespace {

template <class T>
T property(cl_device_id device, cl_device_info name) {
  return query<T>(cl().GetDeviceInfo, device, name);
}

bool has_extension(cl_device_id device, std::string_view name) {
  return property<std::string>(device, CL_DEVICE_EXTENSIONS).find(name) != std::string::npos;
}

bool has_flag(cl_mem memory, cl_mem_flags flag) {
  return (query<cl_mem_flags>(cl().GetMemObjectInfo, memory, CL_MEM_FLAGS) & flag) != 0;
}

std::string platform_of(cl_device_id device) {
  return query<std::string>(cl().GetPlatformInfo,
                            property<cl_platform_id>(device, CL_DEVICE_PLATFORM), CL_PLATFORM_NAME);
}

int64_t most_items_in_a_row(cl_device_id device) {
  return static_cast<int64_t>(
      std::min(property<size_t>(device, CL_DEVICE_MAX_WORK_GROUP_SIZE),
               property<std::array<size_t, 8>>(device, CL_DEVICE_MAX_WORK_ITEM_SIZES)[0]));
}

// 0 unless the compiler is NVIDIA's own, which alone takes inline PTX.
cl_uint compute_capability(cl_device_id device) {
  if (!platform_of(device).starts_with("NVIDIA") ||
      !has_extension(device, "cl_nv_device_attribute_query")) {
    return 0;
  }
  return 10 * property<cl_uint>(device, CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV) +
         property<cl_uint>(device, CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV);
}

// Older drivers have not been tried with a kernel that changes its target.
bool takes_wgmma(cl_device_id device) {
  return compute_capability(device) == 90 &&
         std::stoi(property<std::string>(device, CL_DRIVER_VERSION)) >= 580;
}

// Empty if the context has several devices, whose binaries would have to be told apart.
std::string binary_of(cl_program program) {
  if (query<cl_uint>(cl().GetProgramInfo, program, CL_PROGRAM_NUM_DEVICES) != 1) return {};
  std::string binary(query<size_t>(cl().GetProgramInfo, program, CL_PROGRAM_BINARY_SIZES), '\0');
  std::array targets{binary.data()};
  check(cl().GetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof targets,
                            static_cast<void*>(targets.data()), nullptr),
        "give a program's binary");
  return binary;
}

}  // namespace

Limits::Limits(cl_device_id device)
    : compute_units(property<cl_uint>(device, CL_DEVICE_MAX_COMPUTE_UNITS)),
      group_items(most_items_in_a_row(device)),
      local_bytes(static_cast<int64_t>(property<cl_ulong>(device, CL_DEVICE_LOCAL_MEM_SIZE))),
      largest_buffer(property<cl_ulong>(device, CL_DEVICE_MAX_MEM_ALLOC_SIZE)),
      has_f64(has_extension(device, "cl_khr_fp64")),
      divides_exactly((property<cl_device_fp_config>(device, CL_DEVICE_SINGLE_FP_CONFIG) &
                       CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0),
      has_own_memory(property<cl_bool>(device, CL_DEVICE_HOST_UNIFIED_MEMORY) == CL_FALSE),
      has_wgmma(takes_wgmma(device)) {}

DeviceInfo describe(cl_device_id device) {
  return {.backend = {},
          .name = property<std::string>(device, CL_DEVICE_NAME),
          .platform = platform_of(device),
          .driver = property<std::string>(device, CL_DRIVER_VERSION),
          .is_gpu = (property<cl_device_type>(device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU) != 0,
          .has_tensor_cores = compute_capability(device) >= 80,
          .memory_bytes = property<cl_ulong>(device, CL_DEVICE_GLOBAL_MEM_SIZE)};
}

Device::Device(Owned<cl_context> context, cl_device_id id)
    : info(describe(id)),
      limits(id),
      context_(std::move(context)),
      id_(id),
      transfers_(open_queue()) {
  const size_t alignment = property<cl_uint>(id, CL_DEVICE_MEM_BASE_ADDR_ALIGN) / 8;
  if (limits.group_items < 32 || limits.local_bytes < 16384 || alignment < tensor_alignment) {
    fail(ErrorCode::unsupported,
         "{} has work-groups of {} items, {} bytes of local memory and buffers aligned to {} "
         "bytes; Whimbrel needs 32, 16384 and {}",
         info.name, limits.group_items, limits.local_bytes, alignment, tensor_alignment);
  }
}

std::string Device::identity() const {
  return fmt::format("{}\n{}\n{}\n", info.platform, info.name, info.driver);
}

Owned<cl_command_queue> Device::open_queue(cl_command_queue_properties properties) const {
  return create("open a queue", cl().CreateCommandQueue, context(), id_, properties);
}

std::shared_ptr<Buffer> Device::allocate(size_t bytes) {
  // Drivers allocate lazily, and some do not survive finding out later that they cannot.
  if (bytes > limits.largest_buffer || allocated_bytes_ + bytes > info.memory_bytes) {
    fail(ErrorCode::limit,
         "{} is out of memory for {} bytes: it has {}, of which {} are in use, and allows {} in "
         "one buffer",
         info.name, bytes, info.memory_bytes, allocated_bytes(), limits.largest_buffer);
  }
  Owned<cl_mem> memory = create("allocate a buffer", cl().CreateBuffer, context(),
                                CL_MEM_READ_WRITE, std::max(bytes, tensor_alignment), nullptr);
  return std::make_shared<DeviceBuffer>(shared_from_this(), std::move(memory), bytes, true);
}

std::shared_ptr<Buffer> Device::adopt(cl_mem memory) {
  require(memory != nullptr &&
              query<cl_context>(cl().GetMemObjectInfo, memory, CL_MEM_CONTEXT) == context(),
          "the buffer does not belong to this OpenCL context");
  require(!has_flag(memory, CL_MEM_WRITE_ONLY),
          "the buffer cannot be CL_MEM_WRITE_ONLY, because kernels read outputs too");
  // A device may work in such memory itself, with accesses that must be aligned.
  require(query<uintptr_t>(cl().GetMemObjectInfo, memory, CL_MEM_HOST_PTR) % tensor_alignment == 0,
          "the buffer's host memory must start at a multiple of {} bytes", tensor_alignment);
  const auto bytes = query<size_t>(cl().GetMemObjectInfo, memory, CL_MEM_SIZE);
  check(cl().RetainMemObject(memory), "retain a buffer");
  return std::make_shared<DeviceBuffer>(shared_from_this(), Owned<cl_mem>(memory), bytes, false);
}

Tensor Device::upload(const Tensor& tensor) {
  require(tensor && tensor.dtype() != DType::string, "only numbers can be put on a device");
  const Tensor on_host = tensor.buffer()->host() != nullptr ? tensor : tensor.clone();
  Tensor copy(tensor.dtype(), tensor.shape(), allocate(tensor.byte_size()));
  copy.buffer()->write(0, on_host.bytes());
  return copy;
}

Owned<cl_program> Device::from_binary(const std::string& binary, const std::string& options) const {
  const size_t size = binary.size();
  const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
  Owned<cl_program> program(
      cl().CreateProgramWithBinary(context(), 1, &id_, &size, &bytes, nullptr, nullptr));
  const bool is_built = program && cl().BuildProgram(program.get(), 1, &id_, options.c_str(),
                                                     nullptr, nullptr) == CL_SUCCESS;
  return is_built ? std::move(program) : nullptr;
}

Owned<cl_program> Device::from_source(const std::string& source, const std::string& options) const {
  const char* text = source.c_str();
  Owned<cl_program> program =
      create("create a program", cl().CreateProgramWithSource, context(), 1, &text, nullptr);
  const cl_int status =
      cl().BuildProgram(program.get(), 1, &id_, options.c_str(), nullptr, nullptr);
  if (status == CL_BUILD_PROGRAM_FAILURE) {
    const auto log =
        query<std::string>(cl().GetProgramBuildInfo, program.get(), id_, CL_PROGRAM_BUILD_LOG);
    fail(ErrorCode::unsupported, "the compiler of {} refused a kernel: {:.2000}", info.name, log);
  }
  check(status, "build a program");
  return program;
}

std::shared_ptr<Program> Device::build(const std::string& source, const std::string& options,
                                       const std::string& entry) {
  const std::string key = identity() + options + '\n' + source;
  const std::scoped_lock lock(programs_mutex_);
  std::erase_if(programs_, [](const auto& known) { return known.second.expired(); });
  if (std::shared_ptr<Program> in_use = programs_[key].lock()) return in_use;

  auto built = std::make_shared<Program>();
  if (const auto binary = load_cached(key)) built->program = from_binary(*binary, options);
  if (!built->program) {
    built->program = from_source(source, options);
    const std::string binary = binary_of(built->program.get());
    if (!binary.empty()) store_cached(key, binary);
  }
  built->kernel = create("create a kernel", cl().CreateKernel, built->program.get(), entry.c_str());
  built->group_items = static_cast<int64_t>(query<size_t>(
      cl().GetKernelWorkGroupInfo, built->kernel.get(), id_, CL_KERNEL_WORK_GROUP_SIZE));
  programs_[key] = built;
  return built;
}

DeviceBuffer::DeviceBuffer(std::shared_ptr<Device> device, Owned<cl_mem> memory, size_t bytes,
                           bool is_ours)
    : Buffer(nullptr, bytes),
      device_(std::move(device)),
      memory_(std::move(memory)),
      counted_bytes_(is_ours ? bytes : 0),
      is_read_only_(has_flag(memory_.get(), CL_MEM_READ_ONLY)) {
  device_->allocated_bytes_ += counted_bytes_;
}

DeviceBuffer::~DeviceBuffer() { device_->allocated_bytes_ -= counted_bytes_; }

const DeviceBuffer& DeviceBuffer::of(const Tensor& tensor) {
  const auto* buffer = dynamic_cast<const DeviceBuffer*>(tensor.buffer().get());
  require(buffer != nullptr, "the tensor is not on an OpenCL device");
  return *buffer;
}

void DeviceBuffer::read(size_t offset, std::span<std::byte> to) const {
  if (to.empty()) return;
  check(cl().EnqueueReadBuffer(device_->transfers_.get(), memory(), CL_TRUE, offset, to.size(),
                               to.data(), 0, nullptr, nullptr),
        "read a buffer");
}

// A blocking write may return before other queues can see it.
void DeviceBuffer::write(size_t offset, std::span<const std::byte> from) {
  if (from.empty()) return;
  check(cl().EnqueueWriteBuffer(device_->transfers_.get(), memory(), CL_FALSE, offset, from.size(),
                                from.data(), 0, nullptr, nullptr),
        "write a buffer");
  check(cl().Finish(device_->transfers_.get()), "write a buffer");
}

}  // namespace whimbrel::opencl
