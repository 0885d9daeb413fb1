#include "ops/checks.h"
#include "whimbrel/ops/numeric.h"

namespace whimbrel {
namespace {

// Element `position` of the SplitMix64 sequence with this seed. The standard library's
// distributions would differ from one platform to the next.
uint64_t split_mix(uint64_t seed, uint64_t position) {
  uint64_t z = seed + (position + 1) * 0x9e3779b97f4a7c15;
  z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
  z = (z ^ z >> 27) * 0x94d049bb133111eb;
  return z ^ z >> 31;
}

}  // namespace

Type Random::infer(const Inputs& in) {
  require_integer(in[0], "a count");
  require_one_element(in[0], "a count");
  const std::optional<std::vector<Dim>> shape = integer_list(in.descriptor(1), "a shape");
  return {DType::f64, shape ? Shape(*shape) : Shape::unranked()};
}

void Random::evaluate(InTensors in, OutTensors out) const {
  const uint64_t draw = split_mix(split_mix(seed, 0), in[0].integer_at(0));
  uint64_t position = 0;
  for (double& number : out[0].values<double>()) {
    number = (static_cast<double>(split_mix(draw, position++) >> 12) + 0.5) * 0x1p-52;
  }
}

}  // namespace whimbrel
