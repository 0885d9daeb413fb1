#include "whimbrel/executor.h"

#include <array>
#include <thread>

#include <gmock/gmock.h>

#include "support/tensors.h"
#include "whimbrel/ops/transforms.h"

namespace whimbrel::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::vector<float> floats(const Datum& datum) {
  const std::span values = datum.tensor().values<float>();
  return {values.begin(), values.end()};
}

Tensor one_two() { return Tensor::of<float>({1, 2}); }

// A transform of the user's own, with state: the sum of all chunks so far.
struct RunningTotal {
  WHIMBREL_OPERATOR(RunningTotal)

  static constexpr Traits traits{.max_inputs = 3, .input_names = "samples, flush"};
  static size_t output_count() { return 2; }
  static std::vector<Tensor> initial_state() { return {Tensor::scalar(0.0F)}; }
  static std::vector<Type> infer(const Inputs& /*in*/) { return {Type{}, Type{}}; }
  static std::vector<Datum> compute(std::span<const Datum> in) {
    float total = floats(in[2])[0];
    for (const float sample : floats(in[0])) total += sample;
    const bool is_last = in[1].tensor().integer_at(0) != 0;
    return {Tensor::scalar(total), Tensor::scalar(is_last ? 0 : total)};
  }
};

TEST(Executor, IsBuiltFromAnyFormOfTransform) {
  Neg typed;
  const Op erased = typed;
  const auto shared = std::make_shared<Neg>();
  const transforms::Function own([](const Tensor& x) { return evaluate(Neg{}, {x})[0]; });
  for (const Executor& executor :
       {Executor(Neg{}), Executor({Neg{}}), Executor(erased, "reference"), Executor(own),
        Executor(std::ref(typed)), Executor(std::cref(erased)), Executor(&typed), Executor(&erased),
        Executor(shared), Executor(std::make_shared<Op>(erased), "cpu", 0),
        Executor(std::vector{erased}), Executor(std::vector{&typed, &typed, &typed}),
        Executor(std::vector{shared}), Executor(std::vector{std::ref(typed)}),
        Executor({typed, {shared, Compose{&erased, own}}, Neg{}}),
        Executor({typed, Abs{}, typed}, Options{.threads = 1})}) {
    EXPECT_THAT(floats(executor(one_two())), ElementsAre(-1, -2));
  }
  EXPECT_THAT(error_of([] { Executor{std::shared_ptr<Neg>()}; }), HasSubstr("null pointer"));
}

TEST(Executor, KeepsItsOwnCopyOfATransform) {
  transforms::Fill fill{3};
  const Executor executor(&fill);
  fill.value = 4;
  EXPECT_THAT(floats(executor(one_two())), ElementsAre(3, 3));
}

TEST(Executor, AStageThatFailsLeavesTheOutputsUntouched) {
  const std::array stages{Executor(Neg{}), Executor(transforms::PadEnd{{3}})};
  Row outputs = Executor::run(stages, {one_two()});
  EXPECT_THAT(error_of([&] { outputs = Executor::run(stages, {Tensor::of<float>({1, 2, 3, 4})}); }),
              HasSubstr("stage 1"));
  EXPECT_THAT(floats(outputs[0].datum), ElementsAre(-1, -2, 0));
}

TEST(Executor, EachStreamHasItsOwnState) {
  const Executor executor(RunningTotal{});
  EXPECT_THAT(error_of([&] { executor(one_two()); }), HasSubstr("use stream()"));
  Executor::Stream stream = executor.stream();
  EXPECT_THAT(floats(stream.row({one_two()})[0].datum), ElementsAre(3));
  EXPECT_THAT(floats(executor.stream().row({one_two()})[0].datum), ElementsAre(3));
  EXPECT_THAT(floats(stream.row({one_two()})[0].datum), ElementsAre(6));
  EXPECT_THAT(floats(stream.flush()[0].datum), ElementsAre(6));
  EXPECT_THAT(floats(stream.row({one_two()})[0].datum), ElementsAre(3));
}

TEST(Executor, ServesThreadsAndBatchesAtOnce) {
  const Executor executor({Neg{}, transforms::PadEnd{{9}, 1}}, Options{.threads = 2});
  std::vector<std::jthread> threads;
  for (int64_t length = 1; length <= 8; ++length) {
    threads.emplace_back([&, length] {
      const Tensor input = random_tensor({length}, length);
      for (int round = 0; round < 20; ++round) {
        for (const Tensor& result : executor.batch(std::vector(1 + round % 3, input))) {
          EXPECT_EQ(floats(result)[length - 1], -floats(input).back());
          EXPECT_EQ(floats(result)[length], 1);
        }
        executor.release_device_memory();
      }
    });
  }
}

}  // namespace
}  // namespace whimbrel::test
