#include "inputs.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <set>

#include "load_options.h"
#include "print.h"
#include "whimbrel/chain.h"
#include "whimbrel/npy.h"
#include "whimbrel/read.h"

namespace whimbrel::cli {
namespace {

constexpr size_t max_file_bytes = size_t{1} << 30;

std::string chain_for(const Arguments& arguments, const Graph& graph) {
  if (arguments.pre) return *arguments.pre;
  const auto own = graph.metadata().find(std::string(preprocess_key));
  if (own != graph.metadata().end()) return own->second;
  fail(
      "{} does not say how to prepare a picture. Add --pre imagenet, or a chain such as --pre "
      "\"decode | resize 256 | center_crop 224 | to_tensor\". Arrays are given as .npy files",
      arguments.model);
}

std::set<std::string> inputs_to_prepare(const Arguments& arguments, const Graph& graph) {
  std::set<std::string> names;
  for (const auto& [name, file] : arguments.inputs) {
    if (is_encoded(file)) names.insert(name);
  }
  const bool has_pictures = std::ranges::any_of(arguments.files, is_encoded);
  if (graph.inputs().empty() || !(has_pictures || (arguments.pre && names.empty()))) return names;
  const auto open = std::ranges::find_if(
      graph.inputs(), [&](Value input) { return !arguments.inputs.contains(input.name()); });
  names.insert(open == graph.inputs().end() ? graph.inputs()[0].name() : open->name());
  return names;
}

}  // namespace

Graph read_graph(const Arguments& arguments) {
  Graph graph = specialized(read(arguments.model), arguments);
  for (const std::string& name : inputs_to_prepare(arguments, graph)) {
    graph.prepend(name, parse_chain(chain_for(arguments, graph)));
  }
  return graph;
}

std::vector<NamedInput> named_inputs(const Arguments& arguments) {
  std::vector<NamedInput> inputs;
  inputs.reserve(arguments.inputs.size());
  for (const auto& [name, file] : arguments.inputs) inputs.push_back({name, read_input(file)});
  return inputs;
}

const std::string& open_input(const Arguments& arguments, const Model& model) {
  for (const Port& port : model.inputs()) {
    if (!arguments.inputs.contains(port.name)) return port.name;
  }
  fail("{} has no input left for {}", arguments.model, arguments.files.front());
}

bool is_encoded(const std::string& file) { return !file.ends_with(".npy"); }

Tensor read_input(const std::string& file) {
  if (!is_encoded(file)) return read_npy(file);
  const auto contents = std::make_shared<std::string>(read_file(file));
  return Tensor::borrow(DType::u8, {std::ssize(*contents)}, contents->data(), contents);
}

std::string read_file(const std::string& file) {
  std::ifstream stream(file, std::ios::binary);
  std::string contents;
  for (std::array<char, 1 << 16> block; stream;) {
    stream.read(block.data(), block.size());
    if (contents.size() + stream.gcount() > max_file_bytes) {
      fail("{}: the file is past the limit of 1 GiB", file);
    }
    contents.append(block.data(), stream.gcount());
  }
  if (!stream.eof()) fail("{}: cannot read the file: {}", file, std::strerror(errno));
  return contents;
}

}  // namespace whimbrel::cli
