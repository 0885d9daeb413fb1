#include "backends/backend.h"

#include "backends/cpu/cpu.h"
#include "backends/reference/reference.h"
#include "core/check.h"

namespace whimbrel {

std::shared_ptr<Backend> make_backend(const std::string& name, int threads) {
  if (name == "reference") return std::make_shared<ReferenceBackend>();
  if (name == "cpu") return cpu::make_backend({}, threads);
  if (name.starts_with("cpu:")) return cpu::make_backend(name.substr(4), threads);
  fail(ErrorCode::unsupported, "there is no back end \"{}\"; there are cpu and reference", name);
}

}  // namespace whimbrel
