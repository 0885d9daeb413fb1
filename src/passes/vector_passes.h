#pragma once

// Rewrites that put a back end's reductions and products into the forms that vector kernels take.

#include <cstdint>
#include <string>

#include "whimbrel/graph.h"

namespace whimbrel {

/// Makes a Reduce of f32 over axes that are not neighbours into one for each run of those that are.
void split_reductions(Graph& graph, const std::string& backend);

/// Makes a MatMul of a sum of products along the last axis, unless that is below `shortest`.
void use_dot_products(Graph& graph, const std::string& backend, int64_t shortest);

/// Multiplies a matrix by columns, where a few rows were multiplied by that matrix transposed.
void turn_vector_products(Graph& graph, const std::string& backend);

}  // namespace whimbrel
