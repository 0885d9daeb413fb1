// Ranking, sampling, short rows and block weights, on each side of the sizes where kernels change.

#include <cmath>
#include <limits>

#include "ops/cases.h"
#include "passes/half_weights.h"
#include "whimbrel/ops/block_matmul.h"
#include "whimbrel/ops/indexing.h"
#include "whimbrel/ops/regions.h"

namespace whimbrel::test {
namespace {

Tensor list(const std::vector<int64_t>& values) { return Tensor::of(values); }

// Few different numbers, so that many tie, and among them all that are hard to order.
Tensor with_ties(Sampler& random, const Extents& shape, bool with_nan) {
  using Limits = std::numeric_limits<float>;
  Tensor x = evaluate(Round{}, {random(shape, -4, 4)})[0];
  for (float& number : x.values<float>()) {
    if (std::abs(number) == 4) number *= Limits::infinity();
    if (std::abs(number) == 3 && with_nan) number = std::copysign(Limits::quiet_NaN(), number);
  }
  return x;
}

}  // namespace

void ranking_cases(Cases& cases, Sampler& random) {
  for (const int64_t length : {1, 3, 15, 16, 37}) {
    for (const int form : {0, 1, 2, 3}) {
      const ArgExtreme of_rows{1, form % 2 == 1, form > 1};
      cases.push_back({of_rows, {random({form == 0 ? 201 : 5, length})}});
      cases.push_back({of_rows, {with_ties(random, {19, length}, form == length % 4)}});
      cases.push_back({of_rows, {with_ties(random, {2, length, 19}, form != length % 4)}});
    }
  }
  cases.push_back({ArgExtreme{}, {random({21, 4099})}});
  for (const auto& [length, k] : std::vector<std::pair<int64_t, int64_t>>{
           {1, 1}, {17, 17}, {61, 2}, {100, 9}, {300, 300}, {1003, 5}, {2000, 150}}) {
    for (const bool smallest : {false, true}) {
      cases.push_back({TopK{smallest}, {random({2, length}), list({k})}});
      cases.push_back({TopK{smallest}, {with_ties(random, {length}, k % 2 == 1), list({k})}});
    }
  }
  cases.push_back({TopK{}, {random({70, 500}), list({3})}});
}

void short_row_cases(Cases& cases, Sampler& random) {
  const Expression a = Expression::input(0);
  const Formula formula{(a - Expression::input(1)) * Expression::input(2)};
  for (const int64_t length : {1, 2, 3, 5, 15, 21}) {
    const Tensor x = random({601, length}, -9, 9);
    cases.push_back({Softmax{}, {x}});
    cases.push_back({Softmax{}, {with_ties(random, {9, length}, true)}, true});
    cases.push_back({Reduce{Reduction::mean, {1}}, {x}});
    cases.push_back({Reduce{Reduction::max, {1}}, {with_ties(random, {9, length}, true)}});
    cases.push_back({formula, {x, random({length}), random({601, 1})}});
    cases.push_back({Less{}, {random({length}), x}});
    cases.push_back({Where{}, {random({601, length}, 0, 2, DType::boolean), x, random({length})}});
  }
  for (const Sampling sampling : {Sampling::nearest, Sampling::linear, Sampling::cubic}) {
    for (const auto& [from, to] : std::vector<std::pair<int64_t, int64_t>>{
             {3, 50}, {16, 32}, {70, 33}, {45, 131}, {400, 7}}) {
      cases.push_back({Interpolate{{1}, sampling}, {random({7, from}), list({to})}});
    }
    cases.push_back({Interpolate{{1}, sampling}, {with_ties(random, {5, 40}, true), list({67})}});
    cases.push_back({Interpolate{{1}, sampling}, {random({7, 3000}), list({4001})}});
  }
}

void sampling_cases(Cases& cases, Sampler& random) {
  for (const int64_t channels : {1, 3, 21}) {
    const Tensor maps = random({2, channels, 9, 11});
    for (const Sampling sampling : {Sampling::nearest, Sampling::linear, Sampling::cubic}) {
      cases.push_back({GridSample{sampling}, {maps, random({2, 7, 13, 2}, -1.3, 1.3)}});
    }
    cases.push_back({GridSample{.grid = Grid::indices, .beyond = Beyond::reflection},
                     {maps, random({2, 70, 2}, -4, 14)}});
    for (const int64_t samples : {0, 1, 3, 17}) {
      cases.push_back({RoiPool{.height = 9, .width = 8, .samples = samples},
                       {maps, random({3, 4}, -3, 14), list({1, 0, 1})}});
    }
  }
  cases.push_back({GridSample{}, {random({1, 2, 30, 31}), random({1, 40, 41, 2})}});
  cases.push_back({GridSample{}, {random({1, 2, 30, 31}), random({1, 1, 2})}});
}

void vector_product_cases(Cases& cases, Sampler& random) {
  for (const int64_t size : {0, 1, 19, 150}) {
    cases.push_back({MatMul{}, {random({1, size}), random({size, 83})}});
    cases.push_back({MatMul{}, {random({2, 1, 1, 7}), random({3, 7, size})}});
    cases.push_back({MatMul{}, {random({2, 83, size}), random({size})}});
    cases.push_back({MatMul{}, {random({size, 35}), random({2, 35, 1})}});
  }
  cases.push_back({MatMul{}, {random({500}), random({500, 600})}});
  for (const DType storage : {DType::f16, DType::bf16}) {
    const auto exact = [&](const Extents& shape) {
      return evaluate(Cast{}, {random(shape, -1, 1, storage)})[0];
    };
    for (const int64_t rows : {1, 2, 3, 4, 5, 13})
      cases.push_back({HalfMatMul{storage}, {random({rows, 37}), exact({37, 50 + 9 * rows})}});
    cases.push_back({MatMul{}, {random({2, 300}), exact({300, 450})}});
  }

  const auto add = [&](Extents data, int64_t columns, int64_t block, int64_t bits) {
    const int64_t blocks = (data.back() + block - 1) / block;
    Case c{BlockMatMul{data.back(), bits},
           {random(data), random({columns, blocks, block}, 0, 1 << bits, DType::u8),
            random({columns, blocks})}};
    cases.push_back(c);
    c.inputs.emplace_back(random({columns, blocks}, 0, 1 << bits));
    cases.push_back(c);
  };
  for (const int64_t rows : {0, 1, 2, 3, 4, 5, 6, 13}) add({rows, 64}, 67, 32, 4);
  add({70}, 1, 16, 4);
  add({2, 3, 13}, 19, 8, 2);
  add({2, 30}, 5, 12, 4);
  add({2, 32}, 5, 16, 8);
  add({9, 256}, 200, 128, 4);
}

}  // namespace whimbrel::test
