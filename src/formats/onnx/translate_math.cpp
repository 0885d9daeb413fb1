// Matrix products and determinants.

#include <array>
#include <cmath>

#include "formats/onnx/layers.h"
#include "whimbrel/ops/numeric.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel::onnx {
namespace {

Value transposed(Translation& t, Value matrix) {
  return known_rank(matrix) < 2 ? matrix : swap_axes(t, matrix, -2, -1);
}

Value scaled(Translation& t, Value x, double factor) {
  return factor == 1 ? x : t.add(Mul{}, {x, t.scalar(factor, x)});
}

// From opset 29 on, the first operand may have any rank.
Results gemm(Translation& t) {
  const auto matrix = [&](size_t input, std::string_view flag) {
    const Value x = input == 0 && t.opset() >= 29 ? t.input(0) : with_rank(t, t.input(input), 2);
    return t.flag(flag) ? transposed(t, x) : x;
  };
  const Value a = matrix(0, "transA");
  const Value b = matrix(1, "transB");
  const Value c = t.optional_input(2);
  const double beta = t.number("beta", 1);
  const double alpha = t.number("alpha", 1);
  const auto is_count = [](double factor) { return factor >= 0 && factor == std::trunc(factor); };
  const bool keeps_type = is_float(a.dtype()) || (is_count(alpha) && is_count(beta));
  const auto term = [&](Value x, double factor) {
    return scaled(t, keeps_type ? x : t.cast(x, DType::f64), factor);
  };
  const Value product = term(t.add(MatMul{}, {a, b}), alpha);
  return t.cast(c && beta != 0 ? t.add(Add{}, {product, term(c, beta)}) : product, a.dtype());
}

// Every group is computed and then some are picked, which needs less memory than a copy of the
// weights for each choice would.
Results grouped_matmul(Translation& t) {
  const Value weights = t.flag("transB") ? transposed(t, t.input(1)) : t.input(1);
  Value all = swap_axes(t, t.add(MatMul{}, {t.input(0), weights}), 0, 1);
  if (const Value bias = t.optional_input(3)) all = t.add(Add{}, {all, bias});
  return t.add(GatherND{1}, {all, t.add(Unsqueeze{{2}}, {t.input(2)})});
}

constexpr auto translators = std::to_array<Translator>({
    {"Det", direct<Determinant>},
    {"Gemm", gemm},
    {"GroupedMatMul", grouped_matmul},
    {"MatMul", direct<MatMul>},
});

}  // namespace

std::span<const Translator> math_translators() { return translators; }

}  // namespace whimbrel::onnx
