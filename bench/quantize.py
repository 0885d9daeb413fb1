"""Runs Whimbrel's quantiser and ONNX Runtime's on the same samples, and measures both.

Agreement is with the float model in ONNX Runtime, on samples of which neither quantiser saw the
source, and is computed here rather than by the library. Each quantised model runs in its own
engine. Times are the best of rounds in which the engines take turns. Whimbrel's include the
decoding of boxes and the pooling of embeddings; the others' do not. The files, and the quantiser's
report, stay in the folder of models, under quantize/.
"""

import argparse
import json
import os
import time
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from copy_corpus_models import unlist_weights
from engines import ENGINES, Feed, Run, import_onnxruntime
from huggingface_hub import hf_hub_download
from models import DEFAULT_FOLDER, MODELS
from quantize_models import PRODUCTS, Calibration
from quantize_samples import PARTS, samples_of
from tflite_as_onnx import as_onnx

wb = import_module("whimbrel")
Answer = dict[str, Any]
PRECISIONS = ("int8", "bf16", "f32")


@dataclass(frozen=True)
class Case:
    title: str
    file: str  # in the corpus, or else in the folder of models
    samples: str
    pre: str = ""
    post: str = ""
    is_transformer: bool = False
    task: str | None = None  # where the output's name does not tell it


CASES = {
    "resnet50": Case("ResNet-50", "resnet50.onnx", "scenes", "imagenet"),
    "resnet18": Case("ResNet-18", "resnet18.onnx", "scenes", "imagenet"),
    "vit_base": Case(
        "ViT-B/16",
        "hub/vit_base.onnx",
        "scenes",
        "decode | resize 224 224 | to_tensor | normalize 0.5 0.5",
        is_transformer=True,
        task="classes",
    ),
    "minilm": Case("MiniLM-L6", "minilm.onnx", "sentences", "", "mean_pool | l2_normalize", True),
    "ultraface": Case(
        "UltraFace",
        "onnx/ultraface_rfb_320.onnx",
        "faces",
        "decode | resize 240 320 | hwc_to_chw | rescale 0.0078125 -0.9921875",
        "decode_corners background=0 | threshold 0.7 | nms 0.3",
    ),
    "fastestdet": Case(
        "FastestDet",
        "onnx/fastestdet.onnx",
        "scenes",
        "decode | resize 352 352 | convert_color bgr | to_tensor",
        "decode_grid fastestdet | threshold 0.65 | nms 0.45",
    ),
    "mobilenet": Case(
        "MobileNetV1 0.25",
        "tflite/mobilenet_v1_025_224_f32.tflite",
        "scenes",
        "decode | resize 224 224 | normalize 127.5 127.5 channels_last",
    ),
}


class Feeds:
    """A folder's files as a model's inputs, made anew each time, as `whimbrel quantize` does."""

    def __init__(self, folder: Path, case: Case, names: list[str]) -> None:
        self.files, self.names = sorted(folder.iterdir()), names
        chain = case.pre or hf_hub_download(MODELS["minilm"].repository, "tokenizer.json")
        self.executor = wb.Executor(chain, threads=1)

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, index: int) -> Feed:
        file = self.files[index]
        row = self.executor.row(file.read_text("utf-8") if file.suffix == ".txt" else file)
        first = next(iter(row.values()))
        return {name: row.get(name, first)[None] for name in self.names}


def overlap(a: Any, b: Any) -> float:
    shared = np.prod(np.maximum(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0))
    return float(shared / (np.prod(a[2:] - a[:2]) + np.prod(b[2:] - b[:2]) - shared))


def kept_and_all(expected: Answer, actual: Answer, case: Case) -> tuple[float, float]:
    a, b = (next(iter(answer.values())) for answer in (expected, actual))
    if "boxes" not in expected:
        return float(np.vdot(a, b) if case.post else a.argmax() == b.argmax()), 1
    free = list(zip(b, actual["labels"], strict=True))
    for box, label in zip(a, expected["labels"], strict=True):
        overlaps = [overlap(box, other) if own == label else 0 for other, own in free]
        if max(overlaps, default=0) >= 0.5:
            del free[int(np.argmax(overlaps))]
    return len(b) - len(free), (len(a) + len(b)) / 2


