"""What surrounds a run: loading, memory, two contexts, CPU time at a slow pace, denormals."""

import argparse
import os
import statistics
import struct
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import whimbrel as wb
from engines import ENGINES, ONNX_ENGINES, TITLES, Feed, Outputs, Run
from models import DEFAULT_FOLDER, TOLERANCES, model_list
from reference import relative_error
from report import print_row
from samples import feeds_of, sample_for
from worker import Worker, rate_of

TFLITE_MODELS = ["mobilenet_v2_224_int8_ptq", "mobilenet_v1_025_224_f32", "blazeface_short_f16"]
FRAME_SECONDS = 0.1


@dataclass(frozen=True)
class Case:
    title: str
    path: Path
    feed: Feed
    is_quantized: bool
    engines: list[str]  # the first gives the expected answer


def cases(options: argparse.Namespace) -> Iterator[Case]:
    for model in options.models:
        feed = feeds_of(model, options.folder)[0]
        engines = [engine for engine in ONNX_ENGINES if engine != "whimbrel"]
        yield Case(model.title, model.path(options.folder), feed, model.precision != "f32", engines)


def tflite_cases() -> Iterator[Case]:
    corpus = os.environ.get("WHIMBREL_CORPUS")
    for name in TFLITE_MODELS if corpus else []:
        path = Path(str(corpus), "tflite", f"{name}.tflite")
        photo = Path(str(corpus), "images", "photos", "dog-human.jpg")
        feed = {port.name: sample_for(port, photo) for port in wb.load(path).inputs}
        yield Case(path.name, path, feed, "int8" in name, ["litert"])


def loading_ms(engine: str, path: Path, feed: Feed) -> tuple[float, Outputs]:
    """From the file to the first result in a new process, less one warm run; and that result."""
    with closing(Worker(engine)) as worker:
        first = worker.ask("load", path, 1, [feed])
        return first - worker.ask("time_round", 0), worker.ask("outputs", 0)


def loading(options: argparse.Namespace) -> None:
    print(
        f"Loading, ms: one thread, a warm page cache, the median of {options.rounds} processes.\n"
    )
    print_row("Model", "Fastest peer", "Its time", "Whimbrel", "Share", "From .whim", "Share")
    print_row("---", "---", *5 * ["---:"])
    for case in [*cases(options), *tflite_cases()]:
        with tempfile.TemporaryDirectory() as folder:
            saved = Path(folder, "model.whim")
            wb.load(case.path).save(saved)
            sides = [(engine, case.path) for engine in [*case.engines, "whimbrel"]]
            sides.append(("whimbrel", saved))
            rounds = [
                [loading_ms(*side, case.feed) for side in sides] for _ in range(options.rounds)
            ]
        tolerance = TOLERANCES["int8" if case.is_quantized else "f32"]
        if not all(relative_error(got, rounds[0][0][1]) <= tolerance for _, got in rounds[0][-2:]):
            sys.exit(f"{case.title}: the engines disagree")
        *peers, source, packed = (
            statistics.median(ms for ms, _ in side) for side in zip(*rounds, strict=True)
        )
        best, peer = min(zip(peers, case.engines, strict=True))
        figures = [
            f"{best:.1f}",
            f"{source:.1f}",
            f"{source / best:.2f}",
            f"{packed:.1f}",
            f"{packed / best:.2f}",
        ]
        print_row(case.title, TITLES[peer], *figures)


def memory(options: argparse.Namespace) -> None:
    print("Peak memory above the idle engine while loading and running on one thread, MiB.")
    print("The allowance is 1.3 times the packed weights, and the arena.\n")
    print_row("Model", "Peak", "Weights", "Arena", "Share of the allowance")
    print_row("---", *4 * ["---:"])
    for case in cases(options):
        model = wb.load(case.path, threads=1)
        context = model.context()
        context.run(case.feed)
        with tempfile.TemporaryDirectory() as folder:
            saved = Path(folder, "model.whim")
            model.save(saved)
            with saved.open("rb") as file:
                *_, plain, _, packed = struct.unpack("<7Q", file.read(56))  # see docs/format.md
        weights = max(plain, packed) / 2**20  # an embedding table is used as it is
        with closing(Worker("whimbrel")) as worker:
            worker.ask("load", case.path, 1, [case.feed])
            peak = worker.ask("peak_mib")
        arena = context.working_bytes / 2**20
        share = peak / (1.3 * weights + arena)
        print_row(case.title, *(f"{x:.0f}" for x in (peak, weights, arena)), f"{share:.0%}")


