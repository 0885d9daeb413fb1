"""Real models, pictures and sounds, damaged at random. Each gives an error or a result.

They are used in a child process, so that a crash or a hang is a failure that names its seed.
WHIMBREL_DAMAGED_FILES=FIRST:END chooses other seeds.
"""

import faulthandler
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import whimbrel as wb
from whimbrel import audio, vision

KINDS = [".onnx", ".tflite", ".onnx", ".tflite", ".jpg", ".png", ".webp", ".bmp", ".wav"]
PATIENCE = 60  # seconds, for work that takes milliseconds
EXTREMES = [0, 1, 2, 3, 127, 128, 255, 2**15, 2**16 - 1, 2**31 - 1, 2**31, 2**32 - 1]


def damage(contents, rng):
    """Most of a file is weights or pixels, so places are mostly sought where its tables are."""
    data = bytearray(contents)
    for _ in range(rng.choice([1, 1, 2, 4, 16])):
        distance = int(len(data) ** rng.uniform(0.2, 1)) - 1
        place = rng.choice([distance, distance, len(data) - 1 - distance, rng.integers(len(data))])
        length = rng.integers(1, 64)
        match rng.choice(["bit", "byte", "word", "copy", "cut"], p=[0.4, 0.25, 0.25, 0.07, 0.03]):
            case "bit":
                data[place] ^= 1 << rng.integers(8)
            case "byte":
                data[place] = rng.choice(EXTREMES) % 256
            case "word":
                place -= place % 4
                data[place : place + 4] = int(rng.choice(EXTREMES)).to_bytes(4, "little")
            case "copy":
                data[place : place + length] = data[rng.integers(len(data)) :][:length]
            case "cut":
                del data[place + 1 : rng.choice([place + length, len(data)])]
    return bytes(data)


def feed_for(model):
    def array(port):
        shape = [
            n if isinstance(n, int) else 32 if i else 1 for i, n in enumerate(port.shape or [])
        ]
        return np.ones(shape, port.dtype) if np.prod(shape, dtype=float) < 1e7 else np.ones(0)

    return {port.name: array(port) for port in model.inputs}


def use(contents, kind):
    if kind in (".onnx", ".tflite"):
        model = wb.load(contents, threads=1, memory_limit=1 << 30)
        model.context().run(feed_for(model))
    elif kind == ".wav":
        wb.Executor([audio.Decode(), audio.Resample(16000)], threads=1)(contents)
    else:
        wb.Executor([vision.Decode(), vision.Resize([32, 32])], threads=1)(contents)


def use_damaged_files(corpus, seeds):
    files = {kind: sorted(corpus.rglob(f"*{kind}")) for kind in KINDS}
    for seed in seeds:
        rng, kind = np.random.default_rng(seed), KINDS[seed % len(KINDS)]
        odds = np.array([path.stat().st_size for path in files[kind]]) ** -0.5
        path = rng.choice(files[kind], p=odds / odds.sum())
        print(f"seed {seed}, {path.name}:", end=" ", flush=True)
        faulthandler.dump_traceback_later(PATIENCE, exit=True)
        try:
            use(damage(path.read_bytes(), rng), kind)
            print("used")
        except wb.Error:
            print("refused")


@pytest.mark.full
def test_no_damaged_file_crashes_or_hangs_the_process(corpus):
    first, end = os.environ.get("WHIMBREL_DAMAGED_FILES", "0:2000").split(":")
    done = subprocess.run(
        [sys.executable, __file__, corpus, first, end],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, ""), done.stdout.splitlines()[-1]
    # Damage that is always noticed, or never, would try little.
    outcomes = [line.split()[-1] for line in done.stdout.splitlines()]
    assert len(outcomes) == int(end) - int(first)
    assert 0.2 < outcomes.count("used") / len(outcomes) < 0.8


if __name__ == "__main__":
    use_damaged_files(Path(sys.argv[1]), range(int(sys.argv[2]), int(sys.argv[3])))
