// Finds the machine's devices, and keeps those that are open under their back ends' names.

#include <algorithm>
#include <array>
#include <map>
#include <vector>

#include <dlfcn.h>
#include <link.h>

#include "backends/opencl/device.h"
#include "core/text.h"

namespace whimbrel::opencl {
namespace {

// A platform without devices, or a loader without platforms, answers with an error.
template <class Handle>
std::vector<Handle> list(auto function, auto... arguments) {
  cl_uint count = 0;
  if (function(arguments..., 0, nullptr, &count) != CL_SUCCESS || count == 0) return {};
  std::vector<Handle> handles(count);
  check(function(arguments..., count, handles.data(), nullptr), "list its devices");
  return handles;
}

bool is_usable(cl_device_id device) {
  const auto version = query<std::string>(cl().GetDeviceInfo, device, CL_DEVICE_VERSION);
  return version >= "OpenCL 1.2" &&
         query<cl_bool>(cl().GetDeviceInfo, device, CL_DEVICE_COMPILER_AVAILABLE) != CL_FALSE;
}

// Found once, because some drivers cannot be asked by two threads at a time.
const std::vector<cl_device_id>& device_ids() {
  static const std::vector<cl_device_id> ids = [] {
    std::vector<cl_device_id> found;
    for (cl_platform_id platform : list<cl_platform_id>(cl().GetPlatformIDs)) {
      for (cl_device_id id : list<cl_device_id>(cl().GetDeviceIDs, platform, CL_DEVICE_TYPE_ALL)) {
        if (is_usable(id)) found.push_back(id);
      }
    }
    std::ranges::stable_partition(found, [](cl_device_id id) { return describe(id).is_gpu; });
    return found;
  }();
  return ids;
}

struct Driver {
  const char* library;
  std::string_view platform;  // a part of its name
};

constexpr std::array known_drivers{Driver{"libnvidia-opencl.so.1", "NVIDIA"},
                                   Driver{"libamdocl64.so", "AMD"}, Driver{"libmali.so", "ARM"}};

std::string advice_on(const Driver& driver) {
  for (cl_platform_id platform : list<cl_platform_id>(cl().GetPlatformIDs)) {
    const auto name = query<std::string>(cl().GetPlatformInfo, platform, CL_PLATFORM_NAME);
    if (name.find(driver.platform) != std::string::npos) return {};
  }
  void* library = dlopen(driver.library, RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
  if (library == nullptr) return {};
  const link_map* loaded = nullptr;
  dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&loaded));
  const std::string path = loaded->l_name;
  dlclose(library);
  return fmt::format(
      "{}'s OpenCL driver is installed but not registered: write the line {} into "
      "/etc/OpenCL/vendors/gpu.icd, or into DIR/gpu.icd and set OCL_ICD_VENDORS=DIR",
      driver.platform, path);
}

// The bytes that a buffer covers in its parent, or else in itself.
struct Span {
  explicit Span(cl_mem memory)
      : whole(query<cl_mem>(cl().GetMemObjectInfo, memory, CL_MEM_ASSOCIATED_MEMOBJECT)),
        begin(query<size_t>(cl().GetMemObjectInfo, memory, CL_MEM_OFFSET)),
        end(begin + query<size_t>(cl().GetMemObjectInfo, memory, CL_MEM_SIZE)) {
    if (whole == nullptr) whole = memory;
  }

  bool overlaps(const Span& other) const {
    return whole == other.whole && begin < other.end && other.begin < end;
  }

  cl_mem whole;
  size_t begin;
  size_t end;
};

struct OpenDevices {
  std::mutex mutex;
  std::map<std::string, std::weak_ptr<Device>> by_name;
  std::vector<std::shared_ptr<Device>> kept;  // a context takes long to open
  // Tensors are known to overlap only if they have one Buffer.
  std::map<std::pair<const Device*, cl_mem>, std::weak_ptr<Buffer>> wrapped;
};

// It is never destroyed, because at exit a driver may be gone first.
OpenDevices& open_devices() {
  static auto* devices = new OpenDevices;
  return *devices;
}

}  // namespace