def runs_per_second(contexts: list[wb.Context], feed: Feed, seconds: float) -> float:
    with ThreadPoolExecutor(len(contexts)) as pool:
        return sum(pool.map(lambda one: rate_of(lambda: one.run(feed), seconds), contexts))


def rate_of_processes(workers: list[Worker]) -> float:
    with ThreadPoolExecutor(len(workers)) as pool:
        return sum(pool.map(lambda worker: float(worker.ask("rate", 0.3)), workers))


def concurrency(options: argparse.Namespace) -> None:
    print(f"Runs a second on single-threaded contexts: the median of {options.rounds} rounds.")
    print("Two processes share nothing but the machine, and so show what it allows.\n")
    print_row("Model", "One context", "Two", "Ratio", "Ratio of two processes")
    print_row("---", *4 * ["---:"])
    for case in cases(options):
        model = wb.load(case.path, threads=1)
        both = [model.context(), model.context()]
        runs_per_second(both, case.feed, 0.05)
        with closing(Worker("whimbrel")) as first, closing(Worker("whimbrel")) as second:
            for worker in first, second:
                worker.ask("load", case.path, 1, [case.feed])
            rounds = [
                [runs_per_second(both[:n], case.feed, 0.3) for n in (1, 2)]
                + [rate_of_processes([first, second][:n]) for n in (1, 2)]
                for _ in range(options.rounds)
            ]
        one, two, alone, apart = map(statistics.median, zip(*rounds, strict=True))
        print_row(
            case.title, f"{one:.1f}", f"{two:.1f}", f"{two / one:.2f}", f"{apart / alone:.2f}"
        )


def cpu_ms_per_frame(run: Run, feed: Feed, period: float) -> float:
    """Of all the process's threads, the pauses included.

    The system counts a busy thread's time in ticks of several ms, so this takes many of them.
    """
    run(feed)
    frames, start, used = 0, time.perf_counter(), time.process_time()
    while frames < 10 or time.perf_counter() < start + 0.3:
        run(feed)
        frames += 1
        if period > 0:
            time.sleep(max(start + frames * period - time.perf_counter(), 0))
    return (time.process_time() - used) / frames * 1000


def pace(options: argparse.Namespace) -> None:
    print("CPU time for each frame, ms. The work is what the same threads use without pauses.")
    print("One thread never waits, so its ratio is the cost of caches that have gone cold.\n")
    print_row("Model", "Threads", "Work", "At ten frames a second", "Ratio", "ONNX Runtime's ratio")
    print_row("---", *5 * ["---:"])

    def measure(engine: str, case: Case, threads: int) -> list[float]:
        run = ENGINES[engine]().load(case.path, threads, case.feed)
        return [cpu_ms_per_frame(run, case.feed, period) for period in (0, FRAME_SECONDS)]

    for case in cases(options):
        for threads in 1, 2:
            work, paced = measure("whimbrel", case, threads)
            peer_work, peer_paced = measure("onnxruntime", case, threads)
            figures = work, paced, paced / work, peer_paced / peer_work
            print_row(case.title, str(threads), *(f"{x:.2f}" for x in figures))


def denormals(options: argparse.Namespace) -> None:
    print("A 3 x 3 convolution of 64 channels over 56 x 56, in runs a second on one thread.\n")
    print_row("Usual weights", "Denormal weights", "Ratio")
    print_row(*3 * ["---:"])
    random = np.random.default_rng(0)
    x, weights = (
        random.standard_normal(shape, np.float32) for shape in [(1, 64, 56, 56), (64, 64, 3, 3)]
    )
    contexts = [
        wb.compile_workload(
            wb.ops.Conv, [wb.Type("f32", x.shape), weights * scale], threads=1
        ).context()
        for scale in (1, 1e-40)
    ]
    rounds = [
        [runs_per_second([one], {"input0": x}, 0.1) for one in contexts]
        for _ in range(options.rounds)
    ]
    usual, tiny = map(statistics.median, zip(*rounds, strict=True))
    print_row(f"{usual:.0f}", f"{tiny:.0f}", f"{tiny / usual:.2f}")


def main() -> None:
    parts = {part.__name__: part for part in (loading, memory, concurrency, pace, denormals)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, help="one of the tables")
    parser.add_argument("--folder", type=Path, default=DEFAULT_FOLDER)
    parser.add_argument("--models", type=model_list, default="main", help="names or suites")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    for name, part in parts.items():
        if options.only in (None, name):
            part(options)
            print()


if __name__ == "__main__":
    main()
