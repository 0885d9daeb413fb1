#include "core/strides.h"
#include "ops/checks.h"
#include "ops/shape/strided_copy.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel {
namespace {

constexpr int64_t max_parts = 1 << 20;

std::vector<Dim> even_extents(const Dim& whole, int64_t parts) {
  const Dim each = (whole + (parts - 1)) / parts;
  std::vector<Dim> extents(parts, each);
  extents.back() = whole - each * (parts - 1);
  require(!is_negative(extents.back()), "an extent of {} is too short for {} parts of {}", whole,
          parts, each);
  return extents;
}

}  // namespace

std::vector<Type> Split::infer(const Inputs& in) const {
  require(parts >= 1 && parts <= max_parts, "expected between 1 and {} parts, but found {}",
          max_parts, parts);
  std::vector<Type> types(parts, in[0]);
  if (!in[0].shape.is_ranked()) return types;

  const size_t along = resolve_axis(axis, in[0].rank());
  const Dim& whole = in[0].shape[along];
  const std::vector<Dim> extents =
      in.has(1) ? integer_list(in.descriptor(1), parts, "extents") : even_extents(whole, parts);
  Dim total = 0;
  for (int64_t i = 0; i < parts; ++i) {
    require(!is_negative(extents[i]), "expected extents of 0 or more, but found {}", extents[i]);
    types[i].shape[along] = extents[i];
    total = total + extents[i];
  }
  require(may_equal(total, whole), "expected extents that add up to {}, but they give {}", whole,
          total);
  return types;
}

void Split::evaluate(InTensors in, OutTensors out) const {
  const size_t along = resolve_axis(axis, in[0].rank());
  Strided from{strides_of(in[0].shape())};
  for (Tensor& part : out) {
    strided_copy(in[0], from, part);
    from.first += part.shape().product(along);
  }
}

}  // namespace whimbrel
