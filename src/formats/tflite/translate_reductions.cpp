// Reductions, running totals and normalisations.

#include <algorithm>
#include <array>
#include <set>

#include "core/strides.h"
#include "formats/tflite/translation.h"
#include "whimbrel/ops/layers.h"
#include "whimbrel/ops/numeric.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel::tflite {
namespace {

// An axis may be listed twice, and no axes leave the data as it is.
template <Reduction Kind>
Results reduce(Translation& t) {
  Reduce op{.reduction = Kind, .keep_dims = t.options<schema::ReduceOptions>().keep_dims()};
  const Value x = t.input(0);
  const Value axes = t.input(1);
  const auto add = [&](const Op& reduction, Value listed) {
    if (Kind == Reduction::max || Kind == Reduction::min) return t.add(reduction, {x, listed});
    return listed ? t.compute(reduction, {t.operand(0), {listed}})
                  : t.compute(reduction, {t.operand(0)});
  };
  if (!axes.constant()) return add(WithAxes{op, true}, viewed_as(t, axes, {t.list({-1})}));

  std::set<int64_t> distinct;
  for (const int64_t axis : integers_in(axes, "axes")) {
    if (known_rank(x) > 0) distinct.insert(static_cast<int64_t>(resolve_axis(axis, known_rank(x))));
  }
  if (distinct.empty()) return t.input_like_output(0);
  op.axes = {distinct.begin(), distinct.end()};
  return add(op, {});
}

template <bool Smallest>
Results arg_extreme(Translation& t) {
  const int64_t axis = axis_in(t.input(1));
  const Value found = t.add(ArgExtreme{axis, Smallest}, {t.input(0)});
  return t.cast(t.add(Squeeze{{axis}}, {found}), t.output_dtype());
}

Results cumulative_sum(Translation& t) {
  const auto& options = t.options<schema::CumsumOptions>();
  return t.compute(Cumulative{Accumulation::sum, options.exclusive(), options.reverse()},
                   {t.operand(0), {t.input(1)}});
}

Results softmax(Translation& t) {
  const double beta = t.options<schema::SoftmaxOptions>().beta();
  QuantizedValue x = t.operand(0);
  if (x.quantization && beta > 0) {
    for (double& scale : x.quantization->scales) scale *= beta;
  } else if (beta != 1) {
    x = {t.add(Formula{Expression::input(0) * beta}, {t.real_input(0)})};
  }
  return t.compute(Softmax{}, {x});
}

Results log_softmax(Translation& t) { return t.compute(LogSoftmax{}, {t.operand(0)}); }

Results l2_normalize(Translation& t) {
  return t.compute(L2Normalize{}, {t.operand(0)}, t.options<schema::L2NormOptions>().activation());
}

Results response_norm(Translation& t) {
  const auto& options = t.options<schema::ResponseNormOptions>();
  const LocalResponseNorm op{2 * int64_t{options.radius()} + 1, options.alpha(), options.beta(),
                             options.bias(), Layout::channels_last};
  return t.compute(op, {t.operand(0)});
}

constexpr auto translators = std::to_array<Translator>({
    {"ARG_MAX", arg_extreme<false>},
    {"ARG_MIN", arg_extreme<true>},
    {"CUMSUM", cumulative_sum},
    {"L2_NORMALIZATION", l2_normalize},
    {"LOCAL_RESPONSE_NORMALIZATION", response_norm},
    {"LOG_SOFTMAX", log_softmax},
    {"MEAN", reduce<Reduction::mean>},
    {"REDUCE_ALL", reduce<Reduction::min>},
    {"REDUCE_ANY", reduce<Reduction::max>},
    {"REDUCE_MAX", reduce<Reduction::max>},
    {"REDUCE_MIN", reduce<Reduction::min>},
    {"REDUCE_PROD", reduce<Reduction::product>},
    {"SOFTMAX", softmax},
    {"SUM", reduce<Reduction::sum>},
});

}  // namespace

std::span<const Translator> reductions_translators() { return translators; }

}  // namespace whimbrel::tflite
