"""Operators on quantised i16 give the very bits of LiteRT's reference kernels."""

import numpy as np
import pytest
from tflite_helpers import (
    BACKENDS,
    SAME,
    VALID,
    Activation,
    Net,
    check,
    element_type,
    options,
    random,
    refusal,
    whimbrel,
)

EVERY = np.arange(-32768, 32768).astype("i2")
SCALES = [
    (0.000123, 0.00051),
    (0.0031, 0.00077),
    (2**-12, 2**-12),
    (3.3e-5, 4.1e-5),
    (7.913e-5, 6.17e-5),
]


def compare(name, operands, scale, table=None, dtype="int16", zero_point=0):
    """An operand is an array and its scale, or a function that makes a constant."""
    net, arrays, inputs = Net(), [], []
    for operand in operands:
        if callable(operand):
            inputs.append(operand(net))
        else:
            arrays.append(operand[0])
            inputs.append(net.input(operand[0].dtype, operand[0].shape, *operand[1:]))
    y = net.op(name, inputs, net.tensor(dtype, (), scale, zero_point), table)
    assert len(np.unique(check(net.model(y), arrays)[0])) > 2


def constant(*arguments, **named):
    return lambda net: net.constant(*arguments, **named)


@pytest.mark.parametrize(("source", "result"), SCALES)
@pytest.mark.parametrize(
    ("name", "table"),
    [
        *[(name, None) for name in ["ABS", "EXP", "LOG", "RELU", "RELU6", "QUANTIZE"]],
        ("GELU", options("Gelu")),
        ("GELU", options("Gelu", approximate=True)),
        ("LEAKY_RELU", options("LeakyRelu", alpha=0.17)),
        ("LEAKY_RELU", options("LeakyRelu", alpha=-1.3)),
    ],
)
def test_functions_of_every_number(name, table, source, result):
    compare(name, [(EVERY, source / 10 if name == "EXP" else source)], result, table)


@pytest.mark.parametrize(("source", "result"), SCALES)
@pytest.mark.parametrize("name", ["SQRT", "RSQRT"])
def test_roots(name, source, result):
    compare(name, [(EVERY[32768:], source)], result)


@pytest.mark.parametrize("scale", [2**-12, 2**-11, 2**-13, 1.7e-5, 0.00037, 0.011])
@pytest.mark.parametrize("name", ["LOGISTIC", "TANH"])
def test_s_curves(name, scale):
    compare(name, [(EVERY, scale)], 2**-15)


def test_quantize_between_widths():
    compare("QUANTIZE", [(EVERY, 0.00013)], 0.03, dtype="int8", zero_point=-7)
    compare("QUANTIZE", [(EVERY, 0.00013)], 1.7e-6, dtype="int32")
    compare("QUANTIZE", [(EVERY.astype("i1"), 0.03, -7)], 0.00013)
    compare("QUANTIZE", [(EVERY.astype("i4") * 37, 1.7e-6)], 0.00013)
    compare("QUANTIZE", [(EVERY.astype("f4") / 8,)], 0.25)
    compare("QUANTIZE", [(random("f4", 99999),)], 0.00013)
    compare("DEQUANTIZE", [(EVERY, 0.00013)], None, dtype="float32", zero_point=0)


@pytest.mark.parametrize("activation", [Activation.NONE, Activation.RELU6])
@pytest.mark.parametrize("shape", [(200, 300), (300,)])
@pytest.mark.parametrize("scales", [(0.00031, 0.00017, 0.00043), (2**-13, 2**-11, 2**-11)])
@pytest.mark.parametrize("name", ["Add", "Sub", "Mul", "Div"])
def test_arithmetic(name, scales, shape, activation):
    a, b = random("i2", (200, 300)), random("i2", shape, seed=1)
    table = options(name, fusedActivationFunction=activation)
    if name == "Div":  # with a smaller dividend, LiteRT shifts by more than 31 bits
        a, b = np.where(abs(a) < 128, 128, a), b | 1
    if name in ("Add", "Sub"):
        table.potScaleInt16 = len(shape) == 2 and activation == Activation.NONE
    compare(name.upper(), [(a, scales[0]), (b, scales[1])], scales[2], table)


@pytest.mark.parametrize("backend", BACKENDS)
def test_quotients_saturate(backend):
    net = Net()
    inputs = [net.input("int16", [5], 2**-13), net.input("int16", [5], 2**-11)]
    run = whimbrel(net.model(net.op("DIV", inputs, net.tensor("int16", (), 2**-11))), backend)
    (got,) = run([np.int16([30000, 30000, 7, -7, 0]), np.int16([1, -2, 0, 0, 0])])
    assert got.tolist() == [32767, -32768, 32767, -32768, 0]


def test_a_sum_of_one_operand_is_refused():
    net = Net()
    y = net.op("ADD", [net.input("int16", [5], 0.1)], net.tensor("int16", (), 0.1))
    assert "2 inputs" in str(refusal(net.model(y)))


def test_prelu():
    slopes = constant(random("i1", 300, seed=1), 0.0031)
    compare("PRELU", [(random("i2", (200, 300)), 0.00031), slopes], 0.00043)


