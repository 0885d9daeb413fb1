#pragma once

#include <string>
#include <vector>

namespace whimbrel::test {

/// "cpu:sse4", "cpu:avx2" and so on: each instruction set that this machine runs.
std::vector<std::string> cpu_backends();

}  // namespace whimbrel::test
