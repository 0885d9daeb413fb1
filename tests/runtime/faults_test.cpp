// Whatever fails gives an error, leaks nothing, and leaves a model that works.

#include <thread>

#include <gtest/gtest.h>

#include "core/limit_checks.h"
#include "core/scope_exit.h"
#include "runtime/heap.h"
#include "runtime/random_network.h"
#include "support/tensors.h"
#include "whimbrel/chain.h"
#include "whimbrel/executor.h"
#include "whimbrel/ops/math.h"
#include "whimbrel/read.h"
#include "whimbrel/scheduler.h"
#include "whimbrel/stream.h"

namespace whimbrel::test {
namespace {

const std::filesystem::path root = WHIMBREL_ROOT;

std::pair<int64_t, int64_t> memory_held() { return {heap.live_bytes, MemoryClaim::total()}; }

// False if `work` ended for want of memory. Any other exception fails the test.
bool survives(const std::function<void()>& work) {
  try {
    const ScopeExit mend([] { heap.first_to_fail = INT64_MAX; });
    work();
    return true;
  } catch (const std::bad_alloc&) {
    return false;
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), ErrorCode::limit) << error.what();
    return false;
  }
}

// A trial sets up, calls its argument with the work that is to fail, and then checks what is left.
using Attempt = std::function<bool(const std::function<void()>&)>;

// Fails each allocation of the work in turn: alone, or, every second time, with all that follow.
void fail_each_allocation(const std::function<void(const Attempt&)>& trial) {
  int64_t count = 0;
  // The first time also fills what the process keeps for good.
  for (int time = 0; time < 2; ++time) {
    trial([&](const auto& work) {
      const int64_t before = heap.allocations;
      work();
      count = heap.allocations - before;
      return true;
    });
  }
  int64_t failures = 0;
  for (int64_t spared = 0; spared < count; ++spared) {
    const auto before = memory_held();
    trial([&](const auto& work) {
      const int64_t first = heap.allocations + spared;
      heap.last_to_fail = spared % 2 == 0 ? first : INT64_MAX;
      heap.first_to_fail = first;
      const bool has_survived = survives(work);
      failures += has_survived ? 0 : 1;
      return has_survived;
    });
    ASSERT_FALSE(testing::Test::HasFailure()) << "at allocation " << spared;
    ASSERT_EQ(memory_held(), before) << "at allocation " << spared;
  }
  EXPECT_GT(failures, count * 9 / 10);
}

void expect_same(const Outputs& actual, const Outputs& expected) {
  ASSERT_EQ(actual.size(), expected.size());
  for (size_t i = 0; i < expected.size(); ++i) EXPECT_TRUE(is_close(actual[i], expected[i], 0));
}

TEST(NoMemory, WhileReading) {
  for (const char* file :
       {"examples/demo/shapes.onnx", "tests/data/small.tflite", "tests/data/version1.whim"}) {
    const std::string expected = to_dot(read(root / file));
    fail_each_allocation([&](const Attempt& attempt) {
      std::optional<Graph> graph;
      if (!attempt([&] { graph = read(root / file); })) return;
      EXPECT_EQ(to_dot(graph.value()), expected);
    });
  }
}

TEST(NoMemory, WhileCompiling) {
  const Network network = random_network(4);
  const Outputs expected = compile(network.graph, {.threads = 1}).run({{"x", network.input}});
  fail_each_allocation([&](const Attempt& attempt) {
    std::optional<Model> model;
    if (!attempt([&] { model = compile(network.graph, {.threads = 1}); })) return;
    expect_same(model.value().run({{"x", network.input}}), expected);
  });
}

// Large enough for three threads to share, and quick to compile.
Network product() {
  Network network{{}, random_tensor({24, 48}, 1)};
  Builder b(network.graph);
  const Value x = network.graph.add_input("x", {DType::f32, {Dim::symbol("n"), 48}});
  const Value y = b.add(MatMul{}, {x, b.constant(random_tensor({48, 48}, 2))});
  network.graph.add_output(
      "y", b.add(Add{}, {b.add(MatMul{}, {y, b.constant(random_tensor({48, 48}, 3))}), x}));
  return network;
}

TEST(NoMemory, WhileRunning) {
  for (const auto& [network, threads] : {std::pair(random_network(4), 1), {product(), 3}}) {
    const std::vector<NamedInput> inputs{{"x", network.input}};
    const Outputs expected = compile(network.graph, {.threads = threads}).run(inputs);
    fail_each_allocation([&](const Attempt& attempt) {
      const Model model = compile(network.graph, {.threads = threads});
      attempt([&] { model.run(inputs); });
      expect_same(model.run(inputs), expected);
    });
  }
}

// Threads allocate in no set order and free when they please, so the heap is not compared here.
TEST(NoMemory, OnTheThreadsOfASchedulerOrAStream) {
  const Model model = compile_workload(Neg{}, {{{DType::f32}}}, {.threads = 1});
  const Feed feed{{"input0", Tensor::scalar(1.0F)}};
  model.run({{"input0", feed.at("input0")}});
  const auto fail_from = [](int64_t spared) {
    heap.last_to_fail = INT64_MAX;
    heap.first_to_fail = heap.allocations + spared;
  };
  const auto schedule = [&](int64_t spared) {
    Scheduler scheduler({.workers = 1});
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::hours(1);
    survives([&] {
      fail_from(spared);
      scheduler.submit(model, feed, {.deadline = deadline}).outputs.get();
    });
    EXPECT_EQ(scheduler.submit(model, feed).outputs.get()[0].number_at(0), -1);
  };
  const auto stream = [&](int64_t spared) {
    Stream endless(model, [&] { return Feed(feed); }, {.workers = 1});
    survives([&] {
      fail_from(spared);
      while (true) EXPECT_EQ(endless.next().value()[0].number_at(0), -1);
    });
  };
  for (int64_t spared = 0; spared < 60; ++spared) {
    schedule(spared);
    stream(spared);
  }
}

