"""Times a JPEG file's way to its five best labels, beside every pairing of a peer with a library.

    python bench/labels.py CORPUS

All run on one thread, and must agree on the best label. OpenCV does not antialias, so its label is
checked against the chain that gives its pixels. The time is that of the default chain.
"""

import argparse
import statistics
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pictures
import torch
import whimbrel as wb
from engines import ENGINES, TITLES, Run
from models import DEFAULT_FOLDER, MODELS
from pictures import CROP, MEAN, PHOTOS, SIDE, STDDEV, Pipeline
from report import print_row, ratio
from whimbrel import vision

TURN = 0.1  # seconds, in which the weights take the caches back from the pipeline before


def opencv_file(file: bytearray) -> Any:
    frame = cv2.imdecode(np.frombuffer(file, np.uint8), cv2.IMREAD_COLOR_RGB)
    assert frame is not None
    return pictures.opencv_frame(frame)


LIBRARIES: dict[str, tuple[Pipeline, str]] = {
    "Pillow": (pictures.pillow_file, "pillow"),
    "torchvision": (pictures.torchvision_file, "pillow"),
    "OpenCV": (opencv_file, "opencv"),
}


def best_five(scores: Any) -> Any:
    some = np.argpartition(scores[0], -5)[-5:]
    return some[np.argsort(-scores[0][some])]


def pairing(prepare: Pipeline, run: Run) -> Pipeline:
    def pipeline(path: Path) -> Any:
        tensor = np.asarray(prepare(bytearray(path.read_bytes())))
        return best_five(run({"input": tensor[None]})[0])

    return pipeline


def ours(model: Path, convention: str) -> Pipeline:
    graph = wb.read(model)
    geometry = [vision.Resize(SIDE, convention=convention), vision.CenterCrop(CROP)]
    graph.prepend(
        "input", [vision.Decode(), *geometry, vision.ToTensor(), vision.Normalize(MEAN, STDDEV)]
    )
    context = wb.compile(graph, threads=1).context()
    return lambda path: best_five(*context.run({"input": path.read_bytes()}).values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--folder", type=Path, default=DEFAULT_FOLDER, help="default: %(default)s")
    options = parser.parse_args()
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    example = {"input": np.zeros((1, 3, CROP, CROP), np.float32)}
    print_row("Model", "File", "Whimbrel, ms", "Fastest pairing", "Its time", "Ratio")
    print_row(*["---"] * 6)
    speedups = []
    for model in (MODELS["mobilenet_v2"], MODELS["resnet18"]):
        file = model.path(options.folder)
        own = {convention: ours(file, convention) for convention in ("pillow", "opencv")}
        peers = {}
        for engine in ("onnxruntime", "openvino"):
            run = ENGINES[engine]().load(file, 1, example)
            for library, (prepare, convention) in LIBRARIES.items():
                peers[f"{TITLES[engine]} with {library}"] = (pairing(prepare, run), convention)
        for photo in (options.corpus / "images" / name for name in PHOTOS):
            for title, (pipeline, convention) in peers.items():
                if pipeline(photo)[0] != own[convention](photo)[0]:
                    raise SystemExit(f"{title} gives {photo.name} another label")
            pipelines = own | {title: pipeline for title, (pipeline, _) in peers.items()}
            times = dict(
                zip(
                    pipelines,
                    pictures.milliseconds([*pipelines.values()], [photo], TURN),
                    strict=True,
                )
            )
            best = min(peers, key=lambda title: times[title])
            speedups.append(times[best] / times["pillow"])
            print_row(
                model.title,
                photo.name,
                f"{times['pillow']:.2f}",
                best,
                f"{times[best]:.2f}",
                ratio(speedups[-1]),
            )
    print_row("Geometric mean", *[""] * 4, ratio(statistics.geometric_mean(speedups)))


if __name__ == "__main__":
    main()
