// One sweep in order of execution. A convolution or pool is put between two Transposes. A node that
// reads a Transpose back to channels-first, and does not mind the layout, reads what went into that
// Transpose instead, and gets one behind it. Transposes that meet are merged.

#include <algorithm>
#include <numeric>
#include <vector>

#include "core/integer_range.h"
#include "core/strides.h"
#include "ops/folded.h"
#include "ops/shape/transpose.h"
#include "passes/backend_passes.h"
#include "passes/input_symbols.h"
#include "passes/rewrites.h"
#include "whimbrel/ops/math.h"
#include "whimbrel/ops/nn.h"
#include "whimbrel/ops/quantization.h"
#include "whimbrel/ops/shape.h"
#include "whimbrel/ops/spatial.h"

namespace whimbrel {
namespace {

using Permutation = std::vector<int64_t>;

Permutation to_last(size_t rank) { return moving_axis(rank, 1, rank - 1); }
Permutation to_first(size_t rank) { return moving_axis(rank, rank - 1, 1); }

class Relayout {
 public:
  Relayout(Graph& graph, Node node, const InputSymbols& symbols)
      : builder_(graph, node),
        node_(node),
        symbols_(symbols),
        inputs_(node.inputs().begin(), node.inputs().end()),
        rank_(inputs_[0].shape().rank()) {}

  /// The values that stand for the node's outputs, or none.
  std::vector<Value> run() {
    const Op& op = node_.op();
    if (const auto* conv = op.as<Conv>()) return convert(*conv);
    if (const auto* conv = op.as<IntegerConv>()) return convert(*conv);
    if (const auto* pool = op.as<Pool>()) return convert(*pool);
    if (const auto* transpose = op.as<Transpose>()) return merge(*transpose);
    if (const auto* softmax = op.as<Softmax>()) return turn(*softmax);
    if (op.is_elementwise() || op.is<QuantizedAdd>()) return sink_all(op);
    if (const auto* concat = op.as<Concat>(); concat != nullptr && rank_ >= 3)
      return sink_all(Concat{moved(concat->axis)});
    if (op.traits().view && transposing(inputs_[0]) != nullptr && !is_back_from_last(inputs_[0]))
      return sink_shuffle();
    if (!is_back_from_last(inputs_[0])) return {};
    if (const auto* split = op.as<Split>()) return sink(Split{moved(split->axis), split->parts});
    if (const auto* slice = op.as<Slice>(); slice != nullptr && !slice->axes.empty())
      return sink(Slice{moved(slice->axes), slice->steps});
    if (const auto* reduce = op.as<Reduce>()) return sink_reduce(*reduce);
    if (const auto* interpolate = op.as<Interpolate>()) return sink_interpolate(*interpolate);
    if (op.is<Lookup>()) return sink(op);
    if (op.is<Pad>()) return sink_pad();
    if (op.traits().view) return sink_view();
    return {};
  }

 private:
  const Transpose* transposing(Value value) const {
    const auto* transpose = produced_by<Transpose>(value);
    return transpose != nullptr && value.producer().backend() == node_.backend() ? transpose
                                                                                 : nullptr;
  }

  bool is_back_from_last(Value value) const {
    const size_t rank = value.shape().rank();
    return rank >= 3 && transposing(value) != nullptr &&
           std::ranges::equal(transposing(value)->permutation(rank), to_first(rank));
  }

  Value permuted(Value value, Permutation perm) {
    if (const Transpose* inner = transposing(value)) {
      const Extents first = inner->permutation(perm.size());
      for (int64_t& axis : perm) axis = first[axis];
      value = value.producer().input(0);
    }
    return std::ranges::is_sorted(perm) ? value : add_folded(builder_, Transpose{perm}, {value});
  }

  // Where a channels-first axis lies in the channels-last tensor.
  int64_t moved(int64_t axis) const { return to_first(rank_)[resolve_axis(axis, rank_)]; }
  std::vector<int64_t> moved(std::vector<int64_t> axes) const {
    for (int64_t& axis : axes) axis = moved(axis);
    return axes;
  }

  std::vector<Value> add_with_transposes_back(const Op& op) {
    std::vector<Value> outputs;
    for (const Value output : builder_.add_node(op, inputs_).outputs()) {
      outputs.push_back(permuted(output, to_first(output.shape().rank())));
    }
    return outputs;
  }

  std::vector<Value> sink(const Op& op) {
    inputs_[0] = permuted(inputs_[0], to_last(rank_));
    return add_with_transposes_back(op);
  }

  template <class Layer>
  std::vector<Value> convert(Layer layer) {
    const DType dtype = inputs_[0].dtype();
    if (layer.layout == Layout::channels_last || (dtype != DType::f32 && !is_byte(dtype)))
      return {};
    layer.layout = Layout::channels_last;
    return sink(layer);
  }

  std::vector<Value> merge(const Transpose& transpose) {
    if (transposing(inputs_[0]) == nullptr) return {};
    const Extents perm = transpose.permutation(rank_);
    return {permuted(inputs_[0], {perm.begin(), perm.end()})};
  }

