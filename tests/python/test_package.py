"""The Python package as a whole: pickling, Ctrl-C, its stubs, and living beside other packages."""

import ast
import copy
import inspect
import multiprocessing
import os
import pickle
import re
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
import whimbrel as wb
from onnx import helper
from small_models import BENCH_PYTHON, DEMO, WITH_PACKAGE, model_of, port, unary

STAR = DEMO / "star.jpg"


def classifier(source=DEMO / "shapes.onnx", **options):
    return wb.load(source, pre="decode | resize 64 64 | to_tensor", post="softmax", **options)


def answer(model):
    (scores,) = model.run({"image": STAR}).values()
    return scores


def test_a_pickle_needs_no_file_and_keeps_the_options(tmp_path):
    path = shutil.copy(DEMO / "shapes.onnx", tmp_path)
    model = classifier(path, backends=["reference"])
    pickled = pickle.dumps(model)
    os.remove(path)
    again = copy.deepcopy(pickle.loads(pickled))
    np.testing.assert_array_equal(answer(again), answer(model))
    assert {part.backend for part in again.placement()} == {"host", "reference"}
    assert again.metadata == model.metadata


def test_another_process_takes_a_model():
    model = classifier(threads=1)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply(answer, [model]), answer(model))


def test_what_cannot_travel_is_refused():
    for model in [classifier(allocator=bytearray), classifier().with_debug_callback(print)]:
        with pytest.raises(TypeError, match="allocator or a debug callback"):
            pickle.dumps(model)
    with pytest.raises(wb.Error):
        pickle.dumps(wb.load(unary("Neg", shape=[2]), post=np.abs))


def loop_of(op):
    flags = [port("go", "?", []), port("x", "f4", [1])]
    nodes = [helper.make_node("Identity", ["go"], ["more"]), helper.make_node(op, ["x"], ["next"])]
    results = [port("more", "?", []), port("next", "f4", [1])]
    body = helper.make_graph(nodes, "body", [port("i", "i8", []), *flags], results)
    loop = helper.make_node("Loop", ["rounds", "", "start"], ["y"], body=body)
    return model_of([loop], [port("rounds", "i8", []), port("start", "f4", [1])], [port("y")])


def interrupted(work):
    timer = threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT])
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            work()
    finally:
        signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize("op", ["Identity", "Neg"])
def test_ctrl_c_ends_a_run_that_would_never_end(op):
    model = wb.load(loop_of(op))
    context = model.context()
    endless = {"rounds": 2**62, "start": np.float32([1])}
    interrupted(lambda: model.run(endless))
    interrupted(lambda: model.run_batch([endless]))
    interrupted(lambda: context.run(endless))
    assert context.run(endless | {"rounds": 2})["y"] == 1


def test_ctrl_c_ends_a_run_between_two_layers():
    graph = wb.Graph()
    x = y = graph.add_input("x", wb.Type("f32", (1024, 1024)))
    for _ in range(2000):
        y = graph.add(wb.ops.MatMul, y, x)
    graph.add_output("y", y)
    context, result = wb.compile(graph, threads=1).context(), np.zeros((1024, 1024), "f4")
    context.bind([np.eye(1024, dtype="f4")], [result])
    interrupted(context.execute)
    assert not result.any()


def imports_beside(python, others):
    """Each side does some work, since clashes between libraries show only then."""
    ours = f"import whimbrel; whimbrel.Executor('imagenet')({str(STAR)!r})"
    for steps in [[ours, *others], [*others, ours], [others[0], ours, *others[1:]]]:
        subprocess.run([python, "-c", "\n".join(steps)], check=True, env=WITH_PACKAGE)


OTHERS = [
    f"import onnx; onnx.checker.check_model({str(DEMO / 'shapes.onnx')!r})",
    f"import cv2; assert cv2.imread({str(STAR)!r}).any()",
    "import ai_edge_litert.interpreter",
]


def test_it_imports_beside_onnx_opencv_and_litert():
    imports_beside(sys.executable, OTHERS)


@pytest.mark.full
def test_it_imports_beside_torch_and_takes_its_tensors():
    imports_beside(
        BENCH_PYTHON, ["import torch; torch.ones(99, 99).mm(torch.ones(99, 9))", *OTHERS]
    )
    script = f"""import torch, whimbrel
y = whimbrel.load({unary("Neg")!r}).run({{"x": torch.arange(6.0).reshape(2, 3).T}})["y"]
assert torch.from_dlpack(y).tolist() == [[0, -3], [-1, -4], [-2, -5]]"""
    subprocess.run([BENCH_PYTHON, "-c", script], check=True, env=WITH_PACKAGE)


def test_importing_loads_nothing_heavy():
    script = "import sys, whimbrel; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True, env=WITH_PACKAGE)
    assert not {"PIL", "huggingface_hub", "ml_dtypes", "onnx"} & set(loaded.split())


def public_members(owner):
    return {name for name in vars(owner) if not name.startswith("_")}


def test_the_stubs_name_all_that_the_extension_has():
    stubs = ast.parse(Path(wb.__file__).with_name("_core.pyi").read_text())

    def names_in(body):
        return {getattr(node, "name", None) or ast.unparse(node).split(":")[0] for node in body}

    assert public_members(wb._core) <= names_in(stubs.body)
    for node in stubs.body:
        if isinstance(node, ast.ClassDef) and node.name not in ("Error", "_Options"):
            declared = {name for name in names_in(node.body) if name[0] not in "_."}
            assert public_members(getattr(wb._core, node.name)) == declared, node.name


def test_public_names_have_docstrings():
    def is_described(thing):
        # nanobind puts the signature first.
        return bool(re.sub(r"(?m)^\w+\(.*\) -> .*$", "", inspect.getdoc(thing) or "").strip())

    things = {name: getattr(wb, name) for name in wb.__all__ if name != "__version__"}
    for owner in [wb.Model, wb.Context, wb.Executor, wb.Graph, wb.InferenceSession, wb.Interpreter]:
        members = {f"{owner.__name__}.{x}": getattr(owner, x) for x in public_members(owner)}
        things |= {name: member for name, member in members.items() if callable(member)}
    assert [name for name, thing in things.items() if not is_described(thing)] == []
