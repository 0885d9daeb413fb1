#pragma once

// Activation functions. Each keeps NaN.

#include <limits>
#include <numbers>

#include "whimbrel/ops/math.h"

namespace WHIMBREL_PUBLIC whimbrel {

struct Relu {
  WHIMBREL_OPERATOR(Relu)
  static Expression formula(Element x) { return maximum(x, 0); }
};

/// If the bounds cross, `high` wins.
struct Clip {
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();
  WHIMBREL_OPERATOR(Clip, low, high)
  Expression formula(Element x) const { return minimum(maximum(x, low), high); }
};

struct PRelu {
  WHIMBREL_OPERATOR(PRelu)
  static Expression formula(Element x, Element slope) { return select(x < 0, x * slope, x); }
};

struct LeakyRelu {
  double slope = 0.01;
  WHIMBREL_OPERATOR(LeakyRelu, slope)
  Expression formula(Element x) const { return PRelu::formula(x, slope); }
};

struct Elu {
  double alpha = 1;
  WHIMBREL_OPERATOR(Elu, alpha)
  Expression formula(Element x) const { return select(x < 0, alpha * (exp(x) - 1), x); }
};

struct Tanh {
  WHIMBREL_OPERATOR(Tanh)
  static Expression formula(Element x) { return tanh(x); }
};

struct Sigmoid {
  WHIMBREL_OPERATOR(Sigmoid)
  static Expression formula(Element x) { return 1 / (1 + exp(-x)); }
};

struct Softplus {
  WHIMBREL_OPERATOR(Softplus)
  // In this form the exponential cannot overflow, and a tiny result keeps its digits.
  static Expression formula(Element x) { return maximum(x, 0) + log1p(exp(-abs(x))); }
};

struct HardSigmoid {
  double alpha = 0.2;
  double beta = 0.5;
  WHIMBREL_OPERATOR(HardSigmoid, alpha, beta)
  Expression formula(Element x) const { return Clip{0, 1}.formula(x * alpha + beta); }
};

struct HardSwish {
  WHIMBREL_OPERATOR(HardSwish)
  static Expression formula(Element x) { return x * HardSigmoid{1.0 / 6, 0.5}.formula(x); }
};

struct Silu {
  WHIMBREL_OPERATOR(Silu)
  static Expression formula(Element x) { return x * Sigmoid::formula(x); }
};

/// `approximate` selects the tanh form.
struct Gelu {
  bool approximate = false;
  WHIMBREL_OPERATOR(Gelu, approximate)
  Expression formula(Element x) const {
    using std::numbers::inv_sqrtpi, std::numbers::sqrt2;
    if (approximate) return x * 0.5 * (1 + tanh(sqrt2 * inv_sqrtpi * (x + 0.044715 * x * x * x)));
    return x * 0.5 * (1 + erf(x * (1 / sqrt2)));
  }
};

}  // namespace WHIMBREL_PUBLIC whimbrel