  std::vector<Value> turn(const Softmax& softmax) {
    const size_t axis = resolve_axis(softmax.axis, rank_);
    if (axis + 1 == rank_ || inputs_[0].dtype() != DType::f32) return {};
    const Value turned =
        builder_.add(Softmax{}, {permuted(inputs_[0], moving_axis(rank_, axis, rank_ - 1))});
    return {permuted(turned, moving_axis(rank_, rank_ - 1, axis))};
  }

  // For operators whose inputs all have the layout. It pays if most of them are transposed already.
  std::vector<Value> sink_all(const Op& op) {
    const size_t rank = node_.output().shape().rank();
    const auto is_ready = [&](Value input) {
      return input.shape().rank() == rank && is_back_from_last(input);
    };
    const auto is_costly = [&](Value input) {
      return !is_ready(input) && !input.constant() && input.shape().product() != 1;
    };
    const auto ready = std::ranges::count_if(inputs_, is_ready);
    if (ready == 0 || ready < std::ranges::count_if(inputs_, is_costly)) return {};
    for (Value& input : inputs_) {
      if (input.shape().product() == 1) continue;
      std::vector<int64_t> leading(rank - input.shape().rank());
      std::iota(leading.begin(), leading.end(), 0);
      input = permuted(leading.empty() ? input : add_folded(builder_, Unsqueeze{leading}, {input}),
                       to_last(rank));
    }
    return add_with_transposes_back(op);
  }

  std::vector<Value> sink_reduce(const Reduce& reduce) {
    if (reduce.axes.empty()) return {};
    const Value kept = sink(Reduce{reduce.reduction, moved(reduce.axes)})[0];
    return {reduce.keep_dims ? kept : builder_.add(Squeeze{reduce.axes}, {kept})};
  }

  std::vector<Value> sink_interpolate(Interpolate interpolate) {
    // A segmentation ends by enlarging its scores, which are cheaper to turn back before that.
    if (node_.output().uses().empty()) return {};
    interpolate.axes = interpolate.axes.empty() ? to_first(rank_) : moved(interpolate.axes);
    return sink(interpolate);
  }

  std::vector<Value> sink_pad() {
    if (!inputs_[1].constant()) return {};
    Permutation order = to_last(rank_);
    for (size_t axis = 0; axis < rank_; ++axis)
      order.push_back(order[axis] + static_cast<int64_t>(rank_));
    inputs_[1] = add_folded(builder_, Gather{}, {inputs_[1], builder_.integers(order)});
    return sink(node_.op());
  }

  // A view that only regroups the spatial axes, as between a convolution and a transformer.
  std::vector<Value> sink_view() {
    const Shape& from = inputs_[0].shape();
    const Shape& to = node_.output().shape();
    if (to.rank() < 3 || to[0] != from[0] || to[1] != from[1]) return {};
    std::vector<Dim> dims;
    for (const int64_t axis : to_last(to.rank())) dims.push_back(to[axis]);
    const Value extents = symbols_.list(builder_, dims);
    if (!extents) return {};
    inputs_ = {inputs_[0], extents};
    return sink(Reshape{.allow_zero = true});
  }

  // The end of a channel shuffle: a view that cuts the channels into groups, a Transpose of those
  // two axes, and this view back.
  std::vector<Value> sink_shuffle() {
    const Value grouped = inputs_[0].producer().input(0);
    if (!grouped.producer() || !grouped.producer().op().traits().view) return {};
    const Value source = grouped.producer().input(0);
    const Shape& shape = source.shape();
    const Shape& groups = grouped.shape();
    if (!is_back_from_last(source) || shape != node_.output().shape() || rank_ < 4 ||
        groups[0] != shape[0] || groups.product(1, 3) != shape[1] ||
        !std::ranges::equal(transposing(inputs_[0])->permutation(rank_),
                            moving_axis(rank_, 1, 2))) {
      return {};
    }
    const Value last = permuted(source, to_last(shape.rank()));
    const Value cut = symbols_.list(builder_, {shape[0], shape.product(2), groups[1], groups[2]});
    const Value whole = symbols_.list(builder_, last.shape().dims());
    if (!cut || !whole) return {};
    const Reshape reshape{.allow_zero = true};
    const Value shuffled =
        builder_.add(Transpose{{0, 1, 3, 2}}, {builder_.add(reshape, {last, cut})});
    return {permuted(builder_.add(reshape, {shuffled, whole}), to_first(shape.rank()))};
  }

  Builder builder_;
  Node node_;
  const InputSymbols& symbols_;
  std::vector<Value> inputs_;
  size_t rank_;
};

}  // namespace

void use_channels_last(Graph& graph, const std::string& backend) {
  const InputSymbols symbols(graph);
  for (const Node node : graph.nodes()) {
    const auto is_ranked = [](Value value) { return !value || value.shape().is_ranked(); };
    if (node.is_removed() || node.backend() != backend || !node.input(0) ||
        !std::ranges::all_of(node.inputs(), is_ranked))
      continue;
    const std::vector<Value> outputs = Relayout(graph, node, symbols).run();
    if (!outputs.empty()) replace_outputs(graph, node, outputs);
  }
  remove_duplicates(graph);
  graph.remove_unused();
}

}  // namespace whimbrel
