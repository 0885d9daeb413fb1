#include <memory>

#include "ops/cases.h"
#include "whimbrel/graph.h"
#include "whimbrel/ops/detection_post_process.h"
#include "whimbrel/ops/loop.h"
#include "whimbrel/ops/math.h"
#include "whimbrel/ops/recurrent.h"
#include "whimbrel/ops/regions.h"

namespace whimbrel::test {
namespace {

Tensor sizes(const std::vector<int64_t>& numbers) { return Tensor::of(numbers); }
Tensor scales(const std::vector<float>& numbers) { return Tensor::of(numbers); }

void loops(Cases& cases, Sampler& random) {
  auto body = std::make_shared<Graph>();
  const Type matrix{DType::f32, {Dim::unknown(), Dim::unknown()}};
  body->add_input("round", {DType::i64});
  const Value x = body->add_input("x", matrix);
  const Value product = Builder(*body).add(MatMul{}, {x, body->add_input("w", matrix)});
  body->add_output("condition", body->add_constant(Tensor::scalar(true)));
  body->add_output("next", product);
  body->add_output("seen", x);
  for (const bool stacks : {true, false}) {
    cases.push_back(
        {Loop{body, 1, stacks},
         {Tensor::scalar<int64_t>(4), Tensor::scalar(true), random({3, 19}), random({19, 19})}});
  }
}

void interpolation(Cases& cases, Sampler& random) {
  for (const Sampling sampling : {Sampling::nearest, Sampling::linear, Sampling::cubic}) {
    const Cases sampled{
        {Interpolate{{}, sampling}, {random({2, 3, 5, 7}), scales({1, 1, 2, 2})}},
        {Interpolate{{1, 2}, sampling}, {random({2, 5, 4, 37}), sizes({9, 11})}},
        {Interpolate{{-1}, sampling, Coordinates::align_corners}, {random({3, 40}), sizes({17})}},
        {Interpolate{{0}, sampling}, {random({4, 3, 19}), sizes({1})}},
        {Interpolate{{}, sampling}, {random({2, 3}), scales({1, 1})}},
        {Interpolate{.sampling = sampling, .antialias = true},
         {random({2, 7, 9, 8}), sizes({3, 3, 4, 5})}},
        {Interpolate{.axes = {1}, .sampling = sampling, .coordinates = Coordinates::region},
         {random({2, 9}), sizes({5}), scales({0.3F, 1.2F})}},
        {Interpolate{.axes = {0, 1},
                     .sampling = sampling,
                     .coordinates = Coordinates::region,
                     .outside = 3},
         {random({4, 9, 19}), sizes({6, 5}), scales({-0.2F, 0.1F, 0.9F, 1.2F})}},
        {Interpolate{{}, sampling}, {random({4, 5}, 0, 256, DType::u8), sizes({7, 3})}},
    };
    cases.insert(cases.end(), sampled.begin(), sampled.end());
  }
}

void transposed_convolutions(Cases& cases, Sampler& random) {
  cases = {
      {ConvTranspose{}, {random({1, 3, 4, 5}), random({3, 2, 3, 3})}},
      {ConvTranspose{{2, 2}}, {random({2, 19, 3, 4}), random({19, 5, 2, 2}), random({5})}},
      {ConvTranspose{{8}, {}, {4, 4}}, {random({1, 6, 7}), random({6, 17, 16}), random({17})}},
      {ConvTranspose{.strides = {3, 2},
                     .dilations = {2, 1},
                     .pads = {1, 0, 2, 1},
                     .output_padding = {2, 1},
                     .groups = 2},
       {random({1, 4, 3, 4}), random({4, 3, 2, 3}), random({6})}},
      {ConvTranspose{.strides = {2, 2},
                     .padding = Padding::same_lower,
                     .groups = 5,
                     .layout = Layout::channels_last},
       {random({1, 3, 4, 5}), random({5, 1, 3, 3})}},
      {ConvTranspose{{2, 2}}, {random({2, 32, 3, 4}), random({32, 17, 3, 3}), random({17})}},
      {ConvTranspose{{2, 3}, {}, {1, 3, 1, 0}}, {random({1, 33, 4, 3}), random({33, 16, 3, 4})}},
      {ConvTranspose{.strides = {2, 2}, .pads = {1, 1, 1, 1}, .groups = 19},
       {random({1, 19, 4, 5}), random({19, 1, 4, 4}), random({19})}},
      {ConvTranspose{.strides = {2, 1, 2}, .output_shape = {5, 4, 4}},
       {random({1, 2, 2, 3, 2}), random({2, 3, 3, 2, 2})}},
  };
}

void recurrences(Cases& cases, Sampler& random) {
  for (const Cell cell :
       {Cell::plain, Cell::gru, Cell::gru_reset_after, Cell::lstm, Cell::lstm_coupled}) {
    const Recurrence op{cell};
    const int64_t gates = op.gate_count();
    cases.push_back({op, {random({4, 1, gates * 3}), random({gates * 3, 3})}});
    cases.push_back({op, {random({0, 2, gates * 3}), random({gates * 3, 3}), random({2, 3})}});
    Tensor extra;
    if (op.has_memory() || cell == Cell::gru_reset_after)
      extra = random({op.has_memory() ? 3 * 37 : 37});
    cases.push_back(
        {Recurrence{cell, true},
         {random({5, 8, gates * 37}), random({gates * 37, 37}, -0.2, 0.2), random({8, 37}),
          op.has_memory() ? random({8, 37}) : Tensor(), extra, sizes({5, 5, 5, 0, 2, 5, 1, 3})}});
  }
}

void regions(Cases& cases, Sampler& random) {
  const Tensor map = random({2, 3, 5, 7});
  cases = {
      {GridSample{}, {map, random({2, 4, 3, 2}, -1.5, 1.5)}},
      {GridSample{Sampling::cubic, Grid::outer_centres, Beyond::reflection},
       {map, random({2, 9, 2}, -4, 4)}},
      {GridSample{Sampling::nearest, Grid::indices, Beyond::edge}, {map, random({2, 9, 2}, -2, 9)}},
      {RoiPool{Binning::sampled_mean, 2, 3}, {map, random({3, 4}, -2, 9), sizes({1, 0, 1})}},
      {RoiPool{Binning::whole_max, 2, 3}, {map, random({3, 4}, -2, 9), sizes({1, 0, 1})}},
      {PoolIndices{Pool{.kernel = {2, 3}}}, {map}},
      {NonMaxSuppression{}, {random({2, 20, 4}), random({2, 3, 20}), sizes({5}), scales({0.2F})}},
      {DetectionPostProcess{.classes = 3},
       {random({2, 20, 4}), random({2, 20, 4}), random({20, 4})}},
  };
}

}  // namespace

std::vector<Topic> layer_topics() {
  return {{"Loop", loops},
          {"Recurrence", recurrences},
          {"Regions", regions},
          {"Composed", composed_cases},
          {"Boxes", box_cases},
          {"FixedPoint", fixed_point_cases},
          {"Lstm", lstm_cases},
          {"Interpolate", interpolation},
          {"ConvTranspose", transposed_convolutions}};
}

}  // namespace whimbrel::test
