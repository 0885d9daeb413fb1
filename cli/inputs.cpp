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

std::vector<Op> chain_for(const Arguments& arguments, const Graph& graph) {
  if (arguments.pre) return parse_chain(*arguments.pre);
  const auto own = graph.metadata().find(std::string(preprocess_key));
  if (own != graph.metadata().end()) return parse_chain(own->second, Files::refused);
  fail(
      "{} does not say how to prepare its input. Add --pre imagenet, --pre with the model's "
      "preprocessor_config.json or tokenizer.json, or a chain such as --pre \"decode | resize 256 "
      "| "
      "center_crop 224 | to_tensor\". Arrays are given as .npy files",
      arguments.model);
}

// As a model does that was saved with its transforms.
bool takes_files(Value input) {
  return input.dtype() == DType::string ||
         (input.dtype() == DType::u8 && input.shape().rank() == 1);
}

std::set<std::string> inputs_to_prepare(const Arguments& arguments, const Graph& graph) {
  std::set<std::string> names;
  for (const auto& [name, file] : arguments.inputs) {
    if (is_encoded(file)) names.insert(name);
  }
  const bool has_encoded =
      !arguments.texts.empty() || std::ranges::any_of(arguments.files, is_encoded);
  if (!graph.inputs().empty() && (has_encoded || (arguments.pre && names.empty()))) {
    const auto open = std::ranges::find_if(graph.inputs(), [&](Value input) {
      return !arguments.inputs.contains(input.name()) &&
             std::ranges::count(graph.states(), input.name(), &State::input) == 0;
    });
    names.insert(open == graph.inputs().end() ? graph.inputs()[0].name() : open->name());
  }
  for (const Value input : graph.inputs()) {
    if (!arguments.pre && takes_files(input)) names.erase(input.name());
  }
  return names;
}

}  // namespace

Graph read_graph(const Arguments& arguments) {
  Graph graph = specialized(read(arguments.model, arguments.signature), arguments);
  for (const std::string& name : inputs_to_prepare(arguments, graph)) {
    graph.prepend(name, chain_for(arguments, graph));
  }
  return graph;
}

DType dtype_of(const Model& model, const std::string& input) {
  const auto port = std::ranges::find(model.inputs(), input, &Port::name);
  return port == model.inputs().end() ? DType::u8 : port->type.dtype;
}

const std::string& open_input(const Arguments& arguments, const Model& model) {
  for (const Port& port : model.inputs()) {
    if (!arguments.inputs.contains(port.name)) return port.name;
  }
  fail("{} has no input left for {}", arguments.model,
       arguments.files.empty() ? "--text" : arguments.files.front());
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
