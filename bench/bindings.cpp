// Runs of one model through C++ and through C, which bindings.py times in turn with Python's.

#include <array>
#include <chrono>
#include <optional>

#include "whimbrel/c_api.h"
#include "whimbrel/model.h"

namespace wb = whimbrel;

namespace {

std::optional<wb::Model> model;
wb::Tensor input;
whimbrel_model* c_model = nullptr;
whimbrel_tensor* c_input = nullptr;

template <class Work>
double seconds_of(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

void check(whimbrel_status status) {
  if (status != WHIMBREL_OK) throw std::runtime_error(whimbrel_last_error());
}

}  // namespace

#pragma GCC visibility push(default)

extern "C" void load(const char* path, const float* picture) {
  const std::array<int64_t, 4> shape{1, 3, 224, 224};
  model = wb::load(path, {.threads = 1});
  input = wb::Tensor::borrow(wb::DType::f32, {1, 3, 224, 224}, picture);

  whimbrel_model_destroy(c_model);
  whimbrel_tensor_destroy(c_input);
  whimbrel_options* options = nullptr;
  check(whimbrel_options_create(&options));
  check(whimbrel_options_set_threads(options, 1));
  check(whimbrel_model_load(path, options, &c_model));
  check(whimbrel_tensor_borrow(WHIMBREL_F32, shape.data(), shape.size(), picture, input.byte_size(),
                               &c_input));
  whimbrel_options_destroy(options);
}

extern "C" double time_cpp() {
  return seconds_of([] { model->run({{model->inputs()[0].name, input}}); });
}

extern "C" double time_c() {
  return seconds_of([] {
    const whimbrel_input named{whimbrel_model_input(c_model, 0)->name, c_input};
    whimbrel_outputs* outputs = nullptr;
    check(whimbrel_model_run(c_model, &named, 1, &outputs));
    whimbrel_outputs_destroy(outputs);
  });
}

#pragma GCC visibility pop
