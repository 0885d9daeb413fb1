"""Collects the small files that our tests make, as the fuzzers' first inputs.

usage: seeds.py FOLDER, which gets a folder for each target
"""

import collections
import hashlib
import json
import os
import re
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
TESTS = [
    "onnx_[!np]*",
    "onnx_numerics",
    "tflite_*",
    "decode",
    "audio_files",
    "npy",
    "chain_files",
    "tokenizer",
]
MOST_BYTES = 1 << 14
SIGNATURES = {
    "tflite": rb"....TFL3",
    "whim": rb"WHIM",
    "npy": rb"\x93NUMPY",
    "picture": rb"\xff\xd8|\x89PNG|BM|RIFF....WEBP",
    "sound": rb"RIF[FX]|RF64|riff|fLaC",
    "tokenizer": rb"\{|\[PAD\]|\[UNK\]",
    "onnx": rb"\x08",
}


def keep(contents, target=None):
    fitting = (name for name, start in SIGNATURES.items() if re.match(start, contents, re.DOTALL))
    target = target or next(fitting, None)
    if target and len(contents) <= MOST_BYTES:
        folder = Path(sys.argv[1], target)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / hashlib.sha1(contents).hexdigest()).write_bytes(contents)


def spy_on(owner, name):
    """Keeps the files that are passed to a function."""
    function, calls = getattr(owner, name), collections.Counter()

    def spy(*arguments, **named):
        test = os.environ.get("PYTEST_CURRENT_TEST")
        for argument in arguments:
            # Some tests damage one file in thousands of ways.
            if isinstance(argument, bytes) and calls[test] < 6:
                calls[test] += 1
                keep(argument)
        return function(*arguments, **named)

    setattr(owner, name, spy)


def keep_node_cases():
    """With their inputs as initializers too, where mutations reach the axes and shapes."""
    from onnx import numpy_helper
    from test_onnx_node_suite import CASES

    for case in CASES:
        if "expanded" in case.name:
            continue
        graph = case.model.graph
        for port, array in list(zip(graph.input, case.data_sets[0][0], strict=False))[1:]:
            if isinstance(array, np.ndarray | np.generic):
                graph.initializer.append(numpy_helper.from_array(np.asarray(array), port.name))
                graph.input.remove(port)
        keep(case.model.SerializeToString())


def keep_tokenizers(folder):
    """The tests' vocabularies are large, so each setting gets a small one of each kind."""
    for path in folder.rglob("*.json"):
        try:
            whole = json.loads(path.read_text())
            model = whole["model"]
            vocabulary = model["vocab"]
        except (ValueError, KeyError, TypeError, RecursionError):
            continue
        if isinstance(vocabulary, list):
            model["vocab"] = vocabulary[:40]
        else:
            merges = model.get("merges", [])[:12]
            pairs = [pair.split(" ") if isinstance(pair, str) else pair for pair in merges]
            wanted = {*list(vocabulary)[:40], *map("".join, pairs), *sum(pairs, [])}
            model["vocab"] = {token: vocabulary[token] for token in wanted if token in vocabulary}
            model |= {"merges": merges} if merges else {}
        keep(json.dumps(whole).encode())


def keep_chains():
    """Those of the docs and tests, and each transform with each of its attributes."""
    import whimbrel as wb

    for path in [*ROOT.glob("docs/*.md"), *ROOT.glob("tests/python/*.py")]:
        for chain in re.findall(r'"([a-z_.]+ [^"\n]*\| [^"\n]+)"', path.read_text()):
            keep(chain.encode(), "chain")
    for op in wb._core.operators():
        fields = {name: value for name, value in op.attributes.items() if value not in ("", None)}
        values = {name: np.ravel(value).tolist() or [4] for name, value in fields.items()}
        words = [f"{name}={','.join(map(str, value)).lower()}" for name, value in values.items()]
        for chosen in [words, *([word] for word in words)] if "." in op.name else [words]:
            keep(" ".join([op.name, *chosen]).encode(), "chain")


def main():
    sys.path += [str(ROOT / "build/python"), str(ROOT / "tests/python")]
    import whimbrel as wb

    spy_on(wb._core, "load")
    spy_on(wb.Executor, "__call__")
    spy_on(wb.Executor, "row")
    files = [str(path) for name in TESTS for path in ROOT.glob(f"tests/python/test_{name}.py")]
    with tempfile.TemporaryDirectory() as folder:
        pytest.main(["-q", "--tb=line", f"--basetemp={folder}", *files])
        for path in Path(folder).rglob("*"):
            if path.is_file() and path.stat().st_size <= MOST_BYTES:
                keep(path.read_bytes())
        keep_tokenizers(Path(folder))
    keep_node_cases()
    keep_chains()


if __name__ == "__main__":
    main()
