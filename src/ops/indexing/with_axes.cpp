#include <algorithm>

#include "core/check.h"
#include "ops/checks.h"
#include "whimbrel/ops/indexing.h"
#include "whimbrel/ops/numeric.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel {
namespace {

// How many axes the output gains for each one that is listed.
int64_t gain_of(const Op& op) {
  const auto* reduce = op.as<Reduce>();
  if (op.is<Squeeze>() || (reduce != nullptr && !reduce->keep_dims)) return -1;
  return op.is<Unsqueeze>() ? 1 : 0;
}

std::vector<int64_t> listed(std::span<const Datum> in, size_t index) {
  if (index >= in.size() || in[index].empty()) return {};
  const Tensor& list = in[index].tensor();
  require_rank_limit(list.size());
  std::vector<int64_t> numbers(list.size());
  for (int64_t i = 0; i < list.size(); ++i) numbers[i] = list.integer_at(i);
  return numbers;
}

}  // namespace

Op WithAxes::bound(const std::vector<int64_t>& axes, const std::vector<int64_t>& steps) const {
  if (const auto* reduce = op.as<Reduce>())
    return Reduce{reduce->reduction, axes, reduce->keep_dims};
  if (op.is<Squeeze>()) return Squeeze{axes};
  if (op.is<Unsqueeze>()) return Unsqueeze{axes};
  if (op.is<Slice>()) return Slice{axes, steps};
  const auto* dft = op.as<Dft>();
  if (dft == nullptr) fail("{} cannot take its axes as data", op.name());
  require(axes.size() == 1, "expected one axis, but found {}", axes.size());
  return Dft{axes[0], dft->inverse, dft->one_sided};
}

Type WithAxes::infer(const Inputs& in) const {
  bound({0});
  require(in[0].is_tensor(), "expected a tensor, but found {}", in[0]);
  const size_t position = op.traits().max_inputs;
  for (size_t i = position; i < in.size(); ++i) {
    if (in.has(i)) require_integer(in[i], "axes and steps");
  }
  const Dim count = in.has(position) ? in[position].shape.product() : 0;
  const Dim rank = static_cast<int64_t>(in[0].rank()) + count * gain_of(op);
  if (!in[0].shape.is_ranked() || !rank.is_constant() || (count == 0 && gain_of(op) < 0)) {
    return in[0].with_shape(Shape::unranked());
  }
  require(rank.value() >= 0, "{} axes are too many for {}", count, in[0]);
  require_rank_limit(rank.value());
  return in[0].with_shape(std::vector<Dim>(rank.value(), Dim::unknown()));
}

std::vector<Datum> WithAxes::compute(std::span<const Datum> in) const {
  const size_t position = op.traits().max_inputs;
  const std::vector<int64_t> axes = listed(in, position);
  if (axes.empty() && skip_if_empty) return {in[0]};
  const Op concrete = bound(axes, listed(in, position + 1));
  const std::span own = in.first(std::min(position, in.size()));
  std::vector<Tensor> arguments(own.size());
  std::ranges::transform(own, arguments.begin(), [](const Datum& input) {
    return input.empty() ? Tensor() : input.tensor();
  });
  return {evaluate(concrete, arguments)[0]};
}

}  // namespace whimbrel
