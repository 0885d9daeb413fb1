#include "whimbrel/model.h"

#include <list>
#include <mutex>
#include <utility>

#include "core/scope_exit.h"
#include "runtime/compiled_model.h"

namespace whimbrel {

// A list, because moving its nodes allocates nothing.
struct Model::IdleContexts {
  std::mutex mutex;
  std::list<Context> contexts;
  DebugCallback callback;  // for each new context
  std::optional<uint64_t> workload;
};

Model::Model(std::shared_ptr<const CompiledModel> compiled)
    : compiled_(std::move(compiled)), idle_(std::make_shared<IdleContexts>()) {}

const std::vector<Port>& Model::inputs() const { return compiled_->interface.inputs; }
const std::vector<Port>& Model::outputs() const { return compiled_->interface.outputs; }
const std::vector<Port>& Model::states() const { return compiled_->interface.state_inputs; }
const std::map<std::string, std::string>& Model::metadata() const { return compiled_->metadata; }
std::vector<WorkloadInfo> Model::workloads() const {
  return describe_workloads(compiled_->program);
}

Context Model::context() const {
  Context context(compiled_);
  if (idle_->callback) context.set_debug_callback(idle_->callback, idle_->workload);
  return context;
}

Model Model::with_debug_callback(DebugCallback callback, std::optional<uint64_t> workload) const {
  if (workload) require_workload(compiled_->program, *workload);
  Model watched(compiled_);
  watched.idle_->callback = std::move(callback);
  watched.idle_->workload = workload;
  return watched;
}

std::vector<Placement> Model::placement() const {
  std::vector<Placement> list;
  for (WorkloadInfo& workload : workloads()) list.push_back(std::move(workload.placement));
  return list;
}

void Model::require_stateless() const {
  require(states().empty(),
          "the model has state, which lives in a context: use context().run(...)");
}

Outputs Model::run(std::span<const NamedInput> inputs) const {
  require_stateless();
  std::list<Context> mine;
  if (const std::scoped_lock lock(idle_->mutex); !idle_->contexts.empty()) {
    mine.splice(mine.begin(), idle_->contexts, idle_->contexts.begin());
  }
  if (mine.empty()) mine.push_back(context());
  const ScopeExit give_back([&] {
    const std::scoped_lock lock(idle_->mutex);
    idle_->contexts.splice(idle_->contexts.begin(), mine);
  });
  return mine.front().run(inputs);
}

void Model::save(const std::filesystem::path& path, bool packed) const {
  compiled_->archive.save(path, compiled_->backends, packed);
}

void Model::trim() const {
  std::list<Context> idle;  // they die after the lock, since that may call an allocator's code
  const std::scoped_lock lock(idle_->mutex);
  idle.swap(idle_->contexts);
}

}  // namespace whimbrel
