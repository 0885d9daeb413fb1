// Shapes, and the movement of elements. As in LiteRT, an operator with one source copies integers
// as they are, and one with several brings each to the output's quantisation.

#include <array>

#include "core/strides.h"
#include "formats/tflite/translation.h"
#include "whimbrel/ops/layers.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel::tflite {
namespace {

// The file's reader has filled in sparse constants.
Results densify(Translation& t) { return t.input(0); }

Results shape(Translation& t) { return t.cast(t.add(ShapeOf{}, {t.input(0)}), t.output_dtype()); }

Results rank(Translation& t) {
  return t.cast(t.as_scalar(extent_of(t, t.add(ShapeOf{}, {t.input(0)}), 0)), t.output_dtype());
}

// Old files have the shape as an option, where [0] stands for a scalar.
Results reshape(Translation& t) {
  Value shape = t.optional_input(1);
  if (!shape || shape.shape().rank() != 1) {
    const std::vector<int64_t> listed = numbers_of(t.options<schema::ReshapeOptions>().shape());
    shape = t.list(listed == std::vector<int64_t>{0} ? std::vector<int64_t>() : listed);
  }
  if (!is_complex(t.input_tensor(0)))
    return t.add(Reshape{.allow_zero = true}, {t.input(0), shape});
  return viewed_as(t, t.input(0), {as_indices(t, shape), t.list({2})});
}

Results squeeze(Translation& t) {
  std::vector<int64_t> axes = numbers_of(t.options<schema::SqueezeOptions>().axes());
  for (int64_t& axis : axes) axis -= axis < 0 && is_complex(t.input_tensor(0)) ? 1 : 0;
  return t.add(Squeeze{axes}, {t.input(0)});
}

Results expand_dims(Translation& t) {
  const Value axis = t.input(1);
  if (axis.constant()) return t.add(Unsqueeze{integers_in(axis, "axis")}, {t.input(0)});
  return t.add(WithAxes{Unsqueeze{}}, {t.input(0), axis});
}

Results transpose(Translation& t) {
  std::vector<int64_t> perm = integers_in(t.input(1), "permutation");
  for (int64_t& axis : perm) axis = static_cast<int64_t>(resolve_axis(axis, perm.size()));
  return t.transposed(t.input(0), perm);
}

Results concatenate(Translation& t) {
  const auto& options = t.options<schema::ConcatOptions>();
  std::vector<Value> parts(t.input_count());
  for (size_t i = 0; i < parts.size(); ++i) parts[i] = t.input_like_output(i);
  const Value whole = t.add(Concat{options.axis()}, parts);
  if (options.activation() == Activation::none) return whole;
  return t.compute(Formula{}, {{whole, quantization_of(t.output_tensor())}}, options.activation());
}

// Not a Stack, because symbolic extents follow a Concat.
Results pack(Translation& t) {
  const int64_t axis = t.options<schema::PackOptions>().axis();
  std::vector<Value> parts(t.input_count());
  for (size_t i = 0; i < parts.size(); ++i) {
    parts[i] = t.add(Unsqueeze{{axis}}, {t.input_like_output(i)});
  }
  return parts.size() == 1 ? parts[0] : t.add(Concat{axis}, parts);
}

Results split_evenly(Translation& t, Value x, int64_t axis) {
  const auto parts = static_cast<int64_t>(t.output_count());
  const Dim& extent = x.shape()[resolve_axis(axis, known_rank(x))];
  require(parts > 0 && may_equal(extent % parts, 0),
          "an extent of {} does not divide into {} parts", extent, parts);
  return parts == 1 ? Results(x) : t.builder().add_node(Split{axis, parts}, {x});
}

Results unpack(Translation& t) {
  const int64_t axis = t.options<schema::UnpackOptions>().axis();
  Results parts = split_evenly(t, t.input(0), axis);
  for (Value& part : parts.values) part = t.add(Squeeze{{axis}}, {part});
  return parts;
}

Results split(Translation& t) { return split_evenly(t, t.input(1), axis_in(t.input(0))); }

// An extent of -1 takes what the others leave.
Results split_unevenly(Translation& t) {
  const Value x = t.input(0);
  const int64_t axis = axis_in(t.input(2));
  const Value given = as_indices(t, t.input(1));
  const Expression extent = Expression::input(0);
  const Formula filled{
      select(equal(extent, -1), Expression::input(1) - Expression::input(2) - 1, extent)};
  const Value total = t.add(Reduce{}, {given});
  return t.builder().add_node(Split{axis, static_cast<int64_t>(t.output_count())},
                              {x, t.add(filled, {given, extent_of(t, x, axis), total})});
}

// The amounts come as a pair for each axis.
Value padded(Translation& t, PadMode mode, Value filler) {
  const Value amounts = t.add(Reshape{}, {t.transposed(t.input(1), {1, 0}), t.list({-1})});
  return t.add(Pad{mode}, {t.input(0), amounts, filler});
}

Results pad(Translation& t) {
  if (t.has_input(2)) return padded(t, PadMode::constant, t.as_scalar(t.input_like_output(2)));
  const std::optional<QuantizedResult> result = t.quantized_result();
  if (!result) return padded(t, PadMode::constant, {});
  const auto zero_point = static_cast<double>(result->quantization.zero_points[0]);
  return padded(t, PadMode::constant, t.scalar(zero_point, t.input(0)));
}

Results mirror_pad(Translation& t) {
  const bool repeats_edge = t.options<schema::MirrorPadOptions>().repeats_edge();
  return padded(t, repeats_edge ? PadMode::symmetric : PadMode::reflect, {});
}

Results fill(Translation& t) { return t.add(Expand{}, {t.as_scalar(t.input(1)), t.input(0)}); }

Results zeros_like(Translation& t) { return filled_like(t, 0, t.input(0)); }

// The shorter shape gets leading ones.
Results broadcast_shapes(Translation& t) {
  const Value length = t.add(Max{}, {extent_of(t, t.input(0), 0), extent_of(t, t.input(1), 0)});
  std::vector<Value> shapes{t.input(0), t.input(1)};
  for (Value& shape : shapes) {
    const Value missing = t.add(Sub{}, {length, extent_of(t, shape, 0)});
    shape = t.add(Concat{}, {t.add(Expand{}, {t.scalar(1, shape), missing}), shape});
  }
  const Expression first = Expression::input(0);
  return t.add(Formula{select(equal(first, 1), Expression::input(1), first)}, shapes);
}

// LiteRT counts the steps in f32, where there are three of 0.1 in 0.3. A Range finds four.
Results range(Translation& t) {
  const Value start = t.as_scalar(t.input(0));
  const Value limit = t.as_scalar(t.input(1));
  const Value step = t.as_scalar(t.input(2));
  if (start.dtype() != DType::f32) return t.add(Range{}, {start, limit, step});
  const Value count = t.add(Div{}, {t.add(Sub{}, {limit, start}), step});
  const Value steps = t.add(Range{}, {t.scalar(0, start), count, t.scalar(1, start)});
  return t.add(Add{}, {start, t.add(Mul{}, {steps, step})});
}

Results reverse(Translation& t) {
  return t.add(Reverse{integers_in(t.input(1), "axes")}, {t.input(0)});
}

Results reverse_sequence(Translation& t) {
  const auto& options = t.options<schema::ReverseSequenceOptions>();
  return reverse_sequences(t, t.input(0), as_indices(t, t.input(1)), options.time_axis(),
                           options.batch_axis());
}

constexpr auto translators = std::to_array<Translator>({
    {"BROADCAST_ARGS", broadcast_shapes},
    {"BROADCAST_TO", direct<Expand>},
    {"CONCATENATION", concatenate},
    {"DENSIFY", densify},
    {"EXPAND_DIMS", expand_dims},
    {"FILL", fill},
    {"MIRROR_PAD", mirror_pad},
    {"PACK", pack},
    {"PAD", pad},
    {"PADV2", pad},
    {"RANGE", range},
    {"RANK", rank},
    {"RESHAPE", reshape},
    {"REVERSE_SEQUENCE", reverse_sequence},
    {"REVERSE_V2", reverse},
    {"SHAPE", shape},
    {"SPLIT", split},
    {"SPLIT_V", split_unevenly},
    {"SQUEEZE", squeeze},
    {"TILE", direct<Tile>},
    {"TRANSPOSE", transpose},
    {"UNPACK", unpack},
    {"ZEROS_LIKE", zeros_like},
});

}  // namespace

std::span<const Translator> shape_translators() { return translators; }

}  // namespace whimbrel::tflite
