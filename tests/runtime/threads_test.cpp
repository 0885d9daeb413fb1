#include <cfenv>
#include <fstream>
#include <thread>

#include <gtest/gtest.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/processors.h"
#include "core/thread_pool.h"
#include "support/tensors.h"
#include "whimbrel/model.h"
#include "whimbrel/ops/math.h"

namespace whimbrel::test {
namespace {

Model product_model(int threads) {
  Graph graph;
  Builder b(graph);
  const Value x = graph.add_input("x", {DType::f32, {Dim::symbol("n"), 200}});
  graph.add_output("y", b.add(MatMul{}, {x, b.constant(random_tensor({200, 300}, 1))}));
  return compile(graph, {.threads = threads});
}

bool same_bits(const Tensor& a, const Tensor& b) {
  return std::ranges::equal(a.bytes(), b.bytes());
}

TEST(ThreadPool, RunsEachPieceOnceAndNoThreadNumberTwiceAtATime) {
  ThreadPool pool(4);
  for (int64_t round = 0; round < 3000; ++round) {
    std::vector<int> visits(round % 23);
    std::array<std::atomic<int>, 4> inside{};
    pool.for_each(std::ssize(visits), [&](int64_t piece, int thread) {
      visits[piece] += ++inside.at(thread);
      --inside.at(thread);
    });
    ASSERT_EQ(visits, std::vector(visits.size(), 1));
    if (round % 50 == 0) pool.pause();
    // Long enough for the helpers to fall asleep.
    if (round % 500 == 0) std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}

TEST(Threads, EightAtOnceWithDifferentShapesGetTheSerialResults) {
  const Model model = product_model(2);
  std::vector<std::jthread> callers;
  for (int64_t caller = 0; caller < 8; ++caller) {
    const Tensor x = random_tensor({1 + 13 * caller, 200}, caller);
    const Tensor expected = product_model(2).run({{"x", x}})[0];
    callers.emplace_back([&model, x, expected] {
      for (int round = 0; round < 50; ++round)
        EXPECT_TRUE(same_bits(model.run({{"x", x}})[0], expected));
    });
  }
}

TEST(Threads, ModelRunsAndDiesInAForkedChild) {
  std::optional<Model> model = product_model(2);
  const Tensor x = random_tensor({100, 200}, 1);
  const Tensor expected = model->run({{"x", x}})[0];
  const pid_t child = fork();
  if (child == 0) {
    const bool is_right = same_bits(model->run({{"x", x}})[0], expected);
    model.reset();
    _exit(is_right ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST(Threads, CallersFloatingPointModeNeitherMattersNorChanges) {
  const Model model = product_model(2);
  const Tensor x = random_tensor({100, 200}, 1);
  const Tensor expected = model.run({{"x", x}})[0];
  std::fesetround(FE_UPWARD);
  const Tensor actual = model.run({{"x", x}})[0];
  const volatile float one = 1;
  const volatile float denormal = 1e-40F;
  const volatile float sum = one + denormal;
  std::fesetround(FE_TONEAREST);
  EXPECT_GT(sum, 1);
  EXPECT_TRUE(same_bits(actual, expected));
}

TEST(Processors, FollowTheAffinityMask) {
  std::jthread([] {
    cpu_set_t one{};
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
    EXPECT_EQ(usable_processors(), 1);
  }).join();
}

TEST(Processors, FollowTheQuotaOfAnyAncestorInBothVersionsOfCgroups) {
  const std::filesystem::path root =
      testing::TempDir() + "whimbrel-cgroups-" + std::to_string(getpid());
  const auto write = [&](const std::string& name, const std::string& text) {
    create_directories((root / name).parent_path());
    std::ofstream(root / name) << text;
  };
  const int all = usable_processors(root);
  write("proc/self/cgroup", "0::/jobs/mine\n");
  write("sys/fs/cgroup/jobs/mine/cpu.max", "max 100000\n");
  EXPECT_EQ(usable_processors(root), all);
  write("sys/fs/cgroup/jobs/cpu.max", "50000 100000\n");
  EXPECT_EQ(usable_processors(root), 1);
  write("sys/fs/cgroup/jobs/mine/memory.max", "max\n");
  EXPECT_GT(usable_memory(root), 1 << 28);
  write("sys/fs/cgroup/jobs/memory.max", "5000000\n");
  EXPECT_EQ(usable_memory(root), 5'000'000);

  write("proc/self/cgroup", "5:memory:/other\n4:cpu,cpuacct:/other\n");
  write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(usable_processors(root), all);
  write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "100000\n");
  EXPECT_EQ(usable_processors(root), 1);
  write("sys/fs/cgroup/memory/other/memory.limit_in_bytes", "7000000\n");
  EXPECT_EQ(usable_memory(root), 7'000'000);
  remove_all(root);
}

}  // namespace
}  // namespace whimbrel::test
