"""Times `whimbrel bench` beside ONNX Runtime on many threads, with timm's models, seeded.

It needs no download and no Python package of Whimbrel's, and so runs on a borrowed machine.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import timm
import torch
from engines import OnnxRuntime
from export_models import seed_weights
from models import MODELS, PICTURE_SIDE
from report import print_row

THREADS = [1, 4, 8, 16]
ROUNDS = 3


def ours_ms(program: str, model: Path, picture: Path, threads: int) -> float:
    command = [program, "bench", str(model), str(picture), "--threads", str(threads), "--json"]
    return float(json.loads(subprocess.check_output(command))["median_ms"])


def peer_ms(model: Path, picture: Path, threads: int) -> float:
    """The session ends here, and with it the spinning of its threads."""
    feed = {"input": np.load(picture)}
    run = OnnxRuntime().load(model, threads, feed)
    times = []
    end = time.perf_counter() + 1
    while (start := time.perf_counter()) < end:
        run(feed)
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", nargs="?", default="build/bin/whimbrel")
    program = parser.parse_args().program
    torch.manual_seed(0)
    example = torch.randn(1, 3, PICTURE_SIDE, PICTURE_SIDE)
    print_row("Threads", *map(str, THREADS))
    print_row("---", *len(THREADS) * ["---:"])
    with tempfile.TemporaryDirectory() as folder:
        path, picture = Path(folder, "model.onnx"), Path(folder, "picture.npy")
        np.save(picture, example.numpy())
        for model in MODELS.values():
            if not model.repository.startswith("timm/"):
                continue
            network = timm.create_model(model.repository.removeprefix("timm/"))
            seed_weights(network)
            torch.onnx.export(network.eval(), (example,), path, input_names=["input"], dynamo=False)
            cells = []
            for threads in THREADS:
                rounds = [
                    (ours_ms(program, path, picture, threads), peer_ms(path, picture, threads))
                    for _ in range(ROUNDS)
                ]
                ours, theirs = map(statistics.median, zip(*rounds, strict=True))
                cells.append(f"{ours:.3g}, {theirs / ours:.2f}x")
            print_row(model.title, *cells)


if __name__ == "__main__":
    main()
