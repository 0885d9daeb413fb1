#include "support/tensors.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "core/dispatch.h"
#include "whimbrel/type.h"

namespace whimbrel::test {

Tensor random_tensor(const Extents& shape, uint32_t seed, double low, double high, DType dtype) {
  std::mt19937 engine(seed);
  std::uniform_real_distribution<double> uniform(low, high);
  Tensor result(dtype, shape);
  visit_number(dtype, [&]<class T>(T) {
    for (T& value : result.values<T>()) {
      value = static_cast<T>(is_float(dtype) ? uniform(engine) : std::floor(uniform(engine)));
    }
  });
  return result;
}

testing::AssertionResult is_close(const Tensor& actual, const Tensor& expected, double relative) {
  if (actual.dtype() != expected.dtype() || actual.shape() != expected.shape()) {
    return testing::AssertionFailure()
           << to_string(Type::of(actual)) << " instead of " << to_string(Type::of(expected));
  }
  if (expected.dtype() == DType::string) {
    return testing::AssertionResult(
        std::ranges::equal(actual.values<std::string>(), expected.values<std::string>()));
  }
  double squared_error = 0;
  double squared_norm = 0;
  for (int64_t i = 0; i < expected.size(); ++i) {
    const double got = actual.number_at(i);
    const double want = expected.number_at(i);
    const bool agree = is_float(expected.dtype()) ? std::isfinite(got) == std::isfinite(want)
                                                  : actual.integer_at(i) == expected.integer_at(i);
    if (!agree) return testing::AssertionFailure() << got << " instead of " << want << " at " << i;
    if (!std::isfinite(want)) continue;
    squared_error += std::pow(std::max(std::abs(got - want) - 1e-6, 0.0), 2);
    squared_norm += want * want;
  }
  if (std::sqrt(squared_error) <= relative * std::sqrt(squared_norm)) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure()
         << "relative error " << std::sqrt(squared_error / squared_norm);
}

std::string error_of(const std::function<void()>& body) {
  try {
    body();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

}  // namespace whimbrel::test
