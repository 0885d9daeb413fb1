// Models, contexts and executors.

#include <algorithm>
#include <deque>
#include <utility>

#include "runtime/c_api/handles.h"
#include "whimbrel/chain.h"
#include "whimbrel/read.h"

using namespace whimbrel;
using namespace whimbrel::c_api;

struct whimbrel_model {
  Model model;
  std::deque<std::vector<int64_t>> shapes{};  // which the ports point into
  std::vector<whimbrel_port> inputs{};
  std::vector<whimbrel_port> outputs{};
};

struct whimbrel_context {
  Model model;
  Context context = model.context();
};

struct whimbrel_executor {
  Executor executor;
};

namespace {

whimbrel_port describe(const Port& port, std::vector<int64_t>& shape) {
  const Type& type = port.type;
  for (const Dim& dim : type.shape) shape.push_back(dim.is_constant() ? dim.value() : -1);
  const bool has_scale = port.quantization && port.quantization->is_per_tensor();
  return {.name = port.name.c_str(),
          .dtype = static_cast<whimbrel_dtype>(type.dtype),
          .rank = type.shape.is_ranked() ? static_cast<int>(type.rank()) : -1,
          .shape = shape.data(),
          .is_sequence = type.kind == Kind::sequence ? 1 : 0,
          .scale = has_scale ? port.quantization->scales[0] : 0,
          .zero_point = has_scale ? port.quantization->zero_points[0] : 0};
}

whimbrel_model compile_with(Graph graph, const whimbrel_options& options) {
  const Specialization& choices = options.choices;
  if (!choices.shapes.empty() || !choices.constants.empty() || !choices.state.empty()) {
    graph = specialize(graph, choices);
  }
  if (!options.pre.empty()) {
    require(!graph.inputs().empty(), "the model has no input");
    graph.prepend(graph.inputs()[0].name(), options.pre);
  }
  if (!options.post.empty()) graph.append({}, options.post);

  whimbrel_model loaded{compile(std::move(graph), options.engine)};
  for (const Port& port : loaded.model.inputs()) {
    loaded.inputs.push_back(describe(port, loaded.shapes.emplace_back()));
  }
  for (const Port& port : loaded.model.outputs()) {
    loaded.outputs.push_back(describe(port, loaded.shapes.emplace_back()));
  }
  return loaded;
}

// A lone tensor for an input that takes a sequence is a sequence of one.
template <class Runner>
whimbrel_outputs run(Runner& runner, const Model& model, const Row& row) {
  std::vector<NamedInput> inputs;
  inputs.reserve(row.size());
  for (const auto& [name, datum] : row) inputs.push_back({name, datum});
  for (const Port& port : model.inputs()) {
    if (port.type.kind != Kind::sequence) continue;
    const auto given = std::ranges::find(inputs, port.name, &NamedInput::name);
    if (given != inputs.end() && given->datum.is_tensor())
      given->datum = Sequence{given->datum.tensor()};
  }
  return outputs_of(to_row(runner.run(inputs)));
}

std::vector<Tensor> tensors_of(std::span<whimbrel_tensor* const> handles) {
  std::vector<Tensor> tensors;
  for (const whimbrel_tensor* handle : handles) tensors.push_back(given(handle, "tensor")->tensor);
  return tensors;
}

}  // namespace

whimbrel_status whimbrel_model_load(const char* path, const whimbrel_options* options,
                                    whimbrel_model** model) {
  const whimbrel_options& all = or_defaults(options);
  return create(model, [&] { return compile_with(read(given(path, "path"), all.signature), all); });
}

whimbrel_status whimbrel_model_load_bytes(const void* contents, size_t bytes,
                                          const whimbrel_options* options, whimbrel_model** model) {
  const whimbrel_options& all = or_defaults(options);
  return create(model, [&] {
    const std::span file = given(static_cast<const std::byte*>(contents), bytes, "contents");
    return compile_with(read(file, all.signature), all);
  });
}

void whimbrel_model_destroy(whimbrel_model* model) { delete model; }

size_t whimbrel_model_input_count(const whimbrel_model* model) {
  return model != nullptr ? model->inputs.size() : 0;
}

size_t whimbrel_model_output_count(const whimbrel_model* model) {
  return model != nullptr ? model->outputs.size() : 0;
}

const whimbrel_port* whimbrel_model_input(const whimbrel_model* model, size_t index) {
  return index < whimbrel_model_input_count(model) ? &model->inputs[index] : nullptr;
}

const whimbrel_port* whimbrel_model_output(const whimbrel_model* model, size_t index) {
  return index < whimbrel_model_output_count(model) ? &model->outputs[index] : nullptr;
}

const char* whimbrel_model_metadata(const whimbrel_model* model, const char* key) {
  if (model == nullptr || key == nullptr) return nullptr;
  for (const auto& [name, value] : model->model.metadata()) {
    if (name == key) return value.c_str();
  }
  return nullptr;
}

whimbrel_status whimbrel_model_run(const whimbrel_model* model, const whimbrel_input* inputs,
                                   size_t count, whimbrel_outputs** outputs) {
  return create(outputs, [&] {
    const Model& held = given(model, "model")->model;
    return run(held, held, row_of(inputs, count));
  });
}

whimbrel_status whimbrel_model_save(const whimbrel_model* model, const char* path) {
  return attempt([&] { given(model, "model")->model.save(given(path, "path")); });
}

whimbrel_status whimbrel_context_create(const whimbrel_model* model, whimbrel_context** context) {
  return create(context, [&] { return given(model, "model")->model; });
}

void whimbrel_context_destroy(whimbrel_context* context) { delete context; }

whimbrel_status whimbrel_context_run(whimbrel_context* context, const whimbrel_input* inputs,
                                     size_t count, whimbrel_outputs** outputs) {
  return create(outputs, [&] {
    whimbrel_context& held = *given(context, "context");
    return run(held.context, held.model, row_of(inputs, count));
  });
}

whimbrel_status whimbrel_context_bind(whimbrel_context* context, whimbrel_tensor* const* inputs,
                                      size_t input_count, whimbrel_tensor* const* outputs,
                                      size_t output_count) {
  return attempt([&] {
    Context& held = given(context, "context")->context;
    held.bind(tensors_of(given(inputs, input_count, "inputs")),
              tensors_of(given(outputs, output_count, "outputs")));
  });
}

whimbrel_status whimbrel_context_execute(whimbrel_context* context) {
  return attempt([&] { given(context, "context")->context.execute(); });
}

whimbrel_status whimbrel_context_reset_state(whimbrel_context* context) {
  return attempt([&] { given(context, "context")->context.reset_state(); });
}

whimbrel_status whimbrel_executor_create(const char* chain, const whimbrel_options* options,
                                         whimbrel_executor** executor) {
  return create(executor, [&] {
    return Executor(parse_chain(given(chain, "chain")), or_defaults(options).engine);
  });
}

void whimbrel_executor_destroy(whimbrel_executor* executor) { delete executor; }

whimbrel_status whimbrel_executor_run(const whimbrel_executor* executor,
                                      const whimbrel_input* inputs, size_t count,
                                      whimbrel_outputs** outputs) {
  return create(outputs, [&] {
    return outputs_of(given(executor, "executor")->executor.row(row_of(inputs, count)));
  });
}
