// GELU, SiLU and HardSwish, as exporters spell them out.

#include <cmath>
#include <numbers>

#include "passes/pattern.h"
#include "passes/rewrites.h"
#include "whimbrel/ops/activation.h"

namespace whimbrel {
namespace {

using std::numbers::inv_sqrtpi, std::numbers::sqrt2;

Pattern over(const Pattern& a, double divisor) { return (a / divisor) | (a * (1 / divisor)); }

// a * b / divisor, in any order.
Pattern product_over(const Pattern& a, const Pattern& b, double divisor) {
  return over(a * b, divisor) | (over(a, divisor) * b) | (a * over(b, divisor));
}

Pattern tanh_argument(const Pattern& x) {
  const double gain = sqrt2 * inv_sqrtpi;
  const double weight = 0.044715;
  const Pattern square = (x * x) | Pattern::of<Pow>({x, 2});
  const Pattern weighted_square = (weight * square) | (weight * x * x);
  const Pattern cube = Pattern::of<Pow>({x, 3}) | (square * x);
  return (gain * (x + ((weight * cube) | (weighted_square * x)))) |
         product(gain, x, 1 + weighted_square);
}

bool is_near(double a, double b) { return std::abs(a - b) <= 1e-6 * b; }

class Activations {
 public:
  Value operator()(Builder& builder, Node node) const {
    if (!node.op().is<Mul>() && !node.op().is<Div>()) return {};
    const Match match(any_, node.output());
    // A constant of higher rank would have added axes.
    if (!match || match[x_].shape().rank() != node.output().shape().rank()) return {};
    const auto apply = [&](const Op& op) { return builder.add(op, {match[x_]}); };
    if (match[silu_]) return apply(Silu{});
    if (match[gelu_] || match[tanh_gelu_]) return apply(Gelu{.approximate = !match[gelu_]});
    return is_hard_swish(match) ? apply(HardSwish{}) : Value();
  }

 private:
  bool is_hard_swish(const Match& match) const {
    if (match[clip_]) return match.op<Clip>(clip_).low == 0 && match.op<Clip>(clip_).high == 6;
    const auto& gate = match.op<HardSigmoid>(hard_sigmoid_);
    return is_near(gate.alpha, 1.0 / 6) && is_near(gate.beta, 0.5);
  }

  Pattern x_ = Pattern::any();
  Pattern silu_ = x_ * Pattern::of<Sigmoid>({x_});
  Pattern gelu_ = product_over(x_, 1 + Pattern::of<Erf>({over(x_, sqrt2)}), 2);
  Pattern tanh_gelu_ = product_over(x_, 1 + Pattern::of<Tanh>({tanh_argument(x_)}), 2);
  Pattern hard_sigmoid_ = Pattern::of<HardSigmoid>({x_});
  Pattern clip_ = Pattern::of<Clip>({x_ + 3});
  Pattern any_ = silu_ | gelu_ | tanh_gelu_ | (x_ * hard_sigmoid_) | product_over(x_, clip_, 6);
};

}  // namespace

bool recognize_activations(Graph& graph) { return rewrite_f32_nodes(graph, Activations()); }

}  // namespace whimbrel
