// Convolution, pooling, normalisation and softmax.

#include <algorithm>
#include <array>

#include "core/strides.h"
#include "formats/onnx/layers.h"
#include "whimbrel/ops/math.h"
#include "whimbrel/ops/nn.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel::onnx {
namespace {

Results conv(Translation& t) {
  Conv op{.groups = t.integer("group", 1)};
  read_window(t, op);
  check_kernel_shape(t);
  return t.add(op, t.inputs());
}

template <Pooling Kind>
Results pool(Translation& t) {
  Pool op{.pooling = Kind,
          .kernel = t.required("kernel_shape", AttributeProto::Type::integers).integers};
  // With automatic padding, the specification gives the same extents in both modes.
  const bool is_automatic = read_window(t, op);
  op.ceil_mode = t.flag("ceil_mode") && !is_automatic;
  if (Kind == Pooling::average) op.count_padding = t.flag("count_include_pad");
  if (Kind == Pooling::max) t.ignore("storage_order");  // of the indices, which are refused
  return t.add(op, {t.input(0)});
}

template <Reduction Kind>
Results global_pool(Translation& t) {
  const Value x = t.input(0);
  require(known_rank(x) > 2, "the input {} has no spatial axes", x.type());
  return t.add(Reduce{Kind, axes_between(2, known_rank(x))}, {x});
}

Results batch_norm(Translation& t) {
  const std::vector<std::string_view>& outputs = t.node().outputs;
  const bool gives_statistics = std::ssize(outputs) - std::ranges::count(outputs, "") > 1;
  if (t.flag("training_mode") || gives_statistics) refuse("training mode");
  if (!t.flag("spatial", true)) refuse("spatial=0");
  t.ignore("momentum");
  std::vector<Value> inputs{t.input(0)};
  for (size_t i = 1; i < 5; ++i) inputs.push_back(t.cast(t.input(i), inputs[0].dtype()));
  return t.add(BatchNorm{t.number("epsilon", 1e-5F)}, inputs);
}

// Statistics are always taken in f32 or better, which is all that "stash_type" can ask of them.
double read_norm_epsilon(Translation& t) {
  const bool asks_for_f64 = to_dtype(t.integer("stash_type", 1)) == DType::f64;
  if (asks_for_f64 && t.input(0).dtype() != DType::f64) refuse("a \"stash_type\" of double");
  return t.number("epsilon", 1e-5F);
}

Results layer_norm(Translation& t) {
  return t.add(LayerNorm{t.integer("axis", -1), read_norm_epsilon(t)}, t.inputs());
}

Results rms_norm(Translation& t) {
  const Value x = t.widened(t.input(0));
  const Value scale = t.input(1);
  const auto axis = static_cast<int64_t>(resolve_axis(t.integer("axis", -1), known_rank(x)));
  const Value mean_square =
      t.add(Reduce{Reduction::mean, axes_between(axis, known_rank(x))}, {t.add(Mul{}, {x, x})});
  const Formula normalize{Expression::input(0) / sqrt(Expression::input(1) + read_norm_epsilon(t))};
  return t.add(Mul{}, {t.cast(t.add(normalize, {x, mean_square}), scale.dtype()), scale});
}

// Applies inputs 1 and 2 as a scale and a bias along axis 1.
Value scale_channels(Translation& t, Value x) {
  require(known_rank(x) > 2, "the input {} has no spatial axes", x.type());
  const Unsqueeze spread{axes_between(1, known_rank(x) - 1)};
  const Value scaled = t.add(Mul{}, {x, t.add(spread, {t.input(1)})});
  return t.add(Add{}, {scaled, t.add(spread, {t.input(2)})});
}

Results instance_norm(Translation& t) {
  return scale_channels(t, t.add(LayerNorm{2, t.number("epsilon", 1e-5F)}, {t.input(0)}));
}

// The scale and bias are per group before opset 21, and per channel from then on.
Results group_norm(Translation& t) {
  const Value x = t.input(0);
  const int64_t groups = t.integer("num_groups");
  require(groups > 0 && known_rank(x) >= 2 && may_equal(x.shape()[1] % groups, 0),
          "the channels of {} do not divide into {} groups", x.type(), groups);
  const Value grouped = t.add(Reshape{}, {x, t.list({0, groups, -1})});
  const Value normalized = t.add(LayerNorm{2, read_norm_epsilon(t)}, {grouped});
  if (t.opset() < 21) return reshape_like(t, scale_channels(t, normalized), x);
  const Value channels = t.add(Reshape{}, {reshape_like(t, normalized, x), t.list({0, 0, -1})});
  return reshape_like(t, scale_channels(t, channels), x);
}

Results lp_norm(Translation& t) {
  const Value x = t.widened(t.input(0));
  const int64_t order = t.integer("p", 2);
  require(order == 1 || order == 2, "\"p\" is {}, but must be 1 or 2", order);
  const Value terms = order == 1 ? t.add(Abs{}, {x}) : t.add(Mul{}, {x, x});
  const Value total = t.add(Reduce{Reduction::sum, {t.integer("axis", -1)}}, {terms});
  const Expression norm = order == 1 ? Expression::input(1) : sqrt(Expression::input(1));
  const Formula divide{select(equal(norm, 0), 0, Expression::input(0) / norm)};
  return t.cast(t.add(divide, {x, total}), t.input(0).dtype());
}

Value softmax(Translation& t, Value x, int64_t axis) { return t.add(Softmax{axis}, {x}); }

Value log_softmax(Translation& t, Value logits, int64_t axis) {
  const Value x = t.widened(logits);
  const Value shifted = t.add(Sub{}, {x, t.add(Reduce{Reduction::max, {axis}}, {x})});
  const Value total = t.add(Reduce{Reduction::sum, {axis}}, {t.add(Exp{}, {shifted})});
  return t.cast(t.add(Sub{}, {shifted, t.add(Log{}, {total})}), logits.dtype());
}

// Before opset 13, these work on all the axes from "axis" on, taken as one.
template <Value (*Normalize)(Translation&, Value, int64_t)>
Results along_axis(Translation& t) {
  const Value x = t.input(0);
  if (t.opset() >= 13) return Normalize(t, x, t.integer("axis", -1));
  const int64_t axis = t.integer("axis", 1);
  const Shape& shape = x.shape();
  if (shape.is_ranked() && shape.product(resolve_axis(axis, shape.rank()) + 1) == 1) {
    return Normalize(t, x, axis);
  }
  return reshape_like(t, Normalize(t, t.add(Flatten{axis}, {x}), 1), x);
}

Results dropout(Translation& t) {
  t.ignore("ratio");
  t.ignore("seed");
  t.optional_input(1);  // the ratio
  const std::vector<int64_t> off{0};
  if (t.constant_integers(2, "training_mode").value_or(off) != off) refuse("training mode");
  return t.input(0);
}

constexpr auto translators = std::to_array<Translator>({
    {"AveragePool", pool<Pooling::average>},
    {"BatchNormalization", batch_norm},
    {"Conv", conv},
    {"Dropout", dropout},
    {"GlobalAveragePool", global_pool<Reduction::mean>},
    {"GlobalMaxPool", global_pool<Reduction::max>},
    {"GroupNormalization", group_norm},
    {"InstanceNormalization", instance_norm},
    {"LayerNormalization", layer_norm},
    {"LogSoftmax", along_axis<log_softmax>},
    {"LpNormalization", lp_norm},
    {"MaxPool", pool<Pooling::max>},
    {"RMSNormalization", rms_norm},
    {"Softmax", along_axis<softmax>},
});

}  // namespace

std::span<const Translator> nn_translators() { return translators; }

}  // namespace whimbrel::onnx
