"""Compares Whimbrel with the fastest peer on TFLite models and on int8 ONNX ones.

The peers are LiteRT with XNNPACK and OpenVINO for TFLite files, which come from
$WHIMBREL_CORPUS/tflite, and ONNX Runtime and OpenVINO for the ONNX files that models.py lists. The
engines take turns as in compare.py. One that cannot load a model, or whose answer is not the first
peer's, gets no time in that row; if that is Whimbrel, the exit status is 1.
"""

import argparse
import os
import statistics
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from compare import count, cpu_name
from engines import TITLES, Feed, Outputs
from models import DEFAULT_FOLDER, MODELS, TOLERANCES
from numpy.typing import NDArray
from PIL import Image
from reference import relative_error
from report import ratio
from samples import feeds_of
from worker import EngineError, Worker

ONNX_MODELS = ["corpus/shufflenet_v2_int8_qoperator", "int8/resnet50", "int8/minilm"]
COLUMNS = ["whimbrel", "litert", "onnxruntime", "openvino"]


@dataclass(frozen=True)
class Case:
    title: str
    path: Path
    feed: Feed
    is_quantized: bool
    engines: list[str]  # the first gives the expected answer


def sample_for(port: Any, photo: Path) -> NDArray[Any]:
    """A photograph for a picture and seeded numbers otherwise, over the range of the type."""
    shape = [extent if isinstance(extent, int) else 1 for extent in port.shape]
    if len(shape) == 4 and shape[1] == shape[2]:
        picture = Image.open(photo).convert("RGB" if shape[3] == 3 else "L")
        fractions = np.asarray(picture.resize((shape[2], shape[1]))).reshape(shape) / 255
    else:
        fractions = np.random.default_rng(0).random(shape)
    if port.dtype.kind == "f":
        return np.asarray(2 * fractions - 1, port.dtype)
    limits = np.iinfo(port.dtype)
    return np.asarray(limits.min + fractions * (limits.max - limits.min), port.dtype)


def mended(path: Path, folder: Path) -> Path:
    """A copy if some biases name an axis that they lack, which LiteRT refuses."""
    schema = import_module("ai_edge_litert.schema_py_generated")
    model = schema.ModelT.InitFromPackedBuf(path.read_bytes(), 0)
    lists = [one.quantization for one in model.subgraphs[0].tensors if np.size(one.shape) == 1]
    wrong = [one for one in lists if one and one.quantizedDimension != 0]
    if not wrong:
        return path
    for quantization in wrong:
        quantization.quantizedDimension = 0
    builder = import_module("flatbuffers").Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    (folder / path.name).write_bytes(builder.Output())
    return folder / path.name


def cases(corpus: Path, folder: Path, scratch: Path) -> Iterator[Case]:
    photo = corpus / "images" / "photos" / "dog-human.jpg"
    for path in sorted((corpus / "tflite").glob("*.tflite")):
        ports = import_module("whimbrel").load(path).inputs
        feed = {port.name: sample_for(port, photo) for port in ports}
        is_quantized = not path.stem.endswith(("f32", "f16"))
        engines = ["litert", "whimbrel", "openvino"]
        yield Case(path.stem, mended(path, scratch), feed, is_quantized, engines)
    for model in (MODELS[name] for name in ONNX_MODELS):
        engines = ["onnxruntime", "whimbrel", "openvino"]
        yield Case(model.title, model.path(folder), feeds_of(model, folder)[0], True, engines)


class Workers:
    """One for each engine, for as long as it lives."""

    def __init__(self, stack: ExitStack) -> None:
        self.stack = stack
        self.living: dict[str, Worker] = {}

    def ask(self, engine: str, method: str, *arguments: object) -> Any:
        if engine not in self.living:
            self.living[engine] = self.stack.enter_context(closing(Worker(engine)))
        try:
            return self.living[engine].ask(method, *arguments)
        except EngineError:
            del self.living[engine]
            raise


def agreeing_engines(case: Case, workers: Workers, threads: int) -> list[str]:
    answers: dict[str, Outputs] = {}
    for engine in case.engines:
        try:
            workers.ask(engine, "load", case.path, threads, [case.feed])
            answers[engine] = workers.ask(engine, "outputs", 0)
        except EngineError as error:
            print(f"{case.title}: {error}", file=sys.stderr)
    # A detector's last boxes are near ties, so only its scores are compared.
    compared = slice(2, 3) if case.title.endswith("postprocess") else slice(None)
    tolerance = TOLERANCES["int8" if case.is_quantized else "f32"]
    expected = answers[case.engines[0]][compared]
    agreeing = []
    for engine, answer in answers.items():
        if (gap := relative_error(answer[compared], expected)) <= tolerance:
            agreeing.append(engine)
        else:
            print(f"{case.title}: {TITLES[engine]}'s answer is off by {gap:.2g}", file=sys.stderr)
    return agreeing


def measure(case: Case, workers: Workers, options: argparse.Namespace) -> dict[str, float]:
    rounds: dict[str, list[float]] = {
        name: [] for name in agreeing_engines(case, workers, options.threads)
    }
    for _ in range(options.rounds):
        for engine, times in rounds.items():
            times.append(workers.ask(engine, "time_round", options.seconds))
    return {engine: statistics.median(times) for engine, times in rounds.items()}


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("--folder", type=Path, default=DEFAULT_FOLDER, help="where the exported models are")
    add("--only", default="", help="a part of the names of the models to run")
    add("--threads", type=count, default=1, help="of each engine")
    add("--rounds", type=count, default=3, help="turns that each engine takes")
    add("--seconds", type=float, default=0.1, help="length of one turn")
    options = parser.parse_args()
    if "WHIMBREL_CORPUS" not in os.environ:
        parser.error("WHIMBREL_CORPUS is not set")

    print(f"{cpu_name()}; threads: {options.threads}; the median of {options.rounds} rounds.\n")
    print_row("Model", *(f"{TITLES[name]}, ms" for name in COLUMNS), "Against the fastest peer")
    print_row("---", *["---:"] * (len(COLUMNS) + 1))
    speedups: dict[str, list[float]] = {}
    with ExitStack() as stack:
        workers, scratch = Workers(stack), Path(stack.enter_context(tempfile.TemporaryDirectory()))
        for case in cases(Path(os.environ["WHIMBREL_CORPUS"]), options.folder, scratch):
            if options.only not in case.title:
                continue
            times = measure(case, workers, options)
            if "whimbrel" not in times:
                sys.exit(f"{case.title}: Whimbrel's answer is not {TITLES[case.engines[0]]}'s")
            speedup = (
                min(ms for name, ms in times.items() if name != "whimbrel") / times["whimbrel"]
            )
            speedups.setdefault("quantised" if case.is_quantized else "float", []).append(speedup)
            cells = (f"{times[name]:.3f}" if name in times else "-" for name in COLUMNS)
            print_row(case.title, *cells, ratio(speedup))
    for kind, values in speedups.items():
        mean = statistics.geometric_mean(values)
        print_row(f"Geometric mean, {kind}", *[""] * len(COLUMNS), ratio(mean))


if __name__ == "__main__":
    main()
