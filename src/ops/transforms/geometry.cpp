#include "ops/transforms/geometry.h"

#include <algorithm>
#include <cmath>

#include "core/check.h"

namespace whimbrel {

Type Geometry::type() { return {DType::f64, {2 + 2 + 9}}; }

Geometry Geometry::of(const Tensor& tensor) {
  require(tensor.size() == 2 || tensor.shape() == type().shape.extents(),
          "expected the geometry to be a height and a width, but found {}", Type::of(tensor));
  const auto side = [&](int64_t position) {
    const double number = tensor.number_at(position);
    require(number >= 0 && number <= INT32_MAX, "a side of a picture cannot be {}", number);
    return number;
  };
  Geometry geometry{{side(0), side(1)}};
  if (tensor.size() == 2) return geometry;
  geometry.size = {side(2), side(3)};
  for (size_t i = 0; i < geometry.to_original.size(); ++i) {
    geometry.to_original[i] = tensor.number_at(static_cast<int64_t>(4 + i));
  }
  return geometry;
}

Tensor Geometry::to_tensor() const {
  Tensor tensor(DType::f64, type().shape.extents());
  double* next = std::ranges::copy(original, tensor.data<double>()).out;
  std::ranges::copy(to_original, std::ranges::copy(size, next).out);
  return tensor;
}

Corners Geometry::in_original(const Corners& fractions) const {
  const auto [height, width] = original;
  const Matrix& m = to_original;
  Corners box{width, height, 0, 0};
  for (const double x : {fractions[0] * size[1], fractions[2] * size[1]}) {
    for (const double y : {fractions[1] * size[0], fractions[3] * size[0]}) {
      const double depth = m[6] * x + m[7] * y + m[8];
      const double left = std::clamp((m[0] * x + m[1] * y + m[2]) / depth, 0.0, width);
      const double top = std::clamp((m[3] * x + m[4] * y + m[5]) / depth, 0.0, height);
      box = {std::min(box[0], left), std::min(box[1], top), std::max(box[2], left),
             std::max(box[3], top)};
    }
  }
  return box;
}

}  // namespace whimbrel
