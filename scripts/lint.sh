#!/usr/bin/env bash
# Checks all code. `make lint` sets up what this needs.
set -euo pipefail
cd "$(dirname "$0")/.."

sources() { find bench cli examples include python src tests -name "$1" -print0; }

{ sources '*.h'; sources '*.cpp'; } | xargs -0 clang-format-19 --dry-run --Werror
.venv/bin/ruff format --check .
.venv/bin/ruff check .
.venv/bin/mypy
sources '*.cpp' | xargs -0 .venv/bin/python scripts/tidy.py
