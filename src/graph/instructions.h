#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "whimbrel/expression.h"
#include "whimbrel/op.h"

namespace whimbrel {

/// One primitive of an expression. Its operands are the results of earlier instructions.
struct Instruction {
  Primitive primitive = Primitive::constant;
  std::array<size_t, 3> operands{};
  size_t operand_count = 0;
  size_t input = 0;
  double constant = 0;
  DType dtype = DType::f32;  // of the result
};

/// The most instructions that one expression may have.
inline constexpr size_t max_instructions = 96;

/// An expression as a straight line, shared parts listed once and the result last. Only casts have
/// their types set.
std::vector<Instruction> flatten(const Expression& expression);

/// The same with every type checked and set, for inputs of these types.
std::vector<Instruction> flatten(const Expression& expression, std::span<const DType> inputs);

/// The reference kernel of all elementwise operators. It computes in f64 or in 64-bit integers,
/// and does not allocate.
void evaluate(std::span<const Instruction> instructions, InTensors in, Tensor& out);

}  // namespace whimbrel
