#pragma once

// OpenCL 1.2, opened when it is first needed, so that Whimbrel also starts on machines without it.

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

namespace whimbrel::opencl {

// clang-format off
#define WHIMBREL_OPENCL_FUNCTIONS(F)                                                           \
  F(GetPlatformIDs) F(GetPlatformInfo) F(GetDeviceIDs) F(GetDeviceInfo)                        \
  F(CreateContext) F(RetainContext) F(ReleaseContext)                                          \
  F(CreateCommandQueue) F(ReleaseCommandQueue) F(Flush) F(Finish)                              \
  F(CreateBuffer) F(RetainMemObject) F(ReleaseMemObject) F(GetMemObjectInfo)                   \
  F(CreateProgramWithSource) F(CreateProgramWithBinary) F(BuildProgram) F(ReleaseProgram)      \
  F(GetProgramInfo) F(GetProgramBuildInfo) F(CreateKernel) F(ReleaseKernel) F(SetKernelArg)    \
  F(EnqueueNDRangeKernel) F(EnqueueReadBuffer) F(EnqueueWriteBuffer) F(EnqueueCopyBuffer)      \
  F(EnqueueFillBuffer) F(EnqueueMapBuffer) F(EnqueueUnmapMemObject)                            \
  F(GetKernelWorkGroupInfo) F(GetEventProfilingInfo) F(ReleaseEvent)
// clang-format on

struct Api {
// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares the name
#define WHIMBREL_DECLARE(name) decltype(&::cl##name) name = nullptr;
  WHIMBREL_OPENCL_FUNCTIONS(WHIMBREL_DECLARE)
#undef WHIMBREL_DECLARE
};

/// Whether this process was forked after OpenCL was opened. It lacks the drivers' threads, and
/// would wait for them for ever.
bool is_inherited();

/// An error if there is no OpenCL loader, or if it is inherited.
const Api& cl();

/// An error unless `status` means success. `action` completes "OpenCL could not ...".
void check(cl_int status, std::string_view action);

struct Release {
  void operator()(auto handle) const {
    if (!is_inherited()) release(handle);
  }

  static void release(cl_context context) { cl().ReleaseContext(context); }
  static void release(cl_command_queue queue) { cl().ReleaseCommandQueue(queue); }
  static void release(cl_mem memory) { cl().ReleaseMemObject(memory); }
  static void release(cl_program program) { cl().ReleaseProgram(program); }
  static void release(cl_kernel kernel) { cl().ReleaseKernel(kernel); }
  static void release(cl_event event) { cl().ReleaseEvent(event); }
};

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release>;

/// Calls a function that gives a new object, and its status in the last argument.
auto create(std::string_view action, auto function, auto... arguments) {
  cl_int status = CL_SUCCESS;
  const auto handle = function(arguments..., &status);
  check(status, action);
  return Owned<std::remove_const_t<decltype(handle)>>(handle);
}

/// Calls one of the clGet...Info functions.
template <class T>
T query(auto function, auto... arguments) {
  constexpr std::string_view action = "answer a query";
  T result{};
  if constexpr (std::is_same_v<T, std::string>) {
    size_t size = 0;
    check(function(arguments..., 0, nullptr, &size), action);
    result.resize(size);
    check(function(arguments..., size, result.data(), nullptr), action);
    result.erase(result.find_last_not_of(std::string_view(" \n\0", 3)) + 1);
  } else {
    // NOLINTNEXTLINE(bugprone-sizeof-expression): some answers are handles
    check(function(arguments..., sizeof(T), static_cast<void*>(&result), nullptr), action);
  }
  return result;
}

}  // namespace whimbrel::opencl
