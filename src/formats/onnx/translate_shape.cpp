// Constants, shapes and the movement of elements. Over the opsets, many of their attributes have
// become inputs.

#include <algorithm>
#include <array>

#include "core/strides.h"
#include "formats/onnx/idioms.h"
#include "ops/folded.h"
#include "whimbrel/ops/layers.h"
#include "whimbrel/ops/math.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel::onnx {
namespace {

using AttributeType = AttributeProto::Type;

Tensor constant_contents(Translation& t) {
  if (Tensor tensor = t.tensor("value")) return tensor;
  if (const auto* a = t.attribute("value_float", AttributeType::number))
    return Tensor::scalar(a->number);
  if (const auto* a = t.attribute("value_floats", AttributeType::numbers))
    return Tensor::of(a->numbers);
  if (const auto* a = t.attribute("value_int", AttributeType::integer))
    return Tensor::scalar(a->integer);
  if (const auto* a = t.attribute("value_ints", AttributeType::integers))
    return Tensor::of(a->integers);
  if (const auto* a = t.attribute("value_string", AttributeType::text))
    return Tensor::scalar(std::string(a->text));
  if (const auto* a = t.attribute("value_strings", AttributeType::texts)) {
    return Tensor::of(std::vector<std::string>(a->texts.begin(), a->texts.end()));
  }
  if (const auto* a = t.attribute("sparse_value", AttributeType::sparse_tensor))
    return t.scope().tensors().read_sparse(a->tensor);
  require(!t.node().attributes.empty(), "it has no value");
  refuse(fmt::format("the attribute \"{}\"", t.node().attributes[0].name));
}

Results constant(Translation& t) { return t.builder().constant(constant_contents(t)); }

Results constant_of_shape(Translation& t) {
  const Tensor value = t.tensor("value");
  const Value fill = t.builder().constant(value ? value.reshaped({}) : Tensor::scalar(0.0F));
  return t.add(Expand{}, {fill, t.input(0)});
}

Results identity(Translation& t) { return t.input(0); }

Results shape(Translation& t) {
  return t.add(ShapeOf{t.integer("start", 0), t.integer("end", INT64_MAX)}, t.inputs());
}

Results size(Translation& t) {
  return t.as_scalar(t.add(ShapeOf{}, {t.add(Reshape{}, {t.input(0), t.list({-1})})}));
}

Results range(Translation& t) {
  t.ignore("stash_type");  // elements are computed one by one, not by repeated addition
  return t.add(Range{},
               {t.as_scalar(t.input(0)), t.as_scalar(t.input(1)), t.as_scalar(t.input(2))});
}

Results reshape(Translation& t) { return t.add(Reshape{t.flag("allowzero")}, t.inputs()); }

Results flatten(Translation& t) { return t.add(Flatten{t.integer("axis", 1)}, t.inputs()); }

Results squeeze(Translation& t) {
  if (t.opset() < 13) return t.add(Squeeze{t.integers("axes")}, {t.input(0)});
  const Value axes = t.optional_input(1);
  return add_with_axes(t, {Squeeze{}, static_cast<bool>(axes)}, {t.input(0)}, axes);
}

Results unsqueeze(Translation& t) {
  const Value axes =
      t.opset() < 13 ? t.list(t.required("axes", AttributeType::integers).integers) : t.input(1);
  return add_with_axes(t, {Unsqueeze{}}, {t.input(0)}, axes);
}

Results transpose(Translation& t) { return t.add(Transpose{t.integers("perm")}, t.inputs()); }

Results concat(Translation& t) { return t.add(Concat{t.integer("axis")}, t.inputs()); }

Results split(Translation& t) {
  const Split op{t.integer("axis", 0), std::ssize(t.node().outputs)};
  const int64_t declared = t.integer("num_outputs", op.parts);
  require(declared == op.parts, "\"num_outputs\" is {}, but it has {}", declared, op.parts);
  const Value x = t.input(0);
  Value extents;
  if (t.opset() >= 13) {
    extents = t.optional_input(1);
  } else if (const std::vector<int64_t> listed = t.integers("split"); !listed.empty()) {
    extents = t.list(listed);
  }
  const Node node = t.builder().add_node(op, {x, extents});
  // Only from opset 18 on may the last part be smaller.
  if (t.opset() < 18 && !extents && x.shape().is_ranked()) {
    require(may_equal(x.shape()[resolve_axis(op.axis, x.shape().rank())] % op.parts, 0),
            "axis {} of {} does not divide into {} equal parts", op.axis, x.type(), op.parts);
  }
  return node;
}

// Opset 10 gives INT_MAX as the way to slice to the end, and makes no exception for going
// backwards.
Value slice_ends(Translation& t) {
  const Value steps = t.optional_input(4);
  if (t.opset() > 10 || !steps) return t.input(2);
  const auto is_forward = [](int64_t step) { return step > 0; };
  if (steps.constant() && std::ranges::all_of(integers_in(steps, "steps"), is_forward)) {
    return t.input(2);
  }
  constexpr auto in = Expression::input;
  const Expression is_open = Or::formula(equal(in(0), INT32_MAX), equal(in(0), in(2)));
  return add_folded(t.builder(), Formula{select(And::formula(in(1) < 0, is_open), -in(2), in(0))},
                    {as_indices(t, t.input(2)), steps, t.list({INT64_MAX})});
}

Results slice(Translation& t) {
  if (t.opset() < 10) {
    return t.add(Slice{t.integers("axes")},
                 {t.input(0), t.list(t.required("starts", AttributeType::integers).integers),
                  t.list(t.required("ends", AttributeType::integers).integers)});
  }
  return add_with_axes(t, {Slice{}}, {t.input(0), t.input(1), slice_ends(t)}, t.optional_input(3),
                       t.optional_input(4));
}

Results pad(Translation& t) {
  constexpr std::array modes{PadMode::constant, PadMode::reflect, PadMode::edge, PadMode::wrap};
  const Pad op{modes[t.choice("mode", {"constant", "reflect", "edge", "wrap"})]};
  const Value x = t.input(0);
  if (t.opset() < 11) {
    return t.add(op, {x, t.list(t.required("pads", AttributeType::integers).integers),
                      t.scalar(t.number("value", 0), x)});
  }
  const Value axes = t.optional_input(3);
  const Value pads = axes ? spread_pads(t, x, t.input(1), axes) : t.input(1);
  return t.add(op, {x, pads, t.as_scalar(t.optional_input(2))});
}

template <Operator T>
Results gather(Translation& t) {
  return t.add(T{t.integer("axis", 0)}, t.inputs());
}

Results gather_nd(Translation& t) {
  return t.add(GatherND{t.integer("batch_dims", 0)}, t.inputs());
}

// It is taken apart at once, so that repeated shapes stay symbolic.
Results tile(Translation& t) {
  const Value x = t.input(0);
  const Value repeats = t.input(1);
  const int64_t rank = known_rank(x);
  require(may_equal(repeats.shape(), {rank}), "{} needs {} repeats, but there are {}", x.type(),
          rank, repeats.shape());
  return Tile::decompose(t.builder(), t.inputs());
}

template <class Layer>
Results move_blocks(Translation& t) {
  const auto order = static_cast<BlockOrder>(t.choice("mode", {"DCR", "CRD"}));
  return t.add(Layer{.block = t.integer("blocksize"), .order = order}, {t.input(0)});
}

constexpr auto translators = std::to_array<Translator>({
    {"Concat", concat},
    {"Constant", constant},
    {"ConstantOfShape", constant_of_shape},
    {"DepthToSpace", move_blocks<DepthToSpace>},
    {"Expand", direct<Expand>},
    {"Flatten", flatten},
    {"Gather", gather<Gather>},
    {"GatherElements", gather<GatherElements>},
    {"GatherND", gather_nd},
    {"Identity", identity},
    {"Pad", pad},
    {"Range", range},
    {"Reshape", reshape},
    {"Shape", shape},
    {"Size", size},
    {"Slice", slice},
    {"SpaceToDepth", move_blocks<SpaceToDepth>},
    {"Split", split},
    {"Squeeze", squeeze},
    {"Tile", tile},
    {"Transpose", transpose},
    {"Unsqueeze", unsqueeze},
});

}  // namespace

std::span<const Translator> shape_translators() { return translators; }

}  // namespace whimbrel::onnx
