// Removes the nodes that provably give back an input as it is.

#include <algorithm>

#include "passes/rewrites.h"
#include "whimbrel/ops/math.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel {
namespace {

bool is_filled_with(Value value, double number) {
  const Tensor& contents = value.constant();
  if (!contents) return false;
  for (int64_t i = 0; i < contents.size(); ++i) {
    if (contents.number_at(i) != number) return false;
  }
  return true;
}

// These hold even where the shapes are not known.
bool always_keeps_input(Node node) {
  const Op& op = node.op();
  const Type& type = node.input(0).type();
  if (const auto* cast = op.as<Cast>()) return cast->to == type.dtype;
  if (const auto* transpose = op.as<Transpose>()) {
    return type.shape.is_ranked() && std::ranges::is_sorted(transpose->permutation(type.rank()));
  }
  if (op.is<Pad>()) return is_filled_with(node.input(1), 0);
  return op.is<Concat>() && node.inputs().size() == 1;
}

// Adding 0 is not among these: it changes the sign of -0.
bool keeps_input_of_same_shape(Node node) {
  const Op& op = node.op();
  if (const auto* slice = op.as<Slice>()) {
    return std::ranges::all_of(slice->steps, [](int64_t step) { return step > 0; });
  }
  if (op.is<Mul>() || op.is<Div>()) return is_filled_with(node.input(1), 1);
  return op.traits().view || op.is<Expand>() || op.is<Split>();
}

Value unchanged_input(Builder& /*builder*/, Node node) {
  const auto keeps_shape = [&](Value input) { return input.shape() == node.output().shape(); };
  const Value first = node.input(0);
  if (!first) return {};
  if (always_keeps_input(node) || (keeps_input_of_same_shape(node) && keeps_shape(first))) {
    return first;
  }
  const bool is_one_times = node.op().is<Mul>() && is_filled_with(first, 1);
  return is_one_times && keeps_shape(node.input(1)) ? node.input(1) : Value();
}

}  // namespace

bool remove_no_ops(Graph& graph) { return rewrite_nodes(graph, unchanged_input); }

}  // namespace whimbrel
