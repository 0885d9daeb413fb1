"""Einsum, Fourier transforms, ordering, bits and random numbers, against NumPy."""

import numpy as np
import pytest
import whimbrel as wb
from onnx import TensorProto
from onnx_helpers import BACKENDS, Net, assert_close, floats, ints, load, onnx_runtime

FUNCTIONS = "Acos Acosh Asin Asinh Atan Atanh Expm1 Log1p Sinh Cosh"


def run(op, *arrays, backend="cpu", symbolic=False, **attributes):
    net = Net(29)
    feed = {f"x{i}": np.asarray(x) for i, x in enumerate(arrays)}
    names = [
        net.input(k, [None] * x.ndim if symbolic else x.shape, x.dtype) for k, x in feed.items()
    ]
    net.node(op, *names, **attributes)
    results = list(load(net.model(*net.nodes[0].output), backend).context().run(feed).values())
    return results[0] if len(results) == 1 else results


@pytest.mark.parametrize("seed", range(60))
def test_einsum(seed):
    rng = np.random.default_rng(seed)
    extents = dict(zip("abcD", rng.integers(0 if seed % 10 == 0 else 1, 5, 4), strict=True))
    terms, arrays = [], []
    for _ in range(rng.integers(1, 4)):
        letters = list(rng.choice(list(extents), rng.integers(0, 4)))
        own = {letter: 1 if rng.random() < 0.15 else extents[letter] for letter in extents}
        leading = [[], [3], [2, 1]][rng.integers(3)] if seed % 2 else []
        terms.append("..." * (seed % 2) + "".join(letters))
        arrays.append(floats(*leading, *(own[letter] for letter in letters), high=len(terms)))
    equation = ", ".join(terms)
    if seed % 3:
        kept = [c for c in rng.permutation(list(extents)) if c in equation and rng.random() < 0.5]
        equation += "->" + "".join(kept) + "..." * (seed % 2)
    for backend, symbolic in zip(BACKENDS, [False, True], strict=True):
        result = run("Einsum", *arrays, equation=equation, backend=backend, symbolic=symbolic)
        assert_close(result, np.einsum(equation, *arrays))


@pytest.mark.parametrize(
    ("op", "arrays", "attributes", "cause"),
    [
        ("Einsum", [floats(2, 3)], {"equation": "i->i"}, "does not fit"),
        ("Einsum", [floats(2, 3)], {"equation": "ij->k"}, "in an operand"),
        ("Einsum", [floats(2, 3)], {"equation": "i1"}, "must hold letters"),
        ("Einsum", [floats(2, 3)], {"equation": "ii"}, "must have one extent"),
        ("Einsum", [floats(2, 3), floats(3, 2)], {"equation": "ij,ij"}, "broadcast"),
        ("TopK", [floats(3), ints(4)], {"outputs": 2}, "k from 0 to 3"),
        ("ArgMax", [floats(0, 2)], {}, "axis 0 is empty"),
        ("ScatterND", [floats(3), ints([3]), floats(1)], {}, "index 3 is out of range"),
        ("ScatterElements", [floats(3), ints(0, 1), floats(1)], {}, "expected updates"),
        ("Compress", [floats(1), np.array([False, True])], {}, "out of range"),
        ("CumSum", [floats(3), np.int64(1)], {}, "axis 1 is out of range"),
        ("ReduceSum", [floats(3), ints(0, 0)], {}, "listed twice"),
        ("Det", [floats(2, 3)], {}, "square"),
        ("DFT", [floats(4, 1), np.int64(0)], {}, "positive length"),
        ("DFT", [floats(4, 1), np.int64(2**40)], {}, "at most"),
        ("BitCast", [floats(2)], {"to": TensorProto.INT64}, "differ in width"),
    ],
)
@pytest.mark.parametrize("symbolic", [False, True])
def test_bad_input_is_explained(op, arrays, attributes, cause, symbolic):
    with pytest.raises(wb.Error, match=None if symbolic and op == "Einsum" else cause):
        run(op, *arrays, symbolic=symbolic, **attributes)


@pytest.mark.parametrize("length", [1, 2, 3, 8, 15, 400, 1024, 48017])
def test_fourier_transforms(length):
    parts = floats(2, 20, 2, dtype=np.float64)
    signal, n = parts @ [1, 1j], np.int64(length)
    for given, attributes, expected in [
        (parts, {}, np.fft.fft(signal, length)),
        (parts, {"inverse": 1}, np.fft.ifft(signal, length)),
        (parts[..., :1], {"onesided": 1}, np.fft.rfft(signal.real, length)),
        (parts, {"inverse": 1, "onesided": 1}, np.fft.irfft(signal, length)),
    ]:
        result = run("DFT", given, n, **attributes)
        np.testing.assert_allclose(result @ [1, 1j][: result.shape[-1]], expected, atol=1e-11)


@pytest.mark.parametrize("op", FUNCTIONS.split())
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_functions_keep_their_digits_everywhere(op, dtype):
    sizes = np.array(
        [0, 1e-30, 1e-7, 0.3, 1 - 1e-6, 1, 1 + 1e-6, 9, 88, 1e10, 1e38, np.inf, np.nan]
    )
    x = np.concatenate([sizes, -sizes]).astype(dtype)
    with np.errstate(all="ignore"):
        expected = getattr(np, op.lower())(x.astype(np.float64)).astype(dtype)
    np.testing.assert_allclose(run(op, x), expected, rtol=30 * np.finfo(dtype).eps)


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u4", "i8", "u8"])
def test_bits(dtype):
    limits = np.iinfo(dtype)
    x = np.random.default_rng(0).integers(limits.min, limits.max, (30, 1), dtype, endpoint=True)
    x[:2, 0] = limits.min, limits.max
    counts = np.arange(-2, limits.bits + 2).astype(dtype)
    np.testing.assert_array_equal(run("BitShift", x, counts, direction="LEFT"), x << counts)
    np.testing.assert_array_equal(run("BitShift", x, counts, direction="RIGHT"), x >> counts)
    for op in ["And", "Or", "Xor"]:
        expected = getattr(np, f"bitwise_{op.lower()}")(x, x.T)
        np.testing.assert_array_equal(run(f"Bitwise{op}", x, x.T), expected)


