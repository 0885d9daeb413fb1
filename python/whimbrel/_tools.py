"""Quantising a model, and comparing two by their answers."""

import copy
import json
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, Literal, TypedDict, Unpack

import numpy as np

from whimbrel import _core
from whimbrel._errors import error

_Path = str | PathLike[str]
_Model = _Path | bytes | _core.Graph
_Samples = _Path | Iterable[Any]
_BAR_WIDTH = 30


class _Settings(TypedDict, total=False):
    pre: Any
    post: Any
    shapes: Mapping[str, int]
    constants: Mapping[str, object]
    state: Mapping[str, str]
    task: Literal["classes", "boxes", "decisions", "embedding", "values"] | None
    tolerance: float | None
    threshold: float
    overlap: float
    backends: Sequence[str]
    threads: int
    progress: Callable[[str, int, int], object]


@dataclass(frozen=True)
class Comparison:
    """Printing it gives the report. It is true if the answers agree within the tolerance."""

    report: dict[str, Any]
    text: str = field(repr=False)

    def __bool__(self) -> bool:
        return bool(self.report["agree"])

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Quantized:
    """Faster than the float model, and in agreement with it. Printing it gives the report."""

    model: _core.Model
    graph: _core.Graph
    report: dict[str, Any]
    text: str = field(repr=False)

    def save(self, path: _Path) -> None:
        _core.save(self.graph, path)

    def __str__(self) -> str:
        return self.text


def _show_progress(stage: str, done: int, total: int) -> None:
    if sys.stderr is None or not sys.stderr.isatty():
        return
    filled = "#" * (_BAR_WIDTH * done // max(total, 1))
    line = f"{stage} [{filled:<{_BAR_WIDTH}}] {done}/{total}" if done < total else ""
    print(f"\r\x1b[K{line}", end="", file=sys.stderr, flush=True)


def _completed(given: _Settings) -> dict[str, Any]:
    if unknown := given.keys() - _Settings.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    settings: dict[str, Any] = dict.fromkeys(["pre", "post", "task", "tolerance"])
    settings |= {"threshold": 0.5, "overlap": 0.5, "backends": ["cpu"], "threads": 0}
    settings |= {"shapes": {}, "constants": {}, "state": {}, "progress": _show_progress}
    return settings | dict(given)


def _graph(model: _Model) -> _core.Graph:
    return model if isinstance(model, _core.Graph) else _core.read(model)


def _is_encoded(item: object) -> bool:
    if isinstance(item, PathLike):
        return Path(item).suffix != ".npy"
    return isinstance(item, str | bytes | bytearray | memoryview)


def _contents(item: object) -> object:
    if not isinstance(item, PathLike):
        return item.encode() if isinstance(item, str) else item
    try:
        return Path(item).read_bytes() if _is_encoded(item) else np.load(item)
    except (OSError, ValueError) as cause:
        raise error("io", str(cause)) from cause


def _samples(given: _Samples) -> _core.Samples:
    if isinstance(given, str | PathLike):
        return _core.samples_in(given)
    if isinstance(given, Mapping):
        raise error("invalid", "expected a folder, or a list with a dict of inputs for each sample")
    # Samples are read several times. A generator may fill the same arrays again.
    is_indexed = hasattr(given, "__getitem__") and hasattr(given, "__len__")
    items: Any = given if is_indexed else [copy.deepcopy(item) for item in given]

    def feed(index: int) -> Mapping[str, object]:
        item = items[index]
        return item if isinstance(item, Mapping) else {"": item}

    def read(index: int) -> dict[str, object]:
        return {name: _contents(value) for name, value in feed(index).items()}

    has_paths = isinstance(items, list | tuple) and all(isinstance(i, PathLike) for i in items)
    names = [str(items[i] if has_paths else i) for i in range(len(items))]
    are_encoded = bool(names) and any(map(_is_encoded, feed(0).values()))
    return _core.samples_of(names, read, are_encoded)


def quantize(
    model: _Model,
    samples: _Samples,
    output: _Path | None = None,
    *,
    held_out: _Samples | None = None,
    precisions: Sequence[str] = ("bf16", "int8"),
    cost: Callable[[str, str], float] | None = None,
    **settings: Unpack[_Settings],
) -> Quantized:
    """Finds the fastest mix of int8, bf16 and f32 that keeps the answers, and saves it as `output`.

    `samples` are a folder, or a sequence of paths, bytes, sentences, arrays or dicts of those.
    Every second one is held apart to judge by, unless `held_out` gives others. `cost(layer,
    precision)` gives seconds in the place of measuring them. If no mix is both faster and within
    the tolerance, the Error has the code "unsupported" and the report as `report`.
    """
    if output is not None and not Path(output).absolute().parent.is_dir():
        raise error("io", f"{output}: its folder does not exist")
    is_source = isinstance(model, str | PathLike) and output is not None
    if is_source and Path(str(model)).resolve() == Path(str(output)).resolve():
        raise error(
            "invalid", f"{output} is the float model, which would be lost: choose another name"
        )
    every = _completed(settings)
    apart = None if held_out is None else _samples(held_out)
    graph, report, text = _core.quantize(
        _graph(model), _samples(samples), apart, precisions, cost, every
    )
    if graph is None:
        refusal = error("unsupported", text)
        vars(refusal)["report"] = json.loads(report)
        raise refusal
    if output is not None:
        _core.save(graph, output)
    compiled = _core.compile(graph, backends=every["backends"], threads=every["threads"])
    return Quantized(compiled, graph, json.loads(report), text)


def compare(
    first: _Model,
    second: _Model,
    samples: _Samples,
    *,
    truth: _Path | None = None,
    worst: int = 5,
    **settings: Unpack[_Settings],
) -> Comparison:
    """Measures the second model's answers against the first's, on samples as for `quantize`."""
    report, text = _core.compare(
        _graph(first), _graph(second), _samples(samples), truth, worst, _completed(settings)
    )
    return Comparison(json.loads(report), text)
