#pragma once

// Rewrites that a back end may run over the nodes that are placed on it.

#include <functional>
#include <string>

#include "whimbrel/graph.h"

namespace whimbrel {

/// Makes f32 and 8-bit convolutions and pools channels-last, and moves the Transposes that this
/// needs through the operators between them until they cancel. A Softmax is turned to work on the
/// last axis.
void use_channels_last(Graph& graph, const std::string& backend);

/// Makes one convolution of those that read the same input and together fill at most `lanes`.
void merge_narrow_convs(Graph& graph, const std::string& backend, int64_t lanes);

/// Makes one Transpose of two that have only views between them.
void join_transposes(Graph& graph, const std::string& backend);

/// Whether the back end would run a fused operator with these inputs.
using AcceptsFusion = std::function<bool(const Op&, const Inputs&, const Type& result)>;

/// Merges elementwise operators that feed only one another into one Formula.
void fuse_chains(Graph& graph, const std::string& backend, const AcceptsFusion& accepts);

/// Merges a Conv or MatMul and the elementwise operators that it alone feeds into a WithEpilogue.
void fuse_epilogues(Graph& graph, const std::string& backend, const AcceptsFusion& accepts);
/// The same for each Interpolate whose scales or sizes are constant.
void fuse_into_resizes(Graph& graph, const std::string& backend, const AcceptsFusion& accepts);

}  // namespace whimbrel