#ifdef WHIMBREL_VISION
TEST(NoMemory, WhilePreparingAPicture) {
  const Tensor file =
      Executor(parse_chain("encode_jpeg"))(random_tensor({20, 30, 3}, 1, 0, 255, DType::u8));
  const std::vector<Op> chain = parse_chain("decode | resize 8 | to_tensor");
  const Tensor expected = Executor(chain)(file);
  fail_each_allocation([&](const Attempt& attempt) {
    const Executor executor(chain, Options{.threads = 1});
    attempt([&] { executor(file); });
    EXPECT_TRUE(is_close(executor(file), expected, 0));
  });
}
#endif

// Arenas and weights come from the system, and not through operator new.
TEST(NoMemory, AtEachStepOfTheLimit) {
  const ScopeExit restore([most = limits()["memory_bytes"]] { set_limit("memory_bytes", most); });
  const Network network = product();
  const std::vector<NamedInput> inputs{{"x", random_tensor({3000, 48}, 1)}};
  const Outputs expected = compile(network.graph, {.threads = 1}).run(inputs);
  const auto before = memory_held();
  int failures = 0;
  for (int64_t room = 256;; room += room / 2, ++failures) {
    ASSERT_EQ(memory_held(), before);
    set_limit("memory_bytes", before.second + room);
    std::optional<Model> model;
    if (survives([&] { model.emplace(compile(network.graph, {.threads = 1})).run(inputs); })) break;
    set_limit("memory_bytes", INT32_MAX);
    if (model) expect_same(model->run(inputs), expected);
  }
  EXPECT_GT(failures, 15);
}

// Throws on the call that it is set to.
struct Fuse {
  int calls_left = 0;

  bool operator()() {
    if (--calls_left == 0) throw std::logic_error("blown");
    return true;
  }
};

TEST(Throwing, FromEachCallOfACallbackOrAnAccessor) {
  Fuse fuse;
  Graph graph;
  const Value x = graph.add_input("x", {DType::f32, {}});
  const Value step = graph.add_constant(Tensor::scalar(1.0F));
  const transforms::Function same([&](const Tensor& given) { return fuse(), given.clone(); });
  Builder b(graph);
  const Value sum =
      b.add(Add{}, {b.add(same, {b.add(Add{}, {x, step})}), graph.add_input("total", x.type())});
  graph.add_output("y", sum);
  graph.add_output("next", sum);
  graph.add_state({"total", "next", Tensor::scalar(0.0F)});
  graph.set_accessor(step, {[&](Tensor& /*constant*/) { return fuse(); }});
  const Options options{.threads = 1,
                        .passes = {[&](Graph& /*graph*/) { fuse(); }},
                        .allocator = [&](size_t bytes) { return fuse(), Buffer::allocate(bytes); }};
  const auto blows = [&](int call) {
    fuse.calls_left = call;
    std::optional<Context> context;
    int rounds = 0;
    bool has_computed = false;
    try {
      context = compile(graph, options).context();
      context->set_debug_callback([&](auto&&...) { fuse(); });
      context->input("x").accessor = {[&](Tensor& given) {
        *given.data<float>() = 1;
        return fuse() && rounds < 2;
      }};
      context->output("y").accessor = {[&](Tensor& /*result*/) { return ++rounds, fuse(); }};
      has_computed = context->stream() == 2;
    } catch (const std::logic_error& error) {
      EXPECT_STREQ(error.what(), "blown");
    }
    EXPECT_EQ(has_computed, fuse.calls_left > 0);
    fuse.calls_left = 0;
    if (context) {
      // The state holds the runs that ended, and nothing of the one that failed.
      EXPECT_EQ(context->run({{"x", Tensor::scalar(1.0F)}})[0].number_at(0), 2 * rounds + 2);
    }
    return !has_computed;
  };
  ASSERT_FALSE(blows(INT32_MAX));
  const auto before = memory_held();
  int call = 1;
  for (; blows(call); ++call) ASSERT_EQ(memory_held(), before) << "at call " << call;
  EXPECT_GT(call, 15);
}

TEST(ManyRuns, AMillionFromFourThreadsLeaveMemoryFlat) {
  Graph graph;
  const Value x = graph.add_input("x", {DType::f32, {Dim::symbol("n")}});
  graph.add_output("y", Builder(graph).add(Neg{}, {x}));
  const Model model = compile(graph, {.threads = 2});
  // More shapes than plans are kept for, so that planning and forgetting take their turns too.
  std::vector<Tensor> inputs;
  for (int size = 1; size <= 50; ++size) inputs.push_back(random_tensor({size}, size));
  const auto held_after = [&](int runs) {
    std::vector<std::jthread> threads(4);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        for (int run = 0; run < runs / 4; ++run) {
          const Tensor& input = inputs[run / 50 % inputs.size()];
          ASSERT_EQ(model.run({{"x", input}})[0].number_at(0), -input.number_at(0));
        }
      });
    }
    threads.clear();
    return memory_held();
  };
  const auto [heap_at_first, claimed_at_first] = held_after(20'000);
  const auto [heap_at_last, claimed_at_last] = held_after(1'000'000);
  // A byte for each run would be ten times this, which allows for the threads' contexts.
  EXPECT_LT(heap_at_last - heap_at_first, 100'000);
  EXPECT_LT(claimed_at_last - claimed_at_first, 100'000);
}

}  // namespace
}  // namespace whimbrel::test
