"""The builder's LSTM, against NumPy. test_tflite_recurrent.py holds the rounding to LiteRT's."""

import itertools

import numpy as np
import pytest
import whimbrel as wb
from builder_helpers import noise
from ml_dtypes import bfloat16
from whimbrel import ops

CELLS, DEPTH, BATCH = 6, 5, 2


def parameters(coupled=False, peepholes=False, norm=False, outputs=None):
    sums = (3 if coupled else 4) * CELLS
    return {
        "weights": noise(sums, DEPTH) / 2,
        "state_weights": noise(sums, outputs or CELLS) / 2,
        "bias": noise(sums),
        "peepholes": noise(sums - CELLS) if peepholes else None,
        "norm": noise(sums, seed=1) if norm else None,
        "projection": noise(outputs, CELLS) if outputs else None,
        "projection_bias": noise(outputs) if outputs else None,
    }


def expected_states(sequence, p, memory_clip=np.inf, projection_clip=np.inf, activate=np.tanh):
    state, memory = np.zeros((BATCH, p["state_weights"].shape[1])), np.zeros((BATCH, CELLS))

    def gate(sums, index, peephole=None):
        def part(x, i):
            return x.reshape(*x.shape[:-1], -1, CELLS)[..., i, :]

        z = part(sums, index)
        if peephole is not None and p["peepholes"] is not None:
            z = z + part(p["peepholes"], peephole) * memory
        if p["norm"] is not None:
            z = (z - z.mean(1, keepdims=True)) / z.std(1, keepdims=True) * part(p["norm"], index)
        z = z + part(p["bias"], index)
        return activate(z) if peephole is None else 1 / (1 + np.exp(-z))

    for x in sequence:
        sums = x @ p["weights"].T + state @ p["state_weights"].T
        kept = gate(sums, -3, -2)
        admitted = gate(sums, 0, 0) if sums.shape[1] == 4 * CELLS else 1 - kept
        memory = np.clip(kept * memory + admitted * gate(sums, -2), -memory_clip, memory_clip)
        state = gate(sums, -1, -1) * activate(memory)
        if p["projection"] is not None:
            state = state @ p["projection"].T + p["projection_bias"]
            state = np.clip(state, -projection_clip, projection_clip)
        yield state


def stateful(op, shape, p, backend="cpu", dtype="f4", memory_dtype="f4"):
    graph = wb.Graph()
    first = {
        "state": np.zeros((BATCH, p["state_weights"].shape[1]), dtype),
        "memory": np.zeros((BATCH, CELLS), memory_dtype),
    }
    x = graph.add_input("x", wb.Type(np.dtype(dtype), shape))
    held = [graph.add_input(name, wb.Type(a.dtype, a.shape)) for name, a in first.items()]
    constants = list(p.values())
    y, *last = graph.add(op, x, *constants[:3], *held, *constants[3:])
    graph.add_output("y", y)
    for (name, initial), value in zip(first.items(), last, strict=True):
        graph.add_output("next_" + name, value)
        graph.add_state(name, "next_" + name, initial)
    return wb.compile(graph, backends=[backend]).context()


@pytest.mark.parametrize("backend", ["cpu", "reference"])
@pytest.mark.parametrize("form", list(itertools.product([False, True], repeat=4)))
def test_steps_and_sequences_carry_their_state(form, backend):
    p = parameters(*form[:3], outputs=4 if form[3] else None)
    op = ops.Lstm(coupled=form[0], memory_clip=0.5, projection_clip=1)
    x = noise(6, BATCH, DEPTH)
    expected = np.array(list(expected_states(x, p, 0.5, 1)))

    context = stateful(op, x.shape[1:], p, backend)
    np.testing.assert_allclose([context.run({"x": one})["y"] for one in x], expected, atol=1e-5)
    context = stateful(op(batch_first=True), (BATCH, "steps", DEPTH), p, backend)
    parts = [context.run({"x": part})["y"] for part in np.split(x.swapaxes(0, 1), [2], 1)]
    np.testing.assert_allclose(np.concatenate(parts, 1), expected.swapaxes(0, 1), atol=1e-5)
    context = stateful(op(backwards=True), x.shape, p, backend)
    np.testing.assert_allclose(context.run({"x": x[::-1]})["y"], expected[::-1], atol=1e-5)


def test_the_quantised_forms_stay_near_the_float_one():
    p, x = parameters(), np.round(noise(6, BATCH, DEPTH) * 32)
    expected = np.array(list(expected_states(x / 32, p)))
    stored = p | {name: np.round(p[name] * 64).astype("i1") for name in list(p)[:2]}
    op = ops.Lstm(weight_scales=[1 / 64] * 4, state_weight_scales=[1 / 64] * 4)
    hybrid = stateful(op, x.shape, stored).run({"x": x / 32})["y"]
    np.testing.assert_allclose(hybrid, expected, atol=0.03)

    stored["bias"] = np.round(p["bias"] * 64 * 32).astype("i4")
    context = stateful(op(data_scale=1 / 32), x.shape, stored, dtype="i1", memory_dtype="i2")
    np.testing.assert_allclose(context.run({"x": x.astype("i1")})["y"] / 128, expected, atol=0.03)


