#include <algorithm>
#include <atomic>
#include <utility>

#include "core/denormals.h"
#include "core/text.h"
#include "runtime/compiled_model.h"
#include "runtime/frame.h"

namespace whimbrel {

class Context::Session {
 public:
  explicit Session(std::shared_ptr<const CompiledModel> model)
      : model_(std::move(model)),
        ports_(std::make_shared<const std::vector<Port>>(model_->interface.outputs)),
        workspace_(model_->backends, model_->threads),
        frame_(model_->program),
        arranged_(model_->program.inputs.size()),
        results_(model_->program.outputs.size()) {
    for (const auto& link : model_->interface.states) state_.emplace_back(link.initial);
  }

  Outputs run(std::span<const NamedInput> inputs, std::vector<Timing>* timings) {
    require(!running_.exchange(true, std::memory_order_acquire),
            "this context is already running: give each thread its own");
    const auto finish = [](std::atomic<bool>* running) {
      running->store(false, std::memory_order_release);
    };
    const std::unique_ptr<std::atomic<bool>, decltype(finish)> hold(&running_);
    workspace_.timings = timings;
    return within([&] { return model_->source; }, [&] { return run_alone(inputs); });
  }

 private:
  Outputs run_alone(std::span<const NamedInput> inputs) {
    const Interface& interface = model_->interface;
    std::ranges::fill(arranged_, nullptr);
    for (size_t i = 0; i < state_.size(); ++i) arranged_[interface.states[i].input] = &state_[i];
    interface.arrange(inputs, arranged_);

    Outputs outputs;
    outputs.ports_ = ports_;
    outputs.data_.resize(interface.outputs.size());
    for (size_t i = 0; i < arranged_.size(); ++i) {
      if (arranged_[i] != nullptr) frame_.input(i) = *arranged_[i];
    }
    const FlushDenormals flush;
    frame_.run(workspace_, results_);

    for (size_t i = 0; i < outputs.size(); ++i) {
      outputs.data_[i] = std::exchange(results_[interface.output_positions[i]], {});
    }
    for (size_t i = 0; i < state_.size(); ++i) {
      state_[i] = std::exchange(results_[interface.states[i].output], {});
    }
    return outputs;
  }

  std::shared_ptr<const CompiledModel> model_;
  std::shared_ptr<const std::vector<Port>> ports_;  // a copy: outputs must not keep the model alive
  Workspace workspace_;
  Frame frame_;
  std::vector<Datum> state_;
  std::vector<const Datum*> arranged_;
  std::vector<Datum> results_;
  std::atomic<bool> running_ = false;
};

Context::Context(std::shared_ptr<const CompiledModel> model)
    : session_(std::make_unique<Session>(std::move(model))) {}
Context::Context(Context&& other) noexcept = default;
Context& Context::operator=(Context&& other) noexcept = default;
Context::~Context() = default;

Outputs Context::run(std::span<const NamedInput> inputs) { return session_->run(inputs, nullptr); }

std::vector<Timing> Context::profile(std::span<const NamedInput> inputs) {
  std::vector<Timing> timings;
  session_->run(inputs, &timings);
  return timings;
}

const Tensor& Outputs::operator[](std::string_view name) const {
  const auto port = std::ranges::find(*ports_, name, &Port::name);
  if (port == ports_->end()) {
    fail("there is no output \"{}\"; there are {}", name,
         join(*ports_, ", ", std::mem_fn(&Port::name)));
  }
  return (*this)[port - ports_->begin()];
}

}  // namespace whimbrel
