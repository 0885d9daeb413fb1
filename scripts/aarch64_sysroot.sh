#!/usr/bin/env bash
# Unpacks the arm64 libraries that Whimbrel and its tests need into FOLDER. Installing them instead
# would need root, and could replace the host's own.
# usage: scripts/aarch64_sysroot.sh FOLDER
set -euo pipefail

sysroot=$(realpath -m "$1")
mapfile -t packages < <(grep -v '^#' "$(dirname "$0")/libraries.txt")
packages+=(libgmock-dev libgtest-dev)
[[ $(cat "$sysroot/packages" 2>/dev/null) == "${packages[*]}" ]] && exit

state=$(mktemp -d)
trap 'rm -rf "$state"' EXIT
chmod 755 "$state"
mkdir -p "$state"/{lists,archives}/partial "$state/sources"
touch "$state/status"
for list in /etc/apt/sources.list /etc/apt/sources.list.d/*; do
  [[ -r $list ]] || continue
  # Ubuntu keeps other architectures in an archive of their own.
  sed -E 's#//[a-z0-9.-]*(archive|security)\.([a-z.]+)/ubuntu#//ports.\2/ubuntu-ports#' "$list" \
    >"$state/sources/${list##*/}"
done
apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Debug::NoLocking=1
  -o Dir::State="$state" -o Dir::State::status="$state/status" -o Dir::Cache="$state"
  -o Dir::Etc::SourceList=/dev/null -o Dir::Etc::SourceParts="$state/sources")
"${apt[@]}" update
"${apt[@]}" install -y --download-only --no-install-recommends "${packages[@]}"

# The cross-compiler has the C library's headers, and they do not mix with those of another release.
rm -f "$state"/archives/{libc6-dev,linux-libc-dev}_*.deb
mkdir -p "$sysroot/usr/lib"
ln -sfn usr/lib "$sysroot/lib"
for archive in "$state"/archives/*.deb; do
  dpkg-deb --fsys-tarfile "$archive" | tar -x --keep-directory-symlink -C "$sysroot"
done
find "$sysroot" -lname '/*' | while read -r link; do
  ln -sfnr "$sysroot$(readlink "$link")" "$link"
done
echo "${packages[*]}" >"$sysroot/packages"