@pytest.mark.parametrize("axis", [0, 1, 2])
@pytest.mark.parametrize("last", [0, 1])
def test_extremes_with_ties_and_nan(axis, last):
    choices = np.float32([np.nan, np.inf, -np.inf, *range(-3, 4), *range(-3, 4)])
    x = np.random.default_rng(0).choice(choices, (3, 9, 131))
    for op, find in [("ArgMax", np.argmax), ("ArgMin", np.argmin)]:
        expected = x.shape[axis] - 1 - find(np.flip(x, axis), axis) if last else find(x, axis)
        result = run(op, x, axis=axis, keepdims=0, select_last_index=last)
        np.testing.assert_array_equal(result, expected)


def test_nan_is_ordered_as_in_numpy():
    x = np.float32([1, np.nan, -np.inf, 3, np.nan, 3])
    assert run("ArgMax", x) == run("ArgMin", x) == 1
    assert run("TopK", x, ints(6), largest=0, outputs=2)[1].tolist() == [2, 0, 3, 5, 1, 4]
    assert run("TopK", x, ints(4), outputs=2)[1].tolist() == [1, 4, 3, 5]
    np.testing.assert_array_equal(run("Unique", x), np.unique(x))


def test_random_numbers_are_seeded_per_context():
    net = Net()
    net_outputs = [net.RandomUniform(shape=[50], **seed) for seed in [{}, {}, {"seed": 1.0}]]
    models = [load(net.model(*net_outputs), backend) for backend in BACKENDS]
    runs = [
        np.array([list(context.run({}).values()) for _ in range(3)])
        for context in [model.context() for model in models * 2]
    ]
    assert all((other == runs[0]).all() for other in runs)
    assert len(np.unique(runs[0])) == runs[0].size
    assert models[0].inputs == []


def test_random_numbers_have_their_distributions():
    count, chances = 40000, np.float32([0.1, 0, 0.6, 0.3])
    x = run("RandomUniformLike", np.zeros(count, "f"), low=2.0, high=4.0)
    np.testing.assert_allclose(np.quantile(x, [0, 0.25, 0.5, 1]), [2, 2.5, 3, 4], atol=0.02)
    x = run("RandomNormal", shape=[count], mean=1.0, scale=2.0)
    np.testing.assert_allclose(np.quantile(x, [0.1587, 0.5, 0.8413]), [-1, 1, 3], atol=0.06)
    np.testing.assert_allclose(
        run("Bernoulli", np.tile(chances, (count, 1))).mean(0), chances, atol=0.01
    )
    with np.errstate(divide="ignore"):
        x = run("Multinomial", np.log(chances)[None] + 5, sample_size=count)
    np.testing.assert_allclose(np.bincount(x[0]) / count, chances, atol=0.01)


def test_an_exponent_is_not_rounded_to_the_type_of_the_base():
    assert run("Pow", np.float32([-1]), ints(2**24 + 1)) == -1
    assert np.isnan(run("Pow", np.float32([-2]), np.float64([2 + 1e-9])))
    assert run("Pow", np.int32([0]), ints(2**32)) == 0


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("dtype", [np.uint64, np.int64, np.int8])
def test_a_scattered_mean_does_not_overflow(dtype, backend):
    limits = np.iinfo(dtype)
    rows = np.random.default_rng(0).integers(limits.min, limits.max, (4, 30), dtype)
    rows[:, :2] = np.array([limits.min, limits.max], dtype)
    indices = np.zeros((3, 30), np.int64)
    means = run("ScatterElements", rows[:1], indices, rows[1:], reduction="mean", backend=backend)
    assert means[0].tolist() == [sum(column) // 4 for column in rows.T.tolist()]


def test_hardmax_of_nothing():
    assert run("Hardmax", floats(2, 0), symbolic=True).shape == (2, 0)
    assert run("Hardmax", np.float32([-np.inf, -np.inf])).tolist() == [1, 0]


def test_gemm_scales_integers_by_fractions():
    a, b, c = np.int32([[1, 2]]), np.int32([[3, 5], [4, 6]]), np.int32([3, 1])
    assert_close(run("Gemm", a, b, c, alpha=0.5, beta=-1.5), np.int32([[1, 7]]))


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("side", [0, 1])
@pytest.mark.parametrize("is_fed", [False, True])
@pytest.mark.parametrize(
    ("opset", "dtype"), [(11, np.float32), (12, np.float16), (12, np.float32), (12, np.float64)]
)
def test_an_old_clip_with_one_bound_leaves_no_infinity(opset, dtype, is_fed, side, backend):
    net = Net(opset)
    feed = {"x": np.array([-np.inf, -1.5, 2.5, np.inf], dtype)}
    bounds = [None, None]
    bounds[side] = np.array(0.5, dtype)
    if is_fed:
        feed["bound"] = bounds[side]
        bounds[side] = net.input("bound", [], dtype)
    model = net.model(net.Clip(net.input("x", [4], dtype), *bounds))
    (expected,) = onnx_runtime(model).run(None, feed)
    (actual,) = load(model, backend).run(feed).values()
    assert np.isfinite(expected).all()
    np.testing.assert_array_equal(actual, expected, strict=True)
