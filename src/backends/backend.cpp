#include "backends/backend.h"

#include "backends/reference/reference.h"
#include "core/check.h"

namespace whimbrel {

std::shared_ptr<Backend> make_backend(const std::string& name, int /*threads*/) {
  if (name == "reference" || name == "cpu") return std::make_shared<ReferenceBackend>();
  fail(ErrorCode::unsupported, "there is no back end \"{}\"; there are cpu and reference", name);
}

}  // namespace whimbrel
