#pragma once

// From the flags to a graph and its inputs.

#include <string>
#include <vector>

#include "commands.h"

namespace whimbrel::cli {

/// The model, with transforms before each input that is given a picture, a sound or a text.
Graph read_graph(const Arguments& arguments);

/// The inputs that -i gives.
std::vector<NamedInput> named_inputs(const Arguments& arguments);

/// The name of the input that positional files go to.
const std::string& open_input(const Arguments& arguments, const Model& model);

/// Whether the file is fed as bytes, rather than as an array.
bool is_encoded(const std::string& file);
Tensor read_input(const std::string& file);
std::string read_file(const std::string& file);

}  // namespace whimbrel::cli
