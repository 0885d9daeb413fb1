#include <filesystem>

#include <nlohmann/json.hpp>

#include "commands.h"
#include "inputs.h"
#include "print.h"
#include "timing.h"
#include "whimbrel/chain.h"

namespace whimbrel::cli {

int compile_to_file(const Arguments& arguments) {
  namespace fs = std::filesystem;
  const fs::path path = arguments.compiled_file.value_or(
      fs::path(arguments.model).filename().replace_extension(".whim"));
  if (path.extension() != ".whim")
    fail("{}: the name of a compiled model must end in .whim", path.string());
  std::error_code absent;
  if (!arguments.compiled_file && fs::equivalent(path, arguments.model, absent)) {
    fail("{} is the model itself: name it with -o to replace it", path.string());
  }
  Graph graph = read_graph(arguments);
  // The file's own chain would otherwise be put before this one.
  if (arguments.pre) graph.metadata().erase(std::string(preprocess_key));
  if (arguments.labels) graph.metadata()["whimbrel.labels"] = read_file(*arguments.labels);
  const Model model = compile(std::move(graph), arguments.options);
  // Kernels are measured when their shapes are first run.
  if (arguments.options.tune) model.context().run(timing_inputs(arguments, model));
  model.save(path, !arguments.portable);

  const uintmax_t bytes = fs::file_size(path);
  if (arguments.json) {
    print_json({{"file", path.string()}, {"bytes", bytes}});
  } else {
    print_line(fmt::format("{}: {:.1f} MB", path.string(), static_cast<double>(bytes) / 1e6));
  }
  return exit_done;
}

}  // namespace whimbrel::cli
