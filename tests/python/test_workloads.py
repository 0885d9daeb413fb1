"""Single workloads, bound buffers, accessors, and looking inside a run."""

import itertools
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import whimbrel as wb
from small_models import DEMO
from test_graph import BACKENDS, f32, noise
from whimbrel import ops

UNARY = {
    "Abs": np.abs,
    "Exp": np.exp,
    "Log": np.log,
    "Neg": np.negative,
    "Rsqrt": lambda x: x**-0.5,
    "Sin": np.sin,
    "Sqrt": np.sqrt,
}
X, W, V = noise(2, 8), noise(8, 16, seed=1), noise(16, 4, seed=2)
HIDDEN = np.maximum(X @ W + 1, 0)


@pytest.fixture
def layers():
    graph = wb.Graph()
    y = graph.add(ops.MatMul, graph.add_input("x", f32("n", 8)), W, name="first")
    y = graph.add(ops.Relu, graph.add(ops.Add, y, 1.0, name="bias"), name="relu")
    graph.add_output("y", graph.add(ops.MatMul, y, V, name="second"))
    return graph


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, 1e-5, 1e-5)


def test_a_workload_describes_itself(layers):
    first, second = wb.compile(layers).workloads()
    assert (first.sources, second.sources) == (["first", "bias", "relu"], ["second"])
    assert first.op.name == "MatMul" and first.epilogue.primitive == "maximum"
    assert first.epilogue.operands[0].operands[1].constant == 1 and second.epilogue is None
    assert [port.type for port in first.inputs] == ["f32[n,8]", "f32[8,16]"]
    assert first.inputs[0].name == "x" and second.outputs[0].shape == ("n", 4)


def test_sources_and_ids_in_a_network():
    graph = wb.read(DEMO / "shapes.onnx")
    workloads = wb.compile(graph).workloads()
    ids = [workload.placement.id for workload in workloads]
    assert len(set(ids)) == len(ids)
    assert ids == [part.id for part in wb.load(DEMO / "shapes.onnx", threads=1).placement()]
    kinds = {node.name: node.op.name for node in graph.nodes}
    convolutions = [workload for workload in workloads if workload.op.name == "Conv"]
    assert convolutions and convolutions[0].op.attributes["layout"] == "channels_last"
    for workload in convolutions:
        assert [kinds[name] for name in workload.sources[:2]] == ["Conv", "Relu"]
    fused = [name for workload in convolutions for name in workload.sources]
    assert fused == list(kinds)[: len(fused)]


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", UNARY)
def test_one_workload_on_the_callers_buffers(backend, name):
    op = getattr(ops, name)
    context = wb.compile_workload(op, [f32(3, 7)], backends=[backend]).context()
    x, y = np.empty((2, 3, 7), "f4")
    context.bind([x], [y])
    for seed in range(2):
        x[:] = np.abs(noise(3, 7, seed=seed)) + 0.1
        context.execute()
        assert_close(y, UNARY[name](x))


@pytest.mark.parametrize("backend", BACKENDS)
def test_one_workload_from_many_threads(backend):
    model = wb.compile_workload(ops.Slice, [f32(4, 6), [1, 2], [3, 5]], backends=[backend])

    def work(seed):
        context, x, y = model.context(), noise(4, 6, seed=seed), np.empty((2, 3), "f4")
        context.bind([x], [y])
        for _ in range(200):
            x += 1
            context.execute()
            assert np.array_equal(y, x[1:3, 2:5])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))


def test_an_output_may_lie_on_an_input():
    context = wb.compile_workload(ops.Transpose, [f32(40, 40)]).context()
    x = noise(40, 40)
    context.bind([x], [x])
    context.execute()
    assert np.array_equal(x, noise(40, 40).T)


def test_wrong_buffers_leave_the_context_usable(layers):
    context, y = wb.compile(layers).context(), np.zeros((2, 4), "f4")
    with pytest.raises(wb.Error, match='"y" needs a buffer'):
        context.execute()
    context.bind([X], [y])
    frozen = y.copy()
    frozen.flags.writeable = False
    for inputs, outputs, message in [
        ([X], [], "1 outputs"),
        ([X], [noise(2, 5)], r"its buffer is f32\[2,5\]"),
        ([X], [y.astype("f8")], "its buffer is f64"),
        ([noise(2, 7)], [y], 'input "x" must be'),
        ([X], [noise(4, 2).T], "contiguous"),
        ([X], [frozen], "writable"),
    ]:
        with pytest.raises(wb.Error, match=message):
            context.bind(inputs, outputs)
    context.output("y").buffer = noise(1, 4)
    with pytest.raises(wb.Error, match=r"is f32\[2,4\], but its buffer is f32\[1,4\]"):
        context.execute()
    context.output("y").buffer = y
    context.execute()
    assert_close(y, HIDDEN @ V)


