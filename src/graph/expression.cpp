#include "whimbrel/expression.h"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "core/check.h"
#include "graph/term_map.h"

namespace whimbrel {

struct Expression::Term {
  Primitive primitive = Primitive::constant;
  std::vector<Expression> operands{};
  double constant = 0;
  size_t input_count = 0;
  DType target = DType::f32;
};

namespace {

template <class... Operands>
Expression make(Primitive primitive, const Operands&... operands) {
  return Expression::apply(primitive, std::array<Expression, sizeof...(Operands)>{operands...});
}

Expression substitute(const Expression& expression, std::span<const Expression> inputs,
                      TermMap<Expression>& done) {
  if (expression.primitive() == Primitive::input) return inputs[expression.input_index()];
  if (expression.primitive() == Primitive::constant) return expression;
  if (const Expression* known = done.find(expression.identity())) return *known;
  std::vector<Expression> operands;
  operands.reserve(expression.operands().size());
  for (const Expression& operand : expression.operands()) {
    operands.push_back(substitute(operand, inputs, done));
  }
  return done.add(expression.identity(),
                  Expression::apply(expression.primitive(), operands, expression.target()));
}

}  // namespace

Expression::Expression(Term term) : term_(std::make_shared<const Term>(std::move(term))) {}

Expression::Expression(double constant) : Expression(Term{.constant = constant}) {}

Expression Expression::input(size_t index) {
  return Expression(Term{.primitive = Primitive::input, .input_count = index + 1});
}

Expression Expression::apply(Primitive primitive, std::span<const Expression> operands,
                             DType target) {
  Term term{
      .primitive = primitive, .operands = {operands.begin(), operands.end()}, .target = target};
  for (const Expression& operand : operands) {
    term.input_count = std::max(term.input_count, operand.input_count());
  }
  return Expression(std::move(term));
}

Primitive Expression::primitive() const { return term_->primitive; }
std::span<const Expression> Expression::operands() const { return term_->operands; }
size_t Expression::input_index() const { return term_->input_count - 1; }
double Expression::constant() const { return term_->constant; }
DType Expression::target() const { return term_->target; }
size_t Expression::input_count() const { return term_->input_count; }

Expression Expression::substitute(std::span<const Expression> inputs) const {
  require(inputs.size() >= input_count(), "the expression reads {} inputs, but {} were given",
          input_count(), inputs.size());
  TermMap<Expression> done;
  return whimbrel::substitute(*this, inputs, done);
}

using X = const Expression&;

Expression operator+(X a, X b) { return make(Primitive::add, a, b); }
Expression operator-(X a, X b) { return make(Primitive::subtract, a, b); }
Expression operator*(X a, X b) { return make(Primitive::multiply, a, b); }
Expression operator/(X a, X b) { return make(Primitive::divide, a, b); }
Expression operator-(X x) { return make(Primitive::negate, x); }
Expression operator&(X a, X b) { return make(Primitive::bit_and, a, b); }
Expression operator<(X a, X b) { return make(Primitive::less, a, b); }
Expression operator<=(X a, X b) { return make(Primitive::less_equal, a, b); }
Expression equal(X a, X b) { return make(Primitive::equal, a, b); }
Expression select(X condition, X yes, X no) { return make(Primitive::select, condition, yes, no); }
Expression minimum(X a, X b) { return make(Primitive::minimum, a, b); }
Expression maximum(X a, X b) { return make(Primitive::maximum, a, b); }
Expression pow(X base, X exponent) { return make(Primitive::power, base, exponent); }
Expression abs(X x) { return make(Primitive::absolute, x); }
Expression sqrt(X x) { return make(Primitive::square_root, x); }
Expression exp(X x) { return make(Primitive::exp, x); }
Expression log(X x) { return make(Primitive::log, x); }
Expression sin(X x) { return make(Primitive::sin, x); }
Expression cos(X x) { return make(Primitive::cos, x); }
Expression tanh(X x) { return make(Primitive::tanh, x); }
Expression erf(X x) { return make(Primitive::erf, x); }
Expression atan(X x) { return make(Primitive::atan, x); }
Expression log1p(X x) { return make(Primitive::log1p, x); }
Expression fmod(X a, X b) { return make(Primitive::remainder, a, b); }
Expression floor(X x) { return make(Primitive::floor, x); }
Expression round(X x) { return make(Primitive::round, x); }
Expression cast(X x, DType target) { return Expression::apply(Primitive::cast, {&x, 1}, target); }

}  // namespace whimbrel
