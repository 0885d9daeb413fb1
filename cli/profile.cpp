#include <nlohmann/json.hpp>

#include "commands.h"
#include "inputs.h"
#include "print.h"
#include "timing.h"

namespace whimbrel::cli {
namespace {

// Each workload with its median time.
std::vector<Timing> measure(const Arguments& arguments) {
  const Model model = compile(read_graph(arguments), arguments.options);
  const std::vector<NamedInput> inputs = timing_inputs(arguments, model);
  Context context = model.context();
  std::vector<Timing> workloads = context.profile(inputs);  // this run plans, and is not counted
  std::vector<std::vector<double>> samples(workloads.size());
  repeat(arguments, [&] {
    const std::vector<Timing> timings = context.profile(inputs);
    if (timings.size() != samples.size()) fail("the model takes another path on each run");
    for (size_t i = 0; i < samples.size(); ++i) samples[i].push_back(timings[i].seconds);
  });
  for (size_t i = 0; i < samples.size(); ++i) workloads[i].seconds = quantile(samples[i], 0.5);
  return workloads;
}

}  // namespace

int profile(const Arguments& arguments) {
  const std::vector<Timing> workloads = measure(arguments);
  double total = 0;
  for (const Timing& workload : workloads) total += workload.seconds;

  Json report = Json::array();
  std::vector<Row> rows{{"us", "share", "op", "kernel", "name", "types"}};
  for (const auto& [part, types, seconds] : workloads) {
    const double share = total > 0 ? seconds / total : 0;
    report.push_back({{"name", part.name},
                      {"op", part.op},
                      {"backend", part.backend},
                      {"kernel", part.kernel},
                      {"types", types},
                      {"microseconds", 1e6 * seconds},
                      {"share", share}});
    rows.push_back({fmt::format("{:.1f}", 1e6 * seconds), fmt::format("{:.1f}%", 100 * share),
                    part.op, part.kernel, part.name, types});
  }
  rows.push_back({fmt::format("{:.1f}", 1e6 * total), "", "total"});
  arguments.json ? print_json(report) : print_table(">><<<<", rows);
  return exit_done;
}

}  // namespace whimbrel::cli
