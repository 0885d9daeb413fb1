"""The benchmark's results. As a script, it joins files of `compare.py --json` into one report."""

import argparse
import dataclasses
import json
import statistics
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from engines import PEERS, TITLES
from models import MODELS

BEHIND_BELOW = 0.95


@dataclass(frozen=True)
class Measurement:
    round_ms: list[float]  # the median run of each round
    first_result_ms: float
    peak_mib: float
    relative_error: float

    @property
    def median_ms(self) -> float:
        return statistics.median(self.round_ms)


@dataclass(frozen=True)
class Row:
    model: str
    threads: int
    batch: int
    tokens: int | None
    precision: str  # that was asked for
    seeded: bool
    floor_ms: float | None
    untuned_share: float | None  # of Whimbrel's time, in reference kernels
    engines: dict[str, Measurement]

    def speedup_over(self, peer: str) -> float:
        """Compared round by round, because a machine drifts less within a round than between."""
        rounds = zip(self.engines[peer].round_ms, self.engines["whimbrel"].round_ms, strict=True)
        return statistics.median(theirs / ours for theirs, ours in rounds)

    def speedup_over_fastest(self) -> float:
        return min(self.speedup_over(peer) for peer in self.engines if peer in PEERS)

    @property
    def is_compared(self) -> bool:
        return "whimbrel" in self.engines and any(peer in self.engines for peer in PEERS)

    @property
    def group(self) -> str:
        return MODELS[self.model].group if self.precision == "f32" else self.precision

    @property
    def title(self) -> str:
        model = MODELS[self.model]
        parts = [
            model.title,
            *[f"{self.tokens} tokens"] * bool(self.tokens),
            *[f"batch {self.batch}"] * (self.batch > 1),
        ]
        return ", ".join(parts) + " (seeded weights)" * self.seeded + " †" * model.is_held_out


@dataclass(frozen=True)
class Report:
    cpu: str
    versions: dict[str, str]
    method: str
    rows: list[Row]


Columns = dict[str, Callable[[Row], str]]


def ratio(speedup: float) -> str:
    return f"{speedup:.2f}x" + (" (behind)" if speedup < BEHIND_BELOW else "")


def line(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def print_row(*cells: str) -> None:
    print(line(*cells), flush=True)


def table(head: list[str], body: list[list[str]]) -> str:
    return "\n".join(line(*cells) for cells in [head, ["---"] + ["---:"] * (len(head) - 1), *body])


def each_engine(rows: list[Row], unit: str, field: str, form: str) -> Columns:
    def column(engine: str) -> Callable[[Row], str]:
        return lambda row: (
            format(getattr(row.engines[engine], field), form) if engine in row.engines else "-"
        )

    present = [engine for engine in TITLES if any(engine in row.engines for row in rows)]
    return {f"{TITLES[engine]}{unit}": column(engine) for engine in present}


def speed_columns(rows: list[Row]) -> Columns:
    columns = each_engine(rows, "", "median_ms", ".4g")
    columns["Ratio"] = lambda row: ratio(row.speedup_over_fastest()) if row.is_compared else "-"
    if all(row.untuned_share is not None for row in rows):
        columns["In reference kernels"] = lambda row: f"{row.untuned_share:.1%}"
    if all(row.floor_ms and "whimbrel" in row.engines for row in rows):
        columns["Share of the limit"] = lambda row: (
            f"{(row.floor_ms or 0) / row.engines['whimbrel'].median_ms:.0%}"
        )
    if all(row.precision != "f32" for row in rows):
        columns |= each_engine(rows, "'s error", "relative_error", ".1e")
    return columns


def by_case(rows: list[Row], columns: Columns) -> str:
    """A line for each case, whose cells give the thread counts in turn."""
    cases: dict[str, list[Row]] = {}
    for row in rows:
        cases.setdefault(row.title, []).append(row)
    threads = " / ".join(dict.fromkeys(str(row.threads) for row in rows))
    body = [
        [title, *(" / ".join(map(cell, same)) for cell in columns.values())]
        for title, same in cases.items()
    ]
    return table([f"Threads: {threads}", *columns], body)


def mean_speedup(rows: list[Row]) -> str:
    speedups = [row.speedup_over_fastest() for row in rows if row.is_compared]
    return ratio(statistics.geometric_mean(speedups)) if speedups else "-"


def summary(groups: dict[str, list[Row]]) -> str:
    parts: dict[str, Callable[[Row], bool]] = {
        "All rows": lambda row: True,
        "Batch 1": lambda row: row.batch == 1,
        "Held out (†)": lambda row: MODELS[row.model].is_held_out,
        "Under 0.1 ms": lambda row: is_tiny(row),
        "The others": lambda row: not is_tiny(row),
    }
    everything = {**groups, "All of these": [row for rows in groups.values() for row in rows]}
    body = [
        [name, *(mean_speedup(list(filter(part, rows))) for part in parts.values())]
        for name, rows in everything.items()
    ]
    return table(["Geometric mean against the fastest peer", *parts], body)


def is_tiny(row: Row) -> bool:
    return any(measurement.median_ms < 0.1 for measurement in row.engines.values())


def markdown(report: Report) -> str:
    versions = ", ".join(f"{TITLES[name]} {version}" for name, version in report.versions.items())
    groups: dict[str, list[Row]] = {}
    for row in report.rows:
        groups.setdefault(row.group, []).append(row)
    sections = [f"{report.cpu}; {versions}.\n{report.method}", summary(groups)]
    for name, rows in groups.items():
        sections += [f"### {name}, in ms", by_case(rows, speed_columns(rows))]
    plain = [row for row in report.rows if (row.threads, row.precision) == (1, "f32")]
    memory = by_case(plain, each_engine(plain, "", "peak_mib", ".0f"))
    return "\n\n".join([*sections, "### Peak memory above the idle engine, in MiB", memory])


def read(paths: list[Path]) -> Report:
    files = [json.loads(path.read_text(encoding="utf-8")) for path in paths]
    rows = [
        Row(**row | {"engines": {name: Measurement(**one) for name, one in row["engines"].items()}})
        for file in files
        for row in file["rows"]
    ]
    return dataclasses.replace(Report(**files[0]), rows=rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+")
    print(markdown(read(parser.parse_args().files)))
