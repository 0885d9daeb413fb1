"""Random graphs: each back end against `reference`, and that against ONNX Runtime.

WHIMBREL_RANDOM_GRAPHS=FIRST:END chooses other seeds.
"""

import json
import os

import numpy as np
import onnx
import pytest
import whimbrel as wb
from onnx_helpers import assert_close, onnx_runtime
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument, RuntimeException
from random_graphs import random_graph, shrink


def seeds(usual):
    return range(*map(int, os.environ.get("WHIMBREL_RANDOM_GRAPHS", usual).split(":")))


def results(model, feed, backend="reference"):
    if backend == "ONNX Runtime":
        return onnx_runtime(model).run(None, feed)
    threads = 1 + len(model.graph.node) % 2
    loaded = wb.load(model.SerializeToString(), backends=[backend], threads=threads)
    return list(loaded.run(feed).values())


def nudged(feed):
    """Each float is one rounding away."""
    signs = np.random.default_rng(0)
    return {
        name: np.asarray(np.nextafter(x, signs.choice(np.float32([-np.inf, np.inf]), x.shape)))
        if x.dtype == "f4"
        else x
        for name, x in feed.items()
    }


def assert_near(actual, expected, moved):
    """Where terms cancel, a result is only as certain as its input's last bit leaves it."""
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if expected.dtype == "f4" and all(np.isfinite(it).all() for it in (actual, expected, moved)):
        error, doubt = (np.linalg.norm(np.float64(it) - expected) for it in (actual, moved))
        if error <= 10 * doubt:
            return
    assert_close(actual, expected)


def fault_of(model, feed, backends):
    backend = "reference"
    try:
        expected, moved = results(model, feed), results(model, nudged(feed))
        for backend in backends:
            for each in zip(results(model, feed, backend), expected, moved, strict=True):
                assert_near(*each)
    except (wb.Error, AssertionError) as error:
        return backend, str(error)
    return None


def check(seed, model, feed, backends):
    if fault := fault_of(model, feed, backends):
        small = shrink(
            model,
            feed,
            lambda *graph: fault_of(*graph, fault[:1]),
            lambda *graph: results(
                *graph, "ONNX Runtime" if fault[0] == "reference" else "reference"
            ),
        )
        text = onnx.printer.to_text(small[0].graph)
        pytest.fail(f"seed {seed}: {fault_of(*small, fault[:1])}\n{text:.3000}")


def other_batches(model, feed):
    """The feed with an empty batch and with a larger one, where the graph takes those."""
    (name, x), *others = feed.items()
    if others or not model.graph.input[0].type.tensor_type.shape.dim[0].dim_param:
        return
    for batch in (x[:0], np.concatenate([x, x[::-1], x])):
        try:
            results(model, {name: batch}, "ONNX Runtime")
        except (Fail, InvalidArgument, RuntimeException):
            continue
        yield {name: batch}


def test_cpu_and_onnx_runtime_agree_with_the_reference(cli):
    sets = json.loads(cli("devices", "--json").stdout)["cpu"]["instruction_sets"]
    backends = [f"cpu:{name}" for name in sets]
    for seed in seeds("0:300"):
        model, feed = random_graph(seed)
        check(seed, model, feed, [*backends, "ONNX Runtime"])
        for other in other_batches(model, feed):
            check(seed, model, other, backends[-1:])


@pytest.mark.full
def test_opencl_agrees_with_the_reference():
    for seed in seeds("0:40"):
        model, feed = random_graph(seed)
        for each in [feed, *other_batches(model, feed)]:
            check(seed, model, each, ["opencl"])


def test_a_failure_shrinks_to_its_cause():
    def has_pool(model, _):
        return any(node.op_type == "MaxPool" for node in model.graph.node)

    graphs = map(random_graph, range(100))
    large = next(it for it in graphs if has_pool(*it) and len(it[0].graph.node) > 15)
    model, feed = shrink(*large, has_pool, results)
    assert [node.op_type for node in model.graph.node] == ["MaxPool"]
    assert len(results(model, feed)) == 1
