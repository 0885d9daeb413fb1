// The scheduler and streams, with many threads. These also run under ThreadSanitizer.

#include <atomic>
#include <latch>
#include <semaphore>
#include <thread>

#include <gmock/gmock.h>

#include "support/tensors.h"
#include "whimbrel/ops/math.h"
#include "whimbrel/scheduler.h"
#include "whimbrel/stream.h"

namespace whimbrel::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;

const Type number{DType::f32, {}};

Graph negation() {
  Graph graph;
  graph.add_output("y", Builder(graph).add(Neg{}, {graph.add_input("x", number)}));
  return graph;
}

Graph running_sum() {
  Graph graph;
  const Value x = graph.add_input("x", number);
  const Value sum = Builder(graph).add(Add{}, {x, graph.add_input("total", number)});
  graph.add_output("y", sum);
  graph.add_output("next", sum);
  graph.add_state({"total", "next", Tensor::scalar(0.0F)});
  return graph;
}

Feed feed(int x) { return {{"x", Tensor::scalar(static_cast<float>(x))}}; }
float result(const Outputs& outputs) { return *outputs[0].data<float>(); }

Source counting_to(int last) {
  return [last, next = 0]() mutable {
    return ++next <= last ? std::optional(feed(next)) : std::nullopt;
  };
}

// Keeps a worker busy until the promise is set.
std::promise<void> hold(Scheduler& scheduler, const Model& model) {
  std::promise<void> release;
  const auto started = std::make_shared<std::promise<void>>();
  scheduler.submit(model, feed(0), {.on_start = [started, released = release.get_future().share()] {
                     started->set_value();
                     released.wait();
                     return true;
                   }});
  started->get_future().wait();
  return release;
}

TEST(Scheduler, FavoursHighPrioritiesButStarvesNone) {
  const Model model = compile(negation());
  std::string order;
  {
    Scheduler scheduler({.workers = 1});
    const std::promise<void> release = hold(scheduler, model);
    for (int i = 0; i < 3 * 24; ++i) {
      scheduler.submit(model, feed(i), {.priority = static_cast<Priority>(i % 3)},
                       [&, i](std::future<Outputs> /*outputs*/) { order += "hnl"[i % 3]; });
    }
  }
  EXPECT_EQ(order.substr(0, 32), "hhhnhhhnhhhnhhhlhhhnhhhnhhhnhhhl");
  EXPECT_EQ(order.size(), 3 * 24);
}

TEST(Scheduler, TellsCancellationAndExpiryFromFailure) {
  const Model model = compile(negation());
  Scheduler scheduler({.workers = 1});
  std::promise<void> release = hold(scheduler, model);
  auto cancelled = scheduler.submit(model, feed(1));
  auto late =
      scheduler.submit(model, feed(2), {.deadline = std::chrono::steady_clock::now() + 2ms});
  auto bad = scheduler.submit(model, {});
  auto good = scheduler.submit(model, feed(3), {.deadline = std::chrono::steady_clock::now() + 1h});
  EXPECT_TRUE(scheduler.cancel(cancelled.id));
  EXPECT_THROW(cancelled.outputs.get(), Cancelled);
  EXPECT_THROW(late.outputs.get(), Expired);
  release.set_value();
  EXPECT_THAT(error_of([&] { bad.outputs.get(); }), HasSubstr("\"x\" is missing"));
  EXPECT_EQ(result(good.outputs.get()), -3);
  EXPECT_FALSE(scheduler.cancel(good.id));
  EXPECT_THAT(error_of([&] { scheduler.submit(compile(running_sum()), feed(1)); }),
              HasSubstr("without state"));
}

TEST(Scheduler, EndsEveryRequestOnceWhateverHappensAtTheSameTime) {
  const Model model = compile(negation());
  for (int round = 0; round < 20; ++round) {
    std::atomic<int> open = 0;
    Scheduler scheduler({.workers = 3, .capacity = 4});
    const auto client = [&](int first) {
      for (int x = first; x < first + 40; ++x) {
        RequestOptions options{.priority = static_cast<Priority>(x % 3)};
        if (x % 5 == 0) options.deadline = std::chrono::steady_clock::now() + 20us;
        const auto check = [&, x](std::future<Outputs> outputs) {
          --open;
          const std::string error = error_of([&] { EXPECT_EQ(result(outputs.get()), -x); });
          EXPECT_THAT(error, testing::ContainsRegex("no error|cancelled|deadline"));
        };
        error_of([&] {
          const Scheduler::RequestId id = scheduler.submit(model, feed(x), options, check);
          ++open;
          if (x % 7 == 0) scheduler.cancel(id);
        });
        if (x == 20 + round) scheduler.shutdown(round % 2 == 0);
      }
    };
    std::vector<std::jthread> clients;
    for (const int first : {0, 100, 200, 300}) clients.emplace_back(client, first);
    clients.clear();
    EXPECT_EQ(open, 0);
  }
}