@pytest.mark.parametrize(("scale", "beta"), [(0.00013, 1), (0.00071, 0.6), (2e-5, 1), (0.01, 1)])
@pytest.mark.parametrize("length", [2, 12, 1000])
def test_softmax(scale, beta, length):
    x = random("i2", (20000 // length, length))
    compare("SOFTMAX", [(x, scale)], 2**-15, options("Softmax", beta=beta))


@pytest.mark.parametrize("name", ["AVERAGE_POOL_2D", "MAX_POOL_2D"])
@pytest.mark.parametrize(("height", "width", "padding"), [(2, 3, SAME), (25, 14, VALID)])
def test_pools(name, height, width, padding):
    table = options("Pool2D", filterHeight=height, filterWidth=width, strideH=1, strideW=2)
    table.padding, table.fusedActivationFunction = padding, Activation.RELU_N1_TO_1
    compare(name, [(random("i2", (2, 30, 21, 16)), 3.06e-5)], 3.06e-5, table)


@pytest.mark.parametrize("name", ["MEAN", "SUM"])
@pytest.mark.parametrize("axes", [[1, 2], [-1], [0, 2]])
@pytest.mark.parametrize("result", [0.00031, 0.0017, 0.00004])
def test_reductions(name, axes, result):
    x = random("i2", (5, 7, 9, 64)) // 8
    compare(name, [(x, 0.00031), constant(axes)], result, options("Reducer", keepDims=axes[0] > 0))


def test_a_mean_over_an_extent_that_varies():
    net = Net()
    inputs = [net.input("int16", (1, -1, 64), 0.00031), net.constant([1])]
    y = net.op("MEAN", inputs, net.tensor("int16", (), 0.00013), options("Reducer"))
    check(net.model(y), *([random("i2", (1, steps, 64))] for steps in (1, 7, 64, 100)))


@pytest.mark.parametrize("size", [[13, 20], [3, 1], [14, 18]])
@pytest.mark.parametrize("flag", [None, "alignCorners", "halfPixelCenters"])
@pytest.mark.parametrize("kind", ["Bilinear", "NearestNeighbor"])
def test_resizing(kind, flag, size):
    name = "RESIZE_BILINEAR" if kind == "Bilinear" else "RESIZE_NEAREST_NEIGHBOR"
    table = options("Resize" + kind, **({flag: True} if flag else {}))
    compare(name, [(random("i2", (2, 7, 9, 5)), 0.001), constant(size)], 0.001, table)


STRIDED = {"strideH": 2, "strideW": 1, "padding": SAME}
PRODUCTS = {
    "CONV_2D": ((24, 3, 3, 24), 0, options("Conv2D", dilationWFactor=2, **STRIDED)),
    "DEPTHWISE_CONV_2D": ((1, 3, 3, 24), 3, options("DepthwiseConv2D", **STRIDED)),
    "TRANSPOSE_CONV": ((24, 3, 3, 24), 0, options("TransposeConv", **STRIDED)),
    "FULLY_CONNECTED": ((24, 24), 0, options("FullyConnected")),
}


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize(
    ("name", "bias"),
    [(name, "i8") for name in PRODUCTS]
    + [(name, "i4") for name in PRODUCTS if name != "DEPTHWISE_CONV_2D"]
    + [(name, None) for name in PRODUCTS if name != "CONV_2D"],
)
def test_products(name, bias, per_channel):
    shape, axis, table = PRODUCTS[name]
    table.fusedActivationFunction = Activation.RELU6 if per_channel else Activation.NONE
    scales = np.linspace(0.001, 0.003, 24) if per_channel else 0.002
    operands = [
        (random("i2", (2, 15, 17, 24)), 0.00031),
        constant(np.maximum(random("i1", shape), -127), scales, axis=axis),
    ]
    if name == "TRANSPOSE_CONV":
        operands = [constant([2, 30, 17, 24]), *operands[::-1]]
    if bias:
        operands.append(constant(random("i2", 24).astype(bias) * 99, scales * 0.00031))
    compare(name, operands, 0.0007, table)


def test_transpose_conv_with_32_bit_sums_and_no_bias():
    table = options("TransposeConv", quantizedBiasType=element_type("int32"), **STRIDED)
    operands = [
        constant([2, 12, 7, 24]),
        constant(random("i1", (24, 3, 3, 24)), 0.001),
        (random("i2", (2, 6, 7, 24)), 0.00031),
    ]
    compare("TRANSPOSE_CONV", operands, 0.002, table)


@pytest.mark.parametrize("scale", [1e-5, np.linspace(1e-5, 2e-5, 24)])
@pytest.mark.parametrize("bias", ["i4", "i8"])
def test_fully_connected_with_16_bit_weights(bias, scale):
    operands = [
        (random("i2", (80, 40)), 0.00031),
        constant(random("i2", (24, 40), 1), scale),
        constant(random("i2", 24).astype(bias) * 999, scale * 0.00031),
    ]
    compare("FULLY_CONNECTED", operands, 0.0007, options("FullyConnected"))


@pytest.mark.parametrize(("dtype", "scale"), [("i2", 1e-5), ("i1", 0.002)])
def test_batch_matmul(dtype, scale):
    operands = [(random("i2", (3, 50, 24)), 0.00031), (random(dtype, (3, 40, 24), 1), scale)]
    compare("BATCH_MATMUL", operands, 0.0007, options("BatchMatMul", adjY=True))


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_keyword_model_gives_what_arm_expects(corpus, backend):
    stem = corpus / "tflite/arm_kws_dscnn_int16x8"
    run = whimbrel(stem.with_suffix(".tflite").read_bytes(), backend)
    (got,) = run([np.load(stem.with_suffix(".input.npy"))])
    np.testing.assert_array_equal(got, np.load(stem.with_suffix(".output.npy")))


def test_the_keyword_model_on_other_inputs(corpus):
    model = (corpus / "tflite/arm_kws_dscnn_int16x8.tflite").read_bytes()
    check(model, *([random("i2", (1, 490), seed) >> seed] for seed in range(5)))
