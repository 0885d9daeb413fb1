#!/usr/bin/env bash
# Checks all code. `make lint` sets up what this needs.
set -euo pipefail
cd "$(dirname "$0")/.."

sources() { find bench cli examples include python src tests -name "$1" -print0; }

{ sources '*.h'; sources '*.cpp'; } | xargs -0 clang-format-19 --dry-run --Werror
.venv/bin/ruff format --check .
.venv/bin/ruff check .
.venv/bin/mypy
# The compile commands are GCC's, and may have flags that Clang lacks. Clang also warns of
# deprecations inside GCC 12's own library.
mkdir -p build/lint
sed 's/ -fsched-pressure//' build/compile_commands.json >build/lint/compile_commands.json

# A file that passed is checked again once the build has had to compile it anew.
tidy() {
  local passed=build/lint/${1//\//-}.passed object
  object=build/$(grep -om1 -- "-o [^ ]* -c $PWD/$1\"" build/compile_commands.json | cut -d' ' -f2)
  [[ -f $object && $passed -nt $object && $passed -nt $1 && $passed -nt .clang-tidy ]] && return
  clang-tidy-19 -p build/lint --quiet --extra-arg=-Wno-unknown-warning-option \
    --extra-arg=-Wno-ignored-optimization-argument --extra-arg=-Wno-deprecated-declarations \
    --extra-arg=-fno-caret-diagnostics "$1" && touch "$passed"
}
export -f tidy
sources '*.cpp' | xargs -0 -n 1 -P "$(nproc)" bash -c 'tidy "$0"'
