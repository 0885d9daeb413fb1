#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <vector>

#include "core/scope_exit.h"
#include "runtime/batch_slicer.h"
#include "runtime/compiled_model.h"
#include "runtime/frame.h"

namespace whimbrel {

/// What a Context holds.
class Context::Session {
 public:
  explicit Session(std::shared_ptr<const CompiledModel> model);

  Outputs run(std::span<const NamedInput> inputs, std::vector<Timing>* timings);
  void set_debug_callback(DebugCallback callback, std::optional<uint64_t> workload);
  size_t working_bytes() const { return workspace_.bytes() + slicer_.working_bytes(); }

  Binding& input(std::string_view name);
  Binding& output(std::string_view name);
  void bind(const std::vector<Tensor>& inputs, const std::vector<Tensor>& outputs);
  void execute();
  size_t stream(size_t ahead);

  std::map<std::string, Tensor> state();
  void set_state(const std::map<std::string, Tensor>& state);
  void reset_state();
  void trim();

 private:
  /// Runs `body` while no other call may, and names the model in its errors.
  template <class Body>
  auto exclusively(const Body& body) {
    require(!running_.exchange(true, std::memory_order_acquire),
            "this context is already running: give each thread its own");
    const ScopeExit finish([&] {
      workspace_.observer.timings = nullptr;
      running_.store(false, std::memory_order_release);
    });
    return within([&] { return model_->source; }, body);
  }

  bool lies_in(const Tensor& tensor, size_t memory) const;
  void arrange(std::span<const NamedInput> inputs);
  void feed();
  void run_frame(std::span<const NamedInput> inputs, std::span<const Tensor> offers = {});
  void run_once(std::span<const NamedInput> inputs, std::span<const Tensor> offers);
  void run_in_slices(std::span<const Tensor> offers);
  void commit_state();
  void free_memory();

  void provide_input_buffers();
  void feed_from_buffers();
  void run_on_buffers();
  void deliver(size_t output, const Tensor& result);

  std::shared_ptr<const CompiledModel> model_;
  std::shared_ptr<const std::vector<Port>> ports_;  // a copy: outputs must not keep the model alive
  Workspace workspace_;
  Frame frame_;
  BatchSlicer slicer_;
  std::vector<Datum> state_;
  std::vector<const Datum*> arranged_;
  std::vector<Datum> results_;
  std::atomic<bool> running_ = false;

  std::vector<Binding> inputs_;
  std::vector<Binding> outputs_;
  std::vector<NamedInput> fed_;          // the inputs' buffers, as `feed` takes them
  std::vector<Tensor> offers_;           // by output: where kernels may write it
  std::vector<const Buffer*> provided_;  // by output: the last result, if it had no buffer
};

}  // namespace whimbrel
