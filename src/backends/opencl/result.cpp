#include "backends/opencl/result.h"

#include <array>

#include "whimbrel/ops/math.h"

namespace whimbrel::opencl {

Result Result::of(const Operation& operation, DType value) {
  Result result{shape_of(operation.out[0]), View::output(operation), value};
  if (const auto* fused = operation.op.as<WithEpilogue>()) {
    result.formula = fused->epilogue;
    for (size_t i = fused->op_inputs; i < operation.in.size(); ++i) {
      result.operands.push_back(View::input(operation, i, result.shape.size()));
    }
  }
  return result;
}

Result Result::of_formula(const Operation& operation) {
  Result result{.shape = shape_of(operation.out[0]),
                .out = View::output(operation),
                .formula = operation.op.formula()};
  for (size_t i = 0; i < operation.in.size(); ++i) {
    result.operands.push_back(View::input(operation, i, result.shape.size()));
  }
  return result;
}

Result Result::moving(const Extents& shape, const View& out) {
  return {shape, out.as_bits(), out.as_bits().dtype};
}

void Result::begin_with(const Op& op, const View& operand) {
  operands.push_back(operand);
  const std::array pair{Expression::input(0), Expression::input(operands.size())};
  std::vector<Expression> inputs{op.formula().substitute(pair)};
  while (inputs.size() < operands.size()) inputs.push_back(Expression::input(inputs.size()));
  formula = formula.substitute(inputs);
}

void Result::move_axis_last(size_t axis) {
  shape = moved_last(shape, axis);
  out.strides = moved_last(out.strides, axis);
  for (View& operand : operands) operand.strides = moved_last(operand.strides, axis);
}

int64_t Result::widest_run(int64_t limit) const {
  for (const View& operand : operands) limit = opencl::widest_run(shape, operand, limit);
  return opencl::widest_run(shape, out, limit);
}

Operation main_of(const Operation& operation) {
  const auto* fused = operation.op.as<WithEpilogue>();
  if (fused == nullptr) return operation;
  return {fused->op, operation.in.first(fused->op_inputs), operation.out};
}

}  // namespace whimbrel::opencl
