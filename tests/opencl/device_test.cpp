// Devices, their memory, the caller's own context, and the disk cache.

#include "backends/opencl/device.h"

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <limits>
#include <thread>

#include <dlfcn.h>
#include <gmock/gmock.h>

#include "backends/opencl/disk_cache.h"
#include "support/tensors.h"
#include "whimbrel/model.h"
#include "whimbrel/ops/activation.h"
#include "whimbrel/ops/indexing.h"
#include "whimbrel/ops/math.h"
#include "whimbrel/ops/nn.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel::test {
namespace {

using opencl::cl;
using testing::HasSubstr;

Graph dense_layer() {
  Graph graph;
  Builder b(graph);
  const Value x = graph.add_input("x", {DType::f32, {Dim::symbol("n"), 24}});
  graph.add_output("y",
                   b.add(Relu{}, {b.add(MatMul{}, {x, b.constant(random_tensor({24, 24}, 1))})}));
  return graph;
}

Tensor expected_for(const Tensor& x) {
  return compile(dense_layer(), {.backends = {"reference"}}).run({{"x", x}})[0];
}

bool is_on_device(const Tensor& tensor) { return tensor.buffer()->host() == nullptr; }

TEST(OpenCl, NamesItsDevices) {
  const std::vector<opencl::DeviceInfo> devices = opencl::devices();
  ASSERT_FALSE(devices.empty()) << opencl::advice();
  EXPECT_EQ(devices[0].backend, "opencl:0");
  EXPECT_TRUE(std::ranges::is_partitioned(devices, &opencl::DeviceInfo::is_gpu));
  EXPECT_THAT(error_of([] { compile(dense_layer(), {.backends = {"opencl:99"}}); }),
              HasSubstr("no OpenCL device \"opencl:99\"; there are opencl:0 (" + devices[0].name));
}

TEST(OpenCl, SharesAModelWithTheCpu) {
  Graph graph = dense_layer();
  Builder b(graph);
  graph.add_output("top",
                   b.add_node(TopK{}, {graph.outputs()[0].value, b.integers({3})}).output(0));
  EXPECT_THAT(error_of([&] { compile(graph, {.backends = {"opencl"}}); }), HasSubstr("(TopK)"));

  const Model model = compile(graph, {.backends = {"opencl", "cpu"}});
  std::vector<std::string> steps;
  for (const Placement& step : model.placement()) steps.push_back(step.op + "@" + step.backend);
  EXPECT_THAT(steps, testing::IsSupersetOf({"MatMul@opencl", "TopK@cpu"}));
  const Tensor x = random_tensor({5, 24}, 2);
  EXPECT_TRUE(is_close(model.run({{"x", x}})["top"], compile(graph).run({{"x", x}})["top"]));
}

TEST(OpenCl, KeepsResultsOnTheDeviceForAnotherModel) {
  const Model first = compile(dense_layer(), {.backends = {"opencl"}, .keep_on_device = true});
  const Model second = compile(dense_layer(), {.backends = {"opencl:0"}});
  const Tensor x = random_tensor({5, 24}, 2);
  const Tensor hidden = first.run({{"x", opencl::to_device(x)}})[0];
  EXPECT_TRUE(is_on_device(hidden));
  EXPECT_TRUE(is_close(second.run({{"x", hidden}})[0], expected_for(expected_for(x))));
}

TEST(OpenCl, StagesMoreThanItsPinnedMemoryHolds) {
  const Tensor x = random_tensor({2'500'003}, 1);
  const Model model = compile_workload(Neg{}, {{Type::of(x)}}, {.backends = {"opencl"}});
  EXPECT_TRUE(is_close(model.run({{"input0", x}})[0], evaluate(Neg{}, {x})[0], 0));
}

TEST(OpenCl, RunsInTheCallersContextOnTheCallersBuffers) {
  cl_device_id device = opencl::open_device("opencl")->id();
  const auto context =
      opencl::create("", cl().CreateContext, nullptr, 1, &device, nullptr, nullptr);
  Tensor x = random_tensor({2, 2, 24}, 2);
  const auto memory = opencl::create("", cl().CreateBuffer, context.get(), CL_MEM_COPY_HOST_PTR,
                                     x.byte_size(), x.bytes().data());

  const opencl::SharedContext shared(context.get(), device);
  const Tensor in = shared.wrap(memory.get(), DType::f32, {2, 24});
  const Tensor out = shared.wrap(memory.get(), DType::f32, {2, 24}, in.byte_size());
  Context run = compile(dense_layer(), {.backends = {shared.backend()}}).context();
  run.bind({in}, {out});
  run.execute();
  EXPECT_EQ(opencl::memory_of(out), memory.get());
  EXPECT_TRUE(is_close(out.clone(), expected_for(in.clone())));

  EXPECT_THAT(error_of([&] { shared.wrap(memory.get(), DType::f32, {4}, 4); }),
              HasSubstr("multiple of 64"));
  EXPECT_NE(error_of([&] { shared.wrap(memory.get(), DType::f32, {1000}); }), "no error");
  EXPECT_THAT(
      error_of([&] { shared.wrap(opencl::memory_of(opencl::to_device(x)), DType::f32, {4}); }),
      HasSubstr("does not belong"));
}

TEST(OpenCl, KnowsABufferThatIsWrappedTwice) {
  cl_device_id device = opencl::open_device("opencl")->id();
  const auto context =
      opencl::create("", cl().CreateContext, nullptr, 1, &device, nullptr, nullptr);
  const opencl::SharedContext shared(context.get(), device);
  Tensor x = random_tensor({2, 64, 64}, 2);
  const auto memory = opencl::create("", cl().CreateBuffer, context.get(), CL_MEM_COPY_HOST_PTR,
                                     x.byte_size(), x.bytes().data());
  const auto half = [&](size_t number) {
    return shared.wrap(memory.get(), DType::f32, {64, 64}, number * x.byte_size() / 2);
  };
  for (const auto& [op, place] : {std::pair<Op, size_t>{Transpose{}, 0}, {Flatten{}, 1}}) {
    const Tensor expected = evaluate(op, {half(0).clone()})[0];
    Context run =
        compile_workload(op, {{Type::of(expected)}}, {.backends = {shared.backend()}}).context();
    run.bind({half(0)}, {half(place)});
    run.execute();
    EXPECT_TRUE(is_close(half(place).clone(), expected, 0)) << to_string(op);
  }

  const auto unaligned = opencl::create("", cl().CreateBuffer, context.get(), CL_MEM_USE_HOST_PTR,
                                        64, x.data<float>() + 1);
  EXPECT_THAT(error_of([&] { shared.wrap(unaligned.get(), DType::f32, {4}); }),
              HasSubstr("host memory"));
  const auto blind =
      opencl::create("", cl().CreateBuffer, context.get(), CL_MEM_WRITE_ONLY, 64, nullptr);
  EXPECT_THAT(error_of([&] { shared.wrap(blind.get(), DType::f32, {4}); }),
              HasSubstr("WRITE_ONLY"));
}

TEST(OpenCl, RefusesSubBuffersThatOverlap) {
  cl_device_id device = opencl::open_device("opencl")->id();
  const auto context =
      opencl::create("", cl().CreateContext, nullptr, 1, &device, nullptr, nullptr);
  const opencl::SharedContext shared(context.get(), device);
  constexpr size_t page = 4096;
  const auto parent =
      opencl::create("", cl().CreateBuffer, context.get(), CL_MEM_READ_WRITE, 4 * page, nullptr);
  const auto create_part = reinterpret_cast<decltype(&clCreateSubBuffer)>(
      dlsym(dlopen("libOpenCL.so.1", RTLD_NOW), "clCreateSubBuffer"));
  const auto two_pages_from = [&](size_t first) {
    const cl_buffer_region region{first * page, 2 * page};
    const auto part =
        opencl::create("", create_part, parent.get(), 0, CL_BUFFER_CREATE_TYPE_REGION, &region);
    return shared.wrap(part.get(), DType::f32, {4});
  };
  std::vector apart{two_pages_from(0), two_pages_from(2)};
  EXPECT_THAT(error_of([&] { two_pages_from(1); }), HasSubstr("overlaps"));
  EXPECT_THAT(error_of([&] { shared.wrap(parent.get(), DType::f32, {4}); }), HasSubstr("overlaps"));
  apart.clear();
  EXPECT_EQ(error_of([&] { two_pages_from(1); }), "no error");
}

TEST(OpenCl, LetsTwoSharedContextsWrapOneBuffer) {
  cl_device_id device = opencl::open_device("opencl")->id();
  const auto context =
      opencl::create("", cl().CreateContext, nullptr, 1, &device, nullptr, nullptr);
  Tensor x = random_tensor({16}, 1);
  const auto memory = opencl::create("", cl().CreateBuffer, context.get(), CL_MEM_COPY_HOST_PTR,
                                     x.byte_size(), x.bytes().data());
  const auto wrap_anew = [&] {
    return opencl::SharedContext(context.get(), device).wrap(memory.get(), DType::f32, {16});
  };
  const Tensor first = wrap_anew();
  const Tensor second = wrap_anew();
  EXPECT_TRUE(is_close(first.clone(), x, 0));
  EXPECT_TRUE(is_close(second.clone(), x, 0));
}

TEST(OpenCl, RefusesAnOutputThatKernelsMayOnlyRead) {
  cl_device_id device = opencl::open_device("opencl")->id();
  const auto context =
      opencl::create("", cl().CreateContext, nullptr, 1, &device, nullptr, nullptr);
  const opencl::SharedContext shared(context.get(), device);
  const Tensor x = random_tensor({16}, 1);
  const auto memory = opencl::create("", cl().CreateBuffer, context.get(), CL_MEM_READ_ONLY,
                                     x.byte_size(), nullptr);
  const Tensor out = shared.wrap(memory.get(), DType::f32, {16});
  const auto negate = [&](bool keep_on_device) {
    const Options options{.backends = {shared.backend()}, .keep_on_device = keep_on_device};
    Context run = compile_workload(Neg{}, {{Type::of(x)}}, options).context();
    run.bind({x}, {out});
    run.execute();
  };
  EXPECT_THAT(error_of([&] { negate(true); }), HasSubstr("READ_ONLY"));
  negate(false);  // the result is copied there, and the flag binds only kernels
  EXPECT_TRUE(is_close(out.clone(), evaluate(Neg{}, {x})[0], 0));
}

TEST(OpenCl, FreesItsMemory) {
  const size_t before = opencl::allocated_bytes();
  {
    const Model model = compile(dense_layer(), {.backends = {"opencl"}});
    const size_t weights = opencl::allocated_bytes();
    model.run({{"x", random_tensor({5, 24}, 2)}});
    EXPECT_GT(opencl::allocated_bytes(), weights);
    model.trim();
    EXPECT_EQ(opencl::allocated_bytes(), weights);
  }
  EXPECT_EQ(opencl::allocated_bytes(), before);
}

TEST(OpenCl, SurvivesAFailedBuildAndExhaustedMemory) {
  const auto device = opencl::open_device("opencl");
  EXPECT_THAT(error_of([&] { device->allocate(device->limits.largest_buffer + 1); }),
              HasSubstr("out of memory"));
  EXPECT_THAT(error_of([&] { device->build("kernel void f() { missing(); }", "-Werror", "f"); }),
              testing::AllOf(HasSubstr("refused a kernel"), HasSubstr("missing")));
  const Tensor x = random_tensor({5, 24}, 2);
  EXPECT_TRUE(is_close(compile(dense_layer(), {.backends = {"opencl"}}).run({{"x", x}})[0],
                       expected_for(x)));
}

TEST(OpenCl, ReportsAnIndexOutOfRangeAndGoesOn) {
  const Tensor data = random_tensor({5, 4}, 1);
  Context context = compile_workload(Gather{}, {Descriptor::of(data), {{DType::i64, {2}}}},
                                     {.backends = {"opencl"}})
                        .context();
  const Tensor good = Tensor::of<int64_t>({-5, 4});
  for (const int64_t bad : {int64_t{5}, int64_t{-6}, int64_t{1} << 32}) {
    EXPECT_THAT(error_of([&] { context.run({{"input1", Tensor::of<int64_t>({0, bad})}}); }),
                HasSubstr("index " + std::to_string(bad) + " is out of range for an extent of 5"));
    EXPECT_TRUE(is_close(context.run({{"input1", good}})[0], evaluate(Gather{}, {data, good})[0]));
  }
}

TEST(OpenCl, ServesSeveralThreads) {
  const Model model = compile(dense_layer(), {.backends = {"opencl"}});
  std::vector<std::jthread> threads;
  threads.reserve(3);
  for (uint32_t seed = 0; seed < 3; ++seed) {
    threads.emplace_back([&, x = random_tensor({5, 24}, seed)] {
      const Tensor expected = expected_for(x);
      for (int run = 0; run < 20; ++run) EXPECT_TRUE(is_close(model.run({{"x", x}})[0], expected));
    });
  }
}

TEST(OpenCl, ProfilesItsKernels) {
  const std::array inputs{NamedInput{"x", random_tensor({5, 24}, 2)}};
  const std::vector<Timing> timings =
      compile(dense_layer(), {.backends = {"opencl"}}).context().profile(inputs);
  const auto product =
      std::ranges::find(timings, "product", [](const Timing& it) { return it.placement.kernel; });
  ASSERT_NE(product, timings.end());
  EXPECT_GT(product->seconds, 0);
}

class OpenClCache : public testing::Test {
 protected:
  OpenClCache() {
    if (const char* folder = std::getenv("WHIMBREL_CACHE")) earlier_ = folder;
    setenv("WHIMBREL_CACHE", mkdtemp(folder_.data()), 1);
  }
  ~OpenClCache() override {
    setenv("WHIMBREL_CACHE", earlier_.c_str(), 1);
    std::filesystem::remove_all(folder_);
  }

