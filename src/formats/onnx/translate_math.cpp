// Matrix products and reductions.

#include <array>
#include <cmath>
#include <limits>

#include "formats/onnx/translation.h"
#include "whimbrel/ops/math.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel::onnx {
namespace {

Value transposed(Translation& t, Value matrix) {
  std::vector<int64_t> perm = axes_between(0, known_rank(matrix));
  if (perm.size() < 2) return matrix;
  std::swap(perm[perm.size() - 2], perm.back());
  return t.add(Transpose{perm}, {matrix});
}

Value scaled(Translation& t, Value x, double factor) {
  if (factor == 1) return x;
  if (!is_float(x.dtype()) && (factor != std::trunc(factor) || factor < 0)) {
    refuse(fmt::format("scaling integers by {}", factor));
  }
  return t.add(Mul{}, {x, t.scalar(factor, x)});
}

Results gemm(Translation& t) {
  const Value a = t.flag("transA") ? transposed(t, t.input(0)) : t.input(0);
  const Value b = t.flag("transB") ? transposed(t, t.input(1)) : t.input(1);
  const Value c = t.optional_input(2);
  const double beta = t.number("beta", 1);
  const Value product = scaled(t, t.add(MatMul{}, {a, b}), t.number("alpha", 1));
  return c && beta != 0 ? t.add(Add{}, {product, scaled(t, c, beta)}) : product;
}

// The axes and options that all the Reduce operators share.
class Reducer {
 public:
  Reducer(Translation& t, int64_t first_opset_with_axes_input = 18)
      : t_(t), keep_dims_(t.flag("keepdims", true)) {
    if (t.opset() < first_opset_with_axes_input) {
      axes_ = t.integers("axes");
    } else {
      axes_ = t.constant_integers(1, "axes").value_or(axes_);
      skips_ = t.flag("noop_with_empty_axes") && axes_.empty();
    }
  }

  Value operator()(Reduction reduction, Value x, bool keep_dims = false) const {
    return skips_ ? x : t_.add(Reduce{reduction, axes_, keep_dims || keep_dims_}, {x});
  }

 private:
  Translation& t_;
  std::vector<int64_t> axes_;
  bool keep_dims_;
  bool skips_ = false;
};

template <Reduction Kind>
Results reduce(Translation& t) {
  return Reducer(t, Kind == Reduction::sum ? 13 : 18)(Kind, t.input(0));
}

Value sum_of_squares(Translation& t, Value x) {
  return Reducer(t)(Reduction::sum, t.add(Mul{}, {x, x}));
}

// Roots and logarithms of integers are taken in floating point.
template <Value (*Body)(Translation&, Value)>
Results in_floats(Translation& t) {
  const Value x = t.input(0);
  return t.cast(Body(t, is_float(x.dtype()) ? t.widened(x) : t.cast(x, DType::f64)), x.dtype());
}

Results reduce_sum_square(Translation& t) { return sum_of_squares(t, t.input(0)); }

Results reduce_l1(Translation& t) { return Reducer(t)(Reduction::sum, t.add(Abs{}, {t.input(0)})); }

Value l2_norm(Translation& t, Value x) { return t.add(Sqrt{}, {sum_of_squares(t, x)}); }

Value log_sum(Translation& t, Value x) { return t.add(Log{}, {Reducer(t)(Reduction::sum, x)}); }

// The maximum is taken out first, unless it is infinite, so that no exponential overflows.
Value log_sum_exp(Translation& t, Value x) {
  const Reducer reducer(t);
  const Expression peak = Expression::input(0);
  const Formula if_finite{select(abs(peak) < std::numeric_limits<double>::infinity(), peak, 0)};
  const Value shift = t.add(if_finite, {reducer(Reduction::max, x, true)});
  const Value logarithm = log_sum(t, t.add(Exp{}, {t.add(Sub{}, {x, shift})}));
  return t.add(Add{}, {logarithm, reducer(Reduction::max, shift)});
}

constexpr auto translators = std::to_array<Translator>({
    {"Gemm", gemm},
    {"MatMul", direct<MatMul>},
    {"ReduceL1", reduce_l1},
    {"ReduceL2", in_floats<l2_norm>},
    {"ReduceLogSum", in_floats<log_sum>},
    {"ReduceLogSumExp", in_floats<log_sum_exp>},
    {"ReduceMax", reduce<Reduction::max>},
    {"ReduceMean", reduce<Reduction::mean>},
    {"ReduceMin", reduce<Reduction::min>},
    {"ReduceProd", reduce<Reduction::product>},
    {"ReduceSum", reduce<Reduction::sum>},
    {"ReduceSumSquare", reduce_sum_square},
});

}  // namespace

std::span<const Translator> math_translators() { return translators; }

}  // namespace whimbrel::onnx
