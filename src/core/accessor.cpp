#include "whimbrel/accessor.h"

#include "core/check.h"

namespace whimbrel {

bool Accessor::operator()(const Tensor& tensor) const {
  if (!access || !tensor) return false;
  const bool is_staged = needs_data && tensor.buffer()->host() == nullptr;
  const Tensor mapped = is_staged ? tensor.clone() : tensor;
  Tensor passed = mapped;
  const bool goes_on = access(passed);
  require(passed.buffer() == mapped.buffer(),
          "an accessor must write into the tensor that it is given, not assign another to it");
  if (is_staged) tensor.buffer()->write(tensor.offset(), mapped.bytes());
  return goes_on;
}

}  // namespace whimbrel
