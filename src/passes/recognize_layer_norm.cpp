// (x - mean) / sqrt(variance + epsilon) over the last axes becomes LayerNorm, which then takes in
// the scale and the bias that follow it.

#include <algorithm>
#include <optional>

#include "core/strides.h"
#include "passes/pattern.h"
#include "passes/rewrites.h"
#include "whimbrel/ops/math.h"
#include "whimbrel/ops/nn.h"

namespace whimbrel {
namespace {

// How many axes a Reduce averages, if they are the last ones and are kept.
std::optional<int64_t> averaged_axes(const Reduce& reduce, size_t rank) {
  const size_t count = reduce.axes.empty() ? rank : reduce.axes.size();
  const auto is_trailing = [&](int64_t axis) { return resolve_axis(axis, rank) >= rank - count; };
  if (reduce.reduction != Reduction::mean || !reduce.keep_dims || count == 0 ||
      !std::ranges::all_of(reduce.axes, is_trailing)) {
    return std::nullopt;
  }
  return count;
}

class Normalization {
 public:
  Value operator()(Builder& builder, Node node) const {
    const Match match(normalized_, node.output());
    const size_t rank = node.output().shape().rank();
    if (!match || match[x_].shape().rank() != rank) return {};
    const std::optional<int64_t> count = averaged_axes(match.op<Reduce>(mean_), rank);
    const double epsilon = match[epsilon_].constant().number_at(0);
    if (!count || count != averaged_axes(match.op<Reduce>(variance_), rank) || !(epsilon >= 0)) {
      return {};
    }
    return builder.add(LayerNorm{-*count, epsilon}, {match[x_]});
  }

 private:
  Pattern x_ = Pattern::any();
  Pattern epsilon_ = Pattern::scalar();
  Pattern mean_ = Pattern::of<Reduce>({x_});
  Pattern centered_ = x_ - mean_;
  Pattern variance_ =
      Pattern::of<Reduce>({Pattern::of<Pow>({centered_, 2}) | (centered_ * centered_)});
  Pattern deviation_ = Pattern::of<Sqrt>({variance_ + epsilon_});
  Pattern normalized_ = (centered_ / deviation_) |
                        (centered_ * (Pattern::of<Reciprocal>({deviation_}) | (1 / deviation_)));
};

class ScaleAndBias {
 public:
  Value operator()(Builder& builder, Node node) const {
    const Match match(extended_, node.output());
    if (!match) return {};
    const Node norm = (match[plain_] ? match[plain_] : match[scaled_]).producer();
    const Shape& shape = norm.output().shape();
    const Tensor& parameter = match[parameter_].constant();

    // Only one number for each normalised element, which is the form that kernels are tuned for.
    const size_t axis = resolve_axis(norm.op().as<LayerNorm>()->axis, shape.rank());
    const Shape row = std::vector<Dim>(shape.begin() + axis, shape.end());
    if (parameter.rank() > shape.rank() || parameter.rank() < row.rank() ||
        row.product() != parameter.size() ||
        !std::equal(row.begin(), row.end(), parameter.shape().end() - row.rank())) {
      return {};
    }
    std::vector<Value> inputs(norm.inputs().begin(), norm.inputs().end());
    inputs.push_back(builder.constant(parameter.reshaped(row.extents())));
    return Builder(builder.graph(), norm).add(norm.op(), inputs);
  }

 private:
  Pattern parameter_ = Pattern::constant();
  Pattern plain_ = Pattern::of<LayerNorm>({Pattern::any()});
  Pattern scaled_ = Pattern::of<LayerNorm>({Pattern::any(), Pattern::any()});
  Pattern extended_ = (plain_ * parameter_) | (scaled_ + parameter_);
};

}  // namespace

bool recognize_layer_norm(Graph& graph) {
  const bool recognized = rewrite_f32_nodes(graph, Normalization());
  return rewrite_f32_nodes(graph, ScaleAndBias()) || recognized;
}

}  // namespace whimbrel
