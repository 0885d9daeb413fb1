// Measures what the engine itself costs: a call of a one-node model, and building and compiling
// long graphs. overhead.py measures the call from Python.

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <vector>

#include "whimbrel/executor.h"
#include "whimbrel/model.h"
#include "whimbrel/ops/activation.h"
#include "whimbrel/ops/nn.h"

namespace wb = whimbrel;

namespace {

const wb::Type small{wb::DType::f32, {1, 16}};

template <class Work>
double median_seconds(size_t rounds, int calls, const Work& work) {
  std::vector<double> samples(rounds);
  for (double& sample : samples) {
    const auto start = std::chrono::steady_clock::now();
    for (int call = 0; call < calls; ++call) work();
    sample =
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / calls;
  }
  std::ranges::sort(samples);
  return samples[rounds / 2];
}

// Residual blocks, of which parts are fused and parts are not.
wb::Graph long_graph(int nodes) {
  wb::Graph graph;
  wb::Builder builder(graph);
  wb::Value x = graph.add_input("x", small);
  for (int block = 0; block < nodes / 4; ++block) {
    const wb::Value branch = builder.add(wb::Softmax{}, {builder.add(wb::Tanh{}, {x})});
    x = builder.add(wb::Relu{}, {builder.add(wb::Sub{}, {x, branch})});
  }
  graph.add_output("y", x);
  return graph;
}

}  // namespace

int main() {
  const wb::Model model = wb::compile_workload(wb::Relu{}, {{small}});
  const wb::Tensor x = wb::Tensor::zeros(small.dtype, small.shape.extents());
  wb::Context context = model.context();
  context.bind({x}, {x.clone()});
  const auto time_call = [](const char* name, const auto& call) {
    std::printf("%-18s %6.0f ns\n", name, 1e9 * median_seconds(21, 20'000, call));
  };
  time_call("Model::run", [&] { model.run({{"input0", x}}); });
  time_call("Context::run", [&] { context.run({{"input0", x}}); });
  time_call("Context::execute", [&] { context.execute(); });
  const wb::Executor executor(wb::Relu{});
  time_call("Executor::one", [&] { executor(x); });

  const auto time_compile = [](int nodes) {
    const double seconds = median_seconds(3, 1, [&] { wb::compile(long_graph(nodes)); });
    std::printf("%6d nodes       %6.0f ms to build and compile\n", nodes, 1e3 * seconds);
    return seconds;
  };
  const double shorter = time_compile(10'000);
  std::printf("ratio              %6.1f\n", time_compile(100'000) / shorter);
}
