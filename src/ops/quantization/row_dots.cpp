#include "core/check.h"
#include "whimbrel/graph.h"
#include "whimbrel/ops/fixed_point.h"
#include "whimbrel/ops/math.h"
#include "whimbrel/validate.h"

namespace whimbrel {

Type RowDots::infer(const Inputs& in) {
  for (const size_t i : {0, 1}) validate_dtype(in[i], {DType::i16}, i == 0 ? "data" : "weights");
  validate_rank(in[0], 3, "data");
  const Shape shape = in[0].shape.is_ranked() ? in[0].shape : std::vector(3, Dim::unknown());
  require(may_equal(in[1].shape, {shape[1], shape[2]}), "the weights {} do not fit the data {}",
          in[1], in[0]);
  return {DType::i32, {shape[0], shape[1]}};
}

void RowDots::evaluate(InTensors in, OutTensors out) {
  // A loop of a fixed length is one that the compiler vectorises.
  constexpr int64_t block = 8;
  const int64_t rows = in[0].shape()[1];
  const int64_t length = in[0].shape()[2];
  const auto* x = in[0].data<int16_t>();
  const auto* weights = in[1].data<int16_t>();
  auto* next = out[0].data<int32_t>();
  for (int64_t sample = 0; sample < in[0].shape()[0]; ++sample) {
    for (int64_t row = 0; row < rows; ++row, x += length) {
      const int16_t* weight = weights + row * length;
      uint32_t sum = 0;
      int64_t i = 0;
      for (; i + block <= length; i += block) {
        for (int64_t j = 0; j < block; ++j) sum += x[i + j] * weight[i + j];
      }
      for (; i < length; ++i) sum += x[i] * weight[i];
      *next++ = static_cast<int32_t>(sum);
    }
  }
}

Value RowDots::decompose(Builder& builder, std::span<const Value> in) {
  const auto wide = [](size_t index) { return cast(Expression::input(index), DType::i32); };
  const Value products = builder.add(Formula{wide(0) * wide(1)}, {in[0], in[1]});
  return builder.add(Reduce{Reduction::sum, {2}, false}, {products});
}

}  // namespace whimbrel
