// Normalisation.

#include <algorithm>
#include <array>

#include "core/strides.h"
#include "formats/onnx/layers.h"
#include "formats/onnx/norms.h"
#include "whimbrel/ops/layers.h"
#include "whimbrel/ops/math.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel::onnx {
namespace {

struct Moments {
  Moments(Translation& t, Value x, const Reduce& average)
      : mean(t.add(average, {x})),
        centred(t.add(Sub{}, {x, mean})),
        variance(t.add(average, {t.add(Mul{}, {centred, centred})})) {}

  Value mean;
  Value centred;
  Value variance;
};

Reduce mean_from(int64_t axis, Value x) {
  const int64_t rank = known_rank(x);
  return {Reduction::mean, axes_between(static_cast<int64_t>(resolve_axis(axis, rank)), rank)};
}

// Normalises with the batch's own statistics, and moves the stored ones towards them.
Results batch_norm_in_training(Translation& t, const BatchNorm& op, std::vector<Value> inputs) {
  std::vector<int64_t> axes = axes_between(0, known_rank(inputs[0]));
  std::erase(axes, 1);
  const Moments moments(t, t.widened(inputs[0]), {Reduction::mean, axes});
  const double momentum = t.number("momentum", 0.9F);
  const Formula blend{Expression::input(0) * momentum + Expression::input(1) * (1 - momentum)};
  std::vector<Value> outputs(1);
  for (const size_t i : {3, 4}) {
    inputs[i] = reshape(t, i == 3 ? moments.mean : moments.variance, {-1});
    outputs.push_back(t.add(blend, {t.input(i), t.cast(inputs[i], t.input(i).dtype())}));
  }
  outputs[0] = t.add(op, inputs);
  return outputs;
}

Results batch_norm_of_channels(Translation& t, const std::vector<Value>& inputs) {
  const BatchNorm op{t.number("epsilon", 1e-5F)};
  if (t.flag("training_mode")) return batch_norm_in_training(t, op, inputs);
  const std::vector<std::string_view>& outputs = t.node().outputs;
  if (std::ssize(outputs) - std::ranges::count(outputs, "") > 1) refuse("training mode");
  t.ignore("momentum");
  return t.add(op, inputs);
}

// The parameters may be of a wider type than the data, and need its range.
Results batch_norm(Translation& t) {
  const Value x = t.input(0);
  std::vector inputs{x};
  for (size_t i = 1; i < 5; ++i) inputs.push_back(t.widened(t.input(i)));
  // Exporters clear "spatial" even where the parameters have one number for each channel.
  const bool is_by_element = !t.flag("spatial", true) && inputs[1].shape().rank() > 1;
  if (!is_by_element && x.shape().rank() != 1) return batch_norm_of_channels(t, inputs);
  // Each element of a sample is a channel. The samples of a list have just one.
  inputs[0] = t.add(Flatten{1}, {x});
  for (Value& parameter : std::span(inputs).subspan(1)) parameter = reshape(t, parameter, {-1});
  Results results = batch_norm_of_channels(t, inputs);
  results.values[0] = reshape_like(t, results.values[0], x);
  return results;
}

// Statistics are always taken in f32 or better, which is all that "stash_type" can ask of them.
double read_norm_epsilon(Translation& t) {
  const bool asks_for_f64 = to_dtype(t.integer("stash_type", 1)) == DType::f64;
  if (asks_for_f64 && t.input(0).dtype() != DType::f64) refuse("a \"stash_type\" of double");
  return t.number("epsilon", 1e-5F);
}

Results layer_norm(Translation& t) {
  const LayerNorm op{t.integer("axis", -1), read_norm_epsilon(t)};
  const Value y = t.add(op, t.inputs());
  if (!wants_output(t, 1) && !wants_output(t, 2)) return y;
  const std::vector<Value> statistics = layer_statistics(t, t.input(0), op.axis, op.epsilon);
  const DType stashed = to_dtype(t.integer("stash_type", 1));
  return std::vector{y, t.cast(statistics[0], stashed), t.cast(statistics[1], stashed)};
}

Results rms_norm(Translation& t) {
  return rms_normalized(t, t.input(0), t.input(1), t.integer("axis", -1), read_norm_epsilon(t));
}

// Applies inputs 1 and 2 as a scale and a bias along axis 1.
Value scale_channels(Translation& t, Value x) {
  require(known_rank(x) > 2, "the input {} has no spatial axes", x.type());
  const Unsqueeze spread{axes_between(1, known_rank(x) - 1)};
  const Value scaled = t.add(Mul{}, {x, t.add(spread, {t.input(1)})});
  return t.add(Add{}, {scaled, t.add(spread, {t.input(2)})});
}

Results instance_norm(Translation& t) {
  const InstanceNorm op{t.number("epsilon", 1e-5F)};
  const Value x = t.input(0);
  if (x.shape().is_ranked()) return t.add(op, {x, t.input(1), t.input(2)});
  return reshape_like(t, t.add(op, {reshape(t, x, {0, 0, -1}), t.input(1), t.input(2)}), x);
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
  const int64_t axis = t.integer("axis", -1);
  const int64_t order = t.integer("p", 2);
  require(order == 1 || order == 2, "\"p\" is {}, but must be 1 or 2", order);
  if (order == 2) return t.add(L2Normalize{.axis = axis, .epsilon = 0}, {t.input(0)});
  const Value x = t.widened(t.input(0));
  const Value total = t.add(Reduce{Reduction::sum, {axis}}, {t.add(Abs{}, {x})});
  const Expression norm = Expression::input(1);
  const Formula divide{select(equal(norm, 0), 0, Expression::input(0) / norm)};
  return t.cast(t.add(divide, {x, total}), t.input(0).dtype());
}

Results mean_variance_norm(Translation& t) {
  const AttributeProto* axes = t.attribute("axes", AttributeProto::Type::integers);
  const Moments moments(
      t, t.widened(t.input(0)),
      {Reduction::mean, axes != nullptr ? axes->integers : std::vector<int64_t>{0, 2, 3}});
  const Formula divide{Expression::input(0) /
                       (sqrt(Expression::input(1)) + t.number("epsilon", 1e-9F))};
  return t.cast(t.add(divide, {moments.centred, moments.variance}), t.input(0).dtype());
}

Results local_response_norm(Translation& t) {
  const int64_t size = t.integer("size");
  require(size > 0, "\"size\" is {}, but must be positive", size);
  const LocalResponseNorm op{.size = size,
                             .alpha = t.number("alpha", 1e-4F) / static_cast<double>(size),
                             .beta = t.number("beta", 0.75F),
                             .bias = t.number("bias", 1)};
  return t.add(op, {t.input(0)});
}

constexpr auto translators = std::to_array<Translator>({
    {"BatchNormalization", batch_norm},
    {"GroupNormalization", group_norm},
    {"InstanceNormalization", instance_norm},
    {"LRN", local_response_norm},
    {"LayerNormalization", layer_norm},
    {"LpNormalization", lp_norm},
    {"MeanVarianceNormalization", mean_variance_norm},
    {"RMSNormalization", rms_norm},
    {"SimplifiedLayerNormalization",
     rms_norm},  // ONNX Runtime's optimiser writes it in this domain
});

}  // namespace

std::vector<Value> layer_statistics(Translation& t, Value x, int64_t axis, double epsilon) {
  const Moments moments(t, t.widened(x), mean_from(axis, x));
  const Value inverse =
      t.add(Formula{1 / sqrt(Expression::input(0) + epsilon)}, {moments.variance});
  return {moments.mean, inverse};
}

Value rms_normalized(Translation& t, Value x, Value scale, int64_t axis, double epsilon) {
  x = t.widened(x);
  const Value mean_square = t.add(mean_from(axis, x), {t.add(Mul{}, {x, x})});
  const Value factor = t.add(Formula{1 / sqrt(Expression::input(0) + epsilon)}, {mean_square});
  return t.add(Mul{}, {t.cast(t.add(Mul{}, {x, factor}), scale.dtype()), scale});
}

std::span<const Translator> norms_translators() { return translators; }

}  // namespace whimbrel::onnx
