#include <algorithm>
#include <ranges>

#include "core/dispatch.h"
#include "ops/checks.h"
#include "ops/indexing/order.h"
#include "whimbrel/ops/indexing.h"

namespace whimbrel {

std::vector<Type> TopK::infer(const Inputs& in) {
  Shape shape = in[0].shape;
  const Dim k = integer_list(in.descriptor(1), 1, "k")[0];
  if (shape.is_ranked()) {
    require_min_rank(in[0], 1, "data");
    require(!is_negative(k) && !is_negative(shape.back() - k),
            "expected k from 0 to {}, but found {}", shape.back(), k);
    shape[shape.rank() - 1] = k;
  }
  return {in[0].with_shape(shape), {DType::i64, shape}};
}

void TopK::evaluate(InTensors in, OutTensors out) const {
  const int64_t extent = in[0].shape().back();
  const int64_t k = out[0].shape().back();
  visit_number(in[0].dtype(), [&]<class T>(T) {
    for (int64_t row = 0; row * k < out[0].size(); ++row) {
      const T* x = in[0].data<T>() + row * extent;
      const auto comes_first = [&](int64_t a, int64_t b) {
        if (precedes(x[a], x[b])) return smallest;
        return precedes(x[b], x[a]) ? !smallest : a < b;
      };
      const std::span indices = out[1].values<int64_t>().subspan(row * k, k);
      std::ranges::partial_sort_copy(std::views::iota(int64_t{0}, extent), indices, comes_first);
      std::ranges::transform(indices, out[0].data<T>() + row * k, [&](int64_t i) { return x[i]; });
    }
  });
}

}  // namespace whimbrel
