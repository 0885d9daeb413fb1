#include <map>
#include <set>

#include <nlohmann/json.hpp>

#include "commands.h"
#include "inputs.h"
#include "print.h"
#include "timing.h"

namespace whimbrel::cli {
namespace {

struct Census {
  std::map<std::string, int64_t> operators;
  int64_t parameters = 0;
  size_t bytes = 0;

  void count(const Graph& graph) {
    std::set<size_t> constants;
    for (const Node node : graph.nodes()) {
      ++operators[std::string(node.op().name())];
      for (const Subgraph& subgraph : node.op().subgraphs()) count(*subgraph);
      for (const Value input : node.inputs()) {
        if (input && !input.producer() && input.constant() && constants.insert(input.id()).second) {
          parameters += input.constant().size();
          bytes += input.constant().byte_size();
        }
      }
    }
  }
};

Json types_of(const std::vector<Port>& ports) {
  Json types = Json::object();
  for (const Port& port : ports) add_entry(types, port.name, to_string(port.type));
  return types;
}

std::map<std::string, int64_t> workloads_of(const Model& model) {
  std::map<std::string, int64_t> counts;
  for (const Placement& part : model.placement()) {
    ++counts[fmt::format("{} on {} ({})", part.op, part.backend, part.kernel)];
  }
  return counts;
}

// Shapes may depend on data, so the model is run once. That it cannot be is no fault of the
// model's.
Json cost_of(const Model& model, const Arguments& arguments) {
  try {
    const std::vector<NamedInput> inputs = timing_inputs(arguments, model);
    Context context = model.context();
    double flops = 0;
    double bytes = 0;
    for (const Timing& workload : context.profile(inputs)) {
      flops += workload.flops;
      bytes += workload.bytes;
    }
    std::string types;
    for (const NamedInput& input : inputs) {
      types += (types.empty() ? "" : " ") + to_string(Type::of(input.datum.tensor()));
    }
    return {{"for_inputs", types},
            {"flops", static_cast<int64_t>(flops)},
            {"bytes_moved", static_cast<int64_t>(bytes)},
            {"working_bytes", context.working_bytes()}};
  } catch (const Error& error) {
    return {{"unknown", error.what()}};
  }
}

// Adds to the report as it goes, so that a model which does not load still shows what is known.
void examine(const Arguments& arguments, Json& report) {
  Graph graph = read_graph(arguments);
  Census census;
  census.count(graph);
  report = {{"inputs", Json::object()},        {"outputs", Json::object()},
            {"metadata", graph.metadata()},    {"parameters", census.parameters},
            {"parameter_bytes", census.bytes}, {"operators", census.operators}};
  for (const Value input : graph.inputs())
    add_entry(report["inputs"], input.name(), to_string(input.type()));
  const Model model = compile(std::move(graph), arguments.options);
  report["outputs"] = types_of(model.outputs());
  report["workloads"] = workloads_of(model);
  const bool may_never_end =
      census.operators.contains("Loop") && arguments.inputs.empty() && arguments.files.empty();
  report["one_run"] =
      may_never_end ? Json{{"unknown", "a loop may not end on made-up inputs: give some with -i"}}
                    : cost_of(model, arguments);
}

void print_section(const std::string& title, const Json& section) {
  if (section.empty()) return;
  print_line(section.is_object() ? title : title + " " + section.dump());
  if (!section.is_object()) return;
  std::vector<Row> rows;
  for (const auto& [key, value] : section.items()) {
    rows.push_back({"", key, value.is_string() ? value.get<std::string>() : value.dump()});
  }
  print_table(section.front().is_number() ? "<<>" : "<<<", rows);
}

}  // namespace

int inspect(const Arguments& arguments) {
  if (arguments.dot) {
    Graph graph = read_graph(arguments);
    if (arguments.optimized) graph = optimize(std::move(graph), arguments.options);
    fmt::print("{}", to_dot(graph));
    return exit_done;
  }
  Json report = Json::object();
  std::optional<std::string> blockers;
  try {
    examine(arguments, report);
  } catch (const Error& error) {
    blockers = error.what();
  }
  if (arguments.json) {
    if (blockers) report["blockers"] = *blockers;
    print_json(report);
  } else {
    for (const auto& [title, section] : report.items()) print_section(title, section);
  }
  if (blockers) fail("{}", *blockers);
  return exit_done;
}

}  // namespace whimbrel::cli
