#include "whimbrel/compose.h"

#include <atomic>
#include <utility>

#include "core/check.h"

namespace whimbrel {

Compose Compose::refuse_null() { fail("a transform is a null pointer"); }

namespace transforms {

Function::Function(Body body, std::optional<Type> gives)
    : body_(std::move(body)), gives_(std::move(gives)) {
  static std::atomic<int64_t> count;
  serial_ = ++count;
  require(body_ != nullptr, "a transform's function is empty");
}

Type Function::result_for(const Type& argument) const {
  if (gives_) return *gives_;
  if (!argument.shape.is_ranked()) return argument;
  return argument.with_shape(std::vector(argument.rank(), Dim::unknown()));
}

Type Function::infer(const Inputs& in) const {
  require(in[0].is_tensor(), "expected a tensor, but found {}", in[0]);
  return result_for(in[0]);
}

std::vector<Datum> Function::compute(std::span<const Datum> in) const {
  const Type promised = result_for(Type::of(in[0].tensor()));
  Tensor result = body_(in[0].tensor());
  require(static_cast<bool>(result), "the function gave no tensor");
  require(result.dtype() == promised.dtype && may_equal(result.shape(), promised.shape),
          "the function gave {} instead of {}: declare its result with `gives`", Type::of(result),
          promised);
  return {std::move(result)};
}

}  // namespace transforms
}  // namespace whimbrel
