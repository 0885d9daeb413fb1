#include <algorithm>
#include <cmath>

#include "core/check.h"
#include "ops/checks.h"
#include "whimbrel/ops/math.h"
#include "whimbrel/ops/numeric.h"

namespace whimbrel {
namespace {

// Gaussian elimination with partial pivoting, in place.
double eliminate(double* matrix, int64_t n) {
  const auto row = [&](int64_t index) { return matrix + index * n; };
  double result = 1;
  for (int64_t k = 0; k < n; ++k) {
    int64_t pivot = k;
    for (int64_t i = k + 1; i < n; ++i) {
      if (std::abs(row(i)[k]) > std::abs(row(pivot)[k]) || std::isnan(row(i)[k])) pivot = i;
    }
    if (pivot != k) std::swap_ranges(row(k), row(k + 1), row(pivot));
    result *= pivot != k ? -row(k)[k] : row(k)[k];
    for (int64_t i = k + 1; i < n && row(k)[k] != 0; ++i) {
      const double factor = row(i)[k] / row(k)[k];
      for (int64_t j = k + 1; j < n; ++j) row(i)[j] -= factor * row(k)[j];
    }
  }
  return result;
}

Type result_of(const Type& type) {
  require_float(type, "matrices");
  require(type.is_tensor() && type.rank() >= 2 &&
              may_equal(type.shape[type.rank() - 2], type.shape.back()),
          "expected square matrices, but found {}", type);
  return type.with_shape(std::vector<Dim>(type.shape.begin(), type.shape.end() - 2));
}

}  // namespace

Type Determinant::infer(const Inputs& in) { return result_of(in[0]); }

std::vector<Datum> Determinant::compute(std::span<const Datum> in) {
  const Tensor& x = in[0].tensor();
  Tensor result(DType::f64, result_of(Type::of(x)).shape.extents());
  Tensor copy = evaluate(Cast{DType::f64}, {x})[0];
  const int64_t n = x.shape().back();
  for (int64_t i = 0; i < result.size(); ++i) {
    result.data<double>()[i] = eliminate(copy.data<double>() + i * n * n, n);
  }
  return {evaluate(Cast{x.dtype()}, {result})[0]};
}

}  // namespace whimbrel
