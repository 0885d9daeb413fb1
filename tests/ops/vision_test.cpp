// What only C++ can see of the transforms. tests/python compares their results with Pillow's.

#ifdef WHIMBREL_VISION

#include <algorithm>
#include <span>

#include <gmock/gmock.h>
#include <sys/mman.h>
#include <unistd.h>

#include "support/tensors.h"
#include "whimbrel/whimbrel.h"

namespace whimbrel::test {
namespace {

using testing::HasSubstr;
using namespace vision;

// A picture that ends where touching memory is a fault.
Tensor guarded_picture(const Extents& shape) {
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  const size_t size = (shape.product() / page + 2) * page;
  void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const std::shared_ptr<void> owner(start, [size](void* memory) { munmap(memory, size); });
  auto* guard = static_cast<uint8_t*>(start) + size - page;
  EXPECT_EQ(mprotect(guard, page, PROT_NONE), 0);
  return Tensor::borrow(DType::u8, shape, guard - shape.product(), owner);
}

TEST(Vision, TransformsFillTheirOutputAndStayInsideTheirTensors) {
  for (int64_t channels = 1; channels <= 4; ++channels) {
    Tensor in = guarded_picture({41, 35, channels});
    std::ranges::fill(in.values<uint8_t>(), 77);
    for (const Op& op : std::vector<Op>{Resize(13), Resize(1, 300), Resize(50), CenterCrop(41, 35),
                                        Resize(5, 37, Interpolation::bicubic)}) {
      Tensor out = guarded_picture(evaluate(op, {in})[0].shape());
      op.evaluate({&in, 1}, {&out, 1});
      EXPECT_EQ(std::ranges::count(out.values<uint8_t>(), 77), out.size()) << to_string(op);
    }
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
