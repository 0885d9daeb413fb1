#include "samples.h"

#include <filesystem>

#include "inputs.h"
#include "load_options.h"
#include "print.h"
#include "whimbrel/chain.h"

namespace whimbrel::cli {
namespace {

Preparation::Chain chain_of(const std::optional<std::string>& spec) {
  return spec ? Preparation::Chain{parse_chain(*spec), *spec} : Preparation::Chain();
}

}  // namespace

Samples samples_for(const Arguments& arguments, const std::string& path) {
  Samples samples = samples_in(path);
  Feed shared;
  std::map<std::string, std::filesystem::path> folders;
  for (const auto& [name, file] : arguments.inputs) {
    if (std::error_code ignored; std::filesystem::is_directory(file, ignored)) {
      folders[name] = file;
    } else {
      shared[name] = read_input(file);
    }
  }
  if (arguments.inputs.empty()) return samples;
  samples.read = [=, own = samples](size_t index) {
    Feed feed = own.read(index);
    feed.insert(shared.begin(), shared.end());
    for (const auto& [name, folder] : folders) feed[name] = read_input(folder / own.names[index]);
    return feed;
  };
  return samples;
}

Preparation preparation_for(const Arguments& arguments) {
  return {chain_of(arguments.pre), chain_of(arguments.post), arguments.from};
}

Graph prepared(Graph graph, const Arguments& arguments, const Samples& samples,
               const Preparation& preparation) {
  if (!is_prepared(graph)) graph = specialized(std::move(graph), arguments);
  return prepare(std::move(graph), samples, preparation);
}

ProgressCallback show_in(std::optional<Progress>& bar) {
  return [&bar](std::string_view stage, size_t done, size_t total) {
    if (done == 0) {
      bar.emplace(total, std::string(stage) + ' ');
    } else {
      bar->advance();
    }
  };
}

}  // namespace whimbrel::cli
