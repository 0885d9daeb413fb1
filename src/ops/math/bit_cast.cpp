#include <algorithm>

#include "core/check.h"
#include "whimbrel/ops/numeric.h"

namespace whimbrel {

Type BitCast::infer(const Inputs& in) const {
  require(size_of(to) == size_of(in[0].dtype), "{} and {} differ in width", in[0].dtype, to);
  return {to, in[0].shape};
}

void BitCast::evaluate(InTensors in, OutTensors out) const {
  const std::byte highest{to == DType::boolean ? uint8_t{1} : uint8_t{255}};
  std::ranges::transform(in[0].bytes(), out[0].bytes().begin(),
                         [&](std::byte byte) { return std::min(byte, highest); });
}

}  // namespace whimbrel
