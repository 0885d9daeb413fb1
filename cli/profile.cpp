#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstring>
#include <filesystem>
#include <fstream>

#include <nlohmann/json.hpp>

#include "commands.h"
#include "inputs.h"
#include "print.h"
#include "report.h"
#include "timing.h"
#include "whimbrel/ops/math.h"

namespace whimbrel::cli {
namespace {

Profile measure(const Arguments& arguments) {
  const Model model = compile(read_graph(arguments), arguments.options);
  const std::vector<NamedInput> inputs = timing_inputs(arguments, model);
  Context context = model.context();
  std::vector<Timing> workloads = context.profile(inputs);  // this run plans, and is not counted
  std::vector<std::vector<double>> seconds(workloads.size());
  std::vector<std::vector<double>> starts(workloads.size());
  std::vector<double> totals;
  repeat(arguments, [&] {
    const std::vector<Timing> timings = context.profile(inputs);
    if (timings.size() != workloads.size()) fail("the model takes another path on each run");
    for (size_t i = 0; i < timings.size(); ++i) {
      seconds[i].push_back(timings[i].seconds);
      starts[i].push_back(timings[i].start);
    }
    totals.push_back(total_seconds(timings));
  });

  Profile profile{workloads, workloads};
  const size_t typical = std::ranges::find(totals, quantile(totals, 0.5)) - totals.begin();
  for (size_t i = 0; i < workloads.size(); ++i) {
    profile.medians[i].seconds = quantile(seconds[i], 0.5);
    profile.typical_run[i].seconds = seconds[i][typical];
    profile.typical_run[i].start = starts[i][typical];
  }
  return profile;
}

// The fastest of a few runs of one operator, whose first input is not constant.
Timing best_of(const Op& op, const Tensor& input, std::vector<Descriptor> constants,
               const Options& options) {
  constexpr int runs = 5;
  constants.insert(constants.begin(), {Type::of(input)});
  Context context =
      compile_workload(op, constants, {options.backends, options.threads, options.precision})
          .context();
  const NamedInput named{"input0", input};
  Timing best;
  best.seconds = INFINITY;
  for (int run = 0; run < runs; ++run) {
    for (const Timing& timing : context.profile({&named, 1})) {
      if (timing.flops > 0 && timing.seconds < best.seconds) best = timing;
    }
  }
  return best;
}

Roofs measure_roofs(const Options& options) {
  Tensor matrix(DType::f32, {512, 512});
  std::ranges::fill(matrix.values<float>(), 1);  // kernels skip zeros
  const Timing product = best_of(MatMul{}, matrix, {Descriptor::of(matrix)}, options);
  const Timing pass = best_of(Neg{}, Tensor::zeros(DType::f32, {32 << 20}), {}, options);
  return {product.flops / product.seconds, pass.bytes / pass.seconds};
}

Json to_json(const Timing& workload) {
  const Placement& part = workload.placement;
  return {{"id", fmt::format("{:016x}", part.id)},  // as text: JSON's readers round 64 bits
          {"name", part.name},
          {"op", part.op},
          {"backend", part.backend},
          {"kernel", part.kernel},
          {"types", workload.types},
          {"microseconds", 1e6 * workload.seconds},
          {"gflops_per_second", rate(workload.flops, workload.seconds)},
          {"gbytes_per_second", rate(workload.bytes, workload.seconds)}};
}

// In the Trace Event Format, which Perfetto opens.
Json trace(std::span<const Timing> run) {
  Json events = Json::array();
  for (const Timing& workload : run) {
    events.push_back({{"name", workload.placement.name},
                      {"cat", workload.placement.op},
                      {"ph", "X"},
                      {"ts", 1e6 * workload.start},
                      {"dur", 1e6 * workload.seconds},
                      {"pid", 1},
                      {"tid", 1},
                      {"args", to_json(workload)}});
  }
  return {{"traceEvents", events}};
}

void write_file(const std::string& file, const std::string& contents, const Arguments& arguments) {
  std::vector<std::string> sources = arguments.files;
  sources.push_back(arguments.model);
  for (const auto& [name, input] : arguments.inputs) sources.push_back(input);
  for (const std::string& source : sources) {
    std::error_code absent;
    if (std::filesystem::equivalent(file, source, absent))
      fail("{} is an input: it is left as it is", file);
  }
  std::ofstream stream(file, std::ios::binary);
  if (!(stream << contents).flush())
    fail("{}: cannot write the file: {}", file, std::strerror(errno));
}

void print(std::span<const Timing> workloads, bool as_json) {
  const double total = total_seconds(workloads);
  const auto decimal = [](double number) { return fmt::format("{:.1f}", number); };
  Json report = Json::array();
  std::vector<Row> rows{{"us", "share", "GFLOP/s", "GB/s", "op", "kernel", "name", "types"}};
  double flops = 0;
  double bytes = 0;
  for (const Timing& workload : workloads) {
    const double share = total > 0 ? workload.seconds / total : 0;
    const Placement& part = workload.placement;
    report.emplace_back(to_json(workload))["share"] = share;
    rows.push_back({decimal(1e6 * workload.seconds), decimal(100 * share) + "%",
                    decimal(rate(workload.flops, workload.seconds)),
                    decimal(rate(workload.bytes, workload.seconds)), part.op, part.kernel,
                    part.name, workload.types});
    flops += workload.flops;
    bytes += workload.bytes;
  }
  rows.push_back({decimal(1e6 * total), "", decimal(rate(flops, total)),
                  decimal(rate(bytes, total)), "total"});
  as_json ? print_json(report) : print_table(">>>><<<<", rows);
}

}  // namespace

int profile(const Arguments& arguments) {
  const Profile profile = measure(arguments);
  print(profile.medians, arguments.json);
  if (arguments.trace) write_file(*arguments.trace, to_text(trace(profile.typical_run)), arguments);
  if (arguments.html) {
    const std::string model = std::filesystem::path(arguments.model).filename();
    write_file(*arguments.html, html_report(model, profile, measure_roofs(arguments.options)),
               arguments);
  }
  return exit_done;
}

}  // namespace whimbrel::cli
