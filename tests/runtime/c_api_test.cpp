#include "whimbrel/c_api.h"

#include <array>
#include <filesystem>
#include <fstream>
#include <memory>
#include <string>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include "whimbrel/ops/math.h"
#include "whimbrel/save.h"

namespace whimbrel {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

template <class Handle, class... Parameters, class... Arguments>
std::shared_ptr<Handle> make(whimbrel_status (*create)(Parameters...), void (*destroy)(Handle*),
                             Arguments... arguments) {
  Handle* handle = nullptr;
  if (create(arguments..., &handle) != WHIMBREL_OK) throw std::runtime_error(whimbrel_last_error());
  return {handle, destroy};
}

auto borrow(std::vector<float>& values) {
  const int64_t size = std::ssize(values);
  return make(whimbrel_tensor_borrow, whimbrel_tensor_destroy, WHIMBREL_F32, &size, 1,
              values.data(), size * sizeof(float));
}

template <class Function, class Runner>
auto run(Function function, const Runner& runner, const std::vector<whimbrel_input>& inputs) {
  return make(function, whimbrel_outputs_destroy, runner.get(), inputs.data(), inputs.size());
}

std::vector<float> floats(const whimbrel_tensor* tensor) {
  const auto* first = static_cast<const float*>(whimbrel_tensor_data(tensor));
  return {first, first + whimbrel_tensor_size(tensor)};
}

// y = x + total, and next = y.
class CApi : public testing::Test {
 protected:
  CApi() {
    Graph graph;
    const Type type{DType::f32, {Dim::symbol("n")}};
    const Value sum =
        Builder(graph).add(Add{}, {graph.add_input("x", type), graph.add_input("total", type)});
    graph.add_output("y", sum);
    graph.add_output("next", sum);
    graph.metadata()["bird"] = "whimbrel";
    save(graph, path_);
  }
  ~CApi() override { std::filesystem::remove(path_); }

  auto load() const {
    return make(whimbrel_model_load, whimbrel_model_destroy, path_.c_str(), options_.get());
  }

