#include <algorithm>

#include "whimbrel/ops/shape.h"

namespace whimbrel {

Type ShapeOf::infer(const Inputs& in) const {
  if (!in[0].shape.is_ranked()) return {DType::i64, {Dim::unknown()}};
  return {DType::i64, {Dim(std::ssize(elements(in)))}};
}

std::vector<Dim> ShapeOf::elements(const Inputs& in) const {
  const auto rank = static_cast<int64_t>(in[0].rank());
  const auto clip = [&](int64_t axis) {
    return in[0].shape.begin() + std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  return {clip(start), std::max(clip(start), clip(end))};
}

}  // namespace whimbrel
