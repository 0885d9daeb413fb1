"""The rewrites that turn Quantize and Dequantize pairs into integer operators."""

import platform

import numpy as np
import pytest
import whimbrel as wb
from onnx_helpers import Net, floats, ints, load, onnx_runtime, source_of

DTYPES = [np.uint8, np.int8]


class Quantized(Net):
    """Builds graphs as ONNX Runtime's quantiser writes them."""

    def __init__(self, dtype):
        super().__init__(opset=21)
        self.dtype = dtype

    def parameters(self, scale, above_lowest):
        return np.float32(scale), self.dtype(np.iinfo(self.dtype).min + above_lowest)

    def result(self, x, scale=0.03, zero=131):
        return self.QuantizeLinear(x, *self.parameters(scale, zero))

    def pair(self, x, scale=0.02, zero=120):
        return self.DequantizeLinear(self.result(x, scale, zero), *self.parameters(scale, zero))

    def source(self, shape=(2, 6, 9, 8)):
        self.feed = {"x": floats(*shape)}
        return self.pair(self.input("x", list(shape)))

    def filters(self, *shape, axis=0):
        scales = self.rng.uniform(0.001, 0.003, shape[axis]).astype(np.float32)
        integers = self.rng.integers(-127, 128, shape, np.int8)
        return self.DequantizeLinear(integers, scales, np.zeros(len(scales), np.int8), axis=axis)

    def bias(self, count):
        return self.DequantizeLinear(self.rng.integers(-900, 900, count, np.int32), 1e-4)

    def conv(self, x, outputs=6, inputs=6, **attributes):
        return self.Conv(x, self.filters(outputs, inputs, 3, 3), self.bias(outputs), **attributes)


def shuffle(net, x):
    joined = net.Concat(x, net.pair(net.conv(x, pads=[1] * 4), 0.04), axis=1)
    groups = net.Transpose(net.Reshape(joined, ints(2, 2, 6, 9, 8)), perm=[0, 2, 1, 3, 4])
    return net.Reshape(groups, ints(2, 12, 9, 8))


def gelu(net, x):
    inner = net.pair(net.Erf(net.pair(net.Div(x, 1.4142135))), 1 / 128, 128)
    return net.Mul(x, net.pair(net.Add(inner, 1.0), 0.01, 0))


# What lies between the pairs, and the operators that may be left of it.
PATTERNS = {
    "conv": (lambda n, x: n.conv(x, 20), "IntegerConv"),
    "relu": (lambda n, x: n.Relu(n.conv(x)), "IntegerConv"),
    "clip": (lambda n, x: n.Clip(n.conv(x), -0.31, 0.6), "IntegerConv"),
    "depthwise": (lambda n, x: n.conv(x, 6, 1, group=6, strides=[2, 1]), "IntegerConv"),
    "padded": (lambda n, x: n.conv(n.Pad(x, ints(0, 0, 1, 2, 0, 0, 0, 1))), "IntegerConv"),
    "float bias": (lambda n, x: n.Conv(x, n.filters(4, 6, 1, 1), n.weights(4)), "IntegerConv"),
    "linear": (
        lambda n, x: n.Add(n.MatMul(x, n.filters(8, 5, axis=1)), n.bias(5)),
        "IntegerMatMul",
    ),
    "gemm": (
        lambda n, x: n.Gemm(n.Flatten(x, axis=3), n.filters(7, 8), n.bias(7), transB=1),
        "IntegerMatMul",
    ),
    "scores": (lambda n, x: n.MatMul(x, n.Transpose(x, perm=[0, 1, 3, 2])), "IntegerMatMul"),
    "residual": (
        lambda n, x: n.Relu(n.Add(x, n.pair(n.conv(x, pads=[1] * 4), 0.05))),
        "IntegerConv QuantizedAdd",
    ),
    "difference": (lambda n, x: n.Sub(x, n.pair(n.weights(8))), "QuantizedAdd"),
    "max pool": (lambda n, x: n.MaxPool(x, kernel_shape=[2, 2]), "Lookup Pool"),
    "sigmoid": (lambda n, x: n.Sigmoid(x), "Lookup"),
    "gelu": (gelu, "Lookup"),
    "shuffle": (shuffle, "Concat IntegerConv Lookup"),
    "resize": (
        lambda n, x: n.Resize(x, None, np.float32([1, 1, 2, 1.5]), mode="nearest"),
        "Interpolate Lookup",
    ),
    "average": (lambda n, x: n.AveragePool(x, kernel_shape=[3, 3], pads=[1] * 4), "Pool"),
    "mean": (lambda n, x: n.GlobalAveragePool(x), "Reduce"),
    "gate": (lambda n, x: n.Mul(x, n.pair(n.GlobalMaxPool(x))), "Reduce"),
}


