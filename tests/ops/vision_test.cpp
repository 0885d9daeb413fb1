// What only C++ can see of the transforms. tests/python compares their results with Pillow's.

#ifdef WHIMBREL_VISION

#include <gmock/gmock.h>

#include "support/tensors.h"
#include "whimbrel/whimbrel.h"

namespace whimbrel::test {
namespace {

using testing::HasSubstr;
using namespace vision;

// Each pixel of the input holds its own column and row, so the output shows where it came from.
TEST(Vision, ToSourceLeadsToWhereAPixelCameFrom) {
  constexpr int64_t height = 120;
  constexpr int64_t width = 200;
  std::vector<uint8_t> positions;
  for (int64_t i = 0; i < height * width; ++i) {
    positions.push_back(i % width);
    positions.push_back(i / width);
  }
  const Tensor picture = Tensor::of({height, width, 2}, positions);
  for (const Op& op : std::vector<Op>{
           Resize(50), Letterbox{{64}}, Crop{9, 20, 70, 80}, CenterCrop(90), HorizontalFlip{},
           VerticalFlip{}, vision::Pad{{3, 8}, PadMode::edge}, GaussianBlur{},
           Rotate{30, Interpolation::bilinear, true}, WarpAffine{{1, 0.2, 3, -0.1, 0.9, 8}},
           WarpPerspective{{1, 0, 0, 0, 1, 0, 0.001, 0.002, 1}}}) {
    const Tensor result = Executor({op})(picture);
    const int64_t row = result.shape()[0] * 2 / 5;
    const int64_t column = result.shape()[1] / 3;
    const std::array m = to_source(op, height, width);
    const auto mapped = [&](size_t i) {
      return m[i] * (column + 0.5) + m[i + 1] * (row + 0.5) + m[i + 2];
    };
    const int64_t pixel = 2 * (row * result.shape()[1] + column);
    EXPECT_NEAR(mapped(0) / mapped(6), result.number_at(pixel) + 0.5, 0.6) << to_string(op);
    EXPECT_NEAR(mapped(3) / mapped(6), result.number_at(pixel + 1) + 0.5, 0.6) << to_string(op);
  }
}

Graph pairs_of_rows() {
  Graph graph;
  const Value input =
      graph.add_input("input", {DType::f32, {Dim::symbol("n"), 3, Dim::symbol("side"), 4}});
  Builder builder(graph, "pairs");
  const Value pairs = builder.constant(Tensor::zeros(DType::f32, {2, 1}));
  graph.add_output("output", builder.add(Add{}, {input, pairs}));
  return graph;
}

TEST(Prepend, TakesAFileAndSettlesTheSymbols) {
  Graph graph = pairs_of_rows();
  const std::vector mean{0.4, 0.5, 0.6};
  graph.prepend("input", {Decode(), Resize(8), CenterCrop(2, 4), ToTensor(), Normalize(mean, {2})});
  ASSERT_EQ(graph.inputs().size(), 1);
  EXPECT_EQ(graph.inputs()[0].name(), "input");
  EXPECT_EQ(to_string(graph.inputs()[0].type()), "u8[input_bytes]");
  EXPECT_EQ(to_string(graph.outputs()[0].value.type()), "f32[1,3,2,4]");
}

TEST(Prepend, AMismatchLeavesTheGraphAsItWas) {
  Graph graph = pairs_of_rows();
  const auto error = [&](const char* input, const char* spec) {
    return error_of([&] { graph.prepend(input, parse_chain(spec)); });
  };
  EXPECT_THAT(error("image", "decode"), HasSubstr("no input \"image\"; the inputs are input"));
  EXPECT_THAT(error("input", "resize 2 5 | to_tensor"), HasSubstr("give f32[3,2,5]"));
  EXPECT_THAT(error("input", "resize 3 4 | to_tensor"), HasSubstr("node \"pairs\""));
  EXPECT_EQ(graph.nodes().size(), 1);
  EXPECT_EQ(to_string(graph.inputs()[0].type()), "f32[n,3,side,4]");
}

}  // namespace
}  // namespace whimbrel::test

#endif
