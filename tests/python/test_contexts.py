"""State, memory rules and batches."""

import weakref

import numpy as np
import pytest
import whimbrel as wb
from small_models import DEMO
from whimbrel import ops


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def model_of(build, shape=("n", 4, 4), **options):
    graph = wb.Graph()
    graph.add_output("y", build(graph.add, graph.add_input("x", wb.Type("f32", shape))))
    return wb.compile(graph, **options)


def two_layers(**options):
    def build(add, x):
        return add(ops.Softmax, add(ops.MatMul, x, noise(8, 1000)))

    return model_of(build, ("n", 8), **options)


def test_state_is_read_set_and_reset():
    graph = wb.Graph()
    x, total = (graph.add_input(name, wb.Type("f32", [2])) for name in ("x", "total"))
    graph.add_output("y", result := graph.add(ops.Add, x, total))
    graph.add_output("next", result)
    graph.add_state("total", "next", np.ones(2, "f4"))
    model = wb.compile(graph)
    assert list(map(repr, model.states)) == ["total: f32[2]"]
    context = model.context()

    def step():
        return context.run({"x": np.array([1, 2], "f4")})["y"].tolist()

    assert step() == [2, 3]
    saved = context.state()
    context.state()["total"][:] = 0
    context.trim()
    assert step() == [3, 5]
    context.set_state(saved)
    saved["total"][:] = 0
    for bad, message in [({"total": [1.0]}, r"must be f32\[2\]"), ({"x": [1.0]}, "no state")]:
        with pytest.raises(wb.Error, match=message):
            context.set_state(saved | bad)
    assert step() == [3, 5]
    context.reset_state()
    assert step() == [2, 3]
    with pytest.raises(wb.Error, match="the model has state"):
        model.run_batch([])


def test_an_allocator_provides_the_memory_and_trimming_gives_it_back():
    blocks = []

    def allocate(size):
        blocks.append(weakref.ref(block := np.empty(size, "u1")))
        return block

    model = two_layers(allocator=allocate)
    inputs = {"x": noise(5, 8)}
    for runner in model, model.context():
        y = runner.run(inputs)["y"]
        assert any(block() is not None and np.shares_memory(y, block()) for block in blocks)
        np.testing.assert_equal(y, two_layers().run(inputs)["y"])
        del y
        count = len(blocks)
        runner.run(inputs)
        assert len(blocks) == count and any(block() is not None for block in blocks)
        runner.trim()
        assert all(block() is None for block in blocks)


@pytest.mark.parametrize(
    "allocate, message",
    [(lambda size: None, "allocator refused"), (lambda size: bytearray(9), "allocator must give")],
)
def test_a_failing_allocator_is_an_error(allocate, message):
    with pytest.raises(wb.Error, match=message):
        two_layers(allocator=allocate).run({"x": noise(5, 8)})


def test_the_memory_limit_refuses_only_runs_that_need_more():
    context = two_layers(memory_limit=85_000).context()
    with pytest.raises(wb.Error, match="at least [0-9]+ bytes, but the memory limit is 85000") as e:
        context.run({"x": noise(30, 8)})
    assert e.value.code == "limit"
    # Results that the caller keeps do not count.
    kept = [context.run({"x": noise(rows, 8)})["y"] for rows in (10, 10, 1, 10, 10)]
    np.testing.assert_equal(kept[0], kept[-1])
    assert context.working_bytes <= 85_000


def size_of_batch(add, x):
    return add(ops.Cast(to="f32"), add(ops.ShapeOf(end=1), x))


def ints(*numbers):
    return np.array(numbers, "i8")


APART = {
    "elementwise": lambda add, x: add(ops.Mul, add(ops.Relu, x), noise(1, 4, 1)),
    "product": lambda add, x: add(ops.MatMul, x, add(ops.Transpose(perm=[0, 2, 1]), x)),
    "rows": lambda add, x: add(ops.MatMul, add(ops.Flatten, x), noise(16, 3)),
    "moved": lambda add, x: add(ops.Softmax(axis=0), add(ops.Transpose(perm=[1, 0, 2]), x)),
    "reduce": lambda add, x: add(ops.Reduce(axes=[1], keep_dims=False), x),
    "norm": lambda add, x: add(ops.LayerNorm(axis=1), x),
    "conv": lambda add, x: add(ops.Conv, x, noise(5, 4, 3)),
    "concat": lambda add, x: add(ops.Concat(axis=2), x, x),
}
MIXED = {
    "softmax": lambda add, x: add(ops.Softmax(axis=-3), x),
    "mean": lambda add, x: add(ops.Sub, x, add(ops.Reduce(reduction="mean", axes=[0]), x)),
    "norm": lambda add, x: add(ops.LayerNorm(axis=0), x),
    "size": lambda add, x: add(ops.Div, x, size_of_batch(add, x)),
    "reversal": lambda add, x: add(ops.Slice(steps=[-1]), x, ints(-1), ints(-(2**63))),
    "shift": lambda add, x: add(ops.Pad, x, ints(1, 0, 0, -1, 0, 0)),
    "view": lambda add, x: add(ops.Reshape, x, ints(4, -1, 4)),
    "cumulative": lambda add, x: add(ops.Cumulative, x, np.array(0)),
    "attention": lambda add, x: add(ops.Attention, *3 * [add(ops.Transpose(perm=[1, 0, 2]), x)]),
    "pool": lambda add, x: add(
        ops.Pool(kernel=[3], pads=[1, 1]), add(ops.Transpose(perm=[1, 2, 0]), x)
    ),
}


