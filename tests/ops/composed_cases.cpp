#include "ops/cases.h"
#include "whimbrel/ops/boxes.h"
#include "whimbrel/ops/layers.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel::test {

void composed_cases(Cases& cases, Sampler& random) {
  const Tensor map = random({4, 4, 6, 8});
  const Tensor bytes = random({4, 4, 6, 8}, 0, 4, DType::u8);
  cases = {
      {Square{}, {map}},
      {SquaredDifference{}, {map, random({8})}},
      {NotEqual{}, {bytes, random({8}, 0, 4, DType::u8)}},
      {FullyConnected{}, {map, random({5, 192}), random({5})}},
      {ChannelShuffle{2, -2}, {map}},
      {Stack{-2}, {map, random({4, 4, 6, 8})}},
      {Tile{}, {random({2, 3}), Tensor::of<int32_t>({3, 2})}},
      {Reverse{{-1, 1}}, {bytes}},
      {Pad{PadMode::symmetric}, {random({2, 3}), Tensor::of<int64_t>({1, 3, 5, 0})}},
      {L2Normalize{1}, {map}},
      {LogSoftmax{2}, {map}},
  };
  for (const Layout layout : {Layout::channels_first, Layout::channels_last}) {
    const int64_t channels = layout == Layout::channels_first ? 4 : 8;
    const Cases laid_out{
        {DepthToSpace{2, layout}, {map}},
        {SpaceToDepth{2, layout, BlockOrder::channel_first}, {bytes}},
        {Reorg{2, layout}, {map}},
        {SpaceToBatch{{2, 1}, {1, 0, 3, 2}, layout}, {bytes, Tensor::scalar<uint8_t>(7)}},
        {BatchToSpace{{2, 2}, {1, 0, 3, 2}, layout}, {map}},
        {LocalResponseNorm{.size = 3, .alpha = 0.5, .layout = layout}, {map}},
        {LocalResponseNorm{.alpha = 0.5, .layout = layout, .within_channel = true}, {map}},
        {InstanceNorm{.layout = layout}, {map, random({channels}), random({})}},
        {NormalizePlanarYUV{layout}, {map, random({channels}), random({channels}, 1, 2)}},
    };
    cases.insert(cases.end(), laid_out.begin(), laid_out.end());
  }
}

void box_cases(Cases& cases, Sampler& random) {
  const Tensor anchors = Tensor::of<float>({2, 4}, {-4, -8, 11, 15, -8, -4, 15, 11});
  const Tensor priors = Tensor::of<float>(
      {1, 2, 8}, {0, 0, 0.5, 0.5, 0.125, 0, 0.625, 0.5, 0.1F, 0.1F, 0.2F, 0.2F, 1, 1, 1, 1});
  cases = {
      {PriorBox{{8}, {16}, {2}}, {random({1, 2, 3, 4}), random({1, 3, 30, 20})}},
      {DetectionOutput{.classes = 3, .keep_top_k = 3}, {random({2, 8}), random({2, 6}), priors}},
      {BoundingBoxTransform{{40, 30}}, {anchors, random({2, 12})}},
      {GenerateProposals{.image_size = {40, 30}, .spatial_scale = 0.125, .min_size = 4},
       {random({2, 2, 4, 5}), random({2, 8, 4, 5}), anchors}},
  };
}

}  // namespace whimbrel::test
