#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include <gtest/gtest.h>

#include "whimbrel/tensor.h"

namespace whimbrel::test {

/// Uniform in [low, high), and the same for the same seed.
Tensor random_tensor(const Extents& shape, uint32_t seed, double low = -1, double high = 1,
                     DType dtype = DType::f32);

/// The promise on accuracy: equal types, equal integers, and floats within `relative` in L2 plus
/// 1e-6 an element. Where `expected` is not finite, `actual` must not be either.
testing::AssertionResult is_close(const Tensor& actual, const Tensor& expected,
                                  double relative = 1e-4);

/// The message of the Error that `body` throws, or "no error".
std::string error_of(const std::function<void()>& body);

}  // namespace whimbrel::test
