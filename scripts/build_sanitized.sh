#!/usr/bin/env bash
# Builds these targets in build/sanitized, under AddressSanitizer and UBSan.
set -euo pipefail
cd "$(dirname "$0")/.."

export CCACHE_SLOPPINESS=pch_defines,time_macros
cmake -S . -B build/sanitized -G Ninja --log-level=WARNING -DCMAKE_CXX_COMPILER=clang++-19 \
  -DCMAKE_CXX_COMPILER_LAUNCHER=ccache -DCMAKE_BUILD_TYPE=None -DBUILD_SHARED_LIBS=OFF \
  -DWHIMBREL_SANITIZE=ON -DWHIMBREL_TESTS=ON -DWHIMBREL_OPENCL=OFF -DWHIMBREL_CLI=OFF \
  -DWHIMBREL_INSTALL=OFF
cmake --build build/sanitized --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" --target "$@"
