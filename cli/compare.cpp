// Runs a model in two ways. The outputs are compared as users get them. Then both ways run again
// with every node's result as an output, which keeps nodes from being fused, to find where they
// part.

#include <algorithm>
#include <cmath>
#include <filesystem>

#include <nlohmann/json.hpp>

#include "commands.h"
#include "inputs.h"
#include "print.h"
#include "timing.h"

namespace whimbrel::cli {
namespace {

// Results near zero are mostly rounding, so the norm of an element counts as at least this.
constexpr double least_norm = 0.01;

double tolerance_of(const Arguments& arguments) {
  return arguments.criteria.tolerance.value_or(1e-4);
}

// The relative L2 distance; infinite if shapes, integers, strings or finiteness differ.
double distance(const Tensor& actual, const Tensor& expected) {
  if (actual.dtype() != expected.dtype() || actual.shape() != expected.shape()) return INFINITY;
  if (actual.dtype() == DType::string) {
    return std::ranges::equal(actual.values<std::string>(), expected.values<std::string>())
               ? 0
               : INFINITY;
  }
  if (std::ranges::equal(actual.bytes(), expected.bytes())) return 0;
  if (!is_float(actual.dtype())) return INFINITY;
  double error = 0;
  double norm = 0;
  for (int64_t i = 0; i < actual.size(); ++i) {
    const double a = actual.number_at(i);
    const double b = expected.number_at(i);
    if (std::isfinite(a) != std::isfinite(b)) return INFINITY;
    if (!std::isfinite(b)) continue;
    error += (a - b) * (a - b);
    norm += b * b;
  }
  return std::sqrt(error) / (std::sqrt(norm) + least_norm * std::sqrt(actual.size()));
}

Sequence tensors_in(const Datum& datum) {
  if (datum.is_tensor()) return {datum.tensor()};
  return datum.is_sequence() ? datum.sequence() : Sequence();
}

double distance(const Datum& actual, const Datum& expected) {
  const Sequence a = tensors_in(actual);
  const Sequence b = tensors_in(expected);
  if (a.size() != b.size()) return INFINITY;
  double largest = 0;
  for (size_t i = 0; i < a.size(); ++i) largest = std::max(largest, distance(a[i], b[i]));
  return largest;
}

struct Distance {
  std::string output;
  double value = 0;
};

std::vector<Distance> run_both(const Graph& graph, const Arguments& arguments) {
  Options other = arguments.options;
  other.backends = arguments.against;
  if (other.backends.empty()) other.backends = {"reference"};
  other.precision = arguments.against_precision;
  other.disabled_passes = {};
  const Model model = compile(graph, arguments.options);
  const std::vector<NamedInput> inputs = timing_inputs(arguments, model);
  const Outputs actual = model.context().run(inputs);
  const Outputs expected = compile(graph, other).context().run(inputs);
  std::vector<Distance> distances(actual.size());
  for (size_t i = 0; i < actual.size(); ++i) {
    distances[i] = {actual.name(i), distance(actual.datum(i), expected.datum(i))};
  }
  return distances;
}

// Null if no node's result differs.
Json first_to_part(Graph graph, const Arguments& arguments) {
  graph.remove_unused();
  const size_t first = graph.outputs().size() - graph.states().size();
  std::vector<Value> results;
  for (const Node node : graph.nodes()) {
    for (const Value result : node.outputs()) {
      graph.add_output(fmt::format("result {}", result.id()), results.emplace_back(result));
    }
  }
  const std::vector<Distance> distances = run_both(graph, arguments);
  for (size_t i = 0; i < results.size(); ++i) {
    if (distances[first + i].value <= tolerance_of(arguments)) continue;
    const Node node = results[i].producer();
    return {{"node", node.name()},
            {"op", node.op().name()},
            {"value", results[i].name()},
            {"distance", distances[first + i].value}};
  }
  return nullptr;
}

}  // namespace

int compare(const Arguments& arguments) {
  std::error_code ignored;
  if (arguments.files.size() == 2 ||
      (arguments.files.size() == 1 && std::filesystem::is_directory(arguments.files[0], ignored))) {
    return compare_answers(arguments);
  }
  if (arguments.truth || arguments.post || arguments.criteria.task)
    fail("--truth, --post and --task need a folder: whimbrel compare A B FOLDER");
  const Graph graph = read_graph(arguments);
  Json outputs = Json::object();
  std::vector<Row> rows{{"output", "distance"}};
  bool agree = true;
  for (const auto& [output, value] : run_both(graph, arguments)) {
    add_entry(outputs, output, value);
    rows.push_back({output, fmt::format("{:.2g}", value)});
    agree = agree && value <= tolerance_of(arguments);
  }
  const Json first = agree ? Json() : first_to_part(graph, arguments);
  if (arguments.json) {
    print_json({{"agree", agree}, {"outputs", outputs}, {"first", first}});
  } else {
    print_table("<>", rows);
    if (agree) print_line(fmt::format("they agree within {:g}", tolerance_of(arguments)));
  }
  if (agree) return exit_done;
  if (first.is_null()) {
    fail("they agree node by node, so a pass that joins nodes makes them part: try --disable-pass");
  }
  fail("they first part at node \"{}\" ({}), by {:.2g}", first["node"].get<std::string>(),
       first["op"].get<std::string>(), first["distance"].get<double>());
}

}  // namespace whimbrel::cli
