// What only C++ shows of saving. tests/python/test_saving.py has the rest.

#include <fstream>
#include <random>
#include <thread>

#include <gmock/gmock.h>
#include <unistd.h>

#include "core/dim_steps.h"
#include "core/file.h"
#include "core/pages.h"
#include "runtime/random_network.h"
#include "support/tensors.h"
#include "whimbrel/model.h"
#include "whimbrel/ops/activation.h"
#include "whimbrel/ops/math.h"
#include "whimbrel/ops/nn.h"
#include "whimbrel/read.h"
#include "whimbrel/save.h"

namespace whimbrel::test {
namespace {

using testing::HasSubstr;

class Saving : public testing::Test {
 protected:
  ~Saving() override { std::filesystem::remove(path); }

  const std::string path = testing::TempDir() + "whimbrel-" + std::to_string(getpid()) + ".whim";
};

// It has the name of a built-in operator.
struct Abs {
  double offset = 0;
  WHIMBREL_OPERATOR(Abs, offset)

  Expression formula(const Expression& x) const { return abs(x) + offset; }
};

TEST_F(Saving, RandomNetworksGiveTheSameBits) {
  for (uint32_t seed = 0; seed < 30; ++seed) {
    const auto [graph, input] = random_network(seed);
    const Model model = compile(graph);
    // Some weights are packed only when a run needs them.
    if (seed % 2 == 0) model.run({{"x", input}});
    model.save(path);
    const Outputs expected = model.run({{"x", input}});
    const Outputs actual = load(path).run({{"x", input}});
    for (size_t i = 0; i < expected.size(); ++i) {
      EXPECT_TRUE(std::ranges::equal(actual[i].bytes(), expected[i].bytes())) << "seed " << seed;
    }
  }
}

TEST_F(Saving, PackedWeightsKeepTheirPlacesInAnEditedGraph) {
  Graph graph;
  const Value x = graph.add_input("x", {DType::f32, {2, 16}});
  const Value old = Builder(graph).add(Relu{}, {x});
  graph.add_output("y", old);
  // These all take the place of one node, and only the first product gets an epilogue.
  Builder b(graph, old.producer());
  const auto product = [&](uint32_t seed) {
    return b.add(MatMul{}, {x, b.constant(random_tensor({16, 16}, seed))});
  };
  const Value first = b.add(Relu{}, {product(1)});
  const Value second = b.add(Softmax{}, {product(2)});
  graph.replace(old, b.add(Sub{}, {b.add(Softmax{}, {first}), second}));
  const Model model = compile(std::move(graph));
  model.save(path);
  const Tensor input = random_tensor({2, 16}, 3);
  EXPECT_TRUE(is_close(load(path).run({{"x", input}})[0], model.run({{"x", input}})[0], 0));
}

TEST_F(Saving, ThreadsMayRunLoadAndSaveAtOnce) {
  Graph graph;
  const Value x = graph.add_input("x", {DType::f32, {1, 32, Dim::symbol("h"), Dim::symbol("w")}});
  const Value weights = graph.add_constant(random_tensor({32, 32, 3, 3}, 1));
  graph.add_output("y", Builder(graph).add(Conv{}, {x, weights}));
  const Model model = compile(graph, {.threads = 2});
  std::vector<std::jthread> callers;
  for (int64_t side = 3; side < 35; side += 4) {
    callers.emplace_back([&, side] {
      const Tensor input = random_tensor({1, 32, side, side}, side);
      const Tensor expected = model.run({{"x", input}})[0];
      model.save(path);
      model.trim();
      EXPECT_TRUE(is_close(load(path).run({{"x", input}})[0], expected, 0));
    });
  }
}

TEST_F(Saving, WeightsFromAFileAreFreedAndOthersKeptUnlessThatIsDeclined) {
  const Tensor numbers = random_tensor({40, 30}, 1);
  std::ofstream(path).write(reinterpret_cast<const char*>(numbers.bytes().data()),
                            std::ssize(numbers.bytes()));
  const auto compiled = [&](std::shared_ptr<Buffer> buffer, bool savable) {
    const std::weak_ptr<Buffer> watched = buffer;
    Graph graph;
    const Value x = graph.add_input("x", {DType::f32, {1, 40}});
    const Value weights = graph.add_constant({DType::f32, numbers.shape(), std::move(buffer)}, "w");
    graph.add_output("y", Builder(graph).add(MatMul{}, {x, weights}));
    Model model = compile(std::move(graph), {.savable = savable});
    return std::pair(model, watched.expired());
  };
  const auto in_memory = [&] { return numbers.clone().buffer(); };
  EXPECT_FALSE(compiled(in_memory(), true).second);
  EXPECT_TRUE(compiled(in_memory(), false).second);
  const MappedFile file(path);
  const auto [model, is_freed] = compiled(file.copy(file.bytes()), true);
  EXPECT_TRUE(is_freed);
  model.save(path);
  EXPECT_TRUE(is_close(read(path).find("w").constant(), numbers, 0));
}

TEST_F(Saving, ACustomOperatorIsNeverTakenForABuiltInOne) {
  compile_workload(Abs{3}, {{Type{DType::f32, {}}}}).save(path);
  EXPECT_THAT(error_of([&] { load(path); }), HasSubstr("custom operator \"Abs\" must be listed"));
  const Model model = load(path, {.operators = {Abs{}}});
  EXPECT_EQ(model.run({{"input0", Tensor::scalar(-1.0F)}})[0].number_at(0), 4);
}

TEST_F(Saving, KeepsEveryKindOfType) {
  const Dim n = Dim::symbol("n");
  Graph graph;
  graph.add_input("a", {DType::bf16, {2 * n + 1, Dim::unknown(), 0}});
  graph.add_input("b", {DType::string, Shape::unranked(), Kind::sequence, true});
  graph.add_output("c", graph.add_input("c", {DType::i8, {2}}));
  graph.add_output("d", graph.add_constant(Tensor::of<std::string>({"", std::string("a\0b", 3)})));
  graph.quantizations()["c"] = {{0.5, 0.25}, {1, -1}};
  save(graph, path);
  const Graph copy = read(path);
  for (size_t i = 0; i < 3; ++i)
    EXPECT_EQ(to_string(copy.inputs()[i].type()), to_string(graph.inputs()[i].type()));
  EXPECT_THAT(copy.outputs()[1].value.constant().values<std::string>(),
              testing::ElementsAre("", std::string("a\0b", 3)));
  EXPECT_EQ(copy.quantizations(), graph.quantizations());
}

TEST(DimSteps, GiveBackRandomExpressions) {
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    std::vector<Dim> dims{Dim::symbol("a"), Dim::symbol("b"), 3, -2};
    for (int i = 0; i < 6; ++i) {
      const Dim a = dims[random() % dims.size()];
      const Dim b = dims[random() % dims.size()];
      const std::array results{a + b, a * b, a / 4, min(a, b), broadcast(a, Dim::symbol("c"))};
      dims.push_back(results[random() % results.size()]);
      EXPECT_EQ(to_string(dim_from(steps_of(dims.back()))), to_string(dims.back()));
    }
  }
}

TEST(PassingWeights, KeepAPageUntilAllOnItHaveDied) {
  const PassingWeights passing;
  std::vector<std::shared_ptr<Buffer>> buffers(8);
  for (std::shared_ptr<Buffer>& buffer : buffers) {
    buffer = Buffer::allocate(700'001);
    std::fill_n(buffer->host(), buffer->size(), std::byte{1});
  }
  const std::byte* first = buffers[0]->host();
  const std::shared_ptr<Buffer> kept = buffers[5];
  buffers.clear();
  EXPECT_EQ(std::count(kept->host(), kept->host() + kept->size(), std::byte{1}), kept->size());
  EXPECT_EQ(*first, std::byte{0});
}

}  // namespace
}  // namespace whimbrel::test
