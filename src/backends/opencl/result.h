#pragma once

// What becomes of the values that a kernel computes. Every kernel ends in such a formula, so
// biases, activations, residuals, casts and changes of layout cost no pass of their own.

#include <optional>
#include <vector>

#include "backends/opencl/view.h"

namespace whimbrel::opencl {

struct Result {
  Extents shape;
  View out;
  /// Of what the kernel computes. Without one, the formula's inputs are just the operands.
  std::optional<DType> value{};
  Expression formula = Expression::input(0);
  std::vector<View> operands{};
  /// Asks for correctly rounded arithmetic, which formulas that round to integers get anyway.
  bool is_exact = false;

  /// The operation's output, with the epilogue that is fused to it, if any.
  static Result of(const Operation& operation, DType value);
  /// Of an elementwise operation.
  static Result of_formula(const Operation& operation);
  /// For a kernel that only moves elements.
  static Result moving(const Extents& shape, const View& out);

  /// Applies a binary operator to the value and an operand, before all else.
  void begin_with(const Op& op, const View& operand);
  /// Makes an axis the last one, as the kernel counts its positions.
  void move_axis_last(size_t axis);
  /// How many neighbouring positions can be finished at once: a power of two up to `limit`.
  int64_t widest_run(int64_t limit) const;
};

/// The operation without its epilogue.
Operation main_of(const Operation& operation);

}  // namespace whimbrel::opencl
