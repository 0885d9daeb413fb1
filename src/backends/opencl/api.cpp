#include "backends/opencl/api.h"

#include <dlfcn.h>
#include <pthread.h>

#include "core/check.h"

namespace whimbrel::opencl {
namespace {

bool has_forked = false;

Api open_loader() {
  void* loader = dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_LOCAL);
  if (loader == nullptr) {
    fail(ErrorCode::unsupported,
         "there is no OpenCL loader ({}); install ocl-icd-libopencl1 and your device's driver",
         dlerror());
  }
  Api api;
  const auto find = [&]<class Function>(Function& function, const char* name) {
    function = reinterpret_cast<Function>(dlsym(loader, name));
    if (function == nullptr) fail(ErrorCode::unsupported, "the OpenCL loader lacks {}", name);
  };
#define WHIMBREL_FIND(name) find(api.name, "cl" #name);
  WHIMBREL_OPENCL_FUNCTIONS(WHIMBREL_FIND)
#undef WHIMBREL_FIND
  pthread_atfork(nullptr, nullptr, [] { has_forked = true; });
  return api;
}

}  // namespace

bool is_inherited() { return has_forked; }

const Api& cl() {
  if (has_forked) {
    fail(ErrorCode::unsupported,
         "OpenCL does not survive a fork: first use it after forking, or spawn the process");
  }
  static Api api = open_loader();  // tests replace functions, to imitate other drivers
  return api;
}

void check(cl_int status, std::string_view action) {
  switch (status) {
    case CL_SUCCESS: return;
    case CL_MEM_OBJECT_ALLOCATION_FAILURE:
    case CL_OUT_OF_HOST_MEMORY:
      fail(ErrorCode::limit, "OpenCL could not {}: out of memory", action);
    case CL_OUT_OF_RESOURCES:
      fail(ErrorCode::limit, "OpenCL could not {}: the device is out of resources", action);
    default: fail(ErrorCode::unsupported, "OpenCL could not {}: error {}", action, status);
  }
}

}  // namespace whimbrel::opencl
