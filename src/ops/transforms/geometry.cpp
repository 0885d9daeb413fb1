#include "ops/transforms/geometry.h"

#include <algorithm>
#include <cmath>

#include "core/check.h"

namespace whimbrel {

Type Geometry::type() { return {DType::f64, {2 + 2 + 9}}; }

Geometry Geometry::of(const Tensor& tensor) {
  require(tensor.size() == 2 || tensor.shape() == type().shape.extents(),
          "expected the geometry to be a height and a width, but found {}", Type::of(tensor));
  Geometry geometry{{tensor.number_at(0), tensor.number_at(1)}};
  require(geometry.original[0] >= 0 && geometry.original[1] >= 0,
          "the picture's height and width are negative");
  if (tensor.size() == 2) return geometry;
  geometry.size = {tensor.number_at(2), tensor.number_at(3)};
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

Geometry Geometry::then(const Size& next, const Matrix& source) const {
  Matrix product{};
  for (size_t row = 0; row < 3; ++row) {
    for (size_t column = 0; column < 3; ++column) {
      for (size_t k = 0; k < 3; ++k) {
        product[3 * row + column] += to_original[3 * row + k] * source[3 * k + column];
      }
    }
  }
  return {original, next, product};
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
