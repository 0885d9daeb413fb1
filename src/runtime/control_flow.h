#pragma once

// Runs the steps that hold programs of their own: If and Loop.

#include <span>

#include "runtime/frame.h"

namespace whimbrel {

/// Compiles the subgraphs of the step's operator into its branches, and lets go of them.
void compile_control_flow(Step& step, Backends backends);

/// `frames` has one for each of the step's branches. `arguments` may be changed.
void run_control_flow(const Step& step, std::span<Frame> frames, std::span<Datum> arguments,
                      Workspace& workspace, std::span<Datum> results);

}  // namespace whimbrel
