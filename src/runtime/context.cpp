#include <algorithm>
#include <utility>

#include "core/denormals.h"
#include "core/limit_checks.h"
#include "core/text.h"
#include "runtime/session.h"
#include "runtime/workloads.h"

namespace whimbrel {
namespace {

// A node deep in a model knows nothing of the caller's inputs, whose shapes are the usual cause of
// its error. The length of a file or of a list of texts tells nothing.
Error with_free_shapes(const Error& error, std::span<const Port> ports,
                       std::span<const NamedInput> inputs) {
  constexpr size_t most_listed = 4;
  std::vector<std::string> listed;
  for (const auto& [name, datum] : inputs) {
    const auto port = std::ranges::find(ports, name, &Port::name);
    if (port == ports.end() || port->type.shape.is_static() || !datum.is_tensor()) continue;
    const Type type = Type::of(datum.tensor());
    if (type.dtype == DType::string || (type.dtype == DType::u8 && type.rank() == 1)) continue;
    if (listed.size() < most_listed) listed.push_back(fmt::format("\"{}\" is {}", name, type));
  }
  if (listed.empty() || error.code() != ErrorCode::invalid) return error;
  return {error.code(), fmt::format("{} (input {})", error.what(), join(listed, ", "))};
}

}  // namespace

Context::Session::Session(std::shared_ptr<const CompiledModel> model)
    : model_(std::move(model)),
      ports_(std::make_shared<const std::vector<Port>>(model_->interface.outputs)),
      workspace_(model_->backends, model_->threads, model_->memory_rules),
      frame_(model_->program),
      slicer_(*model_, frame_, workspace_),
      arranged_(model_->program.inputs.size()),
      results_(model_->program.outputs.size()),
      inputs_(model_->interface.input_bindings),
      outputs_(model_->interface.output_bindings),
      offers_(outputs_.size()),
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
    run_frame(inputs);
    for (size_t i = 0; i < outputs.size(); ++i) {
      outputs.data_[i] = std::exchange(results_[model_->interface.output_positions[i]], {});
    }
    commit_state();
    return outputs;
  });
}

bool Context::Session::lies_in(const Tensor& tensor, size_t memory) const {
  return memory != host_memory && model_->backends[memory - 1]->owns(*tensor.buffer());
}

void Context::Session::arrange(std::span<const NamedInput> inputs) {
  const Interface& interface = model_->interface;
  std::ranges::fill(arranged_, nullptr);
  for (size_t i = 0; i < state_.size(); ++i) arranged_[interface.states[i].input] = &state_[i];
  interface.arrange(inputs, arranged_);
}

void Context::Session::feed() {
  for (size_t i = 0; i < arranged_.size(); ++i) {
    if (arranged_[i] == nullptr) continue;
    const Datum& given = *arranged_[i];
    const bool is_fetched = given.is_tensor() && given.tensor().buffer()->host() == nullptr &&
                            !lies_in(given.tensor(), model_->program.input_memories[i]);
    frame_.input(i) = is_fetched ? given.tensor().clone() : given;
  }
}

void Context::Session::run_once(std::span<const NamedInput> inputs,
                                std::span<const Tensor> offers) {
  arrange(inputs);
  const FlushDenormals flush;
  const ScopeExit pause([&] { model_->threads.pause(); });
  if (slicer_.takes(arranged_)) return run_in_slices(offers);
  feed();
  for (size_t i = 0; i < offers.size(); ++i) {
    if (offers[i]) frame_.offer(model_->interface.output_positions[i], offers[i]);
  }
  try {
    frame_.run(workspace_, results_);
  } catch (const Error& error) {
    workspace_.finish();  // what a device reports came first, and is the cause
    throw with_free_shapes(error, model_->interface.inputs, inputs);
  } catch (...) {
    workspace_.finish();
    throw;
  }
  workspace_.finish();
}

void Context::Session::run_in_slices(std::span<const Tensor> offers) {
  for (size_t i = 0; i < offers.size(); ++i) {
    if (offers[i]) results_[model_->interface.output_positions[i]] = offers[i];
  }
  try {
    slicer_.run(arranged_, results_);
  } catch (...) {
    std::ranges::fill(results_, Datum());  // the next run must not take them for offers
    throw;
  }
}

void Context::Session::run_frame(std::span<const NamedInput> inputs,
                                 std::span<const Tensor> offers) {
  const std::optional<Deadline> deadline = usual_deadline();
  const bool holds_memory = workspace_.held_bytes() > 0;
  try {
    run_once(inputs, offers);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::limit || model_->memory_rules.limit == 0) throw;
    // What earlier runs have left must not count against this one.
    free_memory();
    if (!holds_memory) throw;
    if (workspace_.observer.timings != nullptr) workspace_.observer.timings->clear();
    run_once(inputs, offers);
  }
}

void Context::Session::commit_state() {
  for (size_t i = 0; i < state_.size(); ++i) {
    state_[i] = std::exchange(results_[model_->interface.states[i].output], {});
  }
}

std::map<std::string, Tensor> Context::Session::state() {
  return exclusively([&] {
    std::map<std::string, Tensor> copies;
    for (size_t i = 0; i < state_.size(); ++i) {
      copies[model_->interface.state_inputs[i].name] = state_[i].tensor().clone();
    }
    return copies;
  });
}

void Context::Session::set_state(const std::map<std::string, Tensor>& state) {
  exclusively([&] {
    const std::vector<Port>& ports = model_->interface.state_inputs;
    require(state.empty() || !ports.empty(), "the model has no state");
    std::vector<Datum> changed = state_;
    for (const auto& [name, tensor] : state) {
      const size_t position = position_of(ports, name, "state");
      require(fits(tensor, ports[position].type), "state \"{}\" must be {}, but is {}", name,
              ports[position].type, tensor ? to_string(Type::of(tensor)) : "missing");
      changed[position] = tensor.clone();
    }
    state_ = std::move(changed);
  });
}

void Context::Session::reset_state() {
  exclusively([&] {
    std::ranges::transform(model_->interface.states, state_.begin(),
                           &Interface::StateLink::initial);
  });
}

void Context::Session::free_memory() {
  frame_.trim();
  slicer_.trim();
  workspace_.clear();
}

void Context::Session::trim() {
  exclusively([&] { free_memory(); });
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
size_t Context::stream(size_t ahead) { return session_->stream(ahead); }
std::map<std::string, Tensor> Context::state() const { return session_->state(); }
void Context::set_state(const std::map<std::string, Tensor>& state) { session_->set_state(state); }
void Context::reset_state() { session_->reset_state(); }
void Context::trim() { session_->trim(); }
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
