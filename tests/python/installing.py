"""Copies of the sources, and builds of them outside the checkout."""

import os
import shutil
import subprocess

from small_models import DEMO, ROOT

CLASSIFY = [DEMO / "shapes.onnx", "decode | resize 64 64 | to_tensor", DEMO / "star.jpg"]
STAR = DEMO.joinpath("labels.txt").read_text().split("\n").index("star")


def run(folder, *command, succeeds=True, **variables):
    """Builds below `folder` find the compiler's results for the checkout in ccache, provided that
    they too lie in a folder `build` beside `src`."""
    settings = {
        "CCACHE_BASEDIR": folder,
        "CCACHE_NOHASHDIR": 1,
        "CMAKE_CXX_COMPILER_LAUNCHER": "ccache",
        "CMAKE_GENERATOR": "Ninja",
        "CXX": "c++",
        "PYTHONPATH": "",
        "TMPDIR": folder,
    }
    environment = {"CMAKE_BUILD_PARALLEL_LEVEL": os.cpu_count()} | os.environ | settings | variables
    done = subprocess.run(
        list(map(str, command)),
        cwd=folder,
        env={name: str(value) for name, value in environment.items()},
        capture_output=True,
        text=True,
    )
    assert (done.returncode == 0) == succeeds, done.stdout[-4000:] + done.stderr[-4000:]
    return done.stdout if succeeds else done.stdout + done.stderr


def copy_sources(folder):
    """As a fresh clone would have them, with the changes that are not yet committed."""
    tree = folder / "whimbrel"
    names = run(folder, "git", "-C", ROOT, "ls-files", "-co", "--exclude-standard").splitlines()
    for name in filter(lambda name: (ROOT / name).is_file(), names):
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, tree / name)
    return tree


def build(folder, source, output, *settings):
    run(folder, "cmake", "-S", source, "-B", output, *settings)
    run(folder, "cmake", "--build", output)
    return folder / output
