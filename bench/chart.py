"""Draws the README's chart from the files of `compare.py --json`: every row, by group."""

import argparse
import statistics
from importlib import import_module
from pathlib import Path

from report import read

TICKS = [0.5, 1, 1.5, 2, 3, 5, 10, 20]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("-o", "--output", type=Path, required=True)
    options = parser.parse_args()
    groups: dict[str, list[float]] = {}
    for row in read(options.files).rows:
        if row.is_compared:
            groups.setdefault(row.group, []).append(row.speedup_over_fastest())

    pyplot = import_module("matplotlib.pyplot")
    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "whimbrel"})
    figure, axes = pyplot.subplots(figsize=(8, 3), layout="constrained")
    for position, speedups in enumerate(groups.values()):
        heights = [position + (index % 5 - 2) * 0.07 for index in range(len(speedups))]
        axes.scatter(speedups, heights, s=14, alpha=0.55, color="#2a6f97", linewidths=0)
        mean = statistics.geometric_mean(speedups)
        axes.vlines(mean, position - 0.3, position + 0.3, color="#c1440e")
    axes.axvline(1, color="grey", linewidth=1)
    axes.set_xscale("log")
    axes.minorticks_off()
    axes.set_xticks(TICKS, [f"{tick:g}x" for tick in TICKS])
    axes.set_xlim(
        0.9 * min(min(map(min, groups.values())), 1), 1.1 * max(map(max, groups.values()))
    )
    labels = [f"{name}: {statistics.geometric_mean(all):.2f}x" for name, all in groups.items()]
    axes.set_yticks(range(len(groups)), labels)
    axes.invert_yaxis()
    axes.set_xlabel(
        "Speed over the fastest of ONNX Runtime, OpenVINO and LiteRT; a dot for each row"
    )
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(options.output, metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
