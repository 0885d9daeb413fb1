// Operators that search, select or scatter.

#include <algorithm>
#include <array>
#include <limits>

#include "core/strides.h"
#include "formats/formulas.h"
#include "formats/onnx/idioms.h"
#include "ops/shape/transpose.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel::onnx {
namespace {

Value flattened(Translation& t, Value x) { return viewed_as(t, x, {t.list({-1})}); }

template <bool Smallest>
Results arg_extreme(Translation& t) {
  const int64_t axis = t.integer("axis", 0);
  const Value found = t.add(ArgExtreme{axis, Smallest, t.flag("select_last_index")}, t.inputs());
  return t.flag("keepdims", true) ? found : t.add(Squeeze{{axis}}, {found});
}

// One element more is searched, so that an empty axis has a maximum too.
Value mark_maximum(Translation& t, Value x, int64_t axis) {
  const Value longer = t.add(Pad{}, {x, spread_pads(t, x, t.list({0, 1}), t.list({axis})),
                                     t.scalar(-std::numeric_limits<double>::infinity(), x)});
  const Value positions = count_along(t, extent_of(t, x, axis), axis, known_rank(x));
  return t.cast(t.add(Equal{}, {t.add(ArgExtreme{axis}, {longer}), positions}), x.dtype());
}

Results hardmax(Translation& t) { return along_axis(t, mark_maximum); }

Results top_k(Translation& t) {
  t.ignore("sorted");  // any order will do where it is not set
  const int64_t axis = t.integer("axis", -1);
  const Value k = t.opset() < 10 ? t.list({t.integer("k")}) : t.input(1);
  const Node top =
      t.builder().add_node(TopK{!t.flag("largest", true)}, {swap_axes(t, t.input(0), axis, -1), k});
  return std::vector{swap_axes(t, top.output(0), axis, -1), swap_axes(t, top.output(1), axis, -1)};
}

Results non_zero(Translation& t) { return t.add(NonZero{}, {t.cast(t.input(0), DType::boolean)}); }

// The data and its axis. Without the attribute, the data is taken as one list.
std::pair<Value, int64_t> data_and_axis(Translation& t) {
  const AttributeProto* axis = t.attribute("axis", AttributeProto::Type::integer);
  if (axis == nullptr) return {flattened(t, t.input(0)), 0};
  return {t.input(0), axis->integer};
}

Results compress(Translation& t) {
  const auto [x, axis] = data_and_axis(t);
  return t.add(Gather{axis}, {x, t.add(Squeeze{{0}}, {t.add(NonZero{}, {t.input(1)})})});
}

Results unique(Translation& t) {
  const auto [x, axis] = data_and_axis(t);
  const int64_t rank = known_rank(x);
  const Transpose to_front{moving_axis(rank, resolve_axis(axis, rank), 0)};
  const Value rows = t.add(Flatten{1}, {t.add(to_front, {x})});
  Results results = t.builder().add_node(UniqueRows{t.flag("sorted", true)}, {rows});
  results.values.insert(results.values.begin(), t.add(Gather{axis}, {x, results.values[0]}));
  return results;
}

// The original element counts too, and a mean of integers is rounded down. They are summed in
// halves of 32 bits, so that no sum overflows.
Value scatter_mean(Translation& t, const Op& add, Value x, Value indices, Value updates) {
  const DType dtype = x.dtype();
  require(dtype != DType::boolean, "booleans have no mean");
  const DType whole = is_unsigned(dtype) ? DType::u64 : DType::i64;
  x = t.cast(x, is_float(dtype) ? DType::f64 : whole);
  updates = t.cast(updates, x.dtype());
  const auto sums = [&](const Expression& term) {
    return t.add(add, {t.add(Formula{term}, {x}), indices, t.add(Formula{term}, {updates})});
  };
  const Value counts = t.add(add, {filled_like(t, 1, x), indices, filled_like(t, 1, updates)});
  constexpr auto in = Expression::input;
  if (is_float(dtype)) return t.cast(t.add(Div{}, {sums(in(0)), counts}), dtype);
  constexpr double half = 0x1p32;
  const Expression low = in(0) & (half - 1);
  const Expression rest = floor_modulo(in(0), in(2), false);
  const Formula mean{(in(0) - rest) / in(2) * half + (rest * half + in(1)) / in(2)};
  return t.cast(t.add(mean, {sums((in(0) - low) / half), sums(low), counts}), dtype);
}

template <Operator T>
Value scatter(Translation& t, T op) {
  constexpr std::array updates{Update::replace, Update::add, Update::multiply,
                               Update::max,     Update::min, Update::add};
  const size_t chosen = t.choice("reduction", {"none", "add", "mul", "max", "min", "mean"});
  op.update = updates[chosen];
  const Value indices = as_indices(t, t.input(1));
  if (chosen + 1 == updates.size()) return scatter_mean(t, op, t.input(0), indices, t.input(2));
  return t.add(op, {t.input(0), indices, t.input(2)});
}

Results scatter_elements(Translation& t) {
  return scatter(t, ScatterElements{t.integer("axis", 0)});
}

Results scatter_nd(Translation& t) { return scatter(t, ScatterND{}); }

Results tensor_scatter(Translation& t) {
  const Value cache = t.input(0);
  const Value update = t.input(1);
  const int64_t rank = known_rank(cache);
  const auto axis = static_cast<int64_t>(resolve_axis(t.integer("axis", -2), rank));
  require(axis > 0, "the axis must not be that of the batch");
  Value places = count_along(t, extent_of(t, update, axis), axis, rank);
  if (const Value starts = t.optional_input(2)) {
    places = t.add(Add{}, {places, laid_along(t, starts, 0, rank)});
  }
  if (t.choice("mode", {"linear", "circular"}) == 1) {
    const Expression place = Expression::input(0);
    const Expression length = Expression::input(1);
    places = t.add(Formula{place - place / length * length}, {places, extent_of(t, cache, axis)});
  }
  return t.add(ScatterElements{axis},
               {cache, t.add(Expand{}, {places, t.add(ShapeOf{}, {update})}), update});
}

Results reverse_sequence(Translation& t) {
  const int64_t time = t.integer("time_axis", 0);
  const int64_t batch = t.integer("batch_axis", 1);
  require((time == 0 || time == 1) && batch == 1 - time,
          "the time and batch axes must be 0 and 1, but are {} and {}", time, batch);
  return reverse_sequences(t, t.input(0), t.input(1), time, batch);
}

constexpr auto translators = std::to_array<Translator>({
    {"ArgMax", arg_extreme<false>},
    {"ArgMin", arg_extreme<true>},
    {"Compress", compress},
    {"Hardmax", hardmax},
    {"NonZero", non_zero},
    {"ReverseSequence", reverse_sequence},
    {"Scatter", scatter_elements},
    {"ScatterElements", scatter_elements},
    {"ScatterND", scatter_nd},
    {"TensorScatter", tensor_scatter},
    {"TopK", top_k},
    {"Unique", unique},
});

}  // namespace

std::span<const Translator> indexing_translators() { return translators; }

}  // namespace whimbrel::onnx
