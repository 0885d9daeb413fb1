"""Compares Whimbrel with its peers, at equal precision and on equal threads.

Every engine runs in its own process, and its answers are checked before it is timed. The engines
then take turns, round after round, so that a machine that drifts treats them alike. One that cannot
load a model, or whose answer is wrong, gets no time in that row; if that is Whimbrel, the exit
status is 1. Needs Linux, and the files of the suites that models.py lists. Pictures come from
$WHIMBREL_CORPUS/images/photos, or else are seeded.
"""

import argparse
import dataclasses
import itertools
import json
import platform
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing
from importlib import import_module
from pathlib import Path

from engines import ENGINES, PEERS, TITLES, Feed, Outputs
from models import DEFAULT_FOLDER, SUITES, TOLERANCES, Model, model_list
from reference import Limits, Reference, relative_error, settled_inputs, study
from report import Measurement, Report, Row, markdown
from samples import feeds_of, photo_folder
from worker import EngineError, Worker


def engines_for(model: Model, options: argparse.Namespace) -> Iterator[str]:
    path = model.path(options.folder)
    takes_it = {
        "onnxruntime": model.suffix == ".onnx",
        "litert": model.suffix == ".tflite",
        "ncnn": Path(f"{path}.param").exists() and options.batch == 1 and model.inputs != "text",
        "mnn": Path(f"{path}.mnn").exists() and options.batch == 1,
    }
    for engine in options.engines:
        if engine not in takes_it or (takes_it[engine] and options.precision == "f32"):
            yield engine


def checked_error(worker: Worker, model: Model, expected: list[Outputs], tolerance: float) -> float:
    """The worst error over all the inputs."""
    # A detector's last boxes are near ties, so only its scores are compared.
    compared = slice(2, 3) if model.name.endswith("postprocess") else slice(None)
    worst = 0.0
    for index, outputs in enumerate(expected):
        error = relative_error(worker.ask("outputs", index)[compared], outputs[compared])
        if not error <= tolerance:  # written so that NaN fails
            raise EngineError(
                f"{TITLES[worker.engine]} is {error:.1e} from the reference on input {index}, "
                f"and at most {tolerance:g} is allowed"
            )
        worst = max(worst, error)
    return worst


def measure(
    model: Model, threads: int, feeds: list[Feed], reference: Reference, options: argparse.Namespace
) -> dict[str, Measurement]:
    path = model.path(options.folder)
    tolerance = max(TOLERANCES[model.precision], TOLERANCES[options.precision])
    workers, first_result_ms, errors = {}, {}, {}
    with ExitStack() as stack:
        started = [
            stack.enter_context(closing(Worker(name))) for name in engines_for(model, options)
        ]
        for worker in started:
            name = worker.engine
            try:
                first_result_ms[name] = worker.ask("load", path, threads, feeds, options.precision)
                errors[name] = checked_error(worker, model, reference.outputs, tolerance)
                workers[name] = worker
            except EngineError as error:
                print(f"{model.title}: {error}", file=sys.stderr)
        engines = list(workers)
        round_ms: dict[str, list[float]] = {engine: [] for engine in engines}
        for index in range(options.rounds if engines else 0):
            first = index % len(engines)
            for engine in engines[first:] + engines[:first]:
                round_ms[engine].append(workers[engine].ask("time_round", options.seconds))
        return {
            name: Measurement(
                round_ms[name], first_result_ms[name], worker.ask("peak_mib"), errors[name]
            )
            for name, worker in workers.items()
        }


def untuned_share(path: Path, feed: Feed) -> float:
    """The part of Whimbrel's time that goes to reference kernels, from each workload's best run."""
    context = import_module("whimbrel").load(str(path), threads=1).context()
    runs = [context.profile(feed) for _ in range(3)]
    best = [min(timings, key=lambda one: one.seconds) for timings in zip(*runs, strict=True)]
    untuned = sum(one.seconds for one in best if one.placement.kernel in ("reference", "compute"))
    return float(untuned / sum(one.seconds for one in best))


