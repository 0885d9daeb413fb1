#!/usr/bin/env bash
# Builds the library, the command line and the Python package with Clang, and tests them.
set -euo pipefail
cd "$(dirname "$0")/.."

cmake -S . -B build/clang -G Ninja --log-level=WARNING -DCMAKE_CXX_COMPILER=clang++-19 \
  -DCMAKE_BUILD_TYPE=MinSizeRel -DCMAKE_PROJECT_whimbrel_INCLUDE=cmake/precompile.cmake \
  -DWHIMBREL_PYTHON=ON -DPython_EXECUTABLE="$PWD/.venv/bin/python"
cmake --build build/clang --parallel "$(nproc)"
build/clang/bin/whimbrel compare examples/demo/shapes.onnx examples/demo/star.jpg
.venv/bin/python -m pytest -q -o pythonpath=build/clang/python \
  tests/python/test_{api,onnx_node_suite,onnx_quantized}.py
