// What only C++ offers, or offers in its own way. The Python tests cover the rest.

#include <algorithm>
#include <array>
#include <cstring>

#include <gmock/gmock.h>

#include "support/tensors.h"
#include "whimbrel/accessor.h"
#include "whimbrel/model.h"
#include "whimbrel/ops/activation.h"
#include "whimbrel/ops/shape.h"
#include "whimbrel/specialize.h"
#include "whimbrel/validate.h"

namespace whimbrel {
namespace {

using test::error_of;
using testing::ElementsAre;
using testing::HasSubstr;

enum class Direction : uint8_t { forwards, backwards };

struct Rotate {
  Direction direction = Direction::forwards;
  WHIMBREL_OPERATOR(Rotate, direction)

  static constexpr Traits traits{};
  static Type infer(const Inputs& in) {
    validate_rank(in[0], 1, "data");
    validate_dtype(in[0], {DType::f32}, "data");
    return in[0];
  }
  void evaluate(InTensors in, OutTensors out) const {
    const std::span x = in[0].values<float>();
    std::ranges::rotate_copy(x, direction == Direction::forwards ? x.end() - 1 : x.begin() + 1,
                             out[0].data<float>());
  }
};

// Memory that the host cannot address.
class RemoteBuffer final : public Buffer {
 public:
  RemoteBuffer() : Buffer(nullptr, sizeof(float)) {}
  void read(size_t /*offset*/, std::span<std::byte> to) const override {
    std::memcpy(to.data(), &number, to.size());
  }
  void write(size_t /*offset*/, std::span<const std::byte> from) override {
    std::memcpy(&number, from.data(), from.size());
  }

  float number = 1;
};

const Type three{DType::f32, {3}};

TEST(CustomOperator, HasNamedAttributesAndRuns) {
  const Op op = Op(Rotate{}).with("direction", std::string("backwards"));
  EXPECT_EQ(to_string(op), "Rotate(direction=backwards)");
  EXPECT_THAT(error_of([&] { op.with("direction", 1.0); }), HasSubstr("expected a value like"));
  const Outputs outputs =
      compile_workload(op, {{three}}).run({{"input0", Tensor::of<float>({1, 2, 3})}});
  EXPECT_THAT(outputs[0].values<float>(), ElementsAre(2, 3, 1));
  EXPECT_THAT(error_of([&] { compile_workload(op, {{three.with_shape({1, 3})}}); }),
              HasSubstr("expected data of rank 1, but found f32[1,3]"));
}

TEST(CustomPass, RunsBeforeTheBuiltInOnes) {
  Graph graph;
  graph.add_output("y", Builder(graph).add(Relu{}, {graph.add_input("x", three)}));
  const auto cap = [](Graph& edited) {
    const Node node = edited.nodes()[0];
    edited.replace(node.output(), Builder(edited, node).add(Clip{0, 6}, {node.input(0)}));
  };
  const Outputs outputs =
      compile(graph, {.passes = {cap}}).run({{"x", Tensor::of<float>({-1, 2, 9})}});
  EXPECT_THAT(outputs[0].values<float>(), ElementsAre(0, 2, 6));

  const auto cut = [](Graph& edited) { edited.disconnect(edited.edges()[0]); };
  EXPECT_THAT(error_of([&] { compile(graph, {.passes = {cut}}); }), HasSubstr("disconnected"));
}

TEST(Accessor, MapsTheBufferUnlessItDeclines) {
  const auto remote = std::make_shared<RemoteBuffer>();
  const Tensor tensor(DType::f32, {1}, remote);
  EXPECT_TRUE(Accessor{[](Tensor& mapped) { return ++*mapped.data<float>() == 2; }}(tensor));
  EXPECT_EQ(remote->number, 2);
  const auto is_remote = [&](Tensor& given) { return given.buffer() == remote; };
  EXPECT_TRUE((Accessor{.access = is_remote, .needs_data = false}(tensor)));
  EXPECT_FALSE(Accessor{is_remote}(tensor));
  EXPECT_FALSE(Accessor{}(tensor));
}

TEST(Accessor, IsCopiedForEachContext) {
  Graph graph;
  const Value x = graph.add_input("x", three);
  graph.add_output("y", Builder(graph).add(Relu{}, {x}));
  graph.set_accessor(x, {[left = 2](Tensor& /*tensor*/) mutable { return left-- > 0; }});
  const Model model = compile(graph);
  EXPECT_EQ(model.context().stream(), 2);
  EXPECT_EQ(model.context().stream(), 2);
}

TEST(Accessor, SurvivesSpecializing) {
  Graph graph;
  const Value x = graph.add_input("x", three.with_shape({Dim::symbol("n")}));
  const Value y = Builder(graph).add(Neg{}, {x});
  graph.add_output("y", y);
  float seen = 0;
  graph.set_accessor(x, {[](Tensor& tensor) { return ++*tensor.data<float>() < 3; }});
  graph.set_accessor(y, {[&](Tensor& tensor) { return (seen += *tensor.data<float>()) < 0; }});
  EXPECT_EQ(compile(specialize(graph, {.shapes = {{"n", 1}}})).context().stream(), 2);
  EXPECT_EQ(seen, -3);
}

TEST(Workload, WritesStraightIntoTheCallersBuffer) {
  const Descriptor starts = Descriptor::of(Tensor::of<int64_t>({0}));
  const Descriptor ends = Descriptor::of(Tensor::of<int64_t>({3}));
  Context context = compile_workload(Slice{.steps = {2}}, {{three}, starts, ends}).context();
  const std::array<float, 3> x{1, 2, 3};
  std::array<float, 2> y{};
  const float* written = nullptr;
  context.set_debug_callback([&](const Placement& /*part*/, size_t /*output*/,
                                 const Tensor& result) { written = result.data<float>(); });
  context.bind({Tensor::borrow(DType::f32, {3}, x.data())},
               {Tensor::borrow(DType::f32, {2}, y.data())});
  context.execute();
  EXPECT_THAT(y, ElementsAre(1, 3));
  EXPECT_EQ(written, y.data());
}

TEST(Workload, KeepsStateBetweenBoundRuns) {
  Graph graph;
  const Value sum =
      Builder(graph).add(Add{}, {graph.add_input("x", three), graph.add_input("total", three)});
  graph.add_output("y", sum);
  graph.add_output("next", sum);
  graph.add_state({"total", "next", Tensor::zeros(DType::f32, {3})});
  Context context = compile(graph).context();
  Tensor y(DType::f32, {3});
  context.bind({Tensor::of<float>({1, 2, 3})}, {y});
  context.execute();
  std::ranges::fill(y.values<float>(), 0);
  context.execute();
  EXPECT_THAT(y.values<float>(), ElementsAre(2, 4, 6));
}

}  // namespace
}  // namespace whimbrel
