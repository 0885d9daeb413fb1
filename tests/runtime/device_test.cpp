// A back end whose memory the host cannot address, beside the CPU.

#include <gmock/gmock.h>

#include "runtime/compiled_model.h"
#include "support/tensors.h"
#include "whimbrel/ops/activation.h"
#include "whimbrel/ops/nn.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel::test {
namespace {

class DeviceBuffer final : public Buffer {
 public:
  explicit DeviceBuffer(size_t bytes) : Buffer(nullptr, bytes), memory_(Buffer::allocate(bytes)) {}
  void read(size_t offset, std::span<std::byte> to) const override { memory_->read(offset, to); }
  void write(size_t offset, std::span<const std::byte> from) override {
    memory_->write(offset, from);
  }

  // Throws if the runtime has handed over host memory.
  static Tensor open(const Tensor& tensor) {
    const auto& buffer = dynamic_cast<const DeviceBuffer&>(*tensor.buffer());
    return {tensor.dtype(), tensor.shape(), buffer.memory_, tensor.offset()};
  }

 private:
  std::shared_ptr<Buffer> memory_;
};

class DeviceTask final : public Task {
 public:
  explicit DeviceTask(const Op& op) : op_(op) {}
  void run(const Call& call) const override {
    std::vector<Tensor> in(call.in.size());
    std::ranges::transform(call.in, in.begin(), DeviceBuffer::open);
    Tensor out = DeviceBuffer::open(call.out[0]);
    op_.evaluate(in, {&out, 1});
  }

 private:
  const Op& op_;
};

struct DeviceWorkload final : Workload {
  std::string kernel() const override { return "mock"; }
  std::unique_ptr<Task> plan(const Operation& operation) const override {
    return std::make_unique<DeviceTask>(operation.op);
  }
};

struct Device final : Backend {
  std::string name() const override { return "device"; }
  std::optional<std::string> refusal(const Operation& operation) const override {
    if (operation.op.is<MatMul>() || operation.op.is_elementwise()) return std::nullopt;
    return "it has no such kernel";
  }
  std::unique_ptr<Workload> compile(const Operation& /*operation*/) override {
    return std::make_unique<DeviceWorkload>();
  }
  bool has_device() const override { return true; }
  std::shared_ptr<Buffer> allocate(size_t bytes) const override {
    return std::make_shared<DeviceBuffer>(bytes);
  }
};

Graph mixed_graph() {
  Graph graph;
  Builder b(graph);
  const Value x = graph.add_input("x", {DType::f32, {Dim::symbol("n"), 6}});
  const Value hidden = b.add(Relu{}, {b.add(MatMul{}, {x, b.constant(random_tensor({6, 40}, 1))})});
  const Value weights = b.add(Softmax{}, {b.add(Unsqueeze{{0}}, {hidden})});
  graph.add_output("hidden", hidden);
  graph.add_output("y", b.add(Mul{}, {weights, hidden}));
  return graph;
}

TEST(Device, RunsItsPartWithCopiesAtTheBorders) {
  const std::vector<std::shared_ptr<Backend>> backends{std::make_shared<Device>(),
                                                       make_backend("cpu")};
  const Model model(
      std::make_shared<CompiledModel>(mixed_graph(), backends, Options{.threads = 1}));
  const Model plain = compile(mixed_graph(), {.backends = {"reference"}});

  std::vector<std::string> steps;
  for (const Placement& step : model.placement()) steps.push_back(step.op + "@" + step.backend);
  EXPECT_THAT(
      steps, testing::ElementsAre("Transfer@host", "MatMul@device", "Relu@device",
                                  "Unsqueeze@device", "Transfer@host", "Softmax@cpu",
                                  "Transfer@host", "Mul@device", "Transfer@host", "Transfer@host"));
  for (const int64_t rows : {3, 50, 1, 3}) {
    const Tensor x = random_tensor({rows, 6}, rows);
    const Outputs actual = model.run({{"x", x}});
    const Outputs expected = plain.run({{"x", x}});
    EXPECT_TRUE(is_close(actual[0], expected[0]));
    EXPECT_TRUE(is_close(actual[1], expected[1]));
  }
}

TEST(Device, NoOtherBackEndStepsInUnasked) {
  const std::string error =
      error_of([] { CompiledModel(mixed_graph(), {std::make_shared<Device>()}, {.threads = 1}); });
  EXPECT_THAT(error, testing::HasSubstr("(Softmax) (device: it has no such kernel)"));
}

}  // namespace
}  // namespace whimbrel::test
