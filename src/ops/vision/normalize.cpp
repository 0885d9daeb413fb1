#include <algorithm>
#include <cmath>

#include "core/text.h"
#include "whimbrel/graph.h"
#include "whimbrel/ops/math.h"
#include "whimbrel/ops/vision.h"

namespace whimbrel::vision {

Type Normalize::infer(const Inputs& in) const {
  require(in[0].dtype == DType::f32 && in[0].rank() >= 3,
          "expected f32[channels,height,width], as ToTensor gives, but found {}", in[0]);
  const Dim& channels = in[0].shape[in[0].rank() - 3];
  for (const std::vector<double>* list : {&mean, &stddev}) {
    require(list->size() == 1 || may_equal(std::ssize(*list), channels),
            "{} numbers were given for {} channels", list->size(), channels);
  }
  require(std::ranges::all_of(mean, [](float x) { return std::isfinite(x); }),
          "the mean {} is not finite", join(mean, ","));
  require(std::ranges::all_of(stddev, [](float x) { return std::isnormal(x) && x > 0; }),
          "the standard deviation {} is not positive and finite", join(stddev, ","));
  return in[0];
}

Value Normalize::decompose(Builder& builder, std::span<const Value> in) const {
  const auto per_channel = [&](const std::vector<double>& list) {
    return builder.constant(
        Tensor::of<float>({std::ssize(list), 1, 1}, {list.begin(), list.end()}));
  };
  return builder.add(Div{}, {builder.add(Sub{}, {in[0], per_channel(mean)}), per_channel(stddev)});
}

}  // namespace whimbrel::vision
