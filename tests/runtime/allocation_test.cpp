#include <gtest/gtest.h>

#include "runtime/heap.h"
#include "runtime/random_network.h"
#include "whimbrel/model.h"

namespace whimbrel::test {
namespace {

TEST(Allocation, WarmRunMakesOnlyItsListOfOutputs) {
  for (uint32_t seed = 0; seed < 90; ++seed) {
    const auto [graph, input] = random_network(seed);
    // An output that is an input, or that is listed twice, has to be a fresh copy.
    size_t copies = 0;
    const Model model = compile(graph, {.threads = 2});
    const std::vector<NamedInput> inputs{{"x", input}};
    const size_t cold = heap.allocations;
    model.run(inputs);
    ASSERT_GT(heap.allocations - cold, 1);

    const size_t warm = heap.allocations;
    const Outputs outputs = model.run(inputs);
    const size_t made = heap.allocations - warm;
    for (size_t i = 0; i < outputs.size(); ++i)
      copies += outputs[i].buffer().use_count() == 1 ? 1 : 0;
    EXPECT_EQ(made, 1 + 2 * copies) << "seed " << seed;
  }
}

}  // namespace
}  // namespace whimbrel::test