def counting_source(limit):
    numbers = itertools.count(1)

    def source(array):
        array[:] = number = next(numbers)
        return number <= limit

    return source


@pytest.mark.parametrize("backend", BACKENDS)
def test_accessors_follow_their_values_through_passes(backend):
    graph, seen = wb.Graph(), {"twin": [], "other twin": [], "same": [], "folded": []}
    x = graph.add_input("x", f32(1))
    x.accessor = counting_source(3)
    results = [graph.add(ops.Neg, x), graph.add(ops.Neg, x), graph.add(ops.Reshape, x, [1])]
    for name, value in zip(seen, [*results, graph.add(ops.Neg, [5])], strict=True):
        graph.add_output(name, value)
        value.accessor = lambda array, name=name: seen[name].append(array.item())
    assert wb.compile(graph, backends=[backend]).context().stream() == 3
    assert list(seen.values()) == [[-1, -2, -3], [-1, -2, -3], [1, 2, 3], [-5, -5, -5]]


def test_accessors_belong_to_a_context(layers):
    model = wb.compile(layers)
    context, other = model.context(), model.context()
    x, y, source = context.input("x"), context.output("y"), counting_source(9)
    x.accessor, y.accessor = source, lambda array: False
    assert x.accessor is source and other.input("x").accessor is None
    assert not x.call_accessor()
    with pytest.raises(wb.Error, match="set its buffer"):
        context.stream()
    x.buffer = np.zeros((3, 8), "f4")
    assert x.call_accessor() and x.buffer[0, 0] == 1
    assert context.stream() == 1 and y.buffer.shape == (3, 4)

    y.accessor = lambda array: 1 / 0
    with pytest.raises(ZeroDivisionError):
        context.stream()
    assert x.extract_accessor() is source and x.accessor is None
    x.buffer, y.accessor = X, None
    assert context.stream() == 1
    assert_close(y.buffer, HIDDEN @ V)


def test_debug_callbacks(layers):
    model, seen = wb.compile(layers), []
    watched = model.with_debug_callback(lambda part, output, array: seen.append((part, array)))
    model.run({"x": X})
    assert seen == []
    watched.run({"x": X})
    assert [part.id for part, _ in seen] == [part.id for part in model.placement()]
    assert_close(seen[0][1], HIDDEN)

    context, names = model.context(), []
    context.set_debug_callback(lambda part, *_: names.append(part.name), seen[1][0].id)
    context.run({"x": X})
    assert names == ["second"]
    with pytest.raises(wb.Error, match="no workload"):
        context.set_debug_callback(print, 1)


