"""Times each family of operators against ONNX Runtime, on seeded shapes that are small and large.

Each case is a graph of one operator, called through Python. Its outputs are checked first.
"""

import argparse
import re
import statistics
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from engines import Feed, Outputs
from family_cases import FAMILIES
from family_graphs import Draw, build
from models import TOLERANCES
from report import BEHIND_BELOW, ratio
from worker import EngineError, Worker


@dataclass(frozen=True)
class Timing:
    family: str
    case: str
    large: bool
    shapes: str
    ours_ms: float
    theirs_ms: float

    @property
    def speedup(self) -> float:
        return self.theirs_ms / self.ours_ms


def agree(ours: Outputs, theirs: Outputs) -> bool:
    for found, expected in zip(ours, theirs, strict=True):
        if (found.shape, found.dtype) != (expected.shape, expected.dtype):
            return False
        difference = found.astype(np.float64) - expected
        if found.dtype.kind == "f":
            tolerance = TOLERANCES["f16" if found.itemsize == 2 else "f32"]
            if not np.linalg.norm(difference) <= tolerance * np.linalg.norm(expected.astype(float)):
                return False
        elif difference.any():
            return False
    return True


def race(workers: list[Worker], path: Path, feed: Feed, flags: argparse.Namespace) -> list[float]:
    """Each engine's best round, in milliseconds."""
    for worker in workers:
        worker.ask("load", path, flags.threads, [feed])
    if not agree(*(worker.ask("outputs", 0) for worker in workers)):
        raise EngineError(f"the engines disagree on {path.stem}")
    rounds = [[worker.ask("time_round", flags.seconds) for worker in workers] for _ in range(3)]
    return [min(times) for times in zip(*rounds, strict=True)]


def measure(workers: list[Worker], folder: Path, flags: argparse.Namespace) -> Iterator[Timing]:
    for family, cases in FAMILIES.items():
        for case, make in cases.items():
            title = f"{family}: {case}"
            for large in (False, True) if re.search(flags.only, title) else ():
                # Seeded by name, so that a case keeps its shapes when others are left out.
                random = np.random.default_rng([flags.seed, large, zlib.crc32(title.encode())])
                model, feed = build(make(Draw(random, large)))
                path = folder / f"{title}, {'large' if large else 'small'}.onnx"
                onnx.save(model, path)
                shapes = " ".join("x".join(map(str, x.shape)) for x in feed.values())
                yield Timing(family, case, large, shapes, *race(workers, path, feed, flags))


def summary(title: str, timings: list[Timing]) -> str:
    means = (
        statistics.geometric_mean(timing.speedup for timing in timings if timing.large == large)
        for large in (False, True)
    )
    behind = sum(timing.speedup < BEHIND_BELOW for timing in timings)
    least = min(timing.speedup for timing in timings)
    return (
        f"| {title} | {len(timings)} | {' | '.join(map(ratio, means))} | {least:.2f}x | {behind} |"
    )


def markdown(timings: list[Timing], every_case: bool) -> Iterator[str]:
    yield "| Family | Cases | Small | Large | Least | Behind |\n| --- |" + " ---: |" * 5
    for family in dict.fromkeys(timing.family for timing in timings):
        yield summary(family, [timing for timing in timings if timing.family == family])
    yield summary("All", timings)
    listed = [timing for timing in timings if every_case or timing.speedup < BEHIND_BELOW]
    if listed:
        yield "\n| Case | Inputs | Whimbrel, us | ONNX Runtime, us | Ratio |"
        yield "| --- | --- |" + " ---: |" * 3
    for timing in listed:
        times = f"{timing.ours_ms * 1000:.1f} | {timing.theirs_ms * 1000:.1f}"
        title = f"{timing.family}: {timing.case}"
        yield f"| {title} | {timing.shapes} | {times} | {timing.speedup:.2f}x |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=0.006, help="of each of three rounds")
    parser.add_argument("--only", default="", help="a pattern to find in 'family: case'")
    parser.add_argument("--cases", action="store_true", help="list all, and not only those behind")
    parser.add_argument("--keep", type=Path, help="a folder to leave the graphs in")
    flags = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Worker("whimbrel")) as ours,
        closing(Worker("onnxruntime")) as theirs,
    ):
        try:
            timings = list(measure([ours, theirs], flags.keep or Path(folder), flags))
        except EngineError as error:
            sys.exit(str(error))
    if not timings:
        parser.error(f"no case matches {flags.only!r}")
    print("\n".join(markdown(timings, flags.cases)))


if __name__ == "__main__":
    main()