  std::vector<std::filesystem::path> files() const {
    return {std::filesystem::directory_iterator(folder_ + "/opencl"), {}};
  }

  static bool runs_right(bool tune = false) {
    const Tensor x = random_tensor({5, 24}, 2);
    const Model model = compile(dense_layer(), {.backends = {"opencl"}, .tune = tune});
    return is_close(model.run({{"x", x}})[0], expected_for(x));
  }

 private:
  std::string folder_ = testing::TempDir() + "whimbrel-XXXXXX";
  std::string earlier_;
};

TEST_F(OpenClCache, KeepsAProgramAndBuildsADamagedOneAgain) {
  ASSERT_TRUE(runs_right());
  ASSERT_EQ(files().size(), 1U);
  const std::filesystem::path file = files()[0];
  const auto written = last_write_time(file);
  const size_t size = file_size(file);
  EXPECT_TRUE(runs_right());
  EXPECT_EQ(last_write_time(file), written);

  resize_file(file, size / 2);
  EXPECT_TRUE(runs_right());
  EXPECT_GT(file_size(file), size / 2);
}

TEST_F(OpenClCache, NoticesOneWrongByte) {
  opencl::store_cached("key", "contents");
  EXPECT_EQ(opencl::load_cached("key"), "contents");
  EXPECT_EQ(opencl::load_cached("other key"), std::nullopt);
  std::fstream(files().at(0)).seekp(-1, std::ios::end).put('x');
  EXPECT_EQ(opencl::load_cached("key"), std::nullopt);
}

TEST_F(OpenClCache, IsNotNeeded) {
  setenv("WHIMBREL_CACHE", "/dev/null/cache", 1);
  EXPECT_TRUE(runs_right());
}

TEST_F(OpenClCache, KeepsTheTileThatTuningFinds) {
  EXPECT_TRUE(runs_right(true));
  const size_t count = files().size();
  EXPECT_GT(count, 2U);
  EXPECT_EQ(std::ranges::count_if(files(), [](const auto& file) { return file_size(file) < 100; }),
            1);
  EXPECT_TRUE(runs_right());
  EXPECT_EQ(files().size(), count);
}

// Imitates other drivers, by replacing functions of this one.
class OpenClDriver : public OpenClCache {
 protected:
  OpenClDriver() { real = cl(); }
  ~OpenClDriver() override { api() = real; }

