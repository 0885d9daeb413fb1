// Sizes fall on both sides of vector widths, register tiles and cache blocks.

#include <algorithm>
#include <array>
#include <limits>

#include "ops/cases.h"
#include "whimbrel/ops/activation.h"
#include "whimbrel/ops/layers.h"
#include "whimbrel/ops/nn.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel::test {
namespace {

using List = std::vector<int64_t>;

constexpr float infinity = std::numeric_limits<float>::infinity();
constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();
constexpr std::array layouts{Layout::channels_first, Layout::channels_last};

// `shape` has its channels first.
Extents in_layout(Extents shape, Layout layout) {
  if (layout == Layout::channels_last)
    std::rotate(shape.begin() + 1, shape.begin() + 2, shape.end());
  return shape;
}

Tensor with_one(Tensor tensor, float value) {
  tensor.data<float>()[tensor.size() / 2] = value;
  return tensor;
}

struct ConvRow {
  Extents data;
  int64_t filters;
  List kernel;
  Conv conv{};
};

Case conv_case(ConvRow row, Layout layout, bool bias, Sampler& random) {
  row.conv.layout = layout;
  Extents weights{row.filters, row.data[1] / row.conv.groups};
  for (const int64_t extent : row.kernel) weights.push_back(extent);
  Case c{row.conv, {random(in_layout(row.data, layout)), random(weights)}};
  if (bias) c.inputs.emplace_back(random({row.filters}));
  return c;
}

void add_convs(Cases& cases, Sampler& random, const std::vector<ConvRow>& rows) {
  for (size_t i = 0; i < rows.size(); ++i) {
    cases.push_back(conv_case(rows[i], Layout::channels_first, i % 2 == 0, random));
    cases.push_back(conv_case(rows[i], Layout::channels_last, i % 3 != 0, random));
  }
}

void dense_convs(Cases& cases, Sampler& random) {
  add_convs(
      cases, random,
      {
          {{1, 1, 1, 1}, 1, {1, 1}},
          {{2, 17, 5, 7}, 33, {1, 1}},
          {{1, 130, 3, 5}, 200, {1, 1}},
          {{3, 1100, 1, 1}, 65, {1, 1}},
          {{1, 24, 13, 11}, 96, {1, 1}},
          {{2, 32, 7, 9}, 48, {1, 1}, {.strides = {2, 2}}},
          {{1, 5, 3, 4}, 7, {1, 1}, {.pads = {1, 0, 2, 3}}},
          {{0, 8, 5, 5}, 8, {3, 3}},
          {{1, 0, 4, 4}, 3, {3, 3}},
          {{2, 3, 17, 19}, 32, {3, 3}, {.strides = {2, 2}, .pads = {1, 1, 1, 1}}},
          {{1, 3, 21, 23}, 64, {7, 7}, {.strides = {2, 2}, .pads = {3, 3, 3, 3}}},
          {{2, 3, 17, 18}, 96, {4, 4}, {.strides = {4, 4}}},
          {{1, 3, 32, 48}, 50, {16, 16}, {.strides = {16, 16}}},
          {{1, 1, 9, 40}, 2, {3, 3}},
          {{1, 33, 9, 10}, 31, {3, 3}, {.strides = {2, 2}, .pads = {0, 0, 1, 1}}},
          {{1, 9, 8, 7}, 17, {5, 5}, {.pads = {2, 2, 2, 2}}},
          {{1, 6, 2, 3}, 15, {7, 7}, {.pads = {3, 3, 3, 3}}},
          {{1, 16, 9, 11}, 16, {3, 3}, {.dilations = {2, 3}, .pads = {2, 3, 2, 3}}},
          {{3, 7, 11, 8},
           9,
           {2, 3},
           {.strides = {3, 1}, .dilations = {1, 2}, .pads = {0, 2, 1, 0}}},
          {{1, 4, 3, 3}, 5, {3, 2}, {.pads = {5, 4, 6, 7}}},
          {{1, 64, 4, 4}, 5, {3, 3}, {.dilations = {1 << 20, 1 << 20}, .pads = List(4, 1 << 20)}},
          {{1, 18, 6, 9}, 20, {1, 7}, {.pads = {0, 3, 0, 3}}},
          {{1, 18, 9, 6}, 20, {7, 1}, {.pads = {3, 0, 3, 0}}},
          {{1, 5, 8, 9}, 6, {4, 3}, {.strides = {2, 2}, .padding = Padding::same_upper}},
          {{1, 5, 8, 9}, 6, {4, 2}, {.padding = Padding::same_lower}},
          {{2, 12, 7, 6}, 18, {3, 3}, {.pads = {1, 1, 1, 1}, .groups = 3}},
          {{1, 64, 6, 5}, 64, {3, 3}, {.strides = {2, 2}, .pads = {1, 1, 1, 1}, .groups = 16}},
          {{1, 34, 4, 5}, 70, {1, 1}, {.groups = 2}},
          {{1, 8, 5, 5}, 4, {2, 2}, {.groups = 4}},
          {{2, 5, 37}, 19, {3}, {.pads = {1, 1}}},
          {{1, 1, 300}, 66, {64}, {.strides = {32}}},
          {{3, 20, 21}, 8, {5}, {.strides = {2}, .dilations = {3}, .pads = {12, 0}, .groups = 2}},
          {{1, 3, 5, 6, 7}, 17, {3, 3, 3}, {.pads = {1, 1, 1, 1, 1, 1}}},
          {{2, 4, 4, 7, 5},
           6,
           {2, 3, 1},
           {.strides = {1, 2, 2}, .dilations = {2, 1, 1}, .groups = 2}},
      });
  cases.push_back(
      {Conv{}, {random({1, 2, 4, 5}, -1, 1, DType::f64), random({3, 2, 2, 2}, -1, 1, DType::f64)}});
}

void winograd_convs(Cases& cases, Sampler& random) {
  const Conv same{.pads = {1, 1, 1, 1}};
  add_convs(cases, random,
            {
                {{1, 16, 1, 1}, 16, {3, 3}, same},
                {{3, 64, 2, 3}, 64, {3, 3}, same},
                {{1, 130, 4, 4}, 129, {3, 3}, same},
                {{1, 64, 7, 7}, 80, {3, 3}, same},
                {{2, 33, 5, 9}, 47, {3, 3}, same},
                {{1, 65, 13, 14}, 66, {3, 3}, same},
                {{1, 32, 30, 33}, 32, {3, 3}, same},
                {{1, 17, 1, 30}, 200, {3, 3}, same},
                {{1, 128, 12, 12}, 1, {3, 3}, same},
                {{2, 32, 15, 12}, 33, {3, 3}},
                {{1, 32, 10, 9}, 32, {3, 3}, {.pads = {0, 2, 5, 1}}},
                {{0, 64, 14, 14}, 64, {3, 3}, same},
                {{2, 64, 15, 17}, 65, {3, 3}, {.dilations = {2, 2}, .pads = {2, 2, 2, 2}}},
                {{1, 48, 30, 23}, 32, {3, 3}, {.dilations = {3, 1}}},
                {{1, 64, 8, 41}, 48, {3, 3}, {.dilations = {1, 5}, .pads = {1, 7, 0, 2}}},
            });
}

void line_winograd_convs(Cases& cases, Sampler& random) {
  add_convs(cases, random,
            {
                {{2, 3, 61, 45}, 64, {7, 7}, {.strides = {2, 2}, .pads = {3, 3, 3, 3}}},
                {{1, 3, 40, 150}, 33, {6, 6}, {.strides = {2, 2}, .pads = {2, 2, 2, 2}}},
                {{3, 17, 15, 6}, 48, {5, 5}, {.pads = {2, 2, 2, 2}}},
                {{1, 8, 29, 12}, 47, {7, 3}, {.dilations = {1, 2}, .pads = {6, 0, 1, 5}}},
                {{1, 32, 18, 9}, 80, {3, 1}, {.strides = {1, 2}}},
                {{2, 32, 3, 40}, 64, {1, 7}, {.pads = {0, 3, 0, 3}}},
                {{1, 64, 131}, 130, {3}, {.padding = Padding::same_upper}},
                {{5, 40, 23}, 64, {4}},
                {{2, 33, 200}, 48, {11}, {.dilations = {5}, .pads = {25, 25}}},
                {{1, 64, 1100}, 32, {3}, {.dilations = {90}, .pads = {180, 0}}},
                {{1, 32, 400}, 64, {13}, {.strides = {3}}},
                {{1, 32, 150}, 64, {31}, {.pads = {15, 15}}},
                {{2, 4, 11, 9, 10}, 33, {3, 3, 3}, {.pads = {1, 1, 1, 1, 1, 1}}},
                {{1, 16, 2, 12, 7}, 32, {1, 5, 3}, {.pads = {0, 2, 1, 0, 2, 1}}},
            });
}

void depthwise_convs(Cases& cases, Sampler& random) {
  constexpr std::array<int64_t, 7> channel_counts{3, 16, 17, 40, 67, 8, 96};
  std::vector<ConvRow> rows;
  for (const int64_t k : {1, 2, 3, 5, 7, 9}) {
    for (const int64_t stride : {1, 2, 3}) {
      const int64_t channels = channel_counts[rows.size() % channel_counts.size()];
      rows.push_back({{1 + stride % 2, channels, 4 + stride, 14 + k},
                      channels,
                      {k, k},
                      {.strides = {stride, stride}, .pads = List(4, k / 2), .groups = channels}});
    }
  }
  add_convs(cases, random, rows);
  add_convs(
      cases, random,
      {
          {{3, 33, 1, 1}, 33, {3, 3}, {.pads = {1, 1, 1, 1}, .groups = 33}},
          {{1, 200, 2, 3}, 200, {7, 7}, {.pads = {3, 3, 3, 3}, .groups = 200}},
          {{1, 32, 30, 33}, 32, {3, 3}, {.groups = 32}},
          {{2, 24, 7, 3}, 24, {3, 3}, {.pads = {0, 1, 1, 0}, .groups = 24}},
          {{2, 8, 11, 4}, 8, {3, 3}, {.strides = {2, 2}, .pads = {1, 0, 0, 0}, .groups = 8}},
          {{1, 20, 8, 8},
           20,
           {3, 3},
           {.strides = {2, 2}, .padding = Padding::same_upper, .groups = 20}},
          {{1, 19, 9, 12}, 19, {3, 5}, {.strides = {1, 2}, .dilations = {2, 2}, .groups = 19}},
          {{1, 18, 3, 4}, 18, {3, 3}, {.pads = {4, 5, 0, 6}, .groups = 18}},
          {{2, 9, 6, 7}, 27, {3, 3}, {.pads = {1, 1, 1, 1}, .groups = 9}},
          {{0, 16, 5, 5}, 16, {3, 3}, {.groups = 16}},
          {{1, 21, 50}, 21, {31}, {.pads = {15, 15}, .groups = 21}},
          {{1, 5, 4, 4, 6}, 5, {3, 3, 3}, {.pads = List(6, 1), .groups = 5}},
      });
}

void matmuls(Cases& cases, Sampler& random) {
  const std::vector<std::array<Extents, 2>> shapes{
      {{{1, 1}, {1, 1}}},
      {{{3, 0}, {0, 5}}},
      {{{0, 4}, {4, 5}}},
      {{{3, 4}, {4, 0}}},
      {{{1, 2500}, {2500, 67}}},
      {{{13, 2500}, {2500, 33}}},
      {{{200, 37}, {37, 200}}},
      {{{200, 1}, {1, 199}}},
      {{{197, 513}, {513, 1}}},
      {{{31, 1025}, {1025, 65}}},
      {{{7}, {7}}},
      {{{33}, {33, 18}}},
      {{{18, 33}, {33}}},
      {{{9}, {2, 3, 9, 5}}},
      {{{2, 3, 5, 9}, {9}}},
      {{{3, 17, 20}, {20, 49}}},
      {{{17, 20}, {3, 20, 49}}},
      {{{2, 3, 19, 16}, {2, 3, 16, 19}}},
      {{{2, 1, 5, 7}, {3, 7, 9}}},
      {{{1, 4, 1, 8}, {3, 1, 8, 70}}},
      {{{0, 5, 7}, {7, 3}}},
      {{{2, 5, 7}, {1, 1, 7, 3}}},
  };
  for (const auto& [a, b] : shapes) cases.push_back({MatMul{}, {random(a), random(b)}});
  constexpr std::array<int64_t, 15> widths{1, 3, 4, 7, 8, 15, 16, 17, 31, 32, 48, 63, 64, 65, 129};
  for (int64_t rows = 1; rows <= 30; ++rows) {
    const int64_t columns = widths[rows * 7 % widths.size()] + rows / 16;
    cases.push_back({MatMul{}, {random({rows, rows + 4}), random({rows + 4, columns})}});
  }
  cases.push_back(
      {MatMul{}, {with_one(random({7, 9}), not_a_number), with_one(random({9, 19}), infinity)}});
  for (const DType dtype : {DType::f64, DType::f16, DType::i32}) {
    cases.push_back({MatMul{}, {random({3, 5}, -9, 9, dtype), random({5, 4}, -9, 9, dtype)}});
  }
}

void small_groups(Cases& cases, Sampler& random) {
  std::vector<ConvRow> rows;
  for (const int64_t members : {2, 4, 8}) {
    const List pads{1, 1, 1, 1};
    rows.push_back({{2, 5 * members, 9, 15}, 5 * members, {3, 3}, {.pads = pads, .groups = 5}});
    rows.push_back(
        {{1, 32, 9, 16}, 32, {3, 3}, {.strides = {2, 2}, .pads = pads, .groups = 32 / members}});
    rows.push_back({{1, 24, 7, 10}, 24, {2, 5}, {.dilations = {2, 1}, .groups = 24 / members}});
    rows.push_back({{1, 3 * members, 20}, 3 * members, {1}, {.groups = 3}});
  }
  add_convs(cases, random, rows);
}

// Three quarters of each first input are zeros.
void sparse_products(Cases& cases, Sampler& random) {
  add_convs(cases, random,
            {
                {{1, 70, 9, 7}, 130, {3, 3}, {.strides = {2, 2}, .pads = {1, 1, 1, 1}}},
                {{2, 100, 3, 4}, 200, {3, 3}, {.dilations = {1, 2}, .pads = {1, 2, 1, 2}}},
                {{1, 80, 4, 5}, 144, {1, 1}, {.groups = 2}},
            });
  for (const int64_t columns : {17, 33, 65, 96, 100, 128, 333}) {
    cases.push_back(
        {MatMul{}, {random({columns % 11, 32 + columns}), random({32 + columns, columns})}});
  }
  cases.push_back({MatMul{}, {random({250, 64}), random({64, 270})}});
  const Expression sum = Expression::input(0) + Expression::input(1);
  for (const Expression& epilogue : {Relu::formula(sum), Silu::formula(sum)}) {
    cases.push_back({WithEpilogue{MatMul{}, 2, epilogue},
                     {random({9, 900}), random({900, 150}), random({9, 150})}});
  }
  // Zero times infinity is NaN, so these zeros must not be skipped; and NaN is not a zero.
  cases.push_back({MatMul{}, {random({20, 64}), with_one(random({64, 128}), infinity)}});
  cases.push_back({MatMul{}, {with_one(random({20, 64}), not_a_number), random({64, 128})}});
  for (Case& c : cases)
    c.inputs[0] =
        evaluate(Formula{Relu::formula(Expression::input(0) - 0.5)}, {c.inputs[0].tensor()})[0];
}

void epilogues(Cases& cases, Sampler& random) {
  const Expression y = Expression::input(0);
  const Expression a = Expression::input(1);
  const Expression b = Expression::input(2);
  const Layout last = Layout::channels_last;
  const Conv same{.pads = {1, 1, 1, 1}};
  const std::vector<std::pair<Case, Extents>> producers{
      {{MatMul{}, {random({2, 13, 20}), random({20, 67})}}, {2, 13, 67}},
      {{MatMul{}, {random({3, 7, 1100}), random({3, 1100, 18})}}, {3, 7, 18}},
      {conv_case({{2, 9, 5, 7}, 35, {1, 1}}, last, true, random), {2, 5, 7, 35}},
      {conv_case({{1, 32, 9, 10}, 33, {3, 3}, same}, last, true, random), {1, 9, 10, 33}},
      {conv_case({{1, 64, 20, 19}, 33, {3, 3}, {.dilations = {2, 2}}}, last, true, random),
       {1, 16, 15, 33}},
      {conv_case({{2, 19, 6, 9}, 19, {3, 3}, {.groups = 19}}, last, false, random), {2, 4, 7, 19}},
      {conv_case({{1, 6, 5, 6}, 10, {2, 2}, {.groups = 2}}, last, true, random), {1, 4, 5, 10}},
      {conv_case({{2, 3, 6, 7}, 5, {3, 3}, same}, layouts[0], false, random), {2, 5, 6, 7}},
  };
  for (const auto& [producer, shape] : producers) {
    const auto add = [&, &c = producer](const Expression& epilogue,
                                        const std::vector<Extents>& operands) {
      cases.push_back({WithEpilogue{c.op, std::ssize(c.inputs), epilogue}, c.inputs});
      for (const Extents& operand : operands) cases.back().inputs.emplace_back(random(operand));
    };
    Extents per_row = shape;
    per_row[shape.size() - 1] = 1;
    Extents per_image = Extents::filled(shape.size(), 1);
    per_image[0] = shape[0];
    per_image[shape.size() - 1] = shape.back();
    add(Clip{0, 1}.formula(y), {});
    add(Silu::formula(y), {});
    add(Relu::formula(y + a), {shape});
    add(Gelu{}.formula(y + a), {{shape.back()}});
    add(HardSwish::formula(y * a) + b, {{}, shape});
    add(a - y * b, {per_row, {shape.back()}});
    add(y * a, {per_image});
  }
}

void pools(Cases& cases, Sampler& random) {
  const std::vector<std::pair<Extents, Pool>> rows{
      {{2, 17, 13, 14}, {.kernel = {3, 3}, .strides = {2, 2}, .pads = {1, 1, 1, 1}}},
      {{1, 64, 6, 7}, {.kernel = {2, 2}, .strides = {2, 2}}},
      {{1, 3, 7, 8},
       {.kernel = {3, 2}, .strides = {2, 3}, .pads = {0, 1, 1, 0}, .ceil_mode = true}},
      {{1, 35, 7, 7}, {.kernel = {7, 7}}},
      {{3, 9, 2, 3}, {.kernel = {5, 5}, .pads = {2, 2, 2, 2}}},
      {{1, 20, 9, 9}, {.kernel = {2, 3}, .dilations = {3, 2}, .pads = {1, 1, 1, 1}}},
      {{1, 5, 6, 7}, {.kernel = {3, 2}, .strides = {2, 2}, .padding = Padding::same_lower}},
      {{0, 4, 4, 4}, {.kernel = {2, 2}}},
      {{2, 18, 21}, {.kernel = {4}, .strides = {3}, .ceil_mode = true}},
      {{1, 2, 3, 6, 5},
       {.kernel = {3, 3, 3}, .strides = {3, 3, 3}, .pads = List(6, 1), .ceil_mode = true}},
  };
  for (auto [shape, pool] : rows) {
    for (const Layout layout : layouts) {
      pool.layout = layout;
      for (const int kind : {0, 1, 2}) {
        pool.pooling = kind == 0 ? Pooling::max : Pooling::average;
        pool.count_padding = kind == 2;
        const Tensor data = random(in_layout(shape, layout), -3, 1);
        cases.push_back({pool, {shape[0] == 2 ? with_one(data, not_a_number) : data}});
      }
    }
  }
  cases.push_back({Pool{.kernel = {2, 2}}, {random({1, 2, 4, 5}, -100, 0, DType::i8)}});
}

void reductions(Cases& cases, Sampler& random) {
  for (const Reduction reduction :
       {Reduction::sum, Reduction::mean, Reduction::max, Reduction::min, Reduction::product}) {
    // Products of these stay in range.
    const auto data = [&](const Extents& shape) { return random(shape, 0.9, 1.1); };
    for (int set = 0; set < 16; ++set) {
      List axes;
      for (int64_t axis = 0; axis < 4; ++axis) {
        if ((set >> axis & 1) != 0) axes.push_back(set % 3 == 0 ? axis - 4 : axis);
      }
      cases.push_back({Reduce{reduction, axes, set % 4 < 2}, {data({2, 5, 3, 19})}});
    }
    for (const int64_t axis : {0, 1}) {
      const Reduce op{reduction, {axis}};
      cases.push_back({op, {data({3, 1000})}});
      cases.push_back({op, {data({49, 130})}});
      cases.push_back({op, {data({0, 3})}});
      cases.push_back({op, {with_one(random({5, 21}, -2, -1), not_a_number)}});
      cases.push_back({op, {random({4, 5}, -9, 9, DType::i64)}});
    }
    cases.push_back({Reduce{reduction}, {data({})}});
  }
}

void norms(Cases& cases, Sampler& random) {
  for (const int64_t length : {1, 2, 3, 4, 7, 8, 15, 16, 17, 33, 64, 197, 1000}) {
    cases.push_back({Softmax{}, {random({5, length}, -20, 20)}});
    cases.push_back({Softmax{1}, {random({2, length, 3}, -5, 5)}});
    cases.push_back({Softmax{0}, {random({3, length}, 900, 1000)}});
    cases.push_back({LogSoftmax{}, {random({11, length}, -20, 20)}});
    cases.push_back({LayerNorm{}, {random({5, length}), random({length}), random({length})}});
    cases.push_back({LayerNorm{1}, {random({2, length, 3}), random({length, 3})}});
  }
  for (const float odd :
       {not_a_number, infinity, -infinity, std::numeric_limits<float>::lowest()}) {
    cases.push_back({Softmax{}, {with_one(random({3, 21}), odd)}});
    cases.push_back({LogSoftmax{}, {with_one(random({3, 21}), odd)}, true});
  }
  cases.push_back({Softmax{}, {random({0, 4})}});
  cases.push_back({LayerNorm{}, {random({4, 0})}});
  cases.push_back({LayerNorm{}, {with_one(random({3, 21}), not_a_number)}});
  cases.push_back({LayerNorm{}, {Tensor::of<float>({40000, 40001, 40002, 40003})}});
  cases.push_back({LayerNorm{}, {Tensor::of(std::vector<float>(256, 1234))}});
  cases.push_back({LayerNorm{}, {random({3, 100}, 99, 101)}});
  cases.push_back({LayerNorm{}, {random({3, 19}), Tensor(), random({19})}});
  cases.push_back({LayerNorm{0, 0.5}, {random({3, 19}), random({19}), random({})}});
  cases.push_back({LayerNorm{}, {random({3, 19}), random({3, 1}), random({3, 19})}});
  for (const Layout layout : layouts) {
    for (const Extents& shape : {Extents{3, 17}, Extents{2, 17, 3, 5}}) {
      cases.push_back({BatchNorm{.layout = layout},
                       {random(in_layout(shape, layout)), random({17}), random({17}), random({17}),
                        random({17}, 0.1, 2)}});
    }
  }
}

// Hides a third of the keys, and every key from the first query.
Tensor hiding_mask(int64_t queries, int64_t keys, float hidden) {
  Tensor mask = Tensor::zeros(DType::f32, {queries, keys});
  for (int64_t i = 0; i < mask.size(); ++i) {
    if (i < keys || i % 3 == 1) mask.data<float>()[i] = hidden;
  }
  return mask;
}

void attentions(Cases& cases, Sampler& random) {
  const std::vector<std::array<int64_t, 4>> sizes{{1, 1, 1, 1},     {5, 7, 3, 9},
                                                  {1, 130, 32, 32}, {1, 19, 70, 83},
                                                  {33, 17, 64, 64}, {67, 65, 16, 70}};
  for (const auto& [queries, keys, depth, width] : sizes) {
    const std::vector<Datum> qkv{random({2, 2, queries, depth}), random({2, 2, keys, depth}),
                                 random({2, 2, keys, width})};
    const auto add = [&](const Attention& op, const Tensor& mask) {
      cases.push_back({op, qkv});
      if (mask) cases.back().inputs.emplace_back(mask);
    };
    add({0.4}, {});
    add({-1.5}, random({2, 1, 1, keys}, -5, 0));
    add({1}, random({2, 2, queries, 1}));
    add({1}, hiding_mask(queries, keys, -infinity));
    add({1, true}, hiding_mask(queries, keys, -infinity));
    add({1, true}, hiding_mask(queries, keys, std::numeric_limits<float>::lowest()));
  }
  cases.push_back({Attention{}, {random({4, 5}), random({6, 5}), random({6, 3})}});
  cases.push_back(
      {Attention{}, {random({2, 3, 4, 5}), random({2, 1, 6, 5}), random({1, 3, 6, 3})}});
  cases.push_back({Attention{}, {random({0, 4, 5}), random({0, 6, 5}), random({0, 6, 3})}});
  cases.push_back({Attention{}, {random({4, 5}), random({0, 5}), random({0, 3})}});
}

}  // namespace

std::vector<Topic> kernel_topics() {
  return {{"Conv", dense_convs},
          {"Winograd", winograd_convs},
          {"LineWinograd", line_winograd_convs},
          {"Depthwise", depthwise_convs},
          {"SmallGroups", small_groups},
          {"MatMul", matmuls},
          {"Sparse", sparse_products},
          {"Epilogue", epilogues},
          {"Pool", pools},
          {"Reduce", reductions},
          {"Norm", norms},
          {"Attention", attentions},
          {"Fourier", fourier_cases},
          {"Movement", movement_cases},
          {"Ranking", ranking_cases},
          {"ShortRows", short_row_cases},
          {"Sampling", sampling_cases},
          {"VectorProducts", vector_product_cases},
          {"Elementwise", elementwise_cases}};
}

}  // namespace whimbrel::test
