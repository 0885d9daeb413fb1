"""What C and Python add to a run of MobileNetV2 from C++, and what importing Whimbrel costs."""

import argparse
import ctypes
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import whimbrel as wb

# Where a model's weights happen to lie changes its speed by more than an interface does.
LOADS = 15
RUNS = 40
IMPORT = (
    "import numpy, time; t = time.perf_counter(); import whimbrel; print(time.perf_counter() - t)"
)


def median_times(path: Path, native: ctypes.CDLL) -> list[float]:
    """Of C++, C and Python, which take turns."""
    picture = np.random.default_rng(0).standard_normal((1, 3, 224, 224), np.float32)
    native.load(bytes(path), ctypes.c_void_p(picture.ctypes.data))
    model = wb.load(path, threads=1)
    inputs = {model.inputs[0].name: picture}

    def time_python() -> float:
        start = time.perf_counter()
        model.run(inputs)
        return time.perf_counter() - start

    calls: list[Callable[[], float]] = [native.time_cpp, native.time_c, time_python]
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(RUNS):
        for turn in random.sample(range(len(calls)), len(calls)):
            times[turn].append(calls[turn]())
    return list(map(statistics.median, times))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--native", default="build/bench/libwhimbrel_bindings.so")
    arguments = parser.parse_args()
    native = ctypes.CDLL(arguments.native)
    native.time_cpp.restype = native.time_c.restype = ctypes.c_double

    times = np.array([median_times(arguments.model, native) for _ in range(LOADS)])
    _, c, python = np.median(times / times[:, :1], axis=0) - 1
    print(f"C++ {1e3 * np.median(times[:, 0]):.2f} ms, C {c:+.1%}, Python {python:+.1%}")
    imports = [float(subprocess.check_output([sys.executable, "-c", IMPORT])) for _ in range(11)]
    print(f"import whimbrel, after NumPy: {1e3 * statistics.median(imports):.1f} ms")


if __name__ == "__main__":
    main()