  const std::string path_ = testing::TempDir() + "c_api_" + std::to_string(getpid()) + ".whim";
  const std::shared_ptr<whimbrel_options> options_ =
      make(whimbrel_options_create, whimbrel_options_destroy);
  std::vector<float> values_{1, 2};
  const std::shared_ptr<whimbrel_tensor> x_ = borrow(values_);
};

TEST_F(CApi, DescribesAndRunsAModelWhoseOutputsOutliveIt) {
  auto model = load();
  ASSERT_EQ(whimbrel_model_input_count(model.get()), 2);
  const whimbrel_port& port = *whimbrel_model_input(model.get(), 1);
  EXPECT_STREQ(port.name, "total");
  EXPECT_THAT((std::array<int64_t, 3>{port.dtype, port.rank, port.shape[0]}),
              ElementsAre(WHIMBREL_F32, 1, -1));
  EXPECT_EQ(whimbrel_model_output(model.get(), 2), nullptr);
  EXPECT_STREQ(whimbrel_model_metadata(model.get(), "bird"), "whimbrel");

  const auto outputs = run(whimbrel_model_run, model, {{"x", x_.get()}, {"total", x_.get()}});
  model.reset();
  EXPECT_STREQ(whimbrel_outputs_name(outputs.get(), 1), "next");
  EXPECT_THAT(floats(whimbrel_outputs_find(outputs.get(), "y")), ElementsAre(2, 4));
  EXPECT_EQ(whimbrel_outputs_find(outputs.get(), "z"), nullptr);
}

TEST_F(CApi, AContextKeepsStateAndWritesIntoTheCallersMemory) {
  whimbrel_options_add_shape(options_.get(), "n", 2);
  whimbrel_options_add_state(options_.get(), "total", "next");
  const auto context = make(whimbrel_context_create, whimbrel_context_destroy, load().get());
  run(whimbrel_context_run, context, {{"x", x_.get()}});

  std::vector<float> result(2);
  const auto y = borrow(result);
  const std::array tensors{x_.get(), y.get()};
  ASSERT_EQ(whimbrel_context_bind(context.get(), &tensors[0], 1, &tensors[1], 1), WHIMBREL_OK);
  whimbrel_context_execute(context.get());
  EXPECT_THAT(result, ElementsAre(2, 4));
  whimbrel_context_reset_state(context.get());
  whimbrel_context_execute(context.get());
  EXPECT_THAT(result, ElementsAre(1, 2));
}

TEST_F(CApi, SavesAModelWithItsConstantsAndTransforms) {
  whimbrel_options_add_constant(options_.get(), "total", x_.get());
  whimbrel_options_set_post(options_.get(), "neg");
  ASSERT_EQ(whimbrel_model_save(load().get(), path_.c_str()), WHIMBREL_OK);
  std::ifstream file(path_, std::ios::binary);
  const std::string contents(std::istreambuf_iterator<char>(file), {});
  const auto model = make(whimbrel_model_load_bytes, whimbrel_model_destroy, contents.data(),
                          contents.size(), nullptr);
  const auto outputs = run(whimbrel_model_run, model, {{"x", x_.get()}});
  EXPECT_THAT(floats(whimbrel_outputs_find(outputs.get(), "y")), ElementsAre(-2, -4));
}

TEST_F(CApi, AnExecutorTakesARepeatedNameAsASequence) {
  const auto executor = make(whimbrel_executor_create, whimbrel_executor_destroy,
                             "neg | transforms.stack", options_.get());
  const auto outputs = run(whimbrel_executor_run, executor, {{"x", x_.get()}, {"x", x_.get()}});
  const whimbrel_tensor* stacked = whimbrel_outputs_at(outputs.get(), 0);
  ASSERT_EQ(whimbrel_tensor_rank(stacked), 2);
  EXPECT_EQ(whimbrel_tensor_shape(stacked)[0], 2);
  EXPECT_THAT(floats(stacked), ElementsAre(-1, -2, -1, -2));
}

#ifdef WHIMBREL_TEXT
TEST_F(CApi, TextGoesInAndComesOut) {
  const auto executor =
      make(whimbrel_executor_create, whimbrel_executor_destroy, "split_whitespace", nullptr);
  const auto text = make(whimbrel_tensor_from_text, whimbrel_tensor_destroy, "sea gulls", 8);
  const auto outputs = run(whimbrel_executor_run, executor, {{nullptr, text.get()}});
  const whimbrel_tensor* words = whimbrel_outputs_at(outputs.get(), 0);
  EXPECT_STREQ(whimbrel_tensor_text(words, 1, nullptr), "gull");
  EXPECT_EQ(whimbrel_tensor_text(words, 2, nullptr), nullptr);
}
#endif

TEST_F(CApi, ALimitIsReadAndSet) {
  int64_t usual = 0;
  ASSERT_EQ(whimbrel_get_limit("nodes", &usual), WHIMBREL_OK);
  ASSERT_EQ(whimbrel_set_limit("nodes", 0), WHIMBREL_OK);
  whimbrel_model* model = nullptr;
  EXPECT_EQ(whimbrel_model_load(path_.c_str(), nullptr, &model), WHIMBREL_LIMIT);
  EXPECT_THAT(whimbrel_last_error(), HasSubstr("nodes=0"));
  ASSERT_EQ(whimbrel_set_limit("nodes", usual), WHIMBREL_OK);
  EXPECT_NE(load(), nullptr);
  EXPECT_EQ(whimbrel_get_limit("knots", &usual), WHIMBREL_INVALID);
  EXPECT_EQ(whimbrel_set_limit(nullptr, 1), WHIMBREL_INVALID);
}

TEST_F(CApi, APortWithSeveralZeroPointsTellsNone) {
  Graph graph;
  graph.add_output("y", graph.add_input("x", {DType::u8, {2}}));
  graph.quantizations() = {{"x", {{0.5}, {3}}}, {"y", {{0.5}, {3, 4}}}};
  save(graph, path_);
  const auto model = load();
  EXPECT_EQ(whimbrel_model_input(model.get(), 0)->zero_point, 3);
  EXPECT_EQ(whimbrel_model_output(model.get(), 0)->scale, 0);
}

TEST_F(CApi, AFailureGivesAStatusAMessageAndNoHandle) {
  const auto expect = [](whimbrel_status status, whimbrel_status expected, const char* words) {
    EXPECT_EQ(status, expected);
    EXPECT_THAT(whimbrel_last_error(), HasSubstr(words));
  };
  const auto loaded = load();
  whimbrel_model* model = loaded.get();
  expect(whimbrel_model_load("missing.onnx", nullptr, &model), WHIMBREL_IO, "missing.onnx");
  EXPECT_EQ(model, nullptr);
  expect(whimbrel_model_load(nullptr, nullptr, &model), WHIMBREL_INVALID, "\"path\"");
  expect(whimbrel_model_load(path_.c_str(), nullptr, nullptr), WHIMBREL_INVALID, "NULL");
  expect(whimbrel_options_set_pre(options_.get(), "frobnicate"), WHIMBREL_INVALID, "frobnicate");
  whimbrel_options_set_backends(options_.get(), "cpu,npu");
  expect(whimbrel_model_load(path_.c_str(), options_.get(), &model), WHIMBREL_UNSUPPORTED, "npu");

  whimbrel_outputs* outputs = nullptr;
  expect(whimbrel_model_run(loaded.get(), nullptr, 0, &outputs), WHIMBREL_INVALID, "\"x\"");
  expect(whimbrel_context_execute(nullptr), WHIMBREL_INVALID, "\"context\"");

  whimbrel_tensor* tensor = nullptr;
  const std::array<int64_t, 2> shape{1 << 30, 1 << 30};
  expect(whimbrel_tensor_create(WHIMBREL_F32, shape.data(), 2, &tensor), WHIMBREL_LIMIT, "");
  expect(whimbrel_tensor_borrow(WHIMBREL_U8, shape.data(), 1, values_.data(), 8, &tensor),
         WHIMBREL_INVALID, "but 8 are given");
}

}  // namespace
}  // namespace whimbrel