TEST(Scheduler, SurvivesWhatCallbacksDo) {
  const Model model = compile(negation());
  auto scheduler = std::make_unique<Scheduler>(SchedulerOptions{.workers = 1, .capacity = 1});
  std::promise<void> done;
  scheduler->submit(model, feed(1), {}, [&](std::future<Outputs> /*outputs*/) {
    scheduler->submit(model, feed(2));
    EXPECT_THAT(error_of([&] { scheduler->submit(model, feed(3)); }), HasSubstr("is full"));
    done.set_value();
    throw std::logic_error("from a callback");
  });
  done.get_future().wait();
  EXPECT_THROW(scheduler->shutdown(), std::logic_error);

  scheduler = std::make_unique<Scheduler>();
  std::promise<void> submitted;
  const auto destroyed = std::make_shared<std::promise<void>>();
  scheduler->submit(model, feed(1), {}, [&, destroyed](std::future<Outputs> /*outputs*/) {
    submitted.get_future().wait();
    scheduler.reset();
    destroyed->set_value();
  });
  submitted.set_value();
  destroyed->get_future().wait();
}

TEST(Stream, ReadsPreparesAndRunsAtTheSameTime) {
  // Running item 1, preparing item 2 and reading item 3 each wait for the other two.
  std::latch meeting(3);
  const auto meet_if = [&](bool is_due) { is_due ? meeting.arrive_and_wait() : void(); };
  const Model model =
      compile(negation())
          .with_debug_callback([&](const Placement& /*part*/, size_t /*output*/, const Tensor& y) {
            meet_if(y.number_at(0) == -1);
          });
  const auto read = [&, source = counting_to(3), reads = 0]() mutable {
    meet_if(++reads == 3);
    return source();
  };
  const auto prepare = [&](Feed item) {
    meet_if(item["x"].tensor().number_at(0) == 2);
    return item;
  };
  Stream stream(model, read, {.prepare = prepare});
  for (const int x : {1, 2, 3}) EXPECT_EQ(result(stream.next().value()), -x);
  EXPECT_FALSE(stream.next());
  EXPECT_FALSE(stream.next());
}

TEST(Stream, RunsAModelWithStateInOrderAndGoesOnAfterFailures) {
  const auto read = [source = counting_to(200)] {
    std::optional<Feed> item = source();
    if (item && (*item)["x"].tensor().number_at(0) == 50) throw Error(ErrorCode::io, "unreadable");
    return item;
  };
  const auto prepare = [](Feed item) {
    return item["x"].tensor().number_at(0) == 60 ? Feed() : item;
  };
  Stream stream(compile(running_sum()), read, {.prepare = prepare, .workers = 4});
  for (int x = 1, total = 0; x <= 200; ++x) {
    if (x == 50 || x == 60) {
      EXPECT_THAT(error_of([&] { stream.next(); }), HasSubstr(x == 50 ? "unreadable" : "missing"));
    } else {
      EXPECT_EQ(result(stream.next().value()), total += x);
    }
  }
  EXPECT_FALSE(stream.next());
}

TEST(Stream, AccessorsReadAheadIntoBuffersOfTheirOwn) {
  Context context = compile(running_sum()).context();
  std::binary_semaphore read_third(0);
  std::vector<float> sums;
  context.input("x").accessor = {[&, x = 0.0F](Tensor& tensor) mutable {
    *tensor.data<float>() = ++x;
    if (x == 3) read_third.release();
    if (x == 7) throw Error(ErrorCode::io, "unplugged");
    return x != 5;
  }};
  context.output("y").accessor = {[&](Tensor& tensor) {
    if (sums.empty()) read_third.acquire();
    sums.push_back(*tensor.data<float>());
    return true;
  }};
  EXPECT_EQ(context.stream(2), 4);
  EXPECT_THAT(error_of([&] { context.stream(2); }), HasSubstr("unplugged"));
  EXPECT_THAT(sums, ElementsAre(1, 3, 6, 10, 16));
}

}  // namespace
}  // namespace whimbrel::test
