#!/usr/bin/env bash
# Installs what is missing for each part that is named, on Debian 12 or Ubuntu 24.04.
# usage: scripts/setup.sh build|develop|emulate|lint|clang|ray|bench ...
set -euo pipefail
cd "$(dirname "$0")/.."

system_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "There is no apt here. Going on as if the like of these were installed: $*" >&2
    return
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    if [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null) != installed* ]]; then
      missing+=("$package")
    fi
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || as_root=(sudo)
  echo "Installing ${missing[*]}"
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq -y --no-install-recommends "${missing[@]}"
}

# The copy of the requirements marks an installation that finished.
environment() {
  local folder=$1 requirements=$2
  cmp -s "$requirements" "$folder/requirements.txt" && return
  system_packages python3-dev python3-venv
  python3 -m venv "$folder"
  echo "Installing $requirements into $folder"
  "$folder/bin/python" -m pip install -q --disable-pip-version-check -r "$requirements"
  cp "$requirements" "$folder/requirements.txt"
}

for part in "$@"; do
  case $part in
    build)
      mapfile -t libraries < <(grep -v '^#' scripts/libraries.txt)
      system_packages g++ cmake ninja-build pkgconf flatbuffers-compiler "${libraries[@]}"
      ;;
    develop)
      system_packages ccache git graphviz libgmock-dev libgtest-dev ocl-icd-libopencl1 pocl-opencl-icd
      environment .venv scripts/requirements.txt
      ;;
    emulate) [[ $(uname -m) != x86_64 ]] || system_packages qemu-user g++-aarch64-linux-gnu ;;
    lint) system_packages clang-format-19 clang-tidy-19 ;;
    clang) system_packages clang-19 libclang-rt-19-dev lld llvm-19 ;;
    ray) system_packages iproute2 ;;
    bench) environment .venv-bench bench/requirements.txt ;;
    *)
      echo "$0: there is no part \"$part\"" >&2
      exit 2
      ;;
  esac
done
