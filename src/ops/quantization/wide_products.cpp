// SplitBytes, JoinSums and RowDots.

#include "core/check.h"
#include "ops/checks.h"
#include "whimbrel/graph.h"
#include "whimbrel/ops/fixed_point.h"
#include "whimbrel/ops/math.h"
#include "whimbrel/validate.h"

namespace whimbrel {

std::vector<Type> SplitBytes::infer(const Inputs& in) {
  validate_dtype(in[0], {DType::i16}, "data");
  return {{DType::i8, in[0].shape}, {DType::u8, in[0].shape}};
}

void SplitBytes::evaluate(InTensors in, OutTensors out) {
  auto* high = out[0].data<int8_t>();
  auto* low = out[1].data<uint8_t>();
  for (const int16_t x : in[0].values<int16_t>()) {
    *high++ = static_cast<int8_t>(x >> 8);
    *low++ = static_cast<uint8_t>(x);
  }
}

std::vector<Value> SplitBytes::decompose(Builder& builder, std::span<const Value> in) {
  const Formula high{cast((Expression::input(0) & -256) / 256, DType::i8)};
  return {builder.add(high, {in[0]}), builder.add(Cast{DType::u8}, {in[0]})};
}

Type JoinSums::infer(const Inputs& in) {
  for (const size_t i : {0, 1}) validate_dtype(in[i], {DType::i32}, "sums");
  validate_dtype(in[2], {DType::i64}, "a bias");
  require_min_rank(in[0], 1, "sums");
  require(may_equal(in[0].shape, in[1].shape), "the sums {} and {} differ in shape", in[0], in[1]);
  require_broadcasts_to(in[2].shape, {in[0].shape.back()}, "a bias");
  return {DType::i64, in[0].shape};
}

void JoinSums::evaluate(InTensors in, OutTensors out) {
  const auto* high = in[0].data<int32_t>();
  const auto* low = in[1].data<int32_t>();
  const std::span biases = in[2].values<int64_t>();
  const std::span sums = out[0].values<int64_t>();
  for (auto sum = sums.begin(); sum != sums.end();) {
    for (const uint64_t bias : biases)
      *sum++ = static_cast<int64_t>(int64_t{*high++} * 256 + *low++ + bias);
  }
}

Value JoinSums::decompose(Builder& builder, std::span<const Value> in) {
  const auto wide = [](size_t index) { return cast(Expression::input(index), DType::i64); };
  return builder.add(Formula{wide(0) * 256 + wide(1) + wide(2)}, {in.begin(), in.end()});
}

Type RowDots::infer(const Inputs& in) {
  for (const size_t i : {0, 1}) validate_dtype(in[i], {DType::i16}, i == 0 ? "data" : "weights");
  validate_rank(in[0], 3, "data");
  const Shape& shape = in[0].shape;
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
