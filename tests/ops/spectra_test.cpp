#include "ops/math/spectra.h"

#include "support/tensors.h"
#include "whimbrel/model.h"

namespace whimbrel::test {
namespace {

// The host's back ends have a kernel, so the table of cases never takes this way.
TEST(Spectra, DecomposesIntoProducts) {
  const std::vector<double> window{0.1, 0.5, 1, 0.9, 0.4, 0.2};
  for (const Spectra& op :
       {Spectra{window, 4}, Spectra{window, 7, 1, {0, 1}, {2, 4}, {1, 2, 3, 4, 5}}}) {
    Graph graph;
    const Value input = graph.add_input("x", {DType::f32, {2, Dim::symbol("n")}});
    Builder builder(graph);
    graph.add_output("y", op.decompose(builder, {&input, 1}));
    const Model model = compile(std::move(graph), {.backends = {"reference"}});
    for (const int64_t length : {0, 5, 6, 41}) {
      const Tensor signal = random_tensor({2, length}, 1);
      EXPECT_TRUE(is_close(model.run({{"x", signal}})[0], evaluate(op, {signal})[0])) << length;
    }
  }
}

}  // namespace
}  // namespace whimbrel::test
