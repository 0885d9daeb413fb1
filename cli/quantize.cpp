#include <filesystem>

#include <unistd.h>

#include "commands.h"
#include "print.h"
#include "samples.h"
#include "whimbrel/quantizer.h"
#include "whimbrel/read.h"
#include "whimbrel/save.h"

namespace whimbrel::cli {
namespace {

namespace fs = std::filesystem;

// Checked before minutes of work are done.
void check_destination(const fs::path& path, const std::string& model) {
  if (path.extension() != ".whim")
    fail("{}: the name of a quantised model must end in .whim", path.string());
  if (std::error_code absent; fs::equivalent(path, model, absent))
    fail("{} is the float model, which would be lost: choose another name", path.string());
  if (access(fs::absolute(path).parent_path().c_str(), W_OK) != 0)
    fail("{}: its folder does not exist, or cannot be written to", path.string());
}

}  // namespace

int quantize_to_file(const Arguments& arguments) {
  const fs::path path = arguments.compiled_file.value();
  check_destination(path, arguments.model);
  const Samples samples = samples_for(arguments, arguments.files.at(0));
  const Graph graph = prepared(read(arguments.model, arguments.signature), arguments, samples,
                               preparation_for(arguments));
  std::optional<Progress> bar;
  QuantizeOptions options{
      .criteria = arguments.criteria, .engine = arguments.options, .progress = show_in(bar)};
  if (arguments.held_out) options.held_out = samples_for(arguments, *arguments.held_out);
  if (!arguments.precisions.empty()) options.precisions.clear();
  for (const std::string& name : arguments.precisions)
    options.precisions.push_back(parse_precision(name));

  const auto [quantized, report] = quantize(graph, samples, options);
  bar.reset();
  fmt::print("{}", arguments.json ? to_json(report) : to_string(report));
  if (!quantized) fail("{} was not written: {}", path.string(), report.refusal);
  save(*quantized, path);
  if (!arguments.json) print_line(fmt::format("wrote      {}", path.string()));
  return exit_done;
}

}  // namespace whimbrel::cli
