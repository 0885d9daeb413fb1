"""Builds a manylinux wheel that holds every library that it needs, and their licences.

Run it on Debian or Ubuntu, whose packages say what their licences are. `make wheel` does so.
Further arguments go to `pip wheel`.
"""

import argparse
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from importlib import metadata
from pathlib import Path

ROOT = Path(__file__).parents[1]
# These are all headers, so their code is in Whimbrel's own files.
COMPILED_IN = [
    "libcli11-dev",
    "libflatbuffers-dev",
    "libhwy-dev",
    "libprotozero-dev",
    "libstb-dev",
    "nlohmann-json3-dev",
    "opencl-c-headers",
]
PREFACE = """\
Whimbrel is built on these packages of {system}, whose licences lie beside this file.
The libraries in whimbrel.libs are theirs, changed only in their names and search paths, and may be
replaced by your own builds. `apt-get source NAME=VERSION` gives the source of each.

"""


def run(*command: object) -> str:
    # auditwheel looks for patchelf on the path.
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return subprocess.check_output(
        list(map(str, command)), text=True, env=os.environ | {"PATH": path}
    )


def only(folder: Path, pattern: str = "*") -> Path:
    (path,) = folder.glob(pattern)
    return path


def package_of(library: Path) -> str:
    """auditwheel has put a hash into its name."""
    name = re.sub(r"-[0-9a-f]{8}(?=\.)", "", library.name)
    return run("dpkg-query", "--search", f"/*lib/{os.uname().machine}-linux-gnu/{name}").split(":")[
        0
    ]


def add_licences(unpacked: Path) -> None:
    folder = only(unpacked, "*.dist-info") / "licenses" / "third-party"
    folder.mkdir(parents=True)
    packages = sorted({*COMPILED_IN, *map(package_of, (unpacked / "whimbrel.libs").iterdir())})
    for package in packages:
        text = Path("/usr/share/doc", package, "copyright").read_text()
        (folder / f"{package}.txt").write_text(text)
        # Debian refers to the long licences, and keeps each once.
        for full in Path("/usr/share/common-licenses").iterdir():
            if f"common-licenses/{full.name}" in text:
                shutil.copy(full, folder / f"{full.name}.txt")
    files = {file.name: file for file in metadata.files("nanobind") or []}
    (folder / "nanobind.txt").write_text(files["LICENSE"].read_text())
    (folder / "robin-map.txt").write_text(files["robin_map.h"].read_text().split("*/")[0])
    sources = run(
        "dpkg-query", "--show", "-f", "${Package}: ${source:Package}=${source:Version}\n", *packages
    )
    system = platform.freedesktop_os_release()["PRETTY_NAME"]
    (folder / "README.txt").write_text(PREFACE.format(system=system) + sources)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=ROOT / "dist")
    arguments, for_pip = parser.parse_known_args()
    arguments.output.mkdir(parents=True, exist_ok=True)
    tool = [sys.executable, "-m"]
    with tempfile.TemporaryDirectory() as scratch:
        plain, repaired, unpacked = (
            Path(scratch, name) for name in ("plain", "repaired", "unpacked")
        )
        run(*tool, "pip", "wheel", "--no-deps", "-w", plain, ROOT, *for_pip)
        run(*tool, "auditwheel", "repair", "-w", repaired, only(plain))
        run(*tool, "wheel", "unpack", "-d", unpacked, only(repaired))
        add_licences(only(unpacked))
        run(*tool, "wheel", "pack", "-d", arguments.output, only(unpacked))
        print(arguments.output / only(repaired).name)


if __name__ == "__main__":
    main()