def agreement(expected: list[Answer], actual: list[Answer], case: Case) -> str:
    pairs = [kept_and_all(a, b, case) for a, b in zip(expected, actual, strict=True)]
    kept, count = np.sum(pairs, axis=0)
    is_cosine = case.samples == "sentences"
    return f"{kept / count:.4f}" if is_cosine else f"{kept / count:.1%} of {count:.0f}"


def answers_in_onnxruntime(path: Path, feeds: Feeds, case: Case, threads: int) -> list[Answer]:
    library = import_onnxruntime()
    options = library.SessionOptions()
    options.intra_op_num_threads = threads
    session = library.InferenceSession(path, options)
    post = wb.Executor(case.post, threads=1) if case.post else None
    answers = []
    for index in range(len(feeds)):
        feed = feeds[index]
        results = session.run(None, feed)
        mask = {name: feed[name] for name in feed.keys() & {"attention_mask"}}
        answers.append(post.row(*results[::-1], **mask) if post else {"scores": results[0]})
    return answers


def quantize_in_onnxruntime(source: Path, target: Path, feeds: Feeds, case: Case) -> None:
    """As its manual advises: dynamically for transformers, and otherwise as QDQ by channel."""
    import_onnxruntime()
    tools = import_module("onnxruntime.quantization")
    model = onnx.load(source)
    if next(one.version for one in model.opset_import if not one.domain) < 13:
        source = target.with_name("converted.onnx")
        onnx.save(
            onnx.version_converter.convert_version(model, 13), source
        )  # for scales by channel
    prepared = target.with_name("prepared.onnx")
    tools.quant_pre_process(source, prepared, skip_symbolic_shape=True)
    # Without VNNI, its x86 kernels saturate on weights of all eight bits.
    flags = Path("/proc/cpuinfo").read_text("utf-8")
    options = {"per_channel": True, "reduce_range": "sse2" in flags and "vnni" not in flags}
    if case.is_transformer:
        tools.quantize_dynamic(prepared, target, PRODUCTS, **options)
        return
    reader = Calibration(feeds[index] for index in range(len(feeds)))
    tools.quantize_static(
        prepared, target, reader, activation_type=tools.QuantType.QUInt8, **options
    )


def best_milliseconds(
    runs: dict[str, Run], feed: Feed, seconds: float, threads: int
) -> dict[str, float]:
    clock = time.process_time if threads == 1 else time.perf_counter  # other programs do not count
    best = dict.fromkeys(runs, np.inf)
    end, rounds = time.perf_counter() + seconds, 0
    while (rounds := rounds + 1) <= 5 or time.perf_counter() < end:
        for name, run in runs.items():
            for _ in range(3):
                start = clock()
                run(feed)
                best[name] = min(best[name], 1e3 * (clock() - start))
    return best


