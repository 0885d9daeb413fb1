// Reductions and running totals.

#include <array>
#include <limits>

#include "formats/onnx/idioms.h"
#include "whimbrel/ops/numeric.h"

namespace whimbrel::onnx {
namespace {

// The axes and options that all the Reduce operators share.
class Reducer {
 public:
  Reducer(Translation& t, int64_t first_opset_with_axes_input = 18)
      : t_(t), keep_dims_(t.flag("keepdims", true)) {
    if (t.opset() < first_opset_with_axes_input) {
      axes_ = t.list(t.integers("axes"));
    } else {
      axes_ = t.optional_input(1);
      skip_if_empty_ = t.flag("noop_with_empty_axes");
    }
  }

  Value operator()(Reduction reduction, Value x, bool keep_dims = false) const {
    const Reduce op{.reduction = reduction, .keep_dims = keep_dims || keep_dims_};
    return add_with_axes(t_, {op, skip_if_empty_}, {x}, axes_);
  }

 private:
  Translation& t_;
  Value axes_;
  bool keep_dims_;
  bool skip_if_empty_ = false;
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

template <Accumulation Kind>
Results cumulative(Translation& t) {
  return t.add(Cumulative{Kind, t.flag("exclusive"), t.flag("reverse")}, t.inputs());
}

Results log_cum_sum_exp(Translation& t) {
  return t.add(Cumulative{Accumulation::log_sum_exp}, {t.input(0), t.list({t.integer("axis", 0)})});
}

constexpr auto translators = std::to_array<Translator>({
    {"CumProd", cumulative<Accumulation::product>},
    {"CumSum", cumulative<Accumulation::sum>},
    {"LogCumSumExp", log_cum_sum_exp},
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

std::span<const Translator> reductions_translators() { return translators; }

}  // namespace whimbrel::onnx
