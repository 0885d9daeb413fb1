"""Measures what models, pictures, texts and folders cost at their usual size and at ten times that.

Each figure is the processor time or the peak memory of one run of the command line, less that of
the same job at a trifling size. A ratio near 10 is in proportion.
"""

import argparse
import json
import os
import resource
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper
from PIL import Image

ROOT = Path(__file__).resolve().parents[1]
DEMO = ROOT / "examples/demo"
# Writes its files into the current folder, and gives the command line's arguments.
Job = Callable[[int], list[str]]


def model(
    nodes: list[NodeProto], inputs: list[str], outputs: list[str], weights: list[str], width: int
) -> list[str]:
    random = np.random.default_rng(0)
    graph = helper.make_graph(
        nodes,
        "scaled",
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, ["n", width]) for name in inputs],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [numpy_helper.from_array(random.random((width, width), "f"), name) for name in weights],
    )
    whole = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)])
    Path("model.onnx").write_bytes(whole.SerializeToString())
    return ["bench", "model.onnx", "--runs", "1"]


def names(prefix: str, count: int) -> list[str]:
    return [f"{prefix}{i}" for i in range(count)]


def layers(count: int, width: int = 8) -> list[str]:
    nodes = []
    for i in range(count):
        nodes += [
            helper.make_node("MatMul", [f"x{i}", f"w{i}"], [f"product{i}"]),
            helper.make_node("Softmax", [f"product{i}"], [f"share{i}"]),
            helper.make_node("Add", [f"share{i}", f"x{i}"], [f"x{i + 1}"]),
        ]
    return model(nodes, ["x0"], [f"x{count}"], names("w", count), width)


def elementwise_chain(count: int) -> list[str]:
    ops = ["Sin", "Relu", "Neg"]
    nodes = [helper.make_node(ops[i % 3], [f"x{i}"], [f"x{i + 1}"]) for i in range(count)]
    return model(nodes, ["x0"], [f"x{count}"], [], 8)


def branches(count: int) -> list[str]:
    nodes = [helper.make_node("MatMul", ["x", f"w{i}"], [f"y{i}"]) for i in range(count)]
    nodes.append(helper.make_node("Concat", names("y", count), ["all"], axis=1))
    return model(nodes, ["x"], ["all"], names("w", count), 8)


def ports(count: int) -> list[str]:
    nodes = [helper.make_node("Neg", [f"x{i}"], [f"y{i}"]) for i in range(count)]
    return model(nodes, names("x", count), names("y", count), [], 8)


def picture(suffix: str, progressive: bool = False) -> Job:
    def job(pixels: int) -> list[str]:
        side = round(pixels**0.5)
        tile = np.random.default_rng(0).integers(0, 256, (side // 8 + 1, side // 8 + 1, 3), "u1")
        Image.fromarray(tile).resize((side, side)).save(f"picture{suffix}", progressive=progressive)
        return ["transform", "imagenet", f"picture{suffix}"]

    return job


def text(kind: str, word: str) -> Job:
    tokens = ["[UNK]", "a", "b", "ab", "abab", "##a", "##b", "##ab"]
    numbers = {token: i for i, token in enumerate(tokens)}
    settings: dict[str, dict[str, object]] = {
        "BPE": {"vocab": numbers, "merges": ["a b", "ab ab"]},
        "Unigram": {"vocab": [[token, -1.0] for token in tokens], "unk_id": 0},
    }
    whole = {"version": "1.0", "pre_tokenizer": {"type": "Whitespace"}}

    def job(letters: int) -> list[str]:
        definition = whole | {"model": {"type": kind} | settings[kind]}
        Path("tokenizer.json").write_text(json.dumps(definition))
        Path("text.txt").write_text(word * (letters // len(word)))
        return ["transform", "tokenizer.json", "text.txt"]

    return job


def folder(count: int) -> list[str]:
    Path("pictures").mkdir()
    for name in names("pictures/", count):
        Path(f"{name}.jpg").write_bytes((DEMO / "star.jpg").read_bytes())
    return ["run", str(DEMO / "shapes.onnx"), "pictures"]


JOBS: dict[str, tuple[int, Job]] = {
    "layers of three nodes": (2000, layers),
    "layers of 1 MB": (30, lambda count: layers(count, 512)),
    "elementwise nodes in a row": (5000, elementwise_chain),
    "branches that meet": (2000, branches),
    "inputs and outputs": (500, ports),
    "pixels of a JPEG": (12_000_000, picture(".jpg")),
    "pixels of a progressive JPEG": (12_000_000, picture(".jpg", progressive=True)),
    "pixels of a PNG": (2_000_000, picture(".png")),
    "letters in words, BPE": (1_000_000, text("BPE", "abab ba aab ")),
    "letters in one word, BPE": (300_000, text("BPE", "aab")),
    "letters in one word, Unigram": (300_000, text("Unigram", "aab")),
    "pictures in a folder": (1000, folder),
}


def cost(job: Job, size: int) -> tuple[float, float]:
    """Seconds and megabytes, the least of three runs."""
    with tempfile.TemporaryDirectory() as place:
        os.chdir(place)
        # A child of this process would start with its peak of memory.
        command = ["time", "-f", "%M", str(ROOT / "build/bin/whimbrel"), *job(size), "--threads=1"]
        costs = []
        for _ in range(3):
            before = resource.getrusage(resource.RUSAGE_CHILDREN)
            done = subprocess.run(command, capture_output=True, text=True, check=True)
            after = resource.getrusage(resource.RUSAGE_CHILDREN)
            seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
            costs.append((seconds, int(done.stderr.split()[-1]) / 1000))
        os.chdir(ROOT)
    return min(costs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a part of the jobs' names")
    only = parser.parse_args().only
    print("| Job | Usual size | ms | Ten times: ms | Ratio | MB | Ten times: MB |")
    print("|---" * 7 + "|")
    for name, (usual, job) in JOBS.items():
        if only not in name:
            continue
        least, *costs = (
            np.array(cost(job, size)) for size in [usual // 1000 + 1, usual, 10 * usual]
        )
        (time, memory), (more_time, more_memory) = costs - least
        print(
            f"| {name} | {usual:,} | {time * 1e3:.0f} | {more_time * 1e3:.0f} "
            f"| {more_time / time:.1f} | {memory:.0f} | {more_memory:.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
