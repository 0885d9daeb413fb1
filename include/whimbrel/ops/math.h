#pragma once

// Arithmetic, comparison and logic, with NumPy's broadcasting; reductions; matrix products.

#include <cstdint>
#include <vector>

#include "whimbrel/op.h"

namespace WHIMBREL_PUBLIC whimbrel {

/// An argument of an elementwise operator's formula.
using Element = const Expression&;

struct Add {
  WHIMBREL_OPERATOR(Add)
  static Expression formula(Element a, Element b) { return a + b; }
};

struct Sub {
  WHIMBREL_OPERATOR(Sub)
  static Expression formula(Element a, Element b) { return a - b; }
};

struct Mul {
  WHIMBREL_OPERATOR(Mul)
  static Expression formula(Element a, Element b) { return a * b; }
};

/// Integers divide towards zero, and a divisor of 0 gives 0.
struct Div {
  WHIMBREL_OPERATOR(Div)
  static Expression formula(Element a, Element b) { return a / b; }
};

struct Pow {
  WHIMBREL_OPERATOR(Pow)
  static Expression formula(Element base, Element exponent) { return pow(base, exponent); }
};

struct Min {
  WHIMBREL_OPERATOR(Min)
  static Expression formula(Element a, Element b) { return minimum(a, b); }
};

struct Max {
  WHIMBREL_OPERATOR(Max)
  static Expression formula(Element a, Element b) { return maximum(a, b); }
};

struct Neg {
  WHIMBREL_OPERATOR(Neg)
  static Expression formula(Element x) { return -x; }
};

struct Abs {
  WHIMBREL_OPERATOR(Abs)
  static Expression formula(Element x) { return abs(x); }
};

struct Sqrt {
  WHIMBREL_OPERATOR(Sqrt)
  static Expression formula(Element x) { return sqrt(x); }
};

struct Rsqrt {
  WHIMBREL_OPERATOR(Rsqrt)
  static Expression formula(Element x) { return 1 / sqrt(x); }
};

struct Reciprocal {
  WHIMBREL_OPERATOR(Reciprocal)
  static Expression formula(Element x) { return 1 / x; }
};

struct Exp {
  WHIMBREL_OPERATOR(Exp)
  static Expression formula(Element x) { return exp(x); }
};

struct Log {
  WHIMBREL_OPERATOR(Log)
  static Expression formula(Element x) { return log(x); }
};

struct Sin {
  WHIMBREL_OPERATOR(Sin)
  static Expression formula(Element x) { return sin(x); }
};

struct Cos {
  WHIMBREL_OPERATOR(Cos)
  static Expression formula(Element x) { return cos(x); }
};

struct Erf {
  WHIMBREL_OPERATOR(Erf)
  static Expression formula(Element x) { return erf(x); }
};

struct Floor {
  WHIMBREL_OPERATOR(Floor)
  static Expression formula(Element x) { return floor(x); }
};

struct Ceil {
  WHIMBREL_OPERATOR(Ceil)
  static Expression formula(Element x) { return -floor(-x); }
};

/// Ties go to the even neighbour.
struct Round {
  WHIMBREL_OPERATOR(Round)
  static Expression formula(Element x) { return round(x); }
};

struct Equal {
  WHIMBREL_OPERATOR(Equal)
  static Expression formula(Element a, Element b) { return equal(a, b); }
};

struct Less {
  WHIMBREL_OPERATOR(Less)
  static Expression formula(Element a, Element b) { return a < b; }
};

struct LessOrEqual {
  WHIMBREL_OPERATOR(LessOrEqual)
  static Expression formula(Element a, Element b) { return a <= b; }
};

struct Greater {
  WHIMBREL_OPERATOR(Greater)
  static Expression formula(Element a, Element b) { return b < a; }
};

struct GreaterOrEqual {
  WHIMBREL_OPERATOR(GreaterOrEqual)
  static Expression formula(Element a, Element b) { return b <= a; }
};

struct IsNaN {
  WHIMBREL_OPERATOR(IsNaN)
  static Expression formula(Element x) { return equal(equal(x, x), 0); }
};

struct And {
  WHIMBREL_OPERATOR(And)
  static Expression formula(Element a, Element b) { return select(a, b, a); }
};

struct Or {
  WHIMBREL_OPERATOR(Or)
  static Expression formula(Element a, Element b) { return select(a, a, b); }
};

struct Xor {
  WHIMBREL_OPERATOR(Xor)
  static Expression formula(Element a, Element b) { return select(a, equal(b, 0), b); }
};

struct Not {
  WHIMBREL_OPERATOR(Not)
  static Expression formula(Element x) { return equal(x, 0); }
};

struct Where {
  WHIMBREL_OPERATOR(Where)
  static Expression formula(Element condition, Element yes, Element no) {
    return select(condition, yes, no);
  }
};

/// Floats become integers by truncation and saturate; NaN becomes 0. Integers wrap.
struct Cast {
  DType to = DType::f32;
  WHIMBREL_OPERATOR(Cast, to)
  Expression formula(Element x) const { return cast(x, to); }
};

/// Any expression over any number of inputs. Fused chains of elementwise operators become this.
struct Formula {
  Expression expression = Expression::input(0);
  WHIMBREL_OPERATOR(Formula, expression)
  static constexpr Traits traits{.max_inputs = any_number, .any_rank = true};
  Expression formula() const { return expression; }
};

enum class Reduction : uint8_t { sum, mean, max, min, product };

/// Combines the elements along `axes`, which count from the end if negative. No axes means all.
struct Reduce {
  Reduction reduction = Reduction::sum;
  std::vector<int64_t> axes{};
  bool keep_dims = true;
  WHIMBREL_OPERATOR(Reduce, reduction, axes, keep_dims)

  static constexpr Traits traits{};
  Type infer(const Inputs& in) const;
  void evaluate(InTensors in, OutTensors out) const;
};

/// NumPy's matmul: leading axes broadcast, and an input of rank 1 is a row or a column.
struct MatMul {
  /// A back end may round the factors to bf16, as `Options::precision` allows for a whole model.
  bool allows_bf16 = false;
  WHIMBREL_OPERATOR(MatMul, allows_bf16)

  static constexpr Traits traits{.min_inputs = 2};
  static Type infer(const Inputs& in);
  static void evaluate(InTensors in, OutTensors out);
};

/// An operator with one output, then an expression over that output (input 0 of the expression)
/// and further inputs, which follow the operator's own `op_inputs` and broadcast to its output.
struct WithEpilogue {
  Op op = MatMul{};
  int64_t op_inputs = 2;
  Expression epilogue = Expression::input(0);
  WHIMBREL_OPERATOR(WithEpilogue, op, op_inputs, epilogue)

  static constexpr Traits traits{.max_inputs = 128, .any_rank = true};
  Type infer(const Inputs& in) const;
  Value decompose(Builder& builder, std::span<const Value> in) const;
};

}  // namespace WHIMBREL_PUBLIC whimbrel
