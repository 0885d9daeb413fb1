#include <algorithm>
#include <utility>

#include "core/denormals.h"
#include "runtime/session.h"
#include "runtime/workloads.h"

namespace whimbrel {

Context::Session::Session(std::shared_ptr<const CompiledModel> model)
    : model_(std::move(model)),
      ports_(std::make_shared<const std::vector<Port>>(model_->interface.outputs)),
      workspace_(model_->backends, model_->threads),
      frame_(model_->program),
      arranged_(model_->program.inputs.size()),
      results_(model_->program.outputs.size()),
      inputs_(model_->interface.input_bindings),
      outputs_(model_->interface.output_bindings),
      provided_(outputs_.size()) {
  for (const auto& link : model_->interface.states) state_.emplace_back(link.initial);
  for (const Port& port : model_->interface.inputs) fed_.push_back({port.name, {}});
}

Outputs Context::Session::run(std::span<const NamedInput> inputs, std::vector<Timing>* timings) {
  return exclusively([&] {
    Outputs outputs;
    outputs.ports_ = ports_;
    outputs.data_.resize(ports_->size());
    workspace_.observer.timings = timings;
    feed(inputs);
    run_frame();
    for (size_t i = 0; i < outputs.size(); ++i) {
      outputs.data_[i] = std::exchange(results_[model_->interface.output_positions[i]], {});
    }
    commit_state();
    return outputs;
  });
}

void Context::Session::feed(std::span<const NamedInput> inputs) {
  const Interface& interface = model_->interface;
  std::ranges::fill(arranged_, nullptr);
  for (size_t i = 0; i < state_.size(); ++i) arranged_[interface.states[i].input] = &state_[i];
  interface.arrange(inputs, arranged_);
  for (size_t i = 0; i < arranged_.size(); ++i) {
    if (arranged_[i] != nullptr) frame_.input(i) = *arranged_[i];
  }
}

void Context::Session::run_frame() {
  const FlushDenormals flush;
  frame_.run(workspace_, results_);
}

void Context::Session::commit_state() {
  for (size_t i = 0; i < state_.size(); ++i) {
    state_[i] = std::exchange(results_[model_->interface.states[i].output], {});
  }
}

void Context::Session::set_debug_callback(DebugCallback callback,
                                          std::optional<uint64_t> workload) {
  exclusively([&] {
    if (workload) require_workload(model_->program, *workload);
    workspace_.observer.callback = std::move(callback);
    workspace_.observer.only_workload = workload;
  });
}

Context::Context(std::shared_ptr<const CompiledModel> model)
    : session_(std::make_unique<Session>(std::move(model))) {}
Context::Context(Context&& other) noexcept = default;
Context& Context::operator=(Context&& other) noexcept = default;
Context::~Context() = default;

Outputs Context::run(std::span<const NamedInput> inputs) { return session_->run(inputs, nullptr); }
Binding& Context::input(std::string_view name) { return session_->input(name); }
Binding& Context::output(std::string_view name) { return session_->output(name); }
void Context::execute() { session_->execute(); }
size_t Context::stream() { return session_->stream(); }
size_t Context::working_bytes() const { return session_->working_bytes(); }

void Context::bind(const std::vector<Tensor>& inputs, const std::vector<Tensor>& outputs) {
  session_->bind(inputs, outputs);
}

void Context::set_debug_callback(DebugCallback callback, std::optional<uint64_t> workload) {
  session_->set_debug_callback(std::move(callback), workload);
}

std::vector<Timing> Context::profile(std::span<const NamedInput> inputs) {
  std::vector<Timing> timings;
  session_->run(inputs, &timings);
  return timings;
}

const Tensor& Outputs::operator[](std::string_view name) const {
  return (*this)[position_of(*ports_, name, "output")];
}

}  // namespace whimbrel
