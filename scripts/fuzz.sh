#!/usr/bin/env bash
# Runs fuzzers, one on each processor at a time. `make fuzz` sets up what this needs.
# usage: scripts/fuzz.sh SECONDS [TARGET...]
set -euo pipefail
cd "$(dirname "$0")/.."

seconds=$1
shift
(($#)) || set -- onnx tflite whim npy chain tokenizer picture sound
scripts/build_sanitized.sh whimbrel_fuzz

# What each target has learnt stays here for its next run, beside its log and its findings.
folder=$PWD/build/fuzz
if [[ ! -e $folder/seeded ]]; then
  mkdir -p "$folder/whim"
  .venv/bin/python tests/fuzz/seeds.py "$folder"
  WHIMBREL_SEEDS=$folder/whim build/bin/ops_test --gtest_brief=1 --gtest_filter='*SurvivesSaving*'
  touch "$folder/seeded"
fi

fuzz() {
  if WHIMBREL_FUZZ=$1 build/sanitized/bin/whimbrel_fuzz "$folder/$1" -max_total_time="$seconds" \
    -max_len=20000 -len_control=0 -entropic=0 -timeout=0 -malloc_limit_mb=512 -artifact_prefix="$folder/$1-" \
    2>"$folder/$1.log"; then
    echo "$1: $(tail -n 1 "$folder/$1.log")"
  else
    echo "$1: a finding, in $folder/$1.log" >&2
    return 1
  fi
}
export -f fuzz
export folder seconds UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1
printf '%s\n' "$@" | xargs -P "$(nproc)" -I{} bash -c 'fuzz {}'
