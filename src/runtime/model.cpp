#include "whimbrel/model.h"

#include <algorithm>
#include <list>
#include <mutex>
#include <utility>

#include "core/check.h"
#include "core/processors.h"
#include "passes/passes.h"
#include "runtime/compiled_model.h"
#include "whimbrel/read.h"

namespace whimbrel {
namespace {

constexpr int max_threads = 1024;

void list_steps(const Program& program, std::vector<Placement>& list) {
  for (const Step& step : program.steps) {
    list.push_back(step.placement);
    for (const Program& branch : step.branches) list_steps(branch, list);
  }
}

void validate(const Options& options) {
  require(!options.backends.empty(), "at least one back end must be listed");
  require(options.threads >= 0 && options.threads <= max_threads,
          "threads must lie between 0 and {}, but is {}", max_threads, options.threads);
  if (options.precision != "f32") {
    fail(ErrorCode::unsupported, "precision \"{}\" is not supported; f32 is", options.precision);
  }
}

}  // namespace

// A list, because moving its nodes allocates nothing.
struct Model::IdleContexts {
  std::mutex mutex;
  std::list<Context> contexts;
};

Model::Model(std::shared_ptr<const CompiledModel> compiled)
    : compiled_(std::move(compiled)), idle_(std::make_shared<IdleContexts>()) {}

const std::vector<Port>& Model::inputs() const { return compiled_->interface.inputs; }
const std::vector<Port>& Model::outputs() const { return compiled_->interface.outputs; }
const std::map<std::string, std::string>& Model::metadata() const { return compiled_->metadata; }
Context Model::context() const { return Context(compiled_); }

std::vector<Placement> Model::placement() const {
  std::vector<Placement> list;
  list_steps(compiled_->program, list);
  return list;
}

Outputs Model::run(std::span<const NamedInput> inputs) const {
  require(compiled_->interface.states.empty(),
          "the model has state, which lives in a context: use context().run(...)");
  std::list<Context> mine;
  if (const std::scoped_lock lock(idle_->mutex); !idle_->contexts.empty()) {
    mine.splice(mine.begin(), idle_->contexts, idle_->contexts.begin());
  }
  if (mine.empty()) mine.push_back(context());
  Outputs outputs = mine.front().run(inputs);
  const std::scoped_lock lock(idle_->mutex);
  idle_->contexts.splice(idle_->contexts.begin(), mine);
  return outputs;
}

Model compile(Graph graph, const Options& options) {
  validate(options);
  const int threads =
      options.threads > 0 ? options.threads : std::min(usable_processors(), max_threads);
  std::vector<std::shared_ptr<Backend>> backends;
  backends.reserve(options.backends.size());
  for (const std::string& name : options.backends) backends.push_back(make_backend(name, threads));

  const std::string source = graph.source();
  return within([&]() -> const std::string& { return source; },
                [&] {
                  // As the oracle of the passes too, `reference` runs the graph as it was written.
                  if (options.backends.front() != "reference") simplify(graph);
                  return Model(std::make_shared<CompiledModel>(std::move(graph),
                                                               std::move(backends), threads));
                });
}

Model load(const std::filesystem::path& path, const Options& options) {
  return compile(read(path), options);
}

}  // namespace whimbrel
