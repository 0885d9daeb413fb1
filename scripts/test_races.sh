#!/usr/bin/env bash
# Runs the runtime's tests under ThreadSanitizer. Only Clang's allows threads after a fork.
set -euo pipefail
cd "$(dirname "$0")/.."

# Highway turns its assertions on under a sanitizer, and they need its library. The tests replace
# operator new, which only the sanitizer's shared library allows.
sanitizer=$(clang++-19 -print-file-name="libclang_rt.tsan-$(uname -m).so")
cmake -S . -B build/races -G Ninja --log-level=WARNING -DCMAKE_CXX_COMPILER=clang++-19 \
  -DCMAKE_BUILD_TYPE=None -DCMAKE_CXX_STANDARD_LIBRARIES=-lhwy \
  -DCMAKE_CXX_FLAGS="-O1 -fsanitize=thread" \
  -DCMAKE_EXE_LINKER_FLAGS="-shared-libsan -Wl,-rpath,${sanitizer%/*}" \
  -DCMAKE_PROJECT_whimbrel_INCLUDE=cmake/precompile.cmake -DWHIMBREL_TESTS=ON -DWHIMBREL_CLI=OFF \
  -DWHIMBREL_{VISION,AUDIO,TEXT,OPENCL}=OFF
cmake --build build/races --parallel "$(nproc)" --target runtime_test
TSAN_OPTIONS="die_after_fork=0 halt_on_error=1" build/races/bin/runtime_test --gtest_brief=1
