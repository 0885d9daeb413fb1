#include <map>
#include <set>

#include <nlohmann/json.hpp>

#include "commands.h"
#include "inputs.h"
#include "print.h"

namespace whimbrel::cli {
namespace {

struct Census {
  std::map<std::string, int64_t> operators;
  int64_t parameters = 0;

  void count(const Graph& graph) {
    std::set<size_t> constants;
    for (const Node node : graph.nodes()) {
      ++operators[std::string(node.op().name())];
      for (const Subgraph& subgraph : node.op().subgraphs()) count(*subgraph);
      for (const Value input : node.inputs()) {
        if (input && !input.producer() && input.constant() && constants.insert(input.id()).second) {
          parameters += input.constant().size();
        }
      }
    }
  }
};

Json types_of(const std::vector<Port>& ports) {
  Json types = Json::object();
  for (const Port& port : ports) types[port.name] = to_string(port.type);
  return types;
}

std::map<std::string, int64_t> workloads_of(const Model& model) {
  std::map<std::string, int64_t> counts;
  for (const Placement& part : model.placement()) {
    ++counts[fmt::format("{} on {} ({})", part.op, part.backend, part.kernel)];
  }
  return counts;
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
  Graph graph = read_graph(arguments);
  Census census;
  census.count(graph);
  const Model model = compile(std::move(graph), arguments.options);
  const Json report{{"inputs", types_of(model.inputs())}, {"outputs", types_of(model.outputs())},
                    {"metadata", model.metadata()},       {"parameters", census.parameters},
                    {"operators", census.operators},      {"workloads", workloads_of(model)}};
  if (arguments.json) {
    print_json(report);
  } else {
    for (const auto& [title, section] : report.items()) print_section(title, section);
  }
  return exit_done;
}

}  // namespace whimbrel::cli