class Job:
    """One model's samples, and the files that are made from it."""

    def __init__(
        self, name: str, folder: Path, corpus: Path, threads: int, tolerance: float | None
    ) -> None:
        self.case, self.threads, self.tolerance = CASES[name], threads, tolerance
        self.source = (corpus if (corpus / self.case.file).exists() else folder) / self.case.file
        self.samples = samples_of(self.case.samples, folder / "quantize", corpus)
        self.plain, self.ours, self.theirs, self.figures = (
            folder / "quantize" / (f"{name}_{tolerance}" if tolerance else name) / file
            for file in ("float.onnx", "ours.whim", "theirs.onnx", "figures.json")
        )

    def feeds(self, part: str) -> Feeds:
        names = [port.name for port in wb.read(self.source).inputs]
        return Feeds(self.samples / part, self.case, names)

    def quantize(self) -> None:
        case, threads = self.case, self.threads
        self.figures.parent.mkdir(exist_ok=True)
        self.figures.unlink(missing_ok=True)
        self.ours.unlink(missing_ok=True)
        calibration, held_out, final = map(self.feeds, PARTS)
        is_tflite = self.source.suffix == ".tflite"
        model = as_onnx(wb.read(self.source)) if is_tflite else onnx.load(self.source)
        unlist_weights(model)
        onnx.save(model, self.plain)
        quantize_in_onnxruntime(self.plain, self.theirs, calibration, case)
        expected = answers_in_onnxruntime(self.plain, final, case, threads)
        peer = answers_in_onnxruntime(self.theirs, final, case, threads)

        settings = {"post": case.post or None, "threads": threads, "tolerance": self.tolerance}
        settings["task"] = case.task
        start = time.process_time()
        try:
            result = wb.quantize(self.source, calibration, self.ours, held_out=held_out, **settings)
        except wb.Error as error:
            if not hasattr(error, "report"):
                raise
            result = error
        took = time.process_time() - start
        self.ours.with_name("report.txt").write_text(str(result), "utf-8")
        is_refused = result.report["refusal"] is not None
        actual = [] if is_refused else [result.model.run(final[i]) for i in range(len(final))]

        precisions = [layer["precision"] for layer in result.report["layers"]]
        figures = [
            "refused" if is_refused else " / ".join(str(precisions.count(p)) for p in PRECISIONS),
            f"{took:.0f}",
            "-" if is_refused else agreement(expected, actual, case),
            agreement(expected, peer, case),
        ]
        self.figures.write_text(json.dumps(figures), "utf-8")

    def time(self, seconds: float) -> list[str]:
        final = self.feeds("final")
        feed = final[max(range(len(final)), key=lambda index: final.files[index].stat().st_size)]
        chosen = (
            self.ours if self.ours.exists() else self.source
        )  # a refusal leaves the float model
        paths = {"whimbrel int8": chosen, "onnxruntime int8": self.theirs}
        paths |= {"whimbrel": self.source, "onnxruntime": self.plain, "openvino": self.plain}
        paths |= {"litert": self.source} if self.source.suffix == ".tflite" else {}
        runs = {
            name: ENGINES[name.split()[0]]().load(path, self.threads, feed)
            for name, path in paths.items()
        }
        ours, theirs, plain, *peers = best_milliseconds(runs, feed, seconds, self.threads).values()
        times = [f"{milliseconds:.3g}" for milliseconds in (ours, theirs, plain, min(peers))]
        return [*times, f"{min(peers) / ours:.2f}x"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=DEFAULT_FOLDER, help="default: %(default)s")
    parser.add_argument("--models", default=",".join(CASES), help="default: %(default)s")
    parser.add_argument("--threads", type=int, default=1, help="default: %(default)s")
    parser.add_argument("--seconds", type=float, default=3, help="of timing; default: %(default)s")
    parser.add_argument("--tolerance", type=float, help="default: the quantiser's own")
    parser.add_argument("--reuse", action="store_true", help="time the files of an earlier run")
    arguments = parser.parse_args()
    if not (corpus := os.environ.get("WHIMBREL_CORPUS")):
        parser.error("WHIMBREL_CORPUS is not set")
    if unknown := set(arguments.models.split(",")) - CASES.keys():
        parser.error(f"{', '.join(unknown)}: not among {', '.join(CASES)}")

    header = ["Model", "int8 / bf16 / f32", "Quantising, CPU s", "Agreement", "ONNX Runtime's"]
    header += ["Whimbrel, ms", "ONNX Runtime int8, ms", "Whimbrel f32, ms"]
    header += ["Fastest peer's f32, ms", "Against that"]
    print(f"| {' | '.join(header)} |\n| --- |{' ---: |' * (len(header) - 1)}", flush=True)
    for name in arguments.models.split(","):
        job = Job(name, arguments.folder, Path(corpus), arguments.threads, arguments.tolerance)
        if not arguments.reuse:
            job.quantize()
        row = [job.case.title, *json.loads(job.figures.read_bytes()), *job.time(arguments.seconds)]
        print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