  static opencl::Api& api() { return const_cast<opencl::Api&>(cl()); }

  static testing::AssertionResult agrees(const std::string& backend, const Op& op,
                                         const std::vector<Tensor>& inputs,
                                         double relative = 1e-5) {
    std::vector<Descriptor> descriptors{{Type::of(inputs[0])}};
    for (size_t i = 1; i < inputs.size(); ++i) descriptors.push_back(Descriptor::of(inputs[i]));
    const auto run_on = [&](const std::string& name) {
      return compile_workload(op, descriptors, {.backends = {name}})
          .run({{"input0", inputs[0]}})[0];
    };
    return is_close(run_on(backend), run_on("reference"), relative);
  }

  static inline opencl::Api real;
};

TEST_F(OpenClDriver, MayAllowAKernelFewerItemsThanTheDevice) {
  constexpr size_t most_items = 32;
  api().GetKernelWorkGroupInfo = [](cl_kernel kernel, cl_device_id device,
                                    cl_kernel_work_group_info name, size_t size, void* answer,
                                    size_t* written) {
    const cl_int status = real.GetKernelWorkGroupInfo(kernel, device, name, size, answer, written);
    if (name == CL_KERNEL_WORK_GROUP_SIZE) *static_cast<size_t*>(answer) = most_items;
    return status;
  };
  api().EnqueueNDRangeKernel = [](cl_command_queue queue, cl_kernel kernel, cl_uint axes,
                                  const size_t* offset, const size_t* all, const size_t* items,
                                  cl_uint count, const cl_event* awaited, cl_event* event) {
    if (*items > most_items) return CL_INVALID_WORK_GROUP_SIZE;
    return real.EnqueueNDRangeKernel(queue, kernel, axes, offset, all, items, count, awaited,
                                     event);
  };
  const Tensor x = random_tensor({1, 40, 300}, 1);
  const Tensor head = random_tensor({1, 40, 8}, 2);
  EXPECT_TRUE(agrees("opencl", Neg{}, {x}));
  EXPECT_TRUE(agrees("opencl", Reduce{Reduction::sum, {2}}, {x}));
  EXPECT_TRUE(agrees("opencl", Softmax{}, {x}));
  EXPECT_TRUE(agrees("opencl", MatMul{}, {x, random_tensor({300, 40}, 3)}));
  EXPECT_TRUE(agrees("opencl", Attention{}, {head, head, head}));
}

TEST_F(OpenClDriver, MayDivideAndTakeRootsRoughly) {
  api().GetDeviceInfo = [](cl_device_id device, cl_device_info name, size_t size, void* answer,
                           size_t* written) {
    const cl_int status = real.GetDeviceInfo(device, name, size, answer, written);
    if (name == CL_DEVICE_SINGLE_FP_CONFIG) {
      *static_cast<cl_device_fp_config*>(answer) = CL_FP_ROUND_TO_NEAREST | CL_FP_INF_NAN;
    }
    return status;
  };
  api().CreateProgramWithSource = [](cl_context context, cl_uint count, const char** texts,
                                     const size_t* sizes, cl_int* status) {
    std::string source = texts[0];
    for (const std::string_view statement : {"rough = a / b", "rough = sqrt(x)"}) {
      source.insert(source.find(statement) + statement.size(), " * 0.9999999f");
    }
    const char* text = source.c_str();
    return real.CreateProgramWithSource(context, count, &text, sizes, status);
  };
  cl_device_id device = opencl::open_device("opencl")->id();
  const auto context =
      opencl::create("", cl().CreateContext, nullptr, 1, &device, nullptr, nullptr);
  const opencl::SharedContext shared(context.get(), device);
  const Op whole_part = Formula{floor(sqrt(Expression::input(0) / Expression::input(1)))};
  const float infinity = std::numeric_limits<float>::infinity();
  EXPECT_TRUE(agrees(
      shared.backend(), whole_part,
      {Tensor::of<float>({147, 63, 62, 0, 1, 1}), Tensor::of<float>({3, 7, 7, 5, infinity, 0})},
      0));
}

}  // namespace
}  // namespace whimbrel::test
