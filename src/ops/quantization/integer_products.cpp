// IntegerConv and IntegerMatMul. Their sums are exact in f64, so the float operators define them.

#include <array>

#include "core/check.h"
#include "ops/checks.h"
#include "whimbrel/graph.h"
#include "whimbrel/ops/math.h"
#include "whimbrel/ops/quantization.h"
#include "whimbrel/ops/shape.h"
#include "whimbrel/validate.h"

namespace whimbrel {
namespace {

constexpr size_t bias_input = 2;
constexpr size_t zero_inputs = 3;

Value optional_input(std::span<const Value> in, size_t index) {
  return index < in.size() ? in[index] : Value();
}

Type infer_sums(const Op& on_floats, const Inputs& in) {
  for (const size_t i : {0, 1}) {
    validate_dtype(in[i], {DType::i8, DType::u8}, i == 0 ? "data" : "weights");
    if (in.has(zero_inputs + i)) validate_dtype(in[zero_inputs + i], {in[i].dtype}, "a zero point");
  }
  require(in[1].shape.is_ranked(), "the rank of the weights must be known");
  if (in.has(bias_input)) validate_dtype(in[bias_input], {DType::i32}, "a bias");
  const Descriptor data{{DType::f64, in[0].shape}};
  const Descriptor weights{{DType::f64, in[1].shape}};
  const std::array operands{&data, &weights};
  return {DType::i32, on_floats.infer(Inputs(operands))[0].type.shape};
}

Value centred(Builder& builder, Value integers, Value zero_point) {
  const Value real = builder.add(Cast{DType::f64}, {integers});
  if (!zero_point) return real;
  return builder.add(Sub{}, {real, builder.add(Cast{DType::f64}, {zero_point})});
}

Value wrapped(Builder& builder, Value sums) {
  return builder.add(Formula{cast(cast(Expression::input(0), DType::i64), DType::i32)}, {sums});
}

}  // namespace

Type IntegerConv::infer(const Inputs& in) const {
  Type result = infer_sums(on_floats(), in);
  require_min_rank(in[1], 3, "weights");
  const Shape filters{in[1].shape[0]};
  if (in.has(bias_input)) {
    require(may_equal(in[bias_input].shape, filters), "expected a bias of shape {}, but found {}",
            filters, in[bias_input]);
  }
  if (in.has(zero_inputs)) require_one_element(in[zero_inputs], "the data's zero point");
  if (in.has(zero_inputs + 1)) {
    require_broadcasts_to(in[zero_inputs + 1].shape, filters, "the weights' zero point");
  }
  return result;
}

Value IntegerConv::decompose(Builder& builder, std::span<const Value> in) const {
  const auto zero_point = [&](size_t operand, const std::vector<int64_t>& shape) {
    const Value given = optional_input(in, zero_inputs + operand);
    return given ? builder.add(Reshape{}, {given, builder.integers(shape)}) : given;
  };
  if (!in[1].shape().is_ranked()) fail(ErrorCode::unsupported, "the weights' rank is not known");
  std::vector<int64_t> by_filter(in[1].shape().rank(), 1);
  by_filter[0] = -1;
  std::vector<Value> operands{centred(builder, in[0], zero_point(0, {})),
                              centred(builder, in[1], zero_point(1, by_filter))};
  if (const Value bias = optional_input(in, bias_input)) {
    operands.push_back(builder.add(Cast{DType::f64}, {bias}));
  }
  return wrapped(builder, builder.add(on_floats(), operands));
}

Type IntegerMatMul::infer(const Inputs& in) {
  Type result = infer_sums(MatMul{}, in);
  if (in.has(bias_input)) require_broadcasts_to(in[bias_input].shape, result.shape, "a bias");
  for (const size_t i : {0, 1}) {
    if (!in.has(zero_inputs + i) || in[i].rank() == 0) continue;
    Shape most = in[i].shape;
    most[most.rank() - (i == 1 && most.rank() > 1 ? 2 : 1)] = 1;
    require_broadcasts_to(in[zero_inputs + i].shape, most, "a zero point");
  }
  return result;
}

Value IntegerMatMul::decompose(Builder& builder, std::span<const Value> in) {
  const Value left = centred(builder, in[0], optional_input(in, zero_inputs));
  const Value right = centred(builder, in[1], optional_input(in, zero_inputs + 1));
  const Value sums = wrapped(builder, builder.add(MatMul{}, {left, right}));
  const Value bias = optional_input(in, bias_input);
  return bias ? builder.add(Add{}, {sums, bias}) : sums;
}

}  // namespace whimbrel
