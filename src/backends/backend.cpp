#include "backends/backend.h"

#include "backends/cpu/cpu.h"
#include "backends/opencl/opencl.h"
#include "backends/reference/reference.h"
#include "core/text.h"

namespace whimbrel {

std::vector<std::string> backend_names() {
#ifdef WHIMBREL_OPENCL
  return {"cpu", "opencl", "reference"};
#else
  return {"cpu", "reference"};
#endif
}

std::shared_ptr<Backend> make_backend(const std::string& name, const BackendOptions& options) {
  if (name == "reference") return std::make_shared<ReferenceBackend>();
  if (name == "cpu") return cpu::make_backend({}, options);
  if (name.starts_with("cpu:")) return cpu::make_backend(name.substr(4), options);
#ifdef WHIMBREL_OPENCL
  if (name == "opencl" || name.starts_with("opencl:")) return opencl::make_backend(name, options);
#endif
  fail(ErrorCode::unsupported, "there is no back end \"{}\"; there are {}", name,
       join(backend_names(), ", "));
}

}  // namespace whimbrel
