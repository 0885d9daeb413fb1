#include "core/check.h"
#include "whimbrel/ops/control.h"

namespace whimbrel {

Type HasValue::infer(const Inputs& /*in*/) { return {DType::boolean}; }

std::vector<Datum> HasValue::compute(std::span<const Datum> in) {
  return {Tensor::scalar(!in[0].empty())};
}

Type GetValue::infer(const Inputs& in) { return {in[0].dtype, in[0].shape, in[0].kind}; }

std::vector<Datum> GetValue::compute(std::span<const Datum> in) {
  require(!in[0].empty(), "the optional is empty");
  return {in[0]};
}

}  // namespace whimbrel
