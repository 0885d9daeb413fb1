"""Random graphs: each back end against `reference`, and that against ONNX Runtime.

WHIMBREL_RANDOM_GRAPHS=FIRST:END chooses other seeds.
"""

import contextlib
import ctypes
import json
import mmap
import os

import numpy as np
import onnx
import pytest
import whimbrel as wb
from onnx import helper
from onnx_helpers import assert_close, onnx_runtime
from random_graphs import random_graph
from shrinking import shrink

ONNX_RUNTIME = "ONNX Runtime"
LIBC = ctypes.CDLL(None)


def seeds(usual):
    return range(*map(int, os.environ.get("WHIMBREL_RANDOM_GRAPHS", usual).split(":")))


def with_centred_instances(model):
    """The same function. ONNX Runtime folds an instance's mean into the bias, which a mean far
    above the deviation then swallows, so it is given instances whose mean is already gone."""
    copy = onnx.ModelProto.FromString(model.SerializeToString())
    for index, node in reversed(list(enumerate(copy.graph.node))):
        if node.op_type == "InstanceNormalization":
            x, mean, centred = node.input[0], f"{node.output[0]}_mean", f"{node.output[0]}_centred"
            node.input[0] = centred
            copy.graph.node.insert(index, helper.make_node("Sub", [x, mean], [centred]))
            copy.graph.node.insert(index, helper.make_node("GlobalAveragePool", [x], [mean]))
    return copy


def runner(model, backend="reference"):
    if backend == ONNX_RUNTIME:
        session = onnx_runtime(with_centred_instances(model))
        return lambda feed: session.run(None, feed)
    threads = 1 if backend == "reference" else (1, 1, 2, 3)[len(model.graph.node) % 4]
    backends = [backend, "cpu"] if backend == "opencl" else [backend]  # it has no LSTM or TopK
    loaded = wb.load(model.SerializeToString(), backends=backends, threads=threads)
    return lambda feed: list(loaded.run(feed).values())


def fenced(array):
    """A copy that cannot be written, and past whose end nothing can be read."""
    size = -(-array.nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
    pages = np.frombuffer(mmap.mmap(-1, size + mmap.PAGESIZE), np.uint8)
    copy = pages[size - array.nbytes : size].view(array.dtype).reshape(array.shape)
    copy[...] = array
    for start, length, rights in (0, size, mmap.PROT_READ), (size, mmap.PAGESIZE, 0):
        assert LIBC.mprotect(ctypes.c_void_p(pages.ctypes.data + start), length, rights) == 0
    copy.flags.writeable = False
    return copy


def nudged(feed, draw):
    """Each float is one rounding away, but for whole numbers, which may be compared or ranked."""
    signs = np.random.default_rng(draw)
    return {
        name: np.asarray(np.nextafter(x, signs.choice(np.float32([-np.inf, np.inf]), x.shape)))
        if x.dtype == "f4" and (x != np.floor(x)).any()
        else x
        for name, x in feed.items()
    }


def assert_near(actual, expected, nudged_result):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    try:
        assert_close(actual, expected)
    except AssertionError:
        # Where terms cancel, a result is only as certain as its input's last bit leaves it. The
        # nudges of one draw may cancel too, so that is the root mean square over several.
        moves = [np.linalg.norm(np.float64(nudged_result(draw)) - expected) for draw in range(8)]
        error, doubt = (
            np.linalg.norm(np.float64(actual) - expected),
            np.mean(np.square(moves)) ** 0.5,
        )
        if expected.dtype != "f4" or not error <= 10 * doubt:
            raise


def fault_of(model, feeds, backends):
    """The first back end and feed that go wrong, and how. Only the first feed must fit."""
    backend, feed = "reference", feeds[0]
    try:
        reference, cases = runner(model), []
        for feed in feeds:
            guarded = {name: fenced(x) for name, x in feed.items()}
            with contextlib.suppress(*[wb.Error] if cases else []):
                cases.append((feed, guarded, reference(guarded)))
        # The mean of an empty batch is NaN, which kernels may carry further than the reference.
        cases[1:] = [it for it in cases[1:] if all(np.isfinite(y).all() for y in it[2])]
        for backend in backends:
            feed, run = feeds[0], runner(model, backend)
            for feed, guarded, expected in cases[: 1 if backend == ONNX_RUNTIME else None]:
                results = run(feed if backend == ONNX_RUNTIME else guarded)
                for i, pair in enumerate(zip(results, expected, strict=True)):
                    assert_near(*pair, lambda n, i=i, feed=feed: reference(nudged(feed, n))[i])
    except (wb.Error, AssertionError) as error:
        return backend, feed, str(error)
    return None


def other_feeds(model, feed):
    """With an empty batch, a larger one and another height, where those axes are free."""
    name, x = next(iter(feed.items()), (None, None))
    axes = model.graph.input[0].type.tensor_type.shape.dim if feed else []
    changed = [x[:0], np.concatenate([x, x[::-1], x])] if axes and axes[0].dim_param else []
    if any(node.op_type in ("ReduceMax", "ReduceMin", "MaxPool") for node in model.graph.node):
        changed = changed[1:]  # the extreme of nothing is not defined
    if len(axes) > 2 and axes[2].dim_param:
        changed.append(np.concatenate([x, x[:, :, :3]], axis=2))
    return [feed | {name: array} for array in changed]


def report(seed, backends):
    """The smallest failing part of this seed's graph, as text, or None."""
    model, feed = random_graph(seed)
    fault = fault_of(model, [feed, *other_feeds(model, feed)], backends)
    if not fault:
        return None
    backend, feed, _ = fault
    oracle = ONNX_RUNTIME if backend == "reference" else "reference"
    model, feed = shrink(
        model,
        feed,
        lambda model, feed: fault_of(model, [feed], [backend]),
        lambda model, feed: runner(model, oracle)(feed),
    )
    fault = fault_of(model, [feed], [backend]) or fault
    shapes = {name: x.shape for name, x in feed.items()}
    return (
        f"seed {seed}, {backend}, {shapes}: {fault[2]}\n{onnx.printer.to_text(model.graph):.3000}"
    )


def test_cpu_and_onnx_runtime_agree_with_the_reference(cli):
    sets = json.loads(cli("devices", "--json").stdout)["cpu"]["instruction_sets"]
    for seed in seeds("0:600"):
        if failure := report(seed, [*(f"cpu:{name}" for name in sets), ONNX_RUNTIME]):
            pytest.fail(failure)


@pytest.mark.parametrize("usual", ["0:2", pytest.param("2:40", marks=pytest.mark.full)])
def test_opencl_agrees_with_the_reference(usual):
    for seed in seeds(usual):
        if failure := report(seed, ["opencl"]):
            pytest.fail(failure)


def test_the_graphs_reach_the_tuned_kernels():
    files = (random_graph(seed)[0].SerializeToString() for seed in range(600))
    reached = {step.kernel for file in files for step in wb.load(file, threads=1).placement()}
    wanted = {"depthwise", "winograd", "attention", "layer norm", "recurrence", "top k", "table"}
    assert wanted | {"integer direct", "integer depthwise", "integer add"} <= reached


def test_a_failure_shrinks_to_its_cause():
    def has_pool(model, _):
        return any(node.op_type == "MaxPool" for node in model.graph.node)

    graphs = map(random_graph, range(1000))
    large = next(it for it in graphs if has_pool(*it) and len(it[0].graph.node) > 15)
    model, feed = shrink(*large, has_pool, lambda model, feed: runner(model)(feed))
    assert [node.op_type for node in model.graph.node] == ["MaxPool"]
    assert len(runner(model)(feed)) == 1
