// Operators on quantised numbers. The table holds integer results to the same bits.

#include <array>
#include <cmath>

#include "ops/cases.h"
#include "whimbrel/ops/activation.h"
#include "whimbrel/ops/quantization.h"
#include "whimbrel/ops/quantized_softmax.h"
#include "whimbrel/ops/spatial.h"

namespace whimbrel::test {
namespace {

using List = std::vector<int64_t>;

Tensor bytes(Sampler& random, const Extents& shape, DType dtype) {
  return dtype == DType::u8 ? random(shape, 0, 255.9, dtype) : random(shape, -128, 127.9, dtype);
}

// Cases take turns at signedness, zero points and the kind of result.
struct Turn {
  size_t number;

  DType data() const { return number % 2 == 0 ? DType::u8 : DType::i8; }
  DType weights() const { return number % 3 == 0 ? DType::u8 : DType::i8; }
  DType result() const { return number % 4 < 2 ? DType::u8 : DType::i8; }
};

std::vector<Datum> product_inputs(Sampler& random, Turn turn, const Extents& data,
                                  const Extents& weights, int64_t columns) {
  const bool has_weights_zero = turn.weights() == DType::u8 || turn.number % 5 == 0;
  const Extents zeros = turn.number % 2 == 0 ? Extents{} : Extents{columns};
  return {bytes(random, data, turn.data()), bytes(random, weights, turn.weights()),
          turn.number % 7 == 3 ? Datum() : random({columns}, -9000, 9000, DType::i32),
          bytes(random, {}, turn.data()),
          has_weights_zero ? bytes(random, zeros, turn.weights()) : Datum()};
}

// With the formula that Requantize becomes, scaled so that few results saturate.
Case to_bytes(Case c, Sampler& random, Turn turn, int64_t columns, int64_t depth) {
  const double scale = 0.004 / std::sqrt(static_cast<double>(depth));
  const double low = turn.result() == DType::u8 ? 3 : -128;
  const Expression sums = cast(Expression::input(0), DType::f32);
  const Expression steps = round(cast(sums * Expression::input(1), DType::f32)) + (low + 121);
  c.op = WithEpilogue{c.op, 5, cast(minimum(maximum(steps, low), low + 250), turn.result())};
  c.inputs.emplace_back(
      random(turn.number % 3 == 1 ? Extents{} : Extents{columns}, scale, 2 * scale));
  return c;
}

struct ConvRow {
  Extents data;  // channels last
  int64_t filters;
  List kernel;
  IntegerConv conv{};
};

void add_convs(Cases& cases, Sampler& random, const std::vector<ConvRow>& rows) {
  for (size_t i = 0; i < 2 * rows.size(); ++i) {
    ConvRow row = rows[i / 2];
    row.conv.layout = Layout::channels_last;
    Extents weights{row.filters, row.data.back() / row.conv.groups};
    for (const int64_t extent : row.kernel) weights.push_back(extent);
    const Case c{row.conv, product_inputs(random, {i}, row.data, weights, row.filters)};
    cases.push_back(to_bytes(c, random, {i}, row.filters, weights.product(1)));
    if (i % 3 == 0) cases.push_back(c);
  }
}

void dense_convs(Cases& cases, Sampler& random) {
  const Padding same = Padding::same_upper;
  add_convs(cases, random,
            {
                {{1, 1, 1, 1}, 1, {1, 1}},
                {{1, 5, 7, 16}, 16, {1, 1}},
                {{2, 3, 5, 8}, 32, {1, 1}},
                {{1, 4, 4, 58}, 24, {1, 1}},
                {{1, 3, 3, 12}, 8, {1, 1}},
                {{1, 6, 5, 20}, 113, {1, 1}, {.strides = {2, 2}}},
                {{1, 9, 8, 3}, 40, {3, 3}, {.strides = {2, 2}, .padding = same}},
                {{1, 5, 5, 4}, 64, {3, 3}, {.pads = {1, 2, 0, 1}}},
                {{1, 7, 7, 5}, 9, {2, 3}, {.dilations = {2, 2}, .padding = same}},
                {{1, 4, 4, 6}, 15, {2, 2}, {.groups = 3}},
                {{2, 11, 7}, 5, {3}, {.padding = same}},
                {{1, 3, 4, 4, 2}, 3, {2, 2, 2}, {.padding = same}},
                // By Winograd's method, where there is no dot product.
                {{1, 15, 16, 64}, 70, {3, 3}, {.padding = same}},
                {{2, 13, 10, 70}, 33, {3, 3}, {.pads = {0, 2, 1, 0}}},
                // And on AMD's processors that have one.
                {{1, 20, 20, 64}, 64, {3, 3}, {.padding = same}},
            });
  // The same to floats: with a residual in the registers, and with a factor for rows and a program.
  const Expression real = cast(Expression::input(0), DType::f32) * Expression::input(1);
  const Expression other = Expression::input(2);
  for (const auto& [ending, width] :
       {std::pair(maximum(real + other, 0.0), 70), std::pair(Gelu{}.formula(real * other), 1)}) {
    const IntegerConv conv{.padding = same, .layout = Layout::channels_last};
    Case c{WithEpilogue{conv, 5, ending},
           product_inputs(random, {1}, {1, 15, 14, 64}, {70, 64, 3, 3}, 70)};
    c.inputs.emplace_back(random({70}, 1e-6, 2e-6));
    c.inputs.emplace_back(random({1, 15, 14, width}));
    cases.push_back(c);
  }
  // Sums as large as that method can hold, and then too large.
  for (const int64_t channels : {114, 116}) {
    const Case c{
        IntegerConv{.layout = Layout::channels_last},
        {random({1, 18, 18, channels}, 255, 255.9, DType::u8),
         random({32, channels, 3, 3}, -128, -127.5, DType::i8), Datum(), Datum(), Datum()}};
    cases.push_back(to_bytes(c, random, {0}, 32, 9'000'000));
  }
  const Extents weights{6, 3, 2, 2};
  cases.push_back({IntegerConv{.pads = {1, 0, 0, 1}},
                   product_inputs(random, {3}, {2, 3, 4, 5}, weights, weights[0])});
}

void depthwise_convs(Cases& cases, Sampler& random) {
  const Padding same = Padding::same_upper;
  const auto row = [](const Extents& data, const List& kernel, IntegerConv conv) {
    conv.groups = data.back();
    return ConvRow{data, data.back(), kernel, conv};
  };
  add_convs(cases, random,
            {
                row({1, 5, 6, 8}, {3, 3}, {.padding = same}),
                row({2, 3, 4, 80}, {3, 3}, {.padding = same}),
                row({1, 4, 5, 19}, {3, 3}, {}),
                row({1, 7, 8, 32}, {3, 3}, {.strides = {2, 2}, .padding = same}),
                row({2, 6, 7, 21}, {3, 3}, {.strides = {2, 2}, .pads = {1, 1, 1, 1}}),
                row({1, 6, 6, 24}, {5, 5}, {.padding = same}),
                row({1, 9, 6, 3}, {5, 5}, {.strides = {2, 2}, .padding = same}),
                row({1, 6, 7, 16}, {3, 3}, {.dilations = {2, 3}, .padding = same}),
                row({1, 9, 1, 40}, {9, 1}, {}),
                row({1, 5, 9, 2}, {1, 2}, {.strides = {3, 4}}),
                row({1, 40, 30, 16}, {3, 3}, {.padding = same}),
                row({2, 13, 17}, {4}, {.strides = {2}, .padding = same}),
            });
}

void matrix_products(Cases& cases, Sampler& random) {
  const std::vector<std::array<Extents, 2>> shapes{
      {{{1, 64}, {64, 70}}},       {{{13, 7}, {7, 33}}},  {{{2, 9, 130}, {130, 16}}},
      {{{3, 5, 32}, {3, 32, 20}}}, {{{30, 10}, {10, 1}}}, {{{2, 1, 4, 6}, {3, 6, 5}}},
      {{{100, 48}, {48, 100}}},    {{{5}, {5, 3}}}};
  for (size_t i = 0; i < 2 * shapes.size(); ++i) {
    const auto& [a, b] = shapes[i / 2];
    const Case c{IntegerMatMul{}, product_inputs(random, {i}, a, b, b.back())};
    cases.push_back(i % 3 == 2 ? c : to_bytes(c, random, {i}, b.back(), a.back()));
  }

  Case by_row{IntegerMatMul{}, product_inputs(random, {0}, {9, 20}, {20, 37}, 37)};
  by_row.inputs[3] = bytes(random, {9, 1}, DType::u8);
  const Expression real = cast(Expression::input(0), DType::f32) * Expression::input(1);
  by_row.op = WithEpilogue{by_row.op, 5, Gelu{}.formula(real + Expression::input(2))};
  by_row.inputs.emplace_back(random({37}, 1e-5, 2e-5));
  by_row.inputs.emplace_back(random({37}));
  cases.push_back(by_row);
  by_row.op = WithEpilogue{IntegerMatMul{}, 5, real * Expression::input(3) + Expression::input(2)};
  by_row.inputs.emplace_back(random({9, 1}));
  cases.push_back(by_row);

  // The largest products, whose pairs would saturate 16 bits.
  cases.push_back({IntegerMatMul{},
                   {Tensor::of({1, 64}, std::vector<uint8_t>(64, 255)),
                    Tensor::of({64, 1}, std::vector<int8_t>(64, 127))}});
}

void byte_maps(Cases& cases, Sampler& random) {
  const std::vector<std::array<Extents, 2>> shapes{{{{1}, {1}}},
                                                   {{{3, 70}, {3, 70}}},
                                                   {{{5, 33}, {33}}},
                                                   {{{4, 1}, {2, 4, 65}}},
                                                   {{{40000}, {}}}};
  for (size_t i = 0; i < shapes.size(); ++i) {
    const Turn turn{i};
    const QuantizedAdd add{
        {700'001, i % 2 == 0 ? 412'345 : -412'345}, 5'000'000, 20, turn.result(), -100, 200};
    const Tensor data = bytes(random, shapes[i][0], turn.data());
    cases.push_back({add, {data, bytes(random, shapes[i][1], turn.weights())}});
    cases.push_back({Lookup{}, {data, bytes(random, {256}, turn.result())}});
    for (const Layout layout : {Layout::channels_first, Layout::channels_last}) {
      const Pool pool{.kernel = {3, 2}, .strides = {2, 1}, .pads = {1, 0, 1, 1}, .layout = layout};
      cases.push_back(
          {pool, {bytes(random, {2, 5, 4, 17 * static_cast<int64_t>(i) + 3}, turn.data())}});
    }
  }
  cases.push_back({Lookup{}, {random({50}, -3e4, 3e4, DType::i16), random({65536})}});
}

void rows_and_pictures(Cases& cases, Sampler& random) {
  std::vector<float> table(256);
  for (int d = 0; d < 256; ++d)
    table[d] = std::nearbyint(0x1p24F * std::exp(-0.05F * static_cast<float>(d)));
  size_t number = 0;
  for (const int64_t length : {1, 3, 16, 21, 64, 65, 150}) {
    const Turn turn{number++};
    const Tensor data = bytes(random, {2, 9, length}, turn.data());
    cases.push_back({QuantizedSoftmax{turn.result(), 1.0 / 256, 0}, {data, Tensor::of(table)}});
    const Interpolate resize{
        .axes = {1, 2},
        .sampling = number % 3 == 0 ? Sampling::nearest : Sampling::linear,
        .coordinates = number % 2 == 0 ? Coordinates::align_corners : Coordinates::half_pixel};
    const List sizes{number == 4 ? 4 : 9, number == 2 ? 3 : 10};
    cases.push_back({resize, {bytes(random, {2, 4, 5, length}, turn.data()), Tensor::of(sizes)}});
  }
}

void whole_formulas(Cases& cases, Sampler& random) {
  const Expression a = Expression::input(0);
  const Expression b = Expression::input(1);
  for (const DType dtype : {DType::u8, DType::i8, DType::i16, DType::i32, DType::i64}) {
    const double low = dtype == DType::u8 ? 0 : -100;
    for (const Expression& expression :
         {a * b * a * b * a + b - 7, a / b, a / 16 + (a & b), select(a < b, -a, abs(b)),
          cast(cast(a, DType::boolean), dtype) + minimum(a, maximum(b, 3)),
          cast(a * 3, DType::i8) <= cast(b, DType::i8),
          cast(a, DType::f32) * 0.5 + cast(b, DType::f32)}) {
      cases.push_back({Formula{expression},
                       {random({3, 70}, low, 100, dtype),
                        random({cases.size() % 2 == 0 ? 70 : 1}, low, 100, dtype)}});
    }
  }
}

void conversions(Cases& cases, Sampler& random) {
  const Tensor data = random({3, 5, 37}, -4, 4);
  for (const DType dtype : {DType::u8, DType::i8, DType::i16}) {
    const Tensor integers = random({3, 5, 37}, 0, 100, dtype);
    for (const auto& [shape, block] :
         std::vector<std::pair<Extents, int64_t>>{{{}, 0}, {{5}, 0}, {{3, 3, 37}, 2}}) {
      const Tensor scale = random(shape, 0.01, 0.05);
      const Tensor zero = random(shape, 0, 50, dtype);
      cases.push_back({Quantize{.to = dtype, .block = block}, {data, scale, zero}});
      cases.push_back({Dequantize{.block = block}, {integers, scale, zero}});
    }
    const Tensor sums = random({7, 19}, -1e5, 1e5, DType::i32);
    cases.push_back({Requantize{dtype, 5, -90, 200}, {sums, random({19}, 1e-3, 3e-3)}});
  }
  cases.push_back({Quantize{.to = DType::i8, .bits = 4}, {data, Tensor::scalar(0.25F)}});
  for (const bool flag : {false, true}) {
    cases.push_back({DynamicQuantize{flag, false}, {random({3, 131}, -1, 3)}});
    cases.push_back({DynamicQuantize{true, flag}, {random({2, 2, 9}, 1, 3)}});
  }
  cases.push_back({DynamicQuantize{}, {random({300, 300}, -2, -1)}});
  cases.push_back({DynamicQuantize{}, {Tensor::zeros(DType::f32, {5})}});
}

}  // namespace

std::vector<Topic> integer_topics() {
  return {{"DenseConvs", dense_convs},
          {"DepthwiseConvs", depthwise_convs},
          {"MatrixProducts", matrix_products},
          {"ByteMaps", byte_maps},
          {"RowsAndPictures", rows_and_pictures},
          {"WholeFormulas", whole_formulas},
          {"Conversions", conversions}};
}

}  // namespace whimbrel::test
