#pragma once

// Timing on a machine that has other work. Models take turns, so that a slow spell falls on all of
// them, and each figure is the best of its rounds.

#include <map>
#include <span>
#include <string>
#include <vector>

#include "tools/runner.h"

namespace whimbrel::tools {

/// Seconds by the names of nodes, without decoding and other work of the host. A workload is
/// short enough to run undisturbed now and then, where a whole model may never.
using NodeTimes = std::map<std::string, double>;
std::vector<NodeTimes> time_nodes(std::span<Runner* const> models, const Feed& sample);

/// The seconds of a whole run of each. Where the calling thread does all the work, time that it
/// loses to other programs does not count.
std::vector<double> time_runs(std::span<Runner* const> models, const Feed& sample,
                              const Options& engine);

double count_flops(Runner& model, const Feed& sample);

}  // namespace whimbrel::tools
