// Reframe, and the transforms that are special cases of it.

#include "core/check.h"
#include "ops/vision/separable.h"
#include "whimbrel/graph.h"

namespace whimbrel::vision {
namespace {

// What can be said without knowing the picture's size.
Shape open_size(const Reframe& op, Dim height, Dim width) {
  if (!op.window.empty()) return {op.window[op.window.size() - 2], op.window.back()};
  if (!op.region.empty()) {
    const Framing framing(op, Size{op.region[0] + op.region[2], op.region[1] + op.region[3]});
    return {framing.rows.extent, framing.columns.extent};
  }
  if (!op.size.empty()) {
    const bool is_given = op.size.size() == 2 && !op.within;
    height = is_given ? Dim(op.size[0]) : Dim::unknown();
    width = is_given ? Dim(op.size[1]) : Dim::unknown();
  }
  if (op.margins.empty()) return {height, width};
  return {height + op.margins[1] + op.margins[3], width + op.margins[0] + op.margins[2]};
}

Type infer_as_reframe(const Op& op, const Inputs& in) { return as_reframe(op)->infer(in); }

Value add_as_reframe(const Op& op, Builder& builder, std::span<const Value> in) {
  return builder.add(*as_reframe(op), {in[0]});
}

Reframe with_constant_border(Pad pad) {
  pad.mode = PadMode::constant;
  return *as_reframe(pad);
}

}  // namespace

Type Reframe::infer(const Inputs& in) const {
  check_picture(in[0]);
  const Shape& shape = in[0].shape;
  check_reframe(*this, shape[2]);
  const bool is_part = in.has(1);
  if (is_part) {
    require(in[1].dtype == DType::i64 && may_equal(in[1].shape, {placement_length}),
            "expected a placement, i64[{}], but found {}", placement_length, in[1]);
  }
  const Tensor placement = is_part ? in.descriptor(1).constant : Tensor();
  if (shape[0].is_constant() && shape[1].is_constant() && (!is_part || placement)) {
    const Framing framing(*this, {shape[0].value(), shape[1].value()}, placement);
    return in[0].with_shape({framing.rows.extent, framing.columns.extent, shape[2]});
  }
  const Shape open = is_part ? open_size(*this, Dim::unknown(), Dim::unknown())
                             : open_size(*this, shape[0], shape[1]);
  return in[0].with_shape({open[0], open[1], shape[2]});
}

void Reframe::evaluate(InTensors in, OutTensors out) const {
  StackMemory memory;
  const Framing framing(*this, in[0].shape(), in.size() > 1 ? in[1] : Tensor());
  Separable(framing, memory.get()).apply(source_of(in[0]), target_of(out[0]));
}

Type Resize::infer(const Inputs& in) const { return infer_as_reframe(*this, in); }

Value Resize::decompose(Builder& builder, std::span<const Value> in) const {
  return add_as_reframe(*this, builder, in);
}

Type Letterbox::infer(const Inputs& in) const { return infer_as_reframe(*this, in); }

Value Letterbox::decompose(Builder& builder, std::span<const Value> in) const {
  return add_as_reframe(*this, builder, in);
}

Type Crop::infer(const Inputs& in) const { return infer_as_reframe(*this, in); }

Value Crop::decompose(Builder& builder, std::span<const Value> in) const {
  return add_as_reframe(*this, builder, in);
}

Type CenterCrop::infer(const Inputs& in) const { return infer_as_reframe(*this, in); }

Value CenterCrop::decompose(Builder& builder, std::span<const Value> in) const {
  return add_as_reframe(*this, builder, in);
}

Type Pad::infer(const Inputs& in) const { return with_constant_border(*this).infer(in); }

Value Pad::decompose(Builder& builder, std::span<const Value> in) const {
  if (mode == PadMode::constant) return add_as_reframe(*this, builder, in);
  const std::vector<int64_t> m = with_constant_border(*this).margins;
  return builder.add(whimbrel::Pad{mode},
                     {in[0], builder.integers({m[1], m[0], 0, m[3], m[2], 0})});
}

}  // namespace whimbrel::vision
