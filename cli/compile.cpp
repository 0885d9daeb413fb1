#include <filesystem>

#include <nlohmann/json.hpp>

#include "classes.h"
#include "commands.h"
#include "inputs.h"
#include "print.h"
#include "timing.h"
#include "whimbrel/chain.h"

namespace whimbrel::cli {
namespace {

// Checked now, and for a classifier with the offset applied, since a saved model carries none.
std::string labels_to_save(const Arguments& arguments, const Graph& graph) {
  std::string text = read_file(*arguments.labels);
  const Labels labels(*arguments.labels, text, arguments.label_offset);
  const Shape scores = graph.outputs().size() == 1 ? graph.outputs()[0].value.shape() : Shape();
  if (scores.rank() < 2 || !scores[1].is_constant() || scores[1] == 1 || scores.product(2) != 1) {
    if (arguments.label_offset != 0)
      fail("--label-offset needs one output of scores, [batch,classes]");
    return text;
  }
  labels.check(scores[1].value());
  text.clear();
  for (int64_t index = 0; index < scores[1].value(); ++index) text += labels.name(index) + '\n';
  return text;
}

}  // namespace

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
  if (arguments.labels)
    graph.metadata()[std::string(labels_key)] = labels_to_save(arguments, graph);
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
