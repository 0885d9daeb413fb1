// Convolution, pooling and softmax.

#include <array>

#include "formats/onnx/layers.h"
#include "whimbrel/ops/math.h"
#include "whimbrel/ops/regions.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel::onnx {
namespace {

Results conv(Translation& t) {
  const Conv op = read_conv(t);
  const Value x = with_rank(t, t.input(0), t.input(1).shape().rank());
  return t.add(op, {x, t.input(1), t.optional_input(2)});
}

Results average_pool(Translation& t) {
  Pool op = read_pool(t, Pooling::average);
  op.count_padding = t.flag("count_include_pad");
  return t.add(op, {t.input(0)});
}

Results max_pool(Translation& t) {
  const Pool op = read_pool(t, Pooling::max);
  const PoolIndices indices{op, t.flag("storage_order")};
  std::vector outputs{t.add(op, {t.input(0)})};
  if (wants_output(t, 1)) outputs.push_back(t.add(indices, {t.input(0)}));
  return outputs;
}

// The p-norm of input 0, where `count` times `combine` gives sums.
template <class Combine>
Value p_norm(Translation& t, double count, Combine combine) {
  const auto p = static_cast<double>(t.integer("p", 2));
  require(p > 0, "\"p\" is {}, but must be positive", p);
  const Expression x = Expression::input(0);
  const Value terms = t.add(Formula{p == 2 ? x * x : pow(abs(x), p)}, {t.widened(t.input(0))});
  const Formula root{p == 2 ? sqrt(x * count) : pow(x * count, 1 / p)};
  return t.cast(t.add(root, {combine(terms)}), t.input(0).dtype());
}

Results lp_pool(Translation& t) {
  Pool op = read_pool(t, Pooling::average);
  op.count_padding = true;
  double taps = 1;
  for (const int64_t extent : op.kernel) taps *= static_cast<double>(extent);
  return p_norm(t, taps, [&](Value terms) {
    const Value means = t.add(op, {terms});
    if (!op.ceil_mode) return means;
    // An overhang would not count towards the divisor, so it becomes padding.
    const size_t rank = op.kernel.size();
    op.ceil_mode = false;
    op.pads.resize(2 * rank);
    for (size_t axis = 0; axis < op.strides.size(); ++axis)
      op.pads[rank + axis] += op.strides[axis] - 1;
    return t.add(Slice{}, {t.add(op, {terms}), t.list(std::vector<int64_t>(rank + 2)),
                           t.add(ShapeOf{}, {means})});
  });
}

Value over_space(Translation& t, Reduction reduction, Value x) {
  if (!x.shape().is_ranked()) {
    const Value ones = t.add(Formula{Expression::input(0) * 0 + 1}, {t.add(ShapeOf{2}, {x})});
    return viewed_as(t, t.add(Reduce{reduction, {2}}, {reshape(t, x, {0, 0, -1})}),
                     {t.add(ShapeOf{0, 2}, {x}), ones});
  }
  require(known_rank(x) > 2, "the input {} has no spatial axes", x.type());
  return t.add(Reduce{reduction, axes_between(2, known_rank(x))}, {x});
}

template <Reduction Kind>
Results global_pool(Translation& t) {
  return over_space(t, Kind, t.input(0));
}

Results global_lp_pool(Translation& t) {
  return p_norm(t, 1, [&](Value terms) { return over_space(t, Reduction::sum, terms); });
}

Value softmax(Translation& t, Value x, int64_t axis) { return t.add(Softmax{axis}, {x}); }

template <Value (*Normalize)(Translation&, Value, int64_t)>
Results normalized(Translation& t) {
  return along_axis(t, Normalize);
}

Results dropout(Translation& t) {
  t.ignore("ratio");
  t.ignore("seed");
  t.optional_input(1);  // the ratio
  const std::vector<int64_t> off{0};
  if (t.constant_integers(2, "training_mode").value_or(off) != off) refuse("training mode");
  const Value x = t.input(0);
  if (!wants_output(t, 1)) return x;
  const Value kept = t.builder().scalar(1, t.opset() < 10 ? x.dtype() : DType::boolean);
  return std::vector{x, t.add(Expand{}, {kept, t.add(ShapeOf{}, {x})})};
}

constexpr auto translators = std::to_array<Translator>({
    {"AveragePool", average_pool},
    {"Conv", conv},
    {"Dropout", dropout},
    {"GlobalAveragePool", global_pool<Reduction::mean>},
    {"GlobalLpPool", global_lp_pool},
    {"GlobalMaxPool", global_pool<Reduction::max>},
    {"LogSoftmax", normalized<log_softmax>},
    {"LpPool", lp_pool},
    {"MaxPool", max_pool},
    {"Softmax", normalized<softmax>},
});

}  // namespace

std::span<const Translator> nn_translators() { return translators; }

}  // namespace whimbrel::onnx
