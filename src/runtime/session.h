#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <vector>

#include "runtime/compiled_model.h"
#include "runtime/frame.h"

namespace whimbrel {

/// What a Context holds.
class Context::Session {
 public:
  explicit Session(std::shared_ptr<const CompiledModel> model);

  Outputs run(std::span<const NamedInput> inputs, std::vector<Timing>* timings);
  void set_debug_callback(DebugCallback callback, std::optional<uint64_t> workload);
  size_t working_bytes() const { return workspace_.bytes(); }

  Binding& input(std::string_view name);
  Binding& output(std::string_view name);
  void bind(const std::vector<Tensor>& inputs, const std::vector<Tensor>& outputs);
  void execute();
  size_t stream();

 private:
  /// Runs `body` while no other call may, and names the model in its errors.
  template <class Body>
  auto exclusively(const Body& body) {
    require(!running_.exchange(true, std::memory_order_acquire),
            "this context is already running: give each thread its own");
    const auto finish = [](Session* self) {
      self->workspace_.observer.timings = nullptr;
      self->running_.store(false, std::memory_order_release);
    };
    const std::unique_ptr<Session, decltype(finish)> hold(this);
    return within([&] { return model_->source; }, body);
  }

  void feed(std::span<const NamedInput> inputs);
  void run_frame();
  void commit_state();

  void run_on_buffers();
  void deliver(size_t output, const Tensor& result);

  std::shared_ptr<const CompiledModel> model_;
  std::shared_ptr<const std::vector<Port>> ports_;  // a copy: outputs must not keep the model alive
  Workspace workspace_;
  Frame frame_;
  std::vector<Datum> state_;
  std::vector<const Datum*> arranged_;
  std::vector<Datum> results_;
  std::atomic<bool> running_ = false;

  std::vector<Binding> inputs_;
  std::vector<Binding> outputs_;
  std::vector<NamedInput> fed_;          // the inputs' buffers, as `feed` takes them
  std::vector<const Buffer*> provided_;  // by output: the last result, if it had no buffer
};

}  // namespace whimbrel
