// What the cpu back end's passes, the planner and the arena do to whole networks.

#include <cstdlib>

#include <gmock/gmock.h>

#include "runtime/random_network.h"
#include "support/backends.h"
#include "support/tensors.h"
#include "whimbrel/model.h"
#include "whimbrel/ops/activation.h"
#include "whimbrel/ops/nn.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel::test {
namespace {

using testing::ElementsAre;

std::vector<std::string> kernels_of(const Model& model) {
  std::vector<std::string> kernels;
  for (const Placement& step : model.placement()) {
    if (step.kernel != "view" && step.kernel != "shape") kernels.push_back(step.kernel);
  }
  return kernels;
}

TEST(Networks, RandomOnesAgreeWithTheReference) {
  const char* wanted = std::getenv("WHIMBREL_RANDOM_NETWORKS");
  const uint32_t count = wanted != nullptr ? std::stoul(wanted) : 300;
  for (uint32_t seed = 0; seed < count; ++seed) {
    const auto [graph, input] = random_network(seed);
    const Outputs expected = compile(graph, {.backends = {"reference"}}).run({{"x", input}});
    for (const std::string& backend : cpu_backends()) {
      const Model model =
          compile(graph, {.backends = {backend}, .threads = static_cast<int>(1 + seed / 3 % 4)});
      const Outputs first = model.run({{"x", input}});
      const Outputs second = model.run({{"x", input}});
      for (size_t i = 0; i < expected.size(); ++i) {
        ASSERT_TRUE(is_close(first[i], expected[i])) << "seed " << seed << " on " << backend;
        ASSERT_TRUE(std::ranges::equal(first[i].bytes(), second[i].bytes())) << "seed " << seed;
      }
    }
  }
}

TEST(Networks, ResidualBlockIsThreeKernelsBetweenTwoTransposes) {
  Graph graph;
  Builder b(graph);
  const Value x = graph.add_input("x", {DType::f32, {Dim::symbol("batch"), 32, 24, 24}});
  const auto conv = [&](Value in, int64_t kernel, int64_t groups) {
    const Value weights = b.constant(random_tensor({32, 32 / groups, kernel, kernel}, kernel));
    return b.add(Conv{.pads = std::vector(4, kernel / 2), .groups = groups}, {in, weights});
  };
  const Value first = b.add(Relu{}, {conv(x, 3, 1)});
  const Value second = b.add(Mul{}, {b.add(Gelu{}, {conv(first, 5, 32)}), first});
  graph.add_output("y", b.add(Relu{}, {b.add(Add{}, {conv(second, 1, 1), x})}));

  EXPECT_THAT(kernels_of(compile(graph)),
              ElementsAre("transpose", "winograd", "depthwise", "direct", "transpose"));
}

TEST(Networks, DepthwiseOverAPictureTooLargeForTheCaches) {
  Graph graph;
  Builder b(graph);
  const Tensor input = random_tensor({2, 45, 500, 40}, 1);
  const Conv conv{
      .strides = {2, 2}, .pads = {1, 1, 1, 1}, .groups = 40, .layout = Layout::channels_last};
  graph.add_output("y", b.add(conv, {graph.add_input("x", Type::of(input)),
                                     b.constant(random_tensor({40, 1, 3, 3}, 2))}));

  EXPECT_TRUE(is_close(compile(graph).run({{"x", input}})[0],
                       compile(graph, {.backends = {"reference"}}).run({{"x", input}})[0]));
}

TEST(Networks, AttentionReadsItsHeadsInPlace) {
  Graph graph;
  Builder b(graph);
  const Value x =
      graph.add_input("x", {DType::f32, {Dim::symbol("batch"), Dim::symbol("tokens"), 3 * 4 * 10}});
  const Value by_head =
      b.add(Transpose{{2, 0, 3, 1, 4}}, {b.add(Reshape{}, {x, b.integers({0, 0, 3, 4, 10})})});
  const Value queries = b.add(Gather{}, {by_head, b.scalar(0, DType::i64)});
  const Value keys = b.add(Squeeze{{0}}, {b.add_node(Split{0, 3}, {by_head}).output(1)});
  const Value values =
      b.add(Squeeze{{0}}, {b.add(Slice{}, {by_head, b.integers({-1}), b.integers({3})})});
  graph.add_output(
      "y", b.add(Transpose{{0, 2, 1, 3}}, {b.add(Attention{0.5}, {queries, keys, values})}));
  const Model model = compile(graph);
  const Model plain = compile(graph, {.backends = {"reference"}});

  EXPECT_THAT(kernels_of(model), ElementsAre("attention"));
  for (const Extents& shape : {Extents{1, 1, 120}, Extents{3, 77, 120}}) {
    const Tensor input = random_tensor(shape, 1);
    EXPECT_TRUE(is_close(model.run({{"x", input}})[0], plain.run({{"x", input}})[0]));
  }
}

TEST(Networks, ElementwiseChainIsOneKernel) {
  Graph graph;
  Builder b(graph);
  const Value x = graph.add_input("x", {DType::f32, {Dim::symbol("n")}});
  const Value scaled = b.add(Mul{}, {x, b.scalar(3, DType::f32)});
  graph.add_output("y", b.add(Div{}, {b.add(Tanh{}, {scaled}), b.add(Softplus{}, {scaled})}));

  EXPECT_THAT(kernels_of(compile(graph)), ElementsAre("elementwise"));
}

}  // namespace
}  // namespace whimbrel::test
