// Operators that make patterns, or lay out pictures.

#include <array>

#include "core/strides.h"
#include "formats/onnx/idioms.h"
#include "whimbrel/ops/shape.h"
#include "whimbrel/ops/vision.h"

namespace whimbrel::onnx {
namespace {

// How far each element of the last two axes lies above the main diagonal.
Value diagonal_numbers(Translation& t, Value x) {
  return t.add(Sub{},
               {count_along(t, extent_of(t, x, -1)), count_along(t, extent_of(t, x, -2), 0, 2)});
}

Results triangle(Translation& t) {
  const Value x = t.input(0);
  const Value k = t.optional_input(1) ? t.as_scalar(t.input(1)) : t.builder().scalar(0, DType::i64);
  const Op is_kept = t.flag("upper", true) ? Op(GreaterOrEqual{}) : LessOrEqual{};
  return t.add(Where{}, {t.add(is_kept, {diagonal_numbers(t, x), k}), x, t.scalar(0, x)});
}

Results eye_like(Translation& t) {
  const Value x = t.input(0);
  require(known_rank(x) == 2, "the input {} must have two axes", x.type());
  return t.cast(t.add(Equal{}, {diagonal_numbers(t, x), t.list({t.integer("k", 0)})}),
                dtype_attribute(t, "dtype", x.dtype()));
}

// Negative indices count from the end since opset 11, and were out of range before.
Results one_hot(Translation& t) {
  const int64_t axis = t.integer("axis", -1);
  const Value depth = t.as_scalar(t.cast(t.input(1), DType::i64));
  Value indices = t.add(Unsqueeze{{axis}}, {t.cast(t.input(0), DType::i64)});
  if (t.opset() >= 11) {
    const Expression index = Expression::input(0);
    indices =
        t.add(Formula{select(index < 0, index + Expression::input(1), index)}, {indices, depth});
  }
  const Value is_hot = t.add(Equal{}, {indices, count_along(t, depth, axis, known_rank(indices))});
  const Node values = t.builder().add_node(Split{}, {viewed_as(t, t.input(2), {t.list({2})})});
  return t.add(Where{}, {is_hot, values.output(1), values.output(0)});
}

Results center_crop_pad(Translation& t) {
  const Value x = t.input(0);
  const std::vector<int64_t> listed = t.integers("axes");
  const Value axes = t.list(listed.empty() ? axes_between(0, known_rank(x)) : listed);
  const Value extents = t.add(Gather{}, {t.add(ShapeOf{}, {x}), axes});
  const Value wanted = viewed_as(t, as_indices(t, t.input(1)), {extent_of(t, axes, 0)});
  const Value growth = t.add(Sub{}, {wanted, extents});
  const Value before = t.add(Div{}, {growth, t.list({2})});
  const Value pads = t.add(Concat{}, {before, t.add(Sub{}, {growth, before})});
  return t.add(Pad{}, {x, spread_pads(t, x, pads, axes)});
}

Results decode_image([[maybe_unused]] Translation& t) {
#ifdef WHIMBREL_VISION
  const size_t format = t.choice("pixel_format", {"RGB", "BGR", "Grayscale"});
  const Value picture = t.add(vision::Decode{}, {t.input(0)});
  if (format == 0) return picture;
  const vision::Color color = format == 1 ? vision::Color::bgr : vision::Color::gray;
  return t.add(vision::ConvertColor{color}, {picture});
#else
  refuse("decoding pictures in a build without WHIMBREL_VISION");
#endif
}

constexpr auto translators = std::to_array<Translator>({
    {"CenterCropPad", center_crop_pad},
    {"EyeLike", eye_like},
    {"ImageDecoder", decode_image},
    {"OneHot", one_hot},
    {"Trilu", triangle},
});

}  // namespace

std::span<const Translator> layout_translators() { return translators; }

}  // namespace whimbrel::onnx
