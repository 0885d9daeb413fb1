#!/usr/bin/env bash
# Runs Whimbrel on CPUs that this machine is not. `make test` builds what this needs.
set -euo pipefail
cd "$(dirname "$0")/.."

if [[ $(uname -m) != x86_64 ]]; then
  echo "The emulated tests run on x86-64 hosts only."
  exit
fi

# Without the features that qemu lacks and would warn about.
for cpu in Nehalem Haswell,-pcid,-x2apic,-tsc-deadline,-hle,-invpcid,-rtm; do
  answer=$(qemu-x86_64 -cpu "$cpu" build/bin/whimbrel run examples/demo/shapes.onnx \
    examples/demo/star.jpg --labels examples/demo/labels.txt --top 1 | tail -n 1)
  echo "${cpu%%,*}:$answer"
  [[ $answer =~ (9[0-9]|100)\.[0-9]%\ +star$ ]] || exit 1
done

cross=build/aarch64
scripts/aarch64_sysroot.sh $cross/sysroot
cmake -S . -B $cross -G Ninja --log-level=WARNING --toolchain "$PWD/cmake/aarch64-linux-gnu.cmake" \
  -DCMAKE_BUILD_TYPE=MinSizeRel -DCMAKE_PROJECT_whimbrel_INCLUDE=cmake/precompile.cmake \
  -DWHIMBREL_TESTS=ON
cmake --build $cross --parallel "$(nproc)" --target whimbrel_cli ops_test
.venv/bin/python -m pytest -q -m arm tests/python/test_arm.py

# Emulation is slow, so each core takes a share of the tests.
test_kernels() {
  seq 0 $(($(nproc) - 1)) | xargs -P 0 -I {} env GTEST_TOTAL_SHARDS="$(nproc)" GTEST_SHARD_INDEX={} \
    qemu-aarch64 -cpu "$1" -L $cross/sysroot $cross/bin/ops_test --gtest_brief=1 --gtest_filter="$2"
}
test_kernels cortex-a53 'Kernels/*:Integers/*'
test_kernels cortex-a76 'Integers/*'