@pytest.mark.parametrize("backend", ["cpu", "reference"])
@pytest.mark.parametrize(
    "form", [{}, {"coupled": True, "peepholes": True, "outputs": 4}, {"norm": 1}]
)
@pytest.mark.parametrize(
    ("data", "matrices", "settings"),
    [
        ("i2", "i1", {}),
        ("i2", "u1", {"weights_zero_point": 120}),
        ("i1", "i1", {"memory_scale": 0.001, "state_zero_point": -9}),
        ("i1", "i1", {"memory_scale": 2**-6, "data_zero_point": 7}),
        ("i1", "i1", {"activation": wb.Expression.input(0)}),
    ],
)
def test_integers_beyond_fixed_point_give_the_rounded_float_result(
    data, matrices, settings, form, backend
):
    p, gates = parameters(**form), 3 if "coupled" in form else 4
    rising = 1 + np.arange(gates) / 4
    op = ops.Lstm(
        coupled=gates == 3,
        weight_scales=list(rising / 64),
        state_weight_scales=list(rising / 50),
        peephole_scales=list(rising[1:] / 1000),
        norm_scales=list(rising / 2000),
        projection_scale=1 / 32,
        data_scale=1 / 32,
        state_scale=1 / 16 if data == "i1" else 1 / 1024,
        **settings,
    )
    given = op.attributes
    scales = {
        "weights": (rising / 64, matrices),
        "state_weights": (rising / 50, matrices),
        "bias": (rising / 2000 / 1024 if "norm" in form else rising / 64 / 32, "i4"),
        "peepholes": (rising[1:] / 1000, "i2"),
        "norm": (rising / 2000, "i2"),
        "projection": ([1 / 32], matrices),
        "projection_bias": ([given["state_scale"] / 32], "i4"),
    }
    stored = dict(p)
    for name, (each, dtype) in scales.items():
        if p[name] is not None:
            scale = np.repeat(each, p[name].size // len(each)).reshape(p[name].shape)
            whole = np.round(p[name] / scale)
            stored[name] = (whole + (120 if dtype == "u1" else 0)).astype(dtype)
            p[name] = whole * scale
    x = np.round(noise(3, BATCH, DEPTH) * 32)
    activate = np.positive if "activation" in settings else np.tanh
    states = np.array(list(expected_states(x / 32, p, activate=activate)))
    expected = states / given["state_scale"] + given["state_zero_point"]

    graph = wb.Graph()
    constants = list(stored.values())
    value = graph.add_input("x", wb.Type(np.dtype(data), x.shape))
    graph.add_output("y", graph.add(op, value, *constants[:3], None, None, *constants[3:])[0])
    feed = {"x": (x + given["data_zero_point"]).astype(data)}
    y = wb.compile(graph, backends=[backend]).run(feed)["y"]
    assert y.dtype == data
    np.testing.assert_allclose(y, expected.clip(np.iinfo(data).min, np.iinfo(data).max), atol=0.52)


@pytest.mark.parametrize(("dtype", "step"), [(np.float16, 2**-10), (bfloat16, 2**-7)])
def test_floats_of_16_bits(dtype, step):
    p = {name: a.astype(dtype) for name, a in parameters(False, True, True, 4).items()}
    x = noise(BATCH, DEPTH).astype(dtype)
    y = stateful(ops.Lstm, x.shape, p, dtype=dtype, memory_dtype=dtype).run({"x": x})["y"]
    (expected,) = expected_states([x.astype("f8")], {n: a.astype("f8") for n, a in p.items()})
    np.testing.assert_allclose(y.astype("f8"), expected, atol=4 * step * np.abs(expected).max())


X, W, R = noise(BATCH, DEPTH), noise(24, DEPTH), noise(24, CELLS)
BYTES = [a.astype("i1") for a in (X, W, R)]
INTEGER = ops.Lstm(weight_scales=[0.01] * 4, state_weight_scales=[0.01] * 4)


@pytest.mark.parametrize(
    ("op", "inputs", "message"),
    [
        (ops.Lstm, [X, R, R], r"weights of shape \[24,5\]"),
        (ops.Lstm(coupled=True), [X, W, R], r"the state's weights of shape \[18,6\]"),
        (ops.Lstm, [X, W, R, None, noise(3, CELLS)], r"a state of shape \[2,6\]"),
        (ops.Lstm, [X, W, R, None, None, None, noise(24)], r"peepholes of shape \[18\]"),
        (ops.Lstm(memory_clip=-1), [X, W, R], "cannot be negative"),
        (ops.Lstm, [X, *BYTES[1:]], "weight_scales"),
        (INTEGER(memory_scale=0), BYTES, "positive, finite scales"),
        (INTEGER(memory_scale=0.001), [*BYTES, None, noise(BATCH, CELLS)], "input 4"),
        (INTEGER, [BYTES[0], W, R], "weights"),
        (INTEGER(state_zero_point=200), BYTES, "cannot hold the zero point 200"),
    ],
)
def test_misfits_are_refused(op, inputs, message):
    with pytest.raises(wb.Error, match=message):
        wb.Graph().add(op, *inputs)
