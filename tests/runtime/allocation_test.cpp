// Counts this program's allocations by replacing operator new.

#include <atomic>
#include <cstdlib>
#include <new>

#include <gtest/gtest.h>

#include "runtime/random_network.h"
#include "whimbrel/model.h"

namespace {

std::atomic<size_t> allocations = 0;

void* counted(size_t bytes, size_t alignment) {
  ++allocations;
  return std::aligned_alloc(alignment, (bytes / alignment + 1) * alignment);
}

}  // namespace

void* operator new(size_t bytes) { return counted(bytes, alignof(std::max_align_t)); }
void* operator new(size_t bytes, std::align_val_t alignment) {
  return counted(bytes, static_cast<size_t>(alignment));
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*bytes*/) noexcept { std::free(memory); }
void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept { std::free(memory); }

namespace whimbrel::test {
namespace {

TEST(Allocation, WarmRunMakesOnlyItsListOfOutputs) {
  for (uint32_t seed = 0; seed < 90; ++seed) {
    const auto [graph, input] = random_network(seed);
    // An output that is an input, or that is listed twice, has to be a fresh copy.
    size_t copies = 0;
    const Model model = compile(graph, {.threads = 2});
    const std::vector<NamedInput> inputs{{"x", input}};
    const size_t cold = allocations;
    model.run(inputs);
    ASSERT_GT(allocations - cold, 1);

    const size_t warm = allocations;
    const Outputs outputs = model.run(inputs);
    const size_t made = allocations - warm;
    for (size_t i = 0; i < outputs.size(); ++i)
      copies += outputs[i].buffer().use_count() == 1 ? 1 : 0;
    EXPECT_EQ(made, 1 + 2 * copies) << "seed " << seed;
  }
}

}  // namespace
}  // namespace whimbrel::test
