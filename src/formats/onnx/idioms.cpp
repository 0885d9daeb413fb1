#include "formats/onnx/idioms.h"

#include <algorithm>
#include <utility>

#include "core/strides.h"
#include "ops/checks.h"
#include "whimbrel/ops/layers.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel::onnx {
namespace {

// Nothing if they are not constant. An input that is left out lists none.
std::optional<std::vector<int64_t>> known_integers(Value list) {
  std::vector<int64_t> numbers;
  if (!list) return numbers;
  require_integer(list.type(), "axes and steps");
  if (!list.constant() && list.shape().product() != 0) return std::nullopt;
  for (int64_t i = 0; list.constant() && i < list.constant().size(); ++i) {
    numbers.push_back(list.constant().integer_at(i));
  }
  return numbers;
}

}  // namespace

Value add_with_axes(Translation& t, const WithAxes& op, std::vector<Value> inputs, Value axes,
                    Value steps) {
  const std::optional<std::vector<int64_t>> known_axes = known_integers(axes);
  const std::optional<std::vector<int64_t>> known_steps = known_integers(steps);
  if (known_axes && known_axes->empty() && op.skip_if_empty) return inputs[0];
  if (known_axes && known_steps) return t.add(op.bound(*known_axes, *known_steps), inputs);
  inputs.insert(inputs.end(), {axes, steps});
  return t.add(op, inputs);
}

// Each amount is picked from those that are given and a zero, so that symbolic ones stay known.
Value spread_pads(Translation& t, Value x, Value pads, Value axes) {
  const int64_t rank = known_rank(x);
  const Dim count = axes.shape().product();
  require(may_equal(pads.shape(), {count * 2}), "{} axes need {} pads, but there are {}", count,
          count * 2, pads.shape());
  if (const auto known = known_integers(axes)) resolve_axes(*known, rank);
  const Value pad_count = extent_of(t, pads, 0);
  const Value positions =
      viewed_as(t, count_along(t, pad_count), {t.list({2}), extent_of(t, axes, 0)});
  const Value picks = t.add(ScatterElements{1},
                            {t.add(Expand{}, {pad_count, t.list({2, rank})}),
                             t.add(Expand{}, {as_indices(t, axes), t.list({2, 1})}), positions});
  return t.add(Gather{},
               {t.add(Concat{}, {pads, t.list({0})}), viewed_as(t, picks, {t.list({-1})})});
}

DType dtype_attribute(Translation& t, std::string_view name, DType fallback) {
  const AttributeProto* found = t.attribute(name, AttributeProto::Type::integer);
  return found != nullptr ? to_dtype(found->integer) : fallback;
}

Value log_softmax(Translation& t, Value logits, int64_t axis) {
  return t.add(LogSoftmax{axis}, {logits});
}

Value along_axis(Translation& t, Value (*normalize)(Translation&, Value, int64_t)) {
  const Value x = t.input(0);
  if (t.opset() >= 13) return normalize(t, x, t.integer("axis", -1));
  const int64_t axis = t.integer("axis", 1);
  const Shape& shape = x.shape();
  if (shape.is_ranked() && shape.product(resolve_axis(axis, shape.rank()) + 1) == 1) {
    return normalize(t, x, axis);
  }
  return viewed_as(t, normalize(t, t.add(Flatten{axis}, {x}), 1), {t.add(ShapeOf{}, {x})});
}

}  // namespace whimbrel::onnx
