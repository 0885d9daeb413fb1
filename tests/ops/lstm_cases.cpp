#include <numeric>

#include "ops/cases.h"
#include "whimbrel/ops/fixed_point.h"
#include "whimbrel/ops/lstm.h"

namespace whimbrel::test {
namespace {

constexpr int64_t batch = 3;
constexpr int64_t depth = 5;

// The parts that a layer has, besides the three that it needs.
struct Form {
  int64_t cells = 37;
  bool coupled = false;
  bool has_peepholes = false;
  bool has_norm = false;
  int64_t projected = 0;

  int64_t gates() const { return coupled ? 3 : 4; }
  int64_t outputs() const { return projected > 0 ? projected : cells; }
  Extents shape_of(Lstm::Input input) const {
    switch (input) {
      case Lstm::data: return {4, batch, depth};
      case Lstm::weights: return {gates() * cells, depth};
      case Lstm::state_weights: return {gates() * cells, outputs()};
      case Lstm::first_state: return {batch, outputs()};
      case Lstm::first_memory: return {batch, cells};
      case Lstm::peepholes: return {(gates() - 1) * cells};
      case Lstm::projection: return {outputs(), cells};
      case Lstm::projection_bias: return {outputs()};
      default: return {gates() * cells};
    }
  }

  template <class Make>
  std::vector<Datum> inputs(const Make& make) const {
    std::vector<Datum> all;
    for (int i = 0; i <= Lstm::projection_bias; ++i) {
      const auto input = static_cast<Lstm::Input>(i);
      const bool lacks = (input == Lstm::peepholes && !has_peepholes) ||
                         (input == Lstm::norm && !has_norm) ||
                         (input >= Lstm::projection && projected == 0);
      all.emplace_back(lacks ? Tensor() : make(input, shape_of(input)));
    }
    return all;
  }
};

bool is_matrix(Lstm::Input input) {
  return input == Lstm::weights || input == Lstm::state_weights || input == Lstm::projection;
}

std::vector<double> scales(int64_t count, double first) {
  std::vector<double> list(count);
  for (double& scale : list) scale = first *= 1.1;
  return list;
}

void add_forms(Cases& cases, Sampler& random, const Form& form) {
  Lstm op{.coupled = form.coupled,
          .backwards = form.has_peepholes,
          .memory_clip = form.has_norm ? 0.75 : 0,
          .projection_clip = form.coupled ? 0.5 : 0};
  cases.push_back({op, form.inputs([&](Lstm::Input input, const Extents& shape) {
                     return is_matrix(input) ? random(shape, -0.3, 0.3) : random(shape);
                   })});

  op.weight_scales = scales(form.gates(), 0.003);
  op.state_weight_scales = scales(form.gates(), 0.002);
  op.projection_scale = 0.004;
  op.symmetric = form.coupled;
  // One step, since a rounding that falls the other way would grow with each.
  cases.push_back({op, form.inputs([&](Lstm::Input input, const Extents& shape) {
                     if (input == Lstm::data) return random({batch, depth});
                     return is_matrix(input) ? random(shape, -127, 128, DType::i8) : random(shape);
                   })});

  op.data_scale = 0.01;
  op.data_zero_point = 9;
  op.state_zero_point = -3;
  op.memory_scale = form.coupled ? 0x1p-15 : form.has_norm ? 0x1p-9 : 0x1p-12;
  op.peephole_scales = scales(form.gates() - 1, 1e-5);
  op.norm_scales = scales(form.gates(), 4e-5);
  op.sum_scales = scales(form.gates(), 3e-4);
  cases.push_back({op, form.inputs([&](Lstm::Input input, const Extents& shape) {
                     if (input == Lstm::bias || input == Lstm::projection_bias) {
                       return random(shape, -9999, 9999, DType::i32);
                     }
                     const bool is_bytes = input <= Lstm::first_state || is_matrix(input);
                     return is_bytes ? random(shape, -128, 128, DType::i8)
                                     : random(shape, -32768, 32768, DType::i16);
                   })});
}

// Each of the 65,536 numbers goes through each gate and through the memory's tanh.
void add_every_number(Cases& cases) {
  constexpr int64_t cells = 64;
  constexpr int64_t rows = 65536 / cells;
  Tensor products(DType::i32, {1, rows, 4 * cells});
  Tensor memory(DType::i16, {rows, cells});
  for (int64_t i = 0; i < products.size(); ++i) {
    const int64_t position = i / (4 * cells) * cells + i % cells;
    products.data<int32_t>()[i] = static_cast<int16_t>(position * (2 * (i / cells % 4) + 1));
  }
  std::iota(memory.data<int16_t>(), memory.data<int16_t>() + memory.size(), int16_t{INT16_MIN});
  const std::vector<double> ones(4, 1);
  const IntegerRecurrence op{
      .product_factors = ones, .state_factors = ones, .hidden_factor = 0x1p-23, .memory_bits = 0};
  cases.push_back({op,
                   {products, Tensor::zeros(DType::i8, {4 * cells, 1}), Tensor(), memory, Tensor(),
                    Tensor(), Tensor(), Tensor(), Tensor::zeros(DType::i8, {1, cells})}});
}

}  // namespace

void fixed_point_cases(Cases& cases, Sampler& random) {
  const Tensor shorts = random({2, 3, 21}, -32768, 32768, DType::i16);
  const Tensor sums = random({3, 70}, -1e8, 1e8, DType::i32);
  cases = {
      {RowDots{}, {shorts, random({3, 21}, -32768, 32768, DType::i16)}},
      {FixedPointScale{.scales = {0.3}, .to = DType::i32, .left_shift = 15}, {shorts}},
      {FixedPointScale{.scales = {1.7e-6}, .to = DType::i8, .zero_point = 9, .min = 9}, {sums}},
      {FixedPointScale{scales(70, 1e-6), Scaling::short_multiplier}, {sums}},
      {FixedPointScale{scales(70, 1e-7), Scaling::short_multiplier},
       {random({201, 70}, -2e11, 2e11, DType::i64)}},
      {FixedPointScale{.scales = {0.03},
                       .scaling = Scaling::short_multiplier,
                       .zero_point = 5,
                       .min = -900,
                       .left_shift = 2},
       {random({7, 41}, -1e4, 1e4, DType::i64)}},
      {FixedPointScale{scales(70, 1e-6), Scaling::in_f64}, {sums}},
  };
}

void lstm_cases(Cases& cases, Sampler& random) {
  for (const Form& form : {Form{}, Form{20, true, true}, Form{64, false, true, true, 9},
                           Form{7, true, false, true, 19}}) {
    add_forms(cases, random, form);
  }
  const Lstm unsigned_form{.batch_first = true,
                           .weight_scales = std::vector(4, 0.01),
                           .state_weight_scales = std::vector(4, 0.01),
                           .data_scale = 1.0 / 128,
                           .data_zero_point = 128,
                           .state_zero_point = 128,
                           .weights_zero_point = 120};
  const auto bytes = [&](const Extents& shape) { return random(shape, 0, 256, DType::u8); };
  cases.push_back({unsigned_form, {bytes({2, 3, 9}), bytes({20, 9}), bytes({20, 5})}});
  cases.push_back({unsigned_form, {bytes({2, 0, 9}), bytes({20, 9}), bytes({20, 5})}});
  add_every_number(cases);
}

}  // namespace whimbrel::test
