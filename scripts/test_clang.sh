#!/usr/bin/env bash
# Builds everything with Clang, and runs the command line and the runtime's tests under
# ThreadSanitizer. Only Clang's allows threads after a fork.
set -euo pipefail
cd "$(dirname "$0")/.."

# Highway turns its assertions on under a sanitizer, and they need its library. The tests replace
# operator new, which only the sanitizer's shared library allows.
sanitizer=$(clang++-19 -print-file-name="libclang_rt.tsan-$(uname -m).so")
cmake -S . -B build/clang -G Ninja --log-level=WARNING -DCMAKE_CXX_COMPILER=clang++-19 \
  -DCMAKE_BUILD_TYPE=None -DCMAKE_CXX_STANDARD_LIBRARIES=-lhwy \
  -DCMAKE_CXX_FLAGS="-O1 -fsanitize=thread" \
  -DCMAKE_EXE_LINKER_FLAGS="-shared-libsan -Wl,-rpath,${sanitizer%/*}" \
  -DCMAKE_PROJECT_whimbrel_INCLUDE=cmake/precompile.cmake -DWHIMBREL_TESTS=ON
cmake --build build/clang --parallel "$(nproc)" --target whimbrel_cli runtime_test
export TSAN_OPTIONS="die_after_fork=0 halt_on_error=1"
build/clang/bin/whimbrel compare examples/demo/shapes.onnx examples/demo/star.jpg --threads 3
build/clang/bin/runtime_test --gtest_brief=1