def test_a_callback_that_throws_leaves_the_context_usable(layers):
    context = wb.compile(layers).context()
    context.set_debug_callback(lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        context.run({"x": X})
    context.set_debug_callback(lambda *_: context.set_debug_callback(None))
    with pytest.raises(wb.Error, match="already running"):
        context.run({"x": X})
    context.set_debug_callback(None)
    assert_close(context.run({"x": X})["y"], HIDDEN @ V)


def test_named_tensors(layers):
    outputs = wb.compile(layers, extra_outputs=["bias", "y"]).run({"x": X})
    assert list(outputs) == ["y", "bias"]
    assert_close(outputs["bias"], X @ W + 1)
    with pytest.raises(wb.Error, match='no value or node "third"'):
        wb.compile(layers, extra_outputs=["third"])


def test_passes_can_be_switched_off(layers):
    layers.add_output("twin", layers.add(ops.MatMul, *layers.outputs["y"].producer.inputs))
    assert len(wb.optimize(layers).nodes) == 2
    assert len(wb.optimize(layers, disabled_passes=["merge_views"]).nodes) == 2
    assert len(wb.optimize(layers, disabled_passes=wb.pass_names()).nodes) == 5
    for name in wb.pass_names():
        assert_close(wb.compile(layers, disabled_passes=[name]).run({"x": X})["y"], HIDDEN @ V)
    with pytest.raises(wb.Error, match='no pass "fold"; there are .*fold_constants'):
        wb.compile(layers, disabled_passes=["fold"])


def assert_rewritten(graph, op, is_gone, **inputs):
    assert (op not in [node.op.name for node in wb.optimize(graph).nodes]) == is_gone
    actual, expected = (wb.compile(graph, backends=[name]).run(inputs)["y"] for name in BACKENDS)
    assert actual.shape == expected.shape
    assert_close(actual, expected)


@pytest.mark.parametrize("layout", ["channels_first", "channels_last"])
@pytest.mark.parametrize(
    ("pooling", "fill", "amount", "folds"),
    [
        ("max", -np.inf, 2, True),
        ("average", None, 2, True),
        ("max", 0.0, 1, False),
        ("average", 1.0, 1, False),
        ("average", 0.0, 3, False),
    ],
)
def test_neutral_padding_is_folded_into_a_pool(layout, pooling, fill, amount, folds):
    graph = wb.Graph()
    starts = [0, 0, 1, amount] if layout == "channels_first" else [0, 1, amount, 0]
    padded = graph.add(ops.Pad, graph.add_input("x", f32(1, 5, 6, 7)), starts + [0, 0, 1, 0], fill)
    pool = ops.Pool(pooling=pooling, kernel=[2, 3], strides=[2, 1], layout=layout)
    graph.add_output("y", graph.add(pool, padded))
    assert_rewritten(graph, "Pad", folds, x=noise(1, 5, 6, 7))


@pytest.mark.parametrize(("shape", "is_needless"), [((2, 8), True), ((1, 8), False)])
def test_a_needless_expand_is_removed(shape, is_needless):
    graph = wb.Graph()
    expanded = graph.add(ops.Expand, graph.add_input("x", f32(8)), [2, 8])
    graph.add_output("y", graph.add(ops.Sub, noise(*shape), expanded))
    assert_rewritten(graph, "Expand", is_needless, x=noise(8, seed=1))


def test_a_profile_counts_arithmetic_and_bytes(layers):
    first, second = wb.compile(layers).context().profile({"x": X})
    assert (first.flops, second.flops) == (2 * 16 * (2 * 8 + 2), 2 * 4 * 2 * 16)
    assert second.bytes == HIDDEN.nbytes + V.nbytes + 2 * 4 * 4
    assert first.start == 0 and second.start >= first.seconds


@pytest.mark.parametrize(("axis", "kernel"), [(0, "view"), (1, "reference")])
def test_contiguous_parts_are_views(axis, kernel):
    graph = wb.Graph()
    a, b = graph.add(ops.Split(axis=axis), graph.add_input("x", f32(4, 6)))
    joined = graph.add(ops.Concat(axis=axis), graph.add(ops.Neg, b), graph.add(ops.Abs, a))
    graph.add_output("y", graph.add(ops.Slice(axes=[axis]), joined, [1], [3]))
    timings = wb.compile(graph, backends=["reference"]).context().profile({"x": noise(4, 6)})
    kernels = {timing.placement.op: timing.placement.kernel for timing in timings}
    assert [kernels[op] for op in ("Split", "Concat", "Slice")] == [kernel] * 3


def test_elementwise_work_runs_in_place():
    graph = wb.Graph()
    value = graph.add_input("x", f32(1000))
    for op in (ops.Abs, ops.Sqrt, ops.Neg, ops.Exp):
        value = graph.add(op, value)
    graph.add_output("y", value)
    context = wb.compile(graph, disabled_passes=wb.pass_names(), threads=1).context()
    assert len(context.profile({"x": noise(1000)})) == 4
    assert 4000 <= context.working_bytes < 8000


def random_step(rng, graph, values):
    """Adds a node, and gives its outputs with what NumPy makes of them."""
    value, array = rng.choice(values[-4:])
    axis, kind = rng.choice([0, 0, 0, 1]), rng.randrange(6)
    if kind == 0 and array.shape[axis] % 2 == 0:
        return zip(graph.add(ops.Split(axis=axis), value), np.split(array, 2, axis), strict=True)
    if kind == 1:
        start = rng.randrange(-array.shape[axis] - 1, array.shape[axis])
        part = array[start:] if axis == 0 else array[:, start:]
        return [(graph.add(ops.Slice(axes=[axis]), value, [start], [999]), part)]
    if kind in (2, 3) and array.size < 200:
        fitting = [item for item in values if item[1].shape[1 - axis] == array.shape[1 - axis]]
        parts, arrays = zip(*rng.choices(fitting[-4:], k=rng.randint(1, 3)), strict=True)
        return [(graph.add(ops.Concat(axis=axis), *parts), np.concatenate(arrays, axis))]
    shapes = [array.shape, (1, array.shape[1])]
    other, addend = rng.choice([item for item in values if item[1].shape in shapes])
    return [(graph.add(ops.Add, value, other), array + addend)]


@pytest.mark.parametrize("seed", range(6))
def test_random_graphs_of_views(seed):
    rng, x = random.Random(seed), noise(4, 4)
    for _ in range(50):
        graph = wb.Graph()
        values = [(graph.add_input("x", f32(4, 4)), x)]
        for _ in range(16):
            values.extend(random_step(rng, graph, values))
        kept = [values[-1], *rng.sample(values, rng.randrange(4))]
        for i, (value, _) in enumerate(kept):
            graph.add_output(f"y{i}", value)
        for backend in BACKENDS:
            context = wb.compile(graph, backends=[backend], threads=1).context()
            buffers = [np.zeros(array.shape, "f4") for _, array in kept]
            context.bind([x], buffers)
            context.execute()
            for outputs in (buffers, context.run({"x": x}).values()):
                assert all(map(np.array_equal, outputs, [array for _, array in kept]))
