"""Times one model through C++, Python and the command line, beside ONNX Runtime through Python.

`whimbrel bench` is the C++ caller. The peer of the command is a script that does its job.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import numpy as np
import onnx
from engines import Feed
from families import agree
from report import ratio
from worker import Worker

ROUNDS = 5
SCRIPT = """
import sys, numpy, onnxruntime
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession(sys.argv[1], options)
feed = {session.get_inputs()[0].name: numpy.load(sys.argv[2])}
numpy.save(sys.argv[3], session.run(None, feed)[0])
"""


def seeded_feed(model: Path) -> Feed:
    """For a model with one input of floats. A symbolic axis has an extent of 1."""
    port = onnx.load(model).graph.input[0]
    shape = [dim.dim_value or 1 for dim in port.type.tensor_type.shape.dim]
    return {port.name: np.random.default_rng(0).standard_normal(shape, np.float32)}


def output_of(*command: str | Path) -> bytes:
    quiet = os.environ | {"ORT_DISABLE_TELEMETRY": "1"}
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, env=quiet).stdout


def process_ms(*command: str | Path) -> float:
    start = time.perf_counter()
    output_of(*command)
    return (time.perf_counter() - start) * 1000


def print_row(title: str, ours: Callable[[], float], theirs: Callable[[], float]) -> None:
    rounds = [(ours(), theirs()) for _ in range(ROUNDS)]
    ours_ms, theirs_ms = (min(times) for times in zip(*rounds, strict=True))
    print(f"| {title} | {ours_ms:.3f} | {theirs_ms:.3f} | {ratio(theirs_ms / ours_ms)} |")


def compare(model: Path, program: Path, folder: Path, ours: Worker, theirs: Worker) -> None:
    feed = seeded_feed(model)
    array, results, expected = folder / "input.npy", folder / "results", folder / "expected.npy"
    np.save(array, next(iter(feed.values())))
    for worker in (ours, theirs):
        worker.ask("load", model, 1, [feed])
    command = (program, "run", model, array, "--threads", "1", "-o", results)
    script = (sys.executable, "-c", SCRIPT, model, array, expected)
    output_of(*command)
    output_of(*script)
    written = [np.load(path) for path in results.rglob("*.npy")]
    if not all(agree(found, [np.load(expected)]) for found in (written, ours.ask("outputs", 0))):
        sys.exit(f"the engines disagree on {model}")

    def in_cpp() -> float:
        report = output_of(program, "bench", model, array, "--threads=1", "--runs=50", "--json")
        return float(json.loads(report)["median_ms"])

    def in_python(worker: Worker) -> Callable[[], float]:
        return lambda: worker.ask("time_round", 0.2)

    print("| Interface | Whimbrel, ms | ONNX Runtime, ms | Ratio |\n| --- |" + " ---: |" * 3)
    print_row("C++, a call", in_cpp, in_python(theirs))
    print_row("Python, a call", in_python(ours), in_python(theirs))
    print_row("Command line, a process", lambda: process_ms(*command), lambda: process_ms(*script))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="an ONNX file with one input and one output")
    parser.add_argument("--program", type=Path, default=Path("build/bin/whimbrel"))
    flags = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Worker("whimbrel")) as ours,
        closing(Worker("onnxruntime")) as theirs,
    ):
        compare(flags.model, flags.program, Path(folder), ours, theirs)


if __name__ == "__main__":
    main()
