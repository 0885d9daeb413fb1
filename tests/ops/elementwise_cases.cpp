#include <array>
#include <limits>
#include <numeric>

#include "ops/cases.h"
#include "whimbrel/ops/activation.h"
#include "whimbrel/ops/numeric.h"

namespace whimbrel::test {
namespace {

// Where approximations change branch, overflow or lose their argument.
Tensor awkward_numbers() {
  std::vector<float> numbers{std::numeric_limits<float>::quiet_NaN()};
  for (const float size :
       {0.0F, 1e-30F, 1e-4F, 0.5F, 1.0F, 2.0F, 2.5F, 3.0F, 9.0F, 20.0F, 87.0F, 88.5F, 200.0F, 1e4F,
        8388609.0F, 1e30F, std::numeric_limits<float>::infinity()}) {
    numbers.insert(numbers.end(), {size, -size});
  }
  return Tensor::of(numbers);
}

void unary(Cases& cases, Sampler& random) {
  for (const Op& op :
       std::vector<Op>{Neg{},       Abs{},    Sqrt{}, Rsqrt{},       Reciprocal{}, Exp{},
                       Log{},       Sin{},    Cos{},  Erf{},         Floor{},      Ceil{},
                       Round{},     IsNaN{},  Relu{}, Clip{-0.5, 6}, Clip{2, 1},   Clip{},
                       LeakyRelu{}, Elu{0.7}, Tanh{}, Sigmoid{},     Softplus{},   HardSigmoid{},
                       HardSwish{}, Silu{},   Gelu{}, Gelu{true}}) {
    cases.push_back({op, {random({3, 7, 13}, -10, 10)}, true});
    cases.push_back({op, {awkward_numbers()}, true});
    cases.push_back({op, {random({5}, -2, 2, DType::f64)}});
  }
  for (const Expression& formula : {atan(Expression::input(0)), log1p(Expression::input(0))}) {
    cases.push_back({Formula{formula}, {random({99}, -3, 3)}, true});
    cases.push_back({Formula{formula}, {awkward_numbers()}, true});
  }
  for (const Extents& shape :
       std::vector<Extents>{{}, {0}, {1}, {15}, {16}, {17}, {1025}, {3, 23001}}) {
    cases.push_back({Silu{}, {random(shape)}});
  }
}

void binary(Cases& cases, Sampler& random) {
  const Tensor row = awkward_numbers();
  for (const Op& op :
       std::vector<Op>{Add{}, Sub{}, Mul{}, Div{}, Pow{}, Min{}, Max{}, PRelu{}, Equal{}, Less{},
                       LessOrEqual{}, Greater{}, GreaterOrEqual{}}) {
    cases.push_back({op, {random({3, 37}, -1, 3), random({3, 37}, -3, 3)}, true});
    cases.push_back({op, {row.reshaped({row.size(), 1}), row}, true});
    cases.push_back({op, {row, Tensor::scalar(2.0F)}, true});
    for (const DType dtype : {DType::i8, DType::i32, DType::i64}) {
      cases.push_back({op, {random({3, 7}, -100, 100, dtype), random({7}, -2, 4, dtype)}});
    }
  }
  for (const float exponent : {0.0F, 0.5F, 1.0F, 3.0F, -1.0F}) {
    cases.push_back({Pow{}, {row, Tensor::scalar(exponent)}, true});
  }
  cases.push_back({Pow{}, {random({99}, 0, 50), random({99}, -9, 9)}, true});
  cases.push_back(
      {Pow{}, {evaluate(Abs{}, {row})[0].reshaped({row.size(), 1}), random({19}, -40, 40)}, true});
  // Whole powers are exact, or else a cast would take one off.
  cases.push_back({Formula{cast(pow(cast(Expression::input(0), DType::f32),
                                    cast(Expression::input(1), DType::f32)),
                                DType::i32)},
                   {random({40, 1}, 0, 21, DType::u8), random({19}, 0, 6, DType::u8)}});
  for (const Op& op : std::vector<Op>{Sin{}, Cos{}})
    cases.push_back({op, {random({99}, -9e5, 9e5)}, true});
  for (const double size : {9.0, 1e9, 2e9}) {
    for (const DType dtype : {DType::i32, DType::i64}) {
      cases.push_back({Div{}, {random({3, 300}, -size, size, dtype), random({300}, 1, 99, dtype)}});
      cases.push_back({Div{}, {random({300}, -size, size, dtype), random({}, -64, -63, dtype)}});
      cases.push_back({Div{}, {random({300}, -size, size, dtype), random({}, 64, 65, dtype)}});
      cases.push_back(
          {Mul{}, {random({300}, -size, size, dtype), random({300}, -size, size, dtype)}});
    }
  }
  const std::vector<std::array<Extents, 2>> shapes{
      {{{}, {}}},
      {{{2, 3}, {1, 3}}},
      {{{5, 2}, {2}}},
      {{{7, 33}, {7, 1}}},
      {{{2, 19, 5, 7}, {19, 1, 1}}},
      {{{2, 5, 7, 19}, {2, 1, 1, 19}}},
      {{{3, 1, 5, 1}, {4, 1, 17}}},
      {{{1, 1}, {41}}},
      {{{0, 3}, {3}}},
      {{{300, 131}, {131}}},
      {{{2, 2100}, {2, 1}}},
      {{{2, 1, 2, 1, 2, 1, 2, 1}, {2, 1, 2, 1, 2, 1, 3}}},
  };
  for (const auto& [a, b] : shapes) {
    cases.push_back({Sub{}, {random(a), random(b)}});
    cases.push_back({Sub{}, {random(b), random(a)}});
  }
  cases.push_back({Add{}, {random({19}, -1, 1, DType::f16), random({19}, -1, 1, DType::f16)}});
}

void logic_and_casts(Cases& cases, Sampler& random) {
  const auto truth = [&](const Extents& shape) { return random(shape, 0, 2, DType::boolean); };
  for (const Op& op : std::vector<Op>{And{}, Or{}, Xor{}, Equal{}}) {
    cases.push_back({op, {truth({5, 19}), truth({19})}});
  }
  cases.push_back({Not{}, {truth({67})}});
  cases.push_back({Where{}, {truth({3, 35}), awkward_numbers(), random({3, 1})}, true});
  cases.push_back({Where{}, {truth({5, 1}), random({}), random({5, 19})}});
  cases.push_back(
      {Where{}, {truth({9}), random({9}, -1e15, 1e15, DType::i64), random({}, 0, 9, DType::i64)}});
  for (const DType dtype :
       {DType::f32, DType::f64, DType::f16, DType::bf16, DType::i8, DType::i16, DType::i32,
        DType::i64, DType::u8, DType::u16, DType::u32, DType::u64, DType::boolean}) {
    cases.push_back({Cast{dtype}, {awkward_numbers()}, true});
    cases.push_back({Cast{dtype}, {random({37}, -1e12, 1e12, DType::i64)}, true});
    cases.push_back({Cast{}, {random({37}, 0, 127, dtype)}});
    cases.push_back({Cast{}, {random({3}, 0, 127, dtype)}});
    cases.push_back({Cast{dtype}, {random({3}, -300, 300)}});
    cases.push_back({Cast{dtype}, {random({70}, -7e4, 7e4)}, true});
    cases.push_back({Cast{dtype}, {truth({21})}});
  }
  // Every f16, and every number that lies halfway between two.
  std::vector<uint16_t> patterns(0x7c01);
  std::iota(patterns.begin(), patterns.end(), 0);
  const Tensor halves = evaluate(BitCast{DType::f16}, {Tensor::of(patterns)})[0];
  const Tensor exact = evaluate(Cast{}, {halves})[0];
  std::vector<float> ties(patterns.size());
  std::adjacent_difference(exact.data<float>(), exact.data<float>() + exact.size(), ties.begin(),
                           [](float a, float b) { return -(a + b) / 2; });
  const Expression x = Expression::input(0);
  cases.push_back({Formula{equal(cast(x, DType::f32), Expression::input(1))}, {halves, exact}});
  cases.push_back({Cast{DType::f16}, {Tensor::of(ties)}, true});
}

void formulas(Cases& cases, Sampler& random) {
  const Expression a = Expression::input(0);
  const Expression b = Expression::input(1);
  const Expression c = Expression::input(2);
  cases.push_back({Formula{}, {random({21})}});
  cases.push_back({Formula{Gelu{}.formula(a * b + c) - a},
                   {random({2, 9, 35}), random({35}), random({2, 9, 1})}});
  cases.push_back({Formula{select(a < b, exp(a), a * a)}, {random({77}), random({77})}});
  cases.push_back(
      {Formula{(cast(a, DType::f32) / 255 - b) / c},
       {random({3, 9, 11}, 0, 256, DType::u8), random({3, 1, 1}), random({3, 1, 1}, 1, 2)}});
  cases.push_back({Formula{b}, {random({4, 19}), random({19})}});

  // All the terms are alive at once.
  Expression sum = a;
  std::vector<Datum> inputs{random({3, 50})};
  while (inputs.size() < 20) {
    sum = Expression::input(inputs.size()) * a + sum;
    inputs.emplace_back(random({50}));
  }
  cases.push_back({Formula{sum}, inputs});
}

}  // namespace

void elementwise_cases(Cases& cases, Sampler& random) {
  unary(cases, random);
  binary(cases, random);
  logic_and_casts(cases, random);
  formulas(cases, random);
}

}  // namespace whimbrel::test
