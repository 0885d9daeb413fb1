#pragma once

// What the commands that make up inputs share.

#include <functional>
#include <vector>

#include "commands.h"

namespace whimbrel::cli {

/// The inputs that the flags give, and made-up ones for the rest. They refer to both arguments.
std::vector<NamedInput> timing_inputs(const Arguments& arguments, const Model& model);

double seconds_of(const std::function<void()>& work);

/// Repeats `work` as often as --runs asks, and gives the seconds that each run took.
std::vector<double> repeat(const Arguments& arguments, const std::function<void()>& work);

/// The sample that this fraction of the others are below.
double quantile(std::vector<double> samples, double fraction);

}  // namespace whimbrel::cli