def compare_model(model: Model, limits: Limits | None, options: argparse.Namespace) -> list[Row]:
    # A batch holds most of the samples already.
    feeds = feeds_of(model, options.folder, options.batch, options.tokens)[:: options.batch]
    path = model.path(options.folder)
    reference = study(path, feeds)
    if model.precision == "int8" and len(feeds) > 1:
        kept = settled_inputs(path, feeds, reference, TOLERANCES["int8"]) or range(len(feeds))
        feeds = [feeds[index] for index in kept]
        reference = dataclasses.replace(reference, outputs=[reference.outputs[i] for i in kept])
    untuned = untuned_share(path, feeds[0]) if options.profile else None
    # The limits are those of f32, and only the main suite's arithmetic is all counted.
    limits = limits if model.suite == "main" and options.precision == "f32" else None
    return [
        Row(
            model=model.name,
            threads=threads,
            batch=options.batch,
            tokens=options.tokens if model.inputs == "text" else None,
            precision=options.precision,
            seeded=reference.seeded,
            floor_ms=limits.floor_ms(reference, threads) if limits else None,
            untuned_share=untuned,
            engines=measure(model, threads, feeds, reference, options),
        )
        for threads in options.threads
    ]


def compare_all(limits: Limits | None, options: argparse.Namespace) -> Iterator[Row]:
    for model, batch, tokens in itertools.product(options.models, options.batches, options.lengths):
        if model.inputs == "stored" and batch != options.batches[0]:
            continue
        if model.inputs != "text" and tokens != options.lengths[0]:
            continue
        print(f"{model.title}, batch {batch}", file=sys.stderr)
        size = {"batch": 1 if model.inputs == "stored" else batch, "tokens": tokens}
        yield from compare_model(model, limits, argparse.Namespace(**vars(options), **size))


def version_of(engine: str) -> str:
    with closing(Worker(engine)) as worker:
        return str(worker.ask("version"))


def cpu_name() -> str:
    found = re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text(encoding="utf-8"))
    return found[1] if found else platform.machine()


def measure_limits(program: Path) -> Limits:
    figures = json.loads(subprocess.check_output([program.resolve()]))
    return Limits(figures["gflops"], figures["gbytes_per_second"])


def describe_method(options: argparse.Namespace, limits: Limits | None) -> str:
    pictures = "photographs" if photo_folder() else "seeded pictures"
    method = f"With {pictures}; the median of {options.rounds} rounds of {options.seconds:g} s."
    if limits:
        method += f"\nOne core: {limits.gflops:.0f} GFLOP/s, {limits.gbytes_per_second:.0f} GB/s."
    return method


def count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number above zero, not {text!r}")
    return int(text)


def counts(text: str) -> list[int]:
    return [count(part) for part in text.split(",")]


def engine_list(text: str) -> list[str]:
    names = text.split(",")
    if unknown := set(names) - set(ENGINES):
        raise argparse.ArgumentTypeError(f"{min(unknown)!r} is not one of {', '.join(ENGINES)}")
    return list(dict.fromkeys(names))


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("--folder", type=Path, default=DEFAULT_FOLDER, help="where the exported models are")
    add("--models", type=model_list, default="main", help=f"models, or any of {', '.join(SUITES)}")
    add(
        "--engines", type=engine_list, default=",".join(["whimbrel", *PEERS]), help="engines to run"
    )
    add("--threads", type=counts, default="1,2", help="thread counts, one row each")
    add("--rounds", type=count, default=5, help="turns that each engine takes")
    add("--seconds", type=float, default=0.4, help="length of one turn")
    add("--batches", type=counts, default="1", help="pictures or passages in one run")
    add("--lengths", type=counts, default="128", help="tokens in a passage")
    add("--precision", choices=["f32", "bf16"], default="f32", help="of the arithmetic on floats")
    add("--profile", action="store_true", help="show the time spent in reference kernels")
    add("--limits", type=Path, help="a program that prints one core's gflops and gbytes_per_second")
    add("--json", type=Path, help="a file for all the figures, round by round")
    options = parser.parse_args()
    for model in options.models:
        if not model.path(options.folder).exists():
            parser.error(f"{options.folder} lacks {model.name}: run bench/{SUITES[model.suite]}")
    if options.limits and not options.limits.is_file():
        parser.error(f"--limits: there is no program at {options.limits}")
    return options


def main() -> None:
    options = parse_options()
    try:
        versions = {engine: version_of(engine) for engine in options.engines}
    except EngineError as error:
        sys.exit(f"{error} as it started: install it, or leave it out with --engines")
    limits = measure_limits(options.limits) if options.limits else None
    rows = list(compare_all(limits, options))

    report = Report(cpu_name(), versions, describe_method(options, limits), rows)
    print(markdown(report))
    if options.json:
        options.json.write_text(json.dumps(dataclasses.asdict(report), indent=2), encoding="utf-8")
    if "whimbrel" in options.engines and any("whimbrel" not in row.engines for row in rows):
        sys.exit("Whimbrel failed on some rows")


if __name__ == "__main__":
    main()
