"""The benchmark's results, and their form as Markdown tables."""

import statistics
from collections.abc import Callable
from dataclasses import dataclass

from engines import TITLES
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
    seeded: bool
    multiply_adds: int
    weight_bytes: int
    floor_ms: float | None
    untuned_share: float | None  # of Whimbrel's time, in reference kernels
    engines: dict[str, Measurement]

    def speedup_over(self, peer: str) -> float:
        """Compared round by round, because a machine drifts less within a round than between."""
        rounds = zip(self.engines[peer].round_ms, self.engines["whimbrel"].round_ms, strict=True)
        return statistics.median(theirs / ours for theirs, ours in rounds)

    def speedup_over_fastest(self) -> float:
        return min(self.speedup_over(peer) for peer in self.engines if peer != "whimbrel")

    def share_of_limit(self, engine: str) -> float:
        assert self.floor_ms is not None
        return self.floor_ms / self.engines[engine].median_ms


@dataclass(frozen=True)
class Report:
    cpu: str
    versions: dict[str, str]
    method: str
    rows: list[Row]


Columns = dict[str, Callable[[Row], str]]


def ratio(speedup: float) -> str:
    return f"{speedup:.2f}x" + (" (behind)" if speedup < BEHIND_BELOW else "")


def each_engine(engines: list[str], heading: str, field: str, decimals: int) -> Columns:
    def column(engine: str) -> Callable[[Row], str]:
        return lambda row: f"{getattr(row.engines[engine], field):.{decimals}f}"

    return {f"{TITLES[engine]}, {heading}": column(engine) for engine in engines}


def speed_columns(engines: list[str], with_limit: bool) -> Columns:
    columns = each_engine(engines, "ms", "median_ms", 3)
    if "whimbrel" in engines and "onnxruntime" in engines:
        columns["Against ONNX Runtime"] = lambda row: ratio(row.speedup_over("onnxruntime"))
    if "whimbrel" in engines and set(engines) - {"whimbrel", "onnxruntime"}:
        columns["Against the fastest peer"] = lambda row: ratio(row.speedup_over_fastest())
    if "whimbrel" in engines:
        columns["In reference kernels"] = lambda row: f"{row.untuned_share:.1%}"
    if with_limit:
        subject = "whimbrel" if "whimbrel" in engines else engines[0]
        heading = f"{TITLES[subject]}, share of the limit"
        columns[heading] = lambda row: f"{row.share_of_limit(subject):.0%}"
    return columns


def table(rows: list[Row], figures: Columns) -> str:
    columns: Columns = {
        "Model": lambda row: MODELS[row.model].title + (" (seeded weights)" if row.seeded else ""),
        "Threads": lambda row: str(row.threads),
        **figures,
    }
    lines = [
        list(columns),
        ["---"] + ["---:"] * (len(columns) - 1),
        *([cell(row) for cell in columns.values()] for row in rows),
    ]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def markdown(report: Report) -> str:
    engines = list(report.versions)
    versions = ", ".join(f"{TITLES[name]} {version}" for name, version in report.versions.items())
    with_limit = all(row.floor_ms is not None for row in report.rows)
    costs = each_engine(engines, "ms", "first_result_ms", 0)
    costs |= each_engine(engines, "MiB", "peak_mib", 0)
    return "\n\n".join(
        [
            f"{report.cpu}; {versions}.\n{report.method}",
            table(report.rows, speed_columns(engines, with_limit)),
            "From the file to the first result, and peak memory above the idle engine:",
            table(report.rows, costs),
        ]
    )
