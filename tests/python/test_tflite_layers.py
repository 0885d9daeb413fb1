"""Operators that compute, in floats and in 8 bits, against LiteRT's reference kernels."""

import struct

import numpy as np
import pytest
import whimbrel as wb
from flatbuffers import flexbuffers
from numpy.lib.stride_tricks import sliding_window_view
from tflite_helpers import (
    BACKENDS,
    SAME,
    VALID,
    Activation,
    Net,
    assert_close,
    check,
    litert,
    options,
    random,
    refusal,
    whimbrel,
)

each_type = pytest.mark.parametrize("dtype", ["float32", "int8", "uint8"])
float_or_signed = pytest.mark.parametrize("dtype", ["float32", "int8"])


def scaled(dtype, scale, zero_point=0):
    """The quantisation of a tensor, where uint8 stands for the same numbers as int8."""
    if dtype == "float32":
        return ()
    return scale, zero_point + (128 if dtype == "uint8" else 0)


class Layer(Net):
    """One operator, on random numbers."""

    def __init__(self, dtype):
        super().__init__()
        self.dtype, self.arrays = dtype, []

    def data(self, shape, scale=0.03, zero_point=-7, positive=False):
        array = random(self.dtype, shape, len(self.arrays))
        if positive and self.dtype == "float32":
            array = np.abs(array) + np.float32(0.1)
        elif positive:
            array, zero_point = np.maximum(array, np.iinfo(self.dtype).min + 9), -128
        self.arrays.append(array)
        return self.input(self.dtype, shape, *scaled(self.dtype, scale, zero_point))

    def parameters(self, shape, axis, by_channel=True):
        """Weights, and a bias for data of the usual scale."""
        count = shape[axis]
        if self.dtype == "float32":
            return [self.constant(random("float32", s, 5) / 3) for s in (shape, [count])]
        if self.dtype == "int8":
            scale = np.linspace(0.002, 0.004, count) if by_channel else 0.003
            weights = self.constant(np.maximum(random("int8", shape, 5), -127), scale, 0, axis)
        else:
            scale = 0.003
            weights = self.constant(random("uint8", shape, 5), scale, 120)
        return [weights, self.constant(np.int32(random("int16", [count], 6) // 4), scale * 0.03)]

    def result(self, scale=0.03, zero_point=-7):
        return self.tensor(self.dtype, (), *scaled(self.dtype, scale, zero_point))

    def compare(self, name, inputs, result, options=None, **named):
        model = self.model(self.op(name, inputs, result, options))
        [expected] = check(model, self.arrays, steps=1, **named)
        assert len(np.unique(expected)) > min(expected.size // 4, 8), "the case tests too little"


WINDOWS = [
    {"padding": SAME, "strideH": 1, "strideW": 1},
    {"padding": SAME, "strideH": 2, "strideW": 3, "fusedActivationFunction": Activation.RELU6},
    {"padding": VALID, "strideH": 2, "strideW": 1, "fusedActivationFunction": Activation.RELU},
]
DILATED = {"padding": SAME, "strideH": 1, "strideW": 1, "dilationHFactor": 2, "dilationWFactor": 3}


@each_type
@pytest.mark.parametrize("window", [*WINDOWS, DILATED])
@pytest.mark.parametrize("channels", [3, 40])
def test_conv(dtype, window, channels):
    net = Layer(dtype)
    inputs = [net.data([2, 8, 9, channels]), *net.parameters([21, 3, 2, channels], 0)]
    net.compare("CONV_2D", inputs, net.result(0.1), options("Conv2D", **window), tolerance=1e-4)


@float_or_signed
def test_grouped_conv(dtype):
    net = Layer(dtype)
    inputs = [net.data([1, 6, 5, 12]), *net.parameters([6, 3, 3, 4], 0)]
    net.compare("CONV_2D", inputs, net.result(0.1), options("Conv2D", **WINDOWS[0]))


@pytest.mark.parametrize("name", ["CONV_2D", "DEPTHWISE_CONV_2D"])
def test_groups_of_channels_that_only_a_run_can_tell(name):
    net, shape = Layer("float32"), [1, 5, 5, 4]
    inputs = [net.data([100]), net.input("int32", [4])]
    net.arrays.append(np.int32(shape))
    x = net.op("RESHAPE", inputs, net.tensor(shape=shape))
    if name == "CONV_2D":
        parameters, chosen = net.parameters([8, 3, 3, 2], 0), options("Conv2D", **WINDOWS[0])
    else:
        parameters = net.parameters([1, 3, 3, 8], 3)
        chosen = options("DepthwiseConv2D", depthMultiplier=2, **WINDOWS[0])
    net.compare(name, [x, *parameters], None, chosen)


@each_type
@pytest.mark.parametrize("window", [*WINDOWS, DILATED])
@pytest.mark.parametrize(("channels", "multiplier"), [(1, 8), (3, 2), (70, 1)])
def test_depthwise_conv(dtype, window, channels, multiplier):
    net = Layer(dtype)
    inputs = [net.data([2, 8, 9, channels]), *net.parameters([1, 3, 2, channels * multiplier], 3)]
    chosen = options("DepthwiseConv2D", depthMultiplier=multiplier, **window)
    net.compare("DEPTHWISE_CONV_2D", inputs, net.result(), chosen)


@each_type
@pytest.mark.parametrize(
    ("padding", "stride", "kernel", "size"),
    [
        (SAME, 2, 3, 8),
        (SAME, 2, 3, 7),
        (SAME, 1, 4, 4),
        (VALID, 2, 3, 9),
        (SAME, 3, 1, 12),
        (VALID, 3, 2, 12),
    ],
)
@pytest.mark.parametrize("shape_is_fed", [False, True])
def test_transpose_conv(dtype, padding, stride, kernel, size, shape_is_fed):
    net = Layer(dtype)
    weights, bias = net.parameters([5, kernel, kernel, 6], 0)
    shape = np.int32([2, size, size, 5])
    inputs = [net.constant(shape), weights, net.data([2, 4, 4, 6]), bias]
    if shape_is_fed:
        inputs[0] = net.input("int32", [4])
        net.arrays.append(shape)
    chosen = options("TransposeConv", padding=padding, strideH=stride, strideW=stride)
    chosen.fusedActivationFunction = Activation.RELU
    net.compare("TRANSPOSE_CONV", inputs, net.result(), chosen)


@pytest.mark.parametrize(("padding", "size"), [(SAME, 6), (SAME, 9), (VALID, 8), (VALID, 11)])
def test_transpose_conv_refuses_an_output_that_does_not_fit(padding, size):
    net = Layer("float32")
    weights, bias = net.parameters([5, 3, 3, 6], 0)
    inputs = [net.constant([2, size, size, 5]), weights, net.data([2, 4, 4, 6]), bias]
    chosen = options("TransposeConv", padding=padding, strideH=2, strideW=2)
    model = net.model(net.op("TRANSPOSE_CONV", inputs, None, chosen))
    assert f"cannot give an output of [{size},{size}] pixels" in str(refusal(model))


@pytest.mark.parametrize("padding", [SAME, VALID])
def test_conv_3d(padding):
    chosen = options("Conv3D", padding=padding, strideD=2, strideH=1, strideW=3, dilationHFactor=2)
    net = Layer("float32")
    inputs = [net.data([2, 5, 6, 7, 3]), *net.parameters([2, 3, 2, 3, 4], 4)]
    net.compare("CONV_3D", inputs, None, chosen)

    net = Layer("float32")
    weights, bias = net.parameters([2, 3, 2, 3, 4], 3)
    data = net.data([2, 3, 6, 3, 4] if padding == SAME else [2, 2, 2, 2, 4])
    inputs = [net.constant([2, 5, 6, 7, 3]), weights, data, bias]
    net.compare("CONV_3D_TRANSPOSE", inputs, None, chosen)


@pytest.mark.parametrize(
    ("padding", "kernel", "size"), [(1, 2, 8), (1, 4, 8), (1, 3, 7), (2, 3, 9), (2, 3, 10)]
)
@pytest.mark.parametrize("batch", [1, -1])
def test_mediapipes_transpose_conv(padding, kernel, size, batch):
    """Only LiteRT's default path has it."""
    net = Layer("float32")
    inputs = [net.data([1, 4, 4, 6]), *net.parameters([5, kernel, kernel, 6], 0)]
    net.graph.tensors[inputs[0]].shapeSignature = [batch, 4, 4, 6]
    result, chosen = net.tensor(shape=[batch, size, size, 5]), struct.pack("<3i", padding, 2, 2)
    net.compare("Convolution2DTransposeBias", inputs, result, chosen, kernels="AUTO")


@each_type
@pytest.mark.parametrize(
    ("shape", "keep"), [([3, 40], False), ([2, 4, 20], False), ([2, 3, 40], True)]
)
@pytest.mark.parametrize("by_channel", [False, True])
def test_fully_connected(dtype, shape, keep, by_channel):
    net = Layer(dtype)
    weights, bias = net.parameters([19, 40], 0, by_channel)
    chosen = options("FullyConnected", keepNumDims=keep)
    chosen.fusedActivationFunction = Activation.RELU_N1_TO_1 if keep else Activation.NONE
    inputs = [net.data(shape), weights, None if keep else bias]
    net.compare("FULLY_CONNECTED", inputs, net.result(0.05), chosen)


@each_type
@pytest.mark.parametrize("shape", [[1, 6], [1, 1, 6], [6, 1]])
@pytest.mark.parametrize("name", ["CONV_2D", "FULLY_CONNECTED"])
def test_a_bias_of_any_shape_is_a_list(dtype, shape, name):
    net, pixel = Layer(dtype), [1, 1] if name == "CONV_2D" else []
    weights, bias = net.parameters([6, *pixel, 40], 0, by_channel=False)
    net.graph.tensors[bias].shape = shape
    chosen = options("Conv2D", **WINDOWS[0]) if pixel else None
    net.compare(name, [net.data([6, *pixel, 40]), weights, bias], net.result(0.1), chosen)


def test_a_bias_does_not_broadcast():
    net = Layer("float32")
    inputs = [net.data([3, 40]), net.parameters([6, 40], 0)[0], net.constant([1.0], name="b")]
    error = refusal(net.model(net.op("FULLY_CONNECTED", inputs)))
    assert 'tensor "b" is f32[1], but there are 6 output channels' in str(error)


@float_or_signed
@pytest.mark.parametrize("left", [False, True])
@pytest.mark.parametrize("right", [False, True])
def test_batch_matmul(dtype, left, right):
    net = Layer(dtype)
    a = net.data([2, 1, 9, 5] if left else [2, 1, 5, 9])
    b = net.data([3, 7, 9] if right else [3, 9, 7], 0.02, 4)
    chosen = options("BatchMatMul", adjX=left, adjY=right)
    net.compare("BATCH_MATMUL", [a, b], net.result(0.2), chosen)


@pytest.mark.parametrize("scale", [None, 0.1])
def test_batch_matmul_gives_sums_of_bytes(scale):
    net, arrays = Net(), [random("int8", [2, 5, 9]), random("int8", [7, 9], 1)]
    inputs = [net.input("int8", array.shape, scale) for array in arrays]
    sums = net.op("BATCH_MATMUL", inputs, net.tensor("int32"), options("BatchMatMul", adjY=True))
    check(net.model(sums), arrays)


@pytest.mark.parametrize("window", WINDOWS)
@pytest.mark.parametrize(
    ("name", "dtype"),
    [(f"{kind}_POOL_2D", t) for kind in ("AVERAGE", "MAX") for t in ("float32", "int8", "uint8")]
    + [("L2_POOL_2D", "float32")],
)
def test_pool(name, dtype, window):
    net = Layer(dtype)
    chosen = options("Pool2D", filterHeight=3, filterWidth=2, **window)
    net.compare(name, [net.data([2, 8, 9, 19])], net.result(), chosen)


@pytest.mark.parametrize(
    ("name", "combine"), [("AveragePool3D", np.nanmean), ("MaxPool3D", np.nanmax)]
)
@pytest.mark.parametrize("padding", ["SAME", "VALID"])
def test_pool_3d(name, combine, padding):
    """LiteRT's Python package lacks these."""
    net, x = Net(), random("float32", [2, 5, 6, 7, 3])
    chosen = {"ksize": [1, 2, 3, 3, 1], "strides": [1, 2, 1, 3, 1], "padding": padding}
    stored = flexbuffers.Dumps(chosen | {"data_format": "NDHWC"})
    model = net.model(net.op(name, [net.input(shape=x.shape)], options=stored))
    margins = [(0, 0), (0, 1), (1, 1), (1, 1), (0, 0)] if padding == "SAME" else 0
    windows = sliding_window_view(np.pad(x, margins, constant_values=np.nan), [2, 3, 3], [1, 2, 3])
    for backend in BACKENDS:
        assert_close(whimbrel(model, backend)([x])[0], combine(windows[:, ::2, :, ::3], (5, 6, 7)))


@each_type
@pytest.mark.parametrize("name", ["Bilinear", "NearestNeighbor"])
@pytest.mark.parametrize("mode", [{}, {"alignCorners": True}, {"halfPixelCenters": True}])
@pytest.mark.parametrize("size", [[12, 28], [4, 5], [47, 1], [9, 82]])
def test_resize(dtype, name, mode, size):
    net = Layer(dtype)
    inputs = [net.data([2, 6, 14, 3]), net.constant(size)]
    operator = "RESIZE_BILINEAR" if name == "Bilinear" else "RESIZE_NEAREST_NEIGHBOR"
    net.compare(operator, inputs, net.result(), options(f"Resize{name}", **mode))


@pytest.mark.parametrize("size", [[6, 14], [6, 30], [70, 90]])
@pytest.mark.parametrize("threads", [1, 3])
def test_resize_and_what_follows_are_one_workload(size, threads):
    net = Layer("float32")
    larger = net.op("RESIZE_BILINEAR", [net.data([2, 6, 14, 21]), net.constant(size)])
    chosen = options("Add", fusedActivationFunction=Activation.RELU)
    model = net.model(net.op("ADD", [net.data([2, *size, 21]), larger], None, chosen))
    loaded = wb.load(model, threads=threads)
    [got] = loaded.run(
        {p.name: array for p, array in zip(loaded.inputs, net.arrays, strict=True)}
    ).values()
    assert_close(got, litert(model)(net.arrays)[0])
    assert len(loaded.placement()) == 1


def each(types, *cases):
    return [(dtype, *case) for dtype in types.split() for case in cases]


@pytest.mark.parametrize(
    ("dtype", "name", "result", "chosen"),
    each(
        "float32 int8 uint8",
        ("HARD_SWISH", (0.02, -100), None),
        ("LEAKY_RELU", (0.02, -60), options("LeakyRelu", alpha=0.2)),
        ("LOGISTIC", (1 / 256, -128), None),
        ("RELU", (0.02, -100), None),
        ("RELU6", (0.02, -128), None),
        ("RELU_0_TO_1", (0.01, -100), None),
        ("RELU_N1_TO_1", (0.01, 3), None),
        ("TANH", (1 / 128, 0), None),
        ("GELU", (0.02, -100), options("Gelu")),
        ("GELU", (0.02, -100), options("Gelu", approximate=True)),
        ("SOFTMAX", (1 / 256, -128), options("Softmax", beta=1.0)),
        ("SOFTMAX", (1 / 256, -128), options("Softmax", beta=0.4)),
        ("LOG_SOFTMAX", (1 / 16, 127), None),
        ("L2_NORMALIZATION", (1 / 128, 0), options("L2Norm")),
    )
    + each(
        "float32 int8",
        ("ABS", (0.02, -100), None),
        ("ELU", (0.02, -70), None),
        ("EXP", (0.1, -128), None),
    )
    + each(
        "float32",
        *[(name, (), None) for name in ("COS", "NEG", "SIN", "SQUARE")],
        ("FAKE_QUANT", (), options("FakeQuant", min=-1.1, max=1.7, numBits=5)),
    ),
)
def test_unary(dtype, name, result, chosen):
    net = Layer(dtype)
    net.compare(name, [net.data([2, 5, 9, 11])], net.result(*result), chosen)


def test_local_response_normalization():
    """LiteRT's reference kernel leaves out the last channel of the window, unlike TensorFlow."""
    net = Layer("float32")
    chosen = options("LocalResponseNormalization", radius=2, bias=1.5, alpha=0.3, beta=0.6)
    inputs, kernels = [net.data([2, 5, 9, 11])], "BUILTIN_WITHOUT_DEFAULT_DELEGATES"
    net.compare("LOCAL_RESPONSE_NORMALIZATION", inputs, None, chosen, kernels=kernels)


@float_or_signed
@pytest.mark.parametrize("name", ["LOG", "RSQRT", "SQRT"])
def test_unary_of_positive_numbers(dtype, name):
    net = Layer(dtype)
    net.compare(name, [net.data([7, 90], positive=True)], net.result(0.02, -20))


@pytest.mark.parametrize("shapes", [[[2, 5, 37]] * 2, [[2, 1, 37], [5, 1]], [[], [3, 37]]])
@pytest.mark.parametrize(
    ("dtype", "name", "chosen"),
    each(
        "float32 int8 uint8",
        ("ADD", options("Add")),
        ("ADD", options("Add", fusedActivationFunction=Activation.RELU6)),
        ("SUB", options("Sub")),
        ("MUL", options("Mul")),
        ("MUL", options("Mul", fusedActivationFunction=Activation.RELU)),
    )
    + each("float32 int8", ("SQUARED_DIFFERENCE", None)),
)
def test_binary(dtype, name, chosen, shapes):
    net = Layer(dtype)
    inputs = [net.data(shapes[0]), net.data(shapes[1], 0.021, 30)]
    net.compare(name, inputs, net.result(0.05, -20), chosen)


@each_type
@pytest.mark.parametrize("name", ["MAXIMUM", "MINIMUM", "PRELU"])
def test_other_binary(dtype, name):
    net = Layer(dtype)
    net.compare(name, [net.data([2, 5, 37]), net.data([37])], net.result())


@each_type
def test_divide(dtype):
    """LiteRT overflows where the dividend is one step below zero, so all of these are even."""
    net = Layer(dtype)
    inputs = [net.data([2, 5, 37], zero_point=-8), net.data([5, 1], positive=True)]
    net.arrays[0] *= 2
    net.compare("DIV", inputs, net.result())


@each_type
@pytest.mark.parametrize(
    "name", ["EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"]
)
def test_comparison(dtype, name):
    net, numbers = Net(), np.arange(9).astype(dtype)
    a = net.input(dtype, [9, 1], *scaled(dtype, 0.5, 2))
    b = net.input(dtype, [9], *scaled(dtype, 0.25, 1))
    check(net.model(net.op(name, [a, b], net.tensor("bool"))), [numbers[:, None], numbers])


@pytest.mark.parametrize(
    ("axes", "keep"), [([1, 2], True), ([1, 2], False), ([-1, 3], False), (0, True)]
)
@pytest.mark.parametrize(
    ("dtype", "name", "result"),
    each(
        "float32 int8 uint8",
        ("MEAN", (0.02, 5)),
        ("SUM", (0.2, 5)),
        ("REDUCE_MAX", ()),
        ("REDUCE_MIN", ()),
    )
    + each("float32", ("REDUCE_PROD", ())),
)
def test_reduce(dtype, name, result, axes, keep):
    net = Layer(dtype)
    inputs = [net.data([3, 2, 4, 21]), net.constant(axes)]
    net.compare(name, inputs, net.result(*result), options("Reducer", keepDims=keep))


def test_quantized_product():
    net = Layer("int8")
    inputs = [net.data([40, 3]), net.constant([1])]
    net.compare("REDUCE_PROD", inputs, net.result(0.2), options("Reducer"))


@pytest.mark.parametrize("source", ["float32", "int8", "uint8", "int16"])
@pytest.mark.parametrize("target", ["int8", "uint8", "int16"])
def test_quantize(source, target):
    if {source, target} == {"uint8", "int16"}:
        target = source  # LiteRT has no such pair
    net = Layer(source)
    data = net.data([300], 0.0001 if source == "int16" else 0.03, 0 if source == "int16" else 5)
    result = net.tensor(target, (), *scaled(target, 0.02, 0 if target == "int16" else -9))
    net.compare("QUANTIZE", [data], result)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16"])
def test_dequantize(dtype):
    net = Layer(dtype)
    net.compare("DEQUANTIZE", [net.data([300], 0.03, 0 if dtype == "int16" else 5)], None)


def test_quantization_by_channel():
    net, x = Net(), random("float32", [4, 3, 5])
    integers = net.tensor("int8", x.shape, [0.01, 0.02, 0.05], [-3, 0, 8], 1)
    net.op("QUANTIZE", [net.input(shape=x.shape)], integers)
    check(net.model(integers, net.op("DEQUANTIZE", [integers])), [x])


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
def test_concatenation_of_different_scales(dtype):
    """LiteRT rescales only uint8, so int8 is compared through that."""
    results = []
    for kind in ("uint8", dtype):
        net = Layer(kind)
        inputs = [net.data([3, 20]), net.data([3, 9], 0.05, 11)]
        chosen = options("Concatenation", axis=-1)
        results.append(net.model(net.op("CONCATENATION", inputs, net.result(), chosen)))
    arrays = [random("uint8", [3, 20]), random("uint8", [3, 9], 1)]
    [expected] = check(results[0], arrays, steps=1)
    shift = 128 if dtype == "int8" else 0
    [got] = whimbrel(results[1])([(np.int16(array) - shift).astype(dtype) for array in arrays])
    assert_close((np.int16(got) + shift).astype("uint8"), expected, steps=1)
