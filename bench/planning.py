"""Measures what a new shape costs: the time to plan it, and the memory after a thousand of them."""

import argparse
import functools
import itertools
import math
import statistics
import timeit
from pathlib import Path
from typing import Any

import numpy as np
import whimbrel as wb
from models import DEFAULT_FOLDER, MODELS
from worker import memory_mib

Shape = tuple[int, ...]


def row(title: str, model: Any, shapes: list[Shape]) -> str:
    """Planning is what the first run of a shape takes more than the second."""
    context, extra, memory = model.context(), [], []
    # The largest comes first, so that any later growth is not that of the working memory.
    for shape in sorted(shapes, key=math.prod, reverse=True):
        feed = {port.name: np.ones(shape, port.dtype) for port in model.inputs}
        first, second = timeit.repeat(functools.partial(context.run, feed), number=1, repeat=2)
        extra.append(first - second)
        memory.append(memory_mib("VmRSS"))
    growth = memory[-1] - memory[99]
    return f"| {title} | {len(extra)} | {statistics.median(extra) * 1000:.2f} | {growth:.1f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=DEFAULT_FOLDER, help="default: %(default)s")
    folder = parser.parse_args().folder
    resnet, minilm = MODELS["resnet50"], MODELS["minilm"]

    print("| Model | Shapes | Median ms to plan one | MiB gained after the first 100 |")
    print("| --- | ---: | ---: | ---: |")
    graph = wb.read(resnet.path(folder))
    graph.inputs[0].type = wb.Type("f32", ("batch", 3, "height", "width"))
    pictures: list[Shape] = [(1, 3, *sides) for sides in itertools.product(range(32, 64), repeat=2)]
    print(row(resnet.title, wb.compile(graph, threads=1), pictures))
    passages: list[Shape] = sorted(itertools.product(range(1, 200), repeat=2), key=math.prod)
    print(row(minilm.title, wb.load(minilm.path(folder), threads=1), passages[:1000]))


if __name__ == "__main__":
    main()
