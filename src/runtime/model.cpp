#include "whimbrel/model.h"

#include <algorithm>
#include <list>
#include <mutex>
#include <utility>

#include "core/processors.h"
#include "core/text.h"
#include "passes/passes.h"
#include "runtime/compiled_model.h"
#include "whimbrel/read.h"
#include "whimbrel/specialize.h"

namespace whimbrel {
namespace {

constexpr int max_threads = 1024;

void validate(const Options& options) {
  require(!options.backends.empty(), "at least one back end must be listed");
  require(options.threads >= 0 && options.threads <= max_threads,
          "threads must lie between 0 and {}, but is {}", max_threads, options.threads);
  if (options.precision != "f32") {
    fail(ErrorCode::unsupported, "precision \"{}\" is not supported; f32 is", options.precision);
  }
}

int thread_count(const Options& options) {
  return options.threads > 0 ? options.threads : std::min(usable_processors(), max_threads);
}

std::vector<std::shared_ptr<Backend>> start_backends(const Options& options) {
  validate(options);
  std::vector<std::shared_ptr<Backend>> backends;
  for (const std::string& name : options.backends) {
    backends.push_back(make_backend(name, thread_count(options)));
    backends.back()->disabled_passes = options.disabled_passes;
  }
  for (const std::string& name : options.disabled_passes) {
    const std::vector<std::string> known = pass_names(options.backends);
    require(std::ranges::count(known, name) > 0, "there is no pass \"{}\"; there are {}", name,
            join(known, ", "));
  }
  return backends;
}

void add_extra_outputs(Graph& graph, std::span<const std::string> names) {
  for (const std::string& name : names) {
    if (std::ranges::count(graph.outputs(), name, &GraphOutput::name) > 0) continue;
    graph.add_output(name, graph.find(name));
  }
}

// All that happens to a graph before its nodes are placed.
void rewrite(Graph& graph, const Options& options) {
  graph.validate();
  graph.fill_constants();
  for (const auto& pass : options.passes) {
    pass(graph);
    graph.validate();
    graph.fill_constants();
    for (const Node node : graph.nodes()) graph.infer(node);
  }
  if (!options.shapes.empty() || !options.constants.empty() || !options.state.empty()) {
    graph = specialize(graph, {options.shapes, options.constants, options.state});
  }
  add_extra_outputs(graph, options.extra_outputs);
  // As the oracle of the passes too, `reference` runs the graph as it was written.
  if (options.backends.front() != "reference") simplify(graph, options.disabled_passes);
}

}  // namespace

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

std::vector<std::string> pass_names(const std::vector<std::string>& backends) {
  std::vector<std::string> names = rewrite_names();
  for (const std::string& name : backends) {
    const std::shared_ptr<Backend> backend = make_backend(name, 1);
    for (const NamedPass& pass : backend->passes()) {
      if (std::ranges::count(names, pass.name) == 0) names.push_back(pass.name);
    }
  }
  return names;
}

Model compile(Graph graph, const Options& options) {
  std::vector<std::shared_ptr<Backend>> backends = start_backends(options);
  return within([source = graph.source()] { return source; },
                [&] {
                  rewrite(graph, options);
                  return Model(std::make_shared<CompiledModel>(
                      std::move(graph), std::move(backends), thread_count(options)));
                });
}

Graph optimize(Graph graph, const Options& options) {
  const std::vector<std::shared_ptr<Backend>> backends = start_backends(options);
  within([&] { return graph.source(); },
         [&] {
           rewrite(graph, options);
           graph.remove_unused();
           place(graph, backends);
         });
  return graph;
}

Model compile_workload(const Op& op, const std::vector<Descriptor>& inputs,
                       const Options& options) {
  Graph graph;
  std::vector<Value> values;
  for (const Descriptor& input : inputs) {
    std::string name = fmt::format("input{}", values.size());
    values.push_back(input.constant ? graph.add_constant(input.constant, std::move(name))
                                    : graph.add_input(std::move(name), input.type));
  }
  for (const Value output : Builder(graph, std::string(op.name())).add_node(op, values).outputs()) {
    const std::string name = fmt::format("output{}", graph.outputs().size());
    graph.set_name(output, name);
    graph.add_output(name, output);
  }
  return compile(std::move(graph), options);
}

Model load(const std::filesystem::path& path, const Options& options) {
  return compile(read(path), options);
}

}  // namespace whimbrel
