#include "passes/packed_attention.h"

#include <algorithm>
#include <array>
#include <optional>

#include "core/strides.h"
#include "passes/rewrites.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel {
namespace {

// A value as a strided view of an earlier one.
struct View {
  Value root;
  std::vector<Dim> strides{};
  Dim offset = 0;
};

View dense(Value value) {
  View view{value};
  for (size_t axis = 0; axis < value.shape().rank(); ++axis) {
    view.strides.push_back(value.shape().product(axis + 1));
  }
  return view;
}

// Moves the view to a constant position on an axis, if that provably lies inside.
bool seek(View& view, size_t axis, const Dim& extent, int64_t position) {
  if (!extent.is_constant() || position < -extent.value() || position >= extent.value())
    return false;
  view.offset =
      view.offset + view.strides[axis] * (position < 0 ? position + extent.value() : position);
  return true;
}

// Follows a view that only adds or drops axes of extent 1.
bool follow_unit_axes(View& view, const Shape& from, const Shape& to) {
  std::vector<Dim> strides;
  size_t next = 0;
  for (const Dim& extent : to) {
    while (extent != 1 && next < from.rank() && from[next] == 1) ++next;
    if (extent != 1 && (next == from.rank() || from[next] != extent)) return false;
    strides.push_back(extent == 1 ? 0 : view.strides[next++]);
  }
  view.strides = strides;
  return from.product(next) == 1;
}

// Turns the view of a node's first input into the view of one of its outputs.
bool follow(View& view, Node node, Value output) {
  const Shape& shape = node.input(0).shape();
  if (node.op().traits().view) return follow_unit_axes(view, shape, output.shape());
  if (const auto* transpose = node.op().as<Transpose>()) {
    const std::vector<Dim> strides = view.strides;
    std::ranges::transform(transpose->permutation(shape.rank()), view.strides.begin(),
                           [&](int64_t axis) { return strides[axis]; });
    return true;
  }
  if (const auto* split = node.op().as<Split>()) {
    const size_t axis = resolve_axis(split->axis, shape.rank());
    for (size_t i = 0; node.output(i) != output; ++i) {
      view.offset = view.offset + view.strides[axis] * node.output(i).shape()[axis];
    }
    return true;
  }
  const Tensor position = node.input(1) ? node.input(1).constant() : Tensor();
  if (!position || position.size() != 1) return false;
  if (const auto* slice = node.op().as<Slice>()) {
    const size_t axis = resolve_axis(slice->axes.empty() ? 0 : slice->axes[0], shape.rank());
    return (slice->steps.empty() || slice->steps[0] == 1) &&
           seek(view, axis, shape[axis], position.integer_at(0));
  }
  if (const auto* gather = node.op().as<Gather>(); gather != nullptr && position.rank() == 0) {
    const size_t axis = resolve_axis(gather->axis, shape.rank());
    if (!seek(view, axis, shape[axis], position.integer_at(0))) return false;
    view.strides.erase(view.strides.begin() + static_cast<ptrdiff_t>(axis));
    return true;
  }
  return false;
}

View trace(Value value, int steps_left = 8) {
  const Node node = value.producer();
  if (steps_left == 0 || !node || node.op().traits().moved_inputs.bits != 1 ||
      !node.input(0).shape().is_ranked()) {
    return dense(value);
  }
  View view = trace(node.input(0), steps_left - 1);
  return follow(view, node, value) ? view : dense(value);
}

// Whether a [batch, heads, tokens, depth] value is a view that PackedAttention can describe.
bool is_packed(const View& view, const Shape& shape) {
  const Shape& root = view.root.shape();
  const auto has_stride = [&](size_t axis, const Dim& stride) {
    return shape[axis] == 1 || view.strides[axis] == stride;
  };
  return root.rank() >= 3 && root[0] == shape[0] && root[1] == shape[2] &&
         root.product(2).is_constant() && has_stride(0, root.product(1)) &&
         has_stride(2, root.product(2)) && has_stride(3, 1) && view.strides[1].is_constant() &&
         view.offset.is_constant() && shape[1].is_constant() && shape[3].is_constant();
}

Value pack(Builder& builder, Node node) {
  std::vector<Value> inputs(node.inputs().begin(), node.inputs().end());
  const Shape& queries = node.input(0).shape();
  if (queries.rank() != 4) return {};
  PackedAttention packed{.attention = node.op()};
  for (size_t i = 0; i < 3; ++i) {
    const View view = trace(inputs[i]);
    if (!is_packed(view, inputs[i].shape()) || inputs[i].shape()[1] != queries[1]) return {};
    packed.offsets.push_back(view.offset.value());
    packed.head_strides.push_back(view.strides[1].value());
    inputs[i] = view.root;
  }
  packed.heads = queries[1].value();
  packed.depth = queries[3].value();
  packed.width = node.input(2).shape()[3].value();
  return builder.add(Transpose{{0, 2, 1, 3}}, {builder.add(packed, inputs)});
}

}  // namespace

Type PackedAttention::infer(const Inputs& in) const {
  std::array<Descriptor, 3> by_head;
  std::vector<const Descriptor*> inputs;
  for (size_t i = 0; i < 3; ++i) {
    by_head[i].type =
        in[i].with_shape({in[i].shape[0], heads, in[i].shape[1], i == 2 ? width : depth});
    inputs.push_back(&by_head[i]);
  }
  if (in.has(3)) inputs.push_back(&in.descriptor(3));
  Type result = attention.infer(Inputs(inputs))[0].type;
  std::swap(result.shape[1], result.shape[2]);
  return result;
}

void pack_attention(Graph& graph, const std::string& backend) {
  rewrite_nodes(graph, [&](Builder& builder, Node node) {
    return node.backend() == backend && node.op().is<Attention>() ? pack(builder, node) : Value();
  });
}

}  // namespace whimbrel