def steps_apart(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    return np.abs(actual.astype(int) - expected)


def only(outputs):
    (output,) = outputs.values()
    return output


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", PATTERNS)
def test_patterns_run_on_integers(name, dtype):
    build, operators = PATTERNS[name]
    net = Quantized(dtype)
    model = net.model(net.result(build(net, net.source()), 0.0313))
    (expected,) = onnx_runtime(model).run(None, net.feed)
    ours = load(model, "cpu")
    actual = only(ours.run(net.feed))
    apart = steps_apart(actual, expected)
    assert apart.max() <= 1
    assert apart.mean() < 0.02
    assert len(np.unique(expected)) > 3

    computing = {p.op for p in ours.placement() if p.kernel != "view"} - {"Formula", "Transpose"}
    assert computing == set(operators.split())
    assert "reference" not in {p.kernel for p in ours.placement()}
    plain = wb.load(source_of(model), disabled_passes=["native_bytes", "fuse_epilogues"])
    np.testing.assert_array_equal(only(plain.run(net.feed)), actual)


def test_a_product_that_stays_float_has_integer_sums():
    net = Quantized(np.int8)
    model = net.model(net.Tanh(net.conv(net.source())))
    ours = load(model, "cpu")
    assert "IntegerConv" in {p.op for p in ours.placement()}
    (expected,) = onnx_runtime(model).run(None, net.feed)
    np.testing.assert_allclose(only(ours.run(net.feed)), expected, atol=1e-5)


@pytest.mark.parametrize(
    "build",
    [
        lambda n, x: n.Conv(x, n.filters(6, 6, 1, 1, axis=1)),  # scales along the inputs
        lambda n, x: n.conv(n.Pad(x, ints(0, 0, 1, 1, 0, 0, 1, 1), 0.5)),
        lambda n, x: n.Conv(x, n.filters(2, 6, 1, 1), np.float32([1e7, 0])),  # past an i32
        lambda n, x: n.Clip(n.conv(x), 0.5, -0.5),
        lambda n, x: n.Add(y := n.conv(x), n.Neg(n.Relu(y))),
        lambda n, x: n.MaxPool(
            n.DequantizeLinear(n.result(x), *n.parameters(-0.03, 131)), kernel_shape=[2, 2]
        ),
        lambda n, x: n.Add(x, n.weights(1, 1, 1, 1, 1)),  # raises the rank
    ],
)
def test_near_misses_keep_their_meaning(build):
    net = Quantized(np.uint8)
    model = net.model(net.result(build(net, net.source())))
    (expected,) = onnx_runtime(model).run(None, net.feed)
    assert steps_apart(only(load(model, "cpu").run(net.feed)), expected).max() <= 1


@pytest.mark.parametrize(
    ("depth", "weight", "scale", "bias"),
    [
        (8, 127, 1.0, 0.45),  # between two coarse steps of the sums
        (8, 127, 1e-9, 2.147),  # at the limit of an i32 in those steps
        (8, 1, 1e-9, 2.14748),
        (150_000, 127, 1e-9, 0.0),  # sums past that limit
    ],
)
def test_sums_and_bias_keep_their_range(depth, weight, scale, bias):
    net = Quantized(np.uint8)
    x = net.DequantizeLinear(net.input("x", [1, "k"], np.uint8), 1.0, np.uint8(0))
    weights = np.full((depth, 1), weight, np.int8)
    feed = {"x": np.full((1, depth), 0 if scale == 1 else 255, np.uint8)}
    if depth > 8:
        feed["w"], weights = weights, net.input("w", ["k", 1], np.int8)
    product = net.MatMul(x, net.DequantizeLinear(weights, scale, np.int8(0)))
    model = net.model(net.result(net.Add(product, np.float32([bias])), 0.02, 0))
    wanted = (feed["x"].sum() * weight * scale + bias) / 0.02
    assert abs(int(only(load(model, "cpu").run(feed))[0, 0]) - wanted) < 0.6


def test_a_pair_that_changes_nothing_is_removed():
    net = Quantized(np.uint8)
    x = net.DequantizeLinear(net.input("x", [4], np.uint8), *net.parameters(0.03, 131))
    ours = load(net.model(net.result(x)), "cpu")
    assert ours.placement() == []
    assert only(ours.run({"x": np.uint8([0, 1, 131, 255])})).tolist() == [0, 1, 131, 255]


@pytest.mark.parametrize(
    "name",
    [
        "mlperf_vww_96_int8",
        "mlperf_resnet8_cifar10_int8",
        "mlperf_kws_dscnn_int8",
        "micro_speech_int8",
        "okay_nabu_streaming_int8",
    ],
)
def test_integer_models_give_the_same_bits_everywhere(corpus, name, monkeypatch):
    path = corpus / "tflite" / f"{name}.tflite"
    reference = wb.load(path, backends=["reference"])
    (port,) = reference.inputs
    shape = [extent if isinstance(extent, int) else 1 for extent in port.shape]
    feed = {port.name: np.random.default_rng(0).integers(-128, 128, shape, np.int8)}
    expected = only(reference.context().run(feed))
    for isa in [
        "",
        *(["sse4", "avx2", "avx2_vnni"] if platform.machine() == "x86_64" else ["neon"]),
    ]:
        monkeypatch.setenv("WHIMBREL_ISA", isa)
        np.testing.assert_array_equal(only(wb.load(path).context().run(feed)), expected)
