// From a graph and options to a model.

#include <algorithm>
#include <utility>

#include "backends/plugin/plugin.h"
#include "core/limit_checks.h"
#include "core/name_index.h"
#include "core/processors.h"
#include "core/text.h"
#include "passes/passes.h"
#include "runtime/compiled_model.h"
#include "runtime/extra_inputs.h"
#include "whimbrel/read.h"
#include "whimbrel/specialize.h"
#include "whimbrel/suggestion.h"

namespace whimbrel {
namespace {

constexpr int max_threads = 1024;

void validate(const Options& options) {
  require(!options.backends.empty(), "at least one back end must be listed");
  require(options.threads >= 0 && options.threads <= max_threads,
          "threads must lie between 0 and {}, but is {}", max_threads, options.threads);
}

int thread_count(const Options& options) {
  return options.threads > 0 ? options.threads : std::min(usable_processors(), max_threads);
}

std::vector<std::string> pass_names_of(Backends backends) {
  std::vector<std::string> names = rewrite_names();
  for (const auto& backend : backends) {
    for (const NamedPass& pass : backend->passes()) {
      if (std::ranges::count(names, pass.name) == 0) names.push_back(pass.name);
    }
  }
  return names;
}

std::vector<std::shared_ptr<Backend>> start_backends(const Options& options) {
  validate(options);
  const plugin::Catalog catalog(options.plugins);
  std::vector<std::shared_ptr<Backend>> backends;
  for (const std::string& name : options.backends) {
    backends.push_back(
        catalog.start(name, {thread_count(options), options.precision, options.tune}));
    backends.back()->disabled_passes = options.disabled_passes;
  }
  const auto has_it = [&](const auto& backend) {
    return backend->has_precision(options.precision);
  };
  if (std::ranges::none_of(backends, has_it)) {
    fail(ErrorCode::unsupported, "precision \"{}\" is not supported by {}; f32 is",
         options.precision, join(options.backends, " or "));
  }
  for (const std::string& name : options.disabled_passes) {
    const std::vector<std::string> known = pass_names_of(backends);
    require(std::ranges::count(known, name) > 0, "there is no pass \"{}\"{}; there are {}", name,
            suggestion(name, known), join(known, ", "));
  }
  return backends;
}

void add_hints(Graph& graph, const Options& options) {
  if (options.hints.empty()) return;
  const std::vector<Node> nodes = graph.nodes();
  NameIndex names;
  for (const auto& [name, backend] : options.hints) {
    require(std::ranges::count(options.backends, backend) > 0,
            "the hint for \"{}\" is {}, but the listed back ends are {}", name, backend,
            join(options.backends, ", "));
    require(names.of(nodes, &Node::name).contains(name),
            "there is a hint for \"{}\", but no such node", name);
  }
  for (const Node node : nodes) {
    const auto hint = options.hints.find(node.name());
    if (hint != options.hints.end()) graph.set_backend(node, hint->second);
  }
}

void add_extra_outputs(Graph& graph, std::span<const std::string> extra) {
  NameIndex names;
  for (const std::string& name : extra) {
    if (names.of(graph.outputs(), &GraphOutput::name).contains(name)) continue;
    graph.add_output(name, graph.find(name));
  }
}

// Makes the changes that the caller asks for.
void edit(Graph& graph, const Options& options) {
  graph.validate();
  graph.fill_constants();
  for (const auto& pass : options.passes) {
    pass(graph);
    graph.validate();
    graph.fill_constants();
    for (const Node node : graph.nodes()) graph.infer(node);
  }
  for (const std::string& name : options.extra_inputs) add_extra_input(graph, name);
  if (!options.shapes.empty() || !options.constants.empty() || !options.state.empty()) {
    graph = specialize(graph, {options.shapes, options.constants, options.state});
  }
  add_extra_outputs(graph, options.extra_outputs);
  add_hints(graph, options);
}

// A graph's history breaks ties in the order that passes leave, and packed weights are known by
// that order. A copy has no history, so the graph compiles as it does when read from its file.
Graph exchange_for_copy(Graph& graph) { return std::exchange(graph, Graph(graph)); }

void rewrite(Graph& graph, const Options& options) {
  // As the oracle of the passes too, `reference` runs the graph as it was written.
  if (options.backends.front() != "reference") simplify(graph, options.disabled_passes);
}

}  // namespace

std::vector<std::string> available_backends(const std::vector<std::filesystem::path>& plugins) {
  const plugin::Catalog catalog(plugins);
  std::vector<std::string> names = catalog.names();
  std::erase_if(names, [&](const std::string& name) {
    try {
      return catalog.start(name) == nullptr;
    } catch (const Error&) {
      return true;
    }
  });
  return names;
}

std::vector<std::string> pass_names(const std::vector<std::string>& backends) {
  return pass_names_of(start_backends({.backends = backends, .threads = 1}));
}

Model compile(Graph graph, const Options& options) {
  const std::optional<Deadline> deadline = usual_deadline();
  std::vector<std::shared_ptr<Backend>> backends = start_backends(options);
  return within([source = graph.source()] { return source; },
                [&] {
                  edit(graph, options);
                  Archive archive(exchange_for_copy(graph), backends, options);
                  rewrite(graph, options);
                  Options resolved = options;
                  resolved.threads = thread_count(options);
                  return Model(std::make_shared<CompiledModel>(
                      std::move(graph), std::move(backends), resolved, std::move(archive)));
                });
}

Graph optimize(Graph graph, const Options& options) {
  const std::optional<Deadline> deadline = usual_deadline();
  const std::vector<std::shared_ptr<Backend>> backends = start_backends(options);
  within([&] { return graph.source(); },
         [&] {
           edit(graph, options);
           exchange_for_copy(graph);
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
  return compile(read(path, {}, options.operators), options);
}

}  // namespace whimbrel
