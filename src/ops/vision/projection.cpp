#include "ops/vision/projection.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/text.h"

namespace whimbrel::vision {
namespace {

bool is_finite(std::span<const double> numbers) {
  return std::ranges::all_of(numbers, [](double x) { return std::isfinite(x); });
}

void check_numbers(const std::vector<double>& numbers, size_t count, std::string_view what) {
  require(numbers.size() == count && is_finite(numbers),
          "expected {} finite numbers for {}, but found {}", count, what, join(numbers, ","));
}

Matrix inverse(const Matrix& m, std::string_view flaw) {
  const auto at = [&](size_t row, size_t column) { return m[row % 3 * 3 + column % 3]; };
  const auto cofactor = [&](size_t r, size_t c) {
    return at(r + 1, c + 1) * at(r + 2, c + 2) - at(r + 1, c + 2) * at(r + 2, c + 1);
  };
  const double determinant = m[6] * cofactor(2, 0) + m[7] * cofactor(2, 1) + m[8] * cofactor(2, 2);
  Matrix result;
  for (size_t i = 0; i < result.size(); ++i) result[i] = cofactor(i % 3, i / 3) / determinant;
  constexpr double largest = 1e100;  // so that sums over any picture stay finite
  require(std::isfinite(determinant) &&
              std::ranges::all_of(result, [](double x) { return std::abs(x) < largest; }),
          "{}", flaw);
  return result;
}

constexpr std::string_view in_line = "three of the four points lie on one line";

// Takes (1,0,0), (0,1,0), (0,0,1) and (1,1,1) to four points.
Matrix basis_to(const std::vector<double>& p) {
  const Matrix corners{p[0], p[2], p[4], p[1], p[3], p[5], 1, 1, 1};
  const Matrix last = inverse(corners, in_line) * Matrix{p[6], 0, 0, p[7], 0, 0, 1, 0, 0};
  require(std::min({std::abs(last[0]), std::abs(last[3]), std::abs(last[6])}) > 1e-12, "{}",
          in_line);
  return corners * Matrix{last[0], 0, 0, 0, last[3], 0, 0, 0, last[6]};
}

template <class Warp>
WarpPerspective with_matrix(const Warp& op, const Matrix& m) {
  return {{m.begin(), m.end()}, op.size, op.interpolation, op.convention, op.fill};
}

}  // namespace

Matrix operator*(const Matrix& a, const Matrix& b) {
  Matrix product{};
  for (size_t i = 0; i < product.size(); ++i) {
    for (size_t k = 0; k < 3; ++k) product[i] += a[i / 3 * 3 + k] * b[3 * k + i % 3];
  }
  return product;
}

std::optional<WarpPerspective> as_warp_perspective(const Op& op) {
  if (const auto* warp = op.as<WarpPerspective>()) return *warp;
  if (const auto* affine = op.as<WarpAffine>()) {
    const std::vector<double>& m = affine->matrix;
    check_numbers(m, 6, "the matrix");
    return with_matrix(*affine, {m[0], m[1], m[2], m[3], m[4], m[5], 0, 0, 1});
  }
  if (const auto* points = op.as<Perspective>()) {
    check_numbers(points->start, 8, "the start points");
    check_numbers(points->end, 8, "the end points");
    return with_matrix(*points, basis_to(points->end) * inverse(basis_to(points->start), in_line));
  }
  return std::nullopt;
}

Projection::Projection(const WarpPerspective& op, Size input)
    : output(op.size.empty() ? input : size_of(op.size)) {
  require(op.matrix.size() == 9 && is_finite(op.matrix),
          "expected 9 finite numbers for the matrix");
  Matrix forward;
  std::ranges::copy(op.matrix, forward.begin());
  to_input = inverse(forward, "the matrix has no inverse");
  if (op.convention == Convention::opencv) {
    to_input = translation(0.5, 0.5) * to_input * translation(-0.5, -0.5);
  }
}

Projection::Projection(const Rotate& op, Size input) : output(input) {
  require(std::isfinite(op.degrees), "the angle {} is not finite", op.degrees);
  const double radians = std::fmod(op.degrees, 360) * std::numbers::pi / 180;
  const bool is_square = std::fmod(op.degrees, 90) == 0;
  const double cos = is_square ? std::round(std::cos(radians)) : std::cos(radians);
  const double sin = is_square ? std::round(std::sin(radians)) : std::sin(radians);
  if (op.expand) {
    // As in Pillow, the output grows by whole pixels on either side.
    const auto side = [&](int64_t own, int64_t other) -> int64_t {
      const double span = std::abs(cos) * own + std::abs(sin) * other;
      return is_square ? span : own + 2 * std::ceil((span - own) / 2);
    };
    output = {side(input.height, input.width), side(input.width, input.height)};
    check_size(output.height, output.width);
  }
  to_input = translation(input.width / 2.0, input.height / 2.0) *
             Matrix{cos, -sin, 0, sin, cos, 0, 0, 0, 1} *
             translation(-output.width / 2.0, -output.height / 2.0);
}

}  // namespace whimbrel::vision
