#pragma once

// From the flags to a graph and its inputs.

#include <string>
#include <vector>

#include "commands.h"

namespace whimbrel::cli {

/// The model, with transforms before each input that is given a picture, a sound or a text.
Graph read_graph(const Arguments& arguments);

/// The element type of an input, or u8 if the model has no such input.
DType dtype_of(const Model& model, const std::string& input);

/// The name of the input that positional files go to.
const std::string& open_input(const Arguments& arguments, const Model& model);

/// Whether the file is fed as bytes, rather than as an array.
bool is_encoded(const std::string& file);
Tensor read_input(const std::string& file);
std::string read_file(const std::string& file);

}  // namespace whimbrel::cli
