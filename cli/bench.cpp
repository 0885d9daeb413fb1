#include <optional>

#include <nlohmann/json.hpp>

#include "commands.h"
#include "inputs.h"
#include "print.h"
#include "timing.h"

namespace whimbrel::cli {

int bench(const Arguments& arguments) {
  std::optional<Model> model;
  const double load =
      seconds_of([&] { model = compile(read_graph(arguments), arguments.options); });
  const std::vector<NamedInput> inputs = timing_inputs(arguments, *model);
  Context context = model->context();
  const auto run_once = [&] { context.run(inputs); };
  const double first = seconds_of(run_once);
  const std::vector<double> samples = repeat(arguments, run_once);

  Json report;
  std::vector<Row> rows;
  for (const auto& [name, datum] : inputs) {
    const std::string type = to_string(Type::of(datum.tensor()));
    add_entry(report["inputs"], std::string(name), type);
    rows.push_back({std::string(name), type});
  }
  report["runs"] = samples.size();
  rows.push_back({"runs", std::to_string(samples.size())});
  const auto add = [&](const std::string& name, double seconds) {
    report[name + "_ms"] = 1e3 * seconds;
    rows.push_back({name, fmt::format("{:.3f} ms", 1e3 * seconds)});
  };
  add("load", load);
  add("first", first);
  add("fastest", quantile(samples, 0));
  add("median", quantile(samples, 0.5));
  add("p90", quantile(samples, 0.9));
  arguments.json ? print_json(report) : print_table("<>", rows);
  return exit_done;
}

}  // namespace whimbrel::cli