std::vector<DeviceInfo> devices() {
  std::vector<DeviceInfo> all;
  try {
    cl();
  } catch (const Error&) {
    return all;  // `advice` says why
  }
  for (cl_device_id id : device_ids()) {
    all.push_back(describe(id));
    all.back().backend = fmt::format("opencl:{}", all.size() - 1);
  }
  return all;
}

std::string advice() {
  try {
    for (const Driver& driver : known_drivers) {
      if (std::string text = advice_on(driver); !text.empty()) return text;
    }
    if (!device_ids().empty()) return {};
    return "install the OpenCL driver of your GPU, or pocl-opencl-icd to use the CPU";
  } catch (const Error& error) {
    return error.what();
  }
}

std::shared_ptr<Device> open_device(const std::string& backend) {
  const std::string name = backend == "opencl" ? "opencl:0" : backend;
  OpenDevices& open = open_devices();
  const std::scoped_lock lock(open.mutex);
  if (const auto known = open.by_name.find(name); known != open.by_name.end()) {
    if (std::shared_ptr<Device> device = known->second.lock()) return device;
  }
  if (device_ids().empty()) fail(ErrorCode::unsupported, "there is no OpenCL device; {}", advice());
  const std::vector<DeviceInfo> all = devices();
  const auto found = std::ranges::find(all, name, &DeviceInfo::backend);
  if (found == all.end()) {
    fail(ErrorCode::unsupported, "there is no OpenCL device \"{}\"; there are {}", name,
         join(all, ", ", [](const DeviceInfo& it) { return it.backend + " (" + it.name + ")"; }));
  }
  cl_device_id id = device_ids()[found - all.begin()];
  // Unless it is named, the platform is the implementation's choice.
  const std::array<cl_context_properties, 3> platform{
      CL_CONTEXT_PLATFORM, query<cl_context_properties>(cl().GetDeviceInfo, id, CL_DEVICE_PLATFORM),
      0};
  open.kept.push_back(std::make_shared<Device>(
      create("open a context", cl().CreateContext, platform.data(), 1, &id, nullptr, nullptr), id));
  open.by_name[name] = open.kept.back();
  return open.kept.back();
}

Tensor to_device(const Tensor& tensor, const std::string& backend) {
  return open_device(backend)->upload(tensor);
}

cl_mem memory_of(const Tensor& tensor) { return DeviceBuffer::of(tensor).memory(); }

size_t allocated_bytes(const std::string& backend) {
  return open_device(backend)->allocated_bytes();
}

SharedContext::SharedContext(cl_context context, cl_device_id device) {
  require(context != nullptr && device != nullptr, "expected an OpenCL context and a device");
  check(cl().RetainContext(context), "retain a context");
  device_ = std::make_shared<Device>(Owned<cl_context>(context), device);
  OpenDevices& open = open_devices();
  const std::scoped_lock lock(open.mutex);
  backend_ = fmt::format("opencl:shared{}", open.by_name.size());
  open.by_name[backend_] = device_;
}

Tensor SharedContext::wrap(cl_mem memory, DType dtype, const Extents& shape, size_t offset) const {
  require(offset % tensor_alignment == 0, "the offset {} is not a multiple of {}", offset,
          tensor_alignment);
  OpenDevices& open = open_devices();
  const std::scoped_lock lock(open.mutex);
  std::erase_if(open.wrapped, [](const auto& known) { return known.second.expired(); });
  std::weak_ptr<Buffer>& known = open.wrapped[{device_.get(), memory}];
  std::shared_ptr<Buffer> buffer = known.lock();
  if (!buffer) {
    buffer = device_->adopt(memory);
    const Span span(memory);
    for (const auto& [key, other] : open.wrapped) {
      const std::shared_ptr<Buffer> alive = other.lock();
      require(!alive || key.first != device_.get() || !span.overlaps(Span(key.second)),
              "the buffer overlaps another that is wrapped, and OpenCL leaves that undefined; "
              "wrap their parent at several offsets instead");
    }
    known = buffer;
  }
  return {dtype, shape, std::move(buffer), offset};
}

}  // namespace whimbrel::opencl
