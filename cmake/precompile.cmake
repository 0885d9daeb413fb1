# Halves the time of a first build. For the checks' builds, in which all files have the same flags:
# -DCMAKE_PROJECT_whimbrel_INCLUDE=cmake/precompile.cmake

cmake_language(DEFER CALL target_precompile_headers whimbrel_static PRIVATE
  <algorithm> <chrono> <cmath> <filesystem> <functional> <map> <mutex> <numeric> <ranges> <set>
  <unordered_map> <fmt/core.h> <whimbrel/graph.h>)
