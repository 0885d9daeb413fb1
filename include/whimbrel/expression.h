#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "whimbrel/dtype.h"

namespace WHIMBREL_PUBLIC whimbrel {

/// The scalar operations that every elementwise operator is made of.
enum class Primitive : uint8_t {
  input,
  constant,
  cast,
  // On integers these wrap. Division truncates, and gives 0 for a divisor of 0.
  add,
  subtract,
  multiply,
  divide,
  power,
  minimum,  // NaN wins, here and in maximum
  maximum,
  negate,
  absolute,
  // Floats only.
  square_root,
  exp,
  log,
  sin,
  cos,
  tanh,
  erf,
  floor,
  round,  // ties to even
  // These give booleans.
  equal,
  less,
  less_equal,
  select,
  // Rare ones, which a back end may leave to the reference kernel. All but the last are for floats.
  atan,
  log1p,
  remainder,  // has the sign of the dividend
  bit_and,
};

/// A formula over one element of each of an operator's inputs. Back ends evaluate it, vectorise it
/// or print it. A constant takes the type of the operand beside it.
class Expression {
 public:
  Expression(double constant = 0);
  static Expression input(size_t index);
  static Expression apply(Primitive primitive, std::span<const Expression> operands,
                          DType target = DType::f32);

  Primitive primitive() const;
  std::span<const Expression> operands() const;
  size_t input_index() const;  ///< of an input
  double constant() const;     ///< of a constant
  DType target() const;        ///< of a cast

  /// One more than the highest input index in it.
  size_t input_count() const;
  /// The same for copies of one expression, so that shared parts are visited once.
  const void* identity() const { return term_.get(); }
  /// The expression with `inputs[i]` in the place of input i.
  Expression substitute(std::span<const Expression> inputs) const;

 private:
  struct Term;
  explicit Expression(Term term);

  std::shared_ptr<const Term> term_;
};

Expression operator+(const Expression& a, const Expression& b);
Expression operator-(const Expression& a, const Expression& b);
Expression operator*(const Expression& a, const Expression& b);
Expression operator/(const Expression& a, const Expression& b);
Expression operator-(const Expression& x);
Expression operator&(const Expression& a, const Expression& b);
Expression operator<(const Expression& a, const Expression& b);
Expression operator<=(const Expression& a, const Expression& b);
Expression equal(const Expression& a, const Expression& b);
Expression select(const Expression& condition, const Expression& yes, const Expression& no);
Expression minimum(const Expression& a, const Expression& b);
Expression maximum(const Expression& a, const Expression& b);
Expression pow(const Expression& base, const Expression& exponent);
Expression abs(const Expression& x);
Expression sqrt(const Expression& x);
Expression exp(const Expression& x);
Expression log(const Expression& x);
Expression sin(const Expression& x);
Expression cos(const Expression& x);
Expression tanh(const Expression& x);
Expression erf(const Expression& x);
Expression atan(const Expression& x);
Expression log1p(const Expression& x);
Expression fmod(const Expression& a, const Expression& b);
Expression floor(const Expression& x);
Expression round(const Expression& x);
/// Floats become integers by truncation and saturate; NaN becomes 0. Integers wrap.
Expression cast(const Expression& x, DType target);

/// "%0=x0 %1=0 %2=maximum(%0,%1)"
std::string to_string(const Expression& expression);

}  // namespace WHIMBREL_PUBLIC whimbrel