@pytest.mark.parametrize("backend", ["cpu", "reference"])
@pytest.mark.parametrize("build", [*APART.values(), *MIXED.values()], ids=[*APART, *MIXED])
def test_a_batch_is_widened_only_where_that_changes_nothing(build, backend):
    model = model_of(build, backends=[backend])
    assert model.widens_batches == (build in APART.values())
    items = [{"x": noise(1 + i % 3, 4, 4, seed=i)} for i in range(40)]
    for item, outputs in zip(items, model.run_batch(items), strict=True):
        np.testing.assert_allclose(outputs["y"], model.run(item)["y"], atol=1e-5, strict=True)


def test_items_of_one_shape_share_a_run():
    shapes = []
    model = model_of(lambda add, x: add(ops.Relu, x), ("n", "width"))
    model = model.with_debug_callback(lambda part, output, array: shapes.append(array.shape))
    model.run_batch({"x": noise(1, width)} for width in (3, 3, 3, 5, 5, 3))
    assert shapes == [(3, 3), (2, 5), (1, 3)]
    assert model.run_batch([]) == []


def wide_layers(add, x):
    return add(ops.Softmax(), add(ops.Tanh, add(ops.Softmax(axis=1), x)))


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("rows", [2, 7, 12])
def test_a_large_batch_runs_in_slices_and_in_less_memory(rows, threads):
    model = model_of(wide_layers, ("n", 600, "width"), threads=threads)
    x = noise(rows, 600, 500)
    whole, sliced = model.context(), model.context()
    whole.set_debug_callback(lambda *_: None)
    expected = whole.run({"x": x})["y"]
    first = sliced.run({"x": x})["y"]
    sliced.run({"x": -x})
    np.testing.assert_allclose(first, expected, rtol=1e-5, strict=True)
    assert rows < 7 or sliced.working_bytes < whole.working_bytes
    sliced.trim()
    assert sliced.working_bytes == 0
    np.testing.assert_array_equal(sliced.run({"x": x})["y"], first)


@pytest.mark.parametrize("threads", [1, 2])
def test_a_failure_in_one_slice_fails_the_run(threads):
    graph = wb.Graph()
    ids = graph.add_input("ids", wb.Type("i64", ("n", 1000)))
    graph.add_output("y", graph.add(ops.Gather(), graph.add_constant(noise(5, 400)), ids))
    context = wb.compile(graph, threads=threads).context()
    good = np.ones((8, 1000), np.int64)
    bad = good.copy()
    bad[6, 0] = 99
    with pytest.raises(wb.Error, match="99"):
        context.run({"ids": bad})
    assert (context.run({"ids": good})["y"] == noise(5, 400)[1]).all()


def test_a_fixed_batch_is_looped_over():
    name = wb.load(DEMO / "shapes.onnx").inputs[0].name
    graph = wb.read(DEMO / "shapes.onnx")
    shape = [n if isinstance(n, int) else 1 for n in graph.inputs[0].type.shape]
    graph.inputs[0].type = wb.Type("f32", shape)
    model = wb.compile(graph)
    items = [{name: noise(*shape, seed=seed)} for seed in range(4)]
    assert not model.widens_batches
    np.testing.assert_equal(model.run_batch(items), [model.run(item) for item in items])


def test_a_bad_item_is_named_and_a_limit_only_narrows_the_batch():
    items = [{"x": noise(1, 8, seed=seed)} for seed in range(30)]
    assert len(two_layers(memory_limit=20_000).run_batch(items)) == 30
    with pytest.raises(wb.Error, match='item 30: input "x" must be'):
        two_layers().run_batch([*items, {"x": noise(1, 9)}])


def test_contexts_share_the_weights():
    weights = np.ones((2048, 2048), "f4")
    model = wb.compile_workload(ops.MatMul, [wb.Type("f32", (1, 2048)), weights], threads=1)
    wb.set_limit("memory_bytes", 32 * weights.nbytes)
    for context in [model.context() for _ in range(64)]:
        assert context.run({"input0": weights[:1]})["output0"][0, 0] == 2048
