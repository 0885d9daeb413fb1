"""Each translator against an outside engine, in every version of its operator."""

from dataclasses import dataclass

import numpy as np
import pytest
from onnx import TensorProto, defs, numpy_helper
from onnx_helpers import (
    BACKENDS,
    Net,
    assert_agrees,
    assert_close,
    floats,
    ints,
    load,
    onnx_runtime,
    specification,
)

NEWEST = 29
NEWEST_IN_ONNX_RUNTIME = 26


@dataclass
class Fixed:
    """An input that is always an initializer."""

    value: np.ndarray


def case(op, *inputs, since=7, until=NEWEST, **attributes):
    changes = {s.since_version for s in defs.get_all_schemas_with_history() if s.name == op}
    first = max(since, min(changes))
    return [
        pytest.param(op, opset, inputs, attributes, id=f"{op}-{opset}")
        for opset in sorted({first} | {version for version in changes if first < version <= until})
    ]


X, ROW, IMAGE = floats(2, 3, 4), floats(4), floats(2, 4, 7, 6)
POSITIVE = floats(2, 3, 4, low=0.1, high=3)
SPECIAL = np.array([0, -1.5, 2.5, np.inf, -np.inf, np.nan], np.float32)
A, B = np.array([[7, -7, 8, -9]], np.int32), np.array([[2], [-3], [8]], np.int32)
CHANNELS = [floats(4, low=0.5, high=high) for high in (1, 2, 3, 4)]
f32, i64 = np.float32, np.int64

UNARY = """Abs Ceil Celu Cos Cosh Elu Erf Exp Floor Gelu HardSigmoid HardSwish Identity LeakyRelu
Mish Neg Reciprocal Relu Round Selu Shrink Sigmoid Sign Sin Sinh Softplus Softsign Swish Tan Tanh
ThresholdedRelu Dropout Flatten Transpose Shape Size Softmax LogSoftmax LpNormalization
GlobalAveragePool GlobalMaxPool"""
REDUCTIONS = "L1 L2 LogSum LogSumExp Max Mean Min Prod Sum SumSquare"

ELEMENTWISE = [
    *(case(op, X) for op in UNARY.split()),
    *(case(op, POSITIVE) for op in ["Log", "Sqrt"]),
    *(case(op, X, ROW) for op in ["Add", "Sub", "Mul", "Div", "PRelu", "Less", "Greater"]),
    *(case(op, A, B) for op in ["Add", "Div", "Mod", "Equal", "LessOrEqual", "GreaterOrEqual"]),
    *(case(op, A > 0, B > 0) for op in ["And", "Or", "Xor"]),
    *(case(op, X, POSITIVE, X * X) for op in ["Sum", "Mean", "Min", "Max"]),
    *(case(op, X, ROW, since=8) for op in ["Sum", "Min", "Max"]),
    *(case(op, X, alpha=0.3) for op in ["Celu", "Elu", "LeakyRelu", "Swish", "ThresholdedRelu"]),
    *(case(op, SPECIAL) for op in ["IsNaN", "IsInf"]),
    case("IsInf", SPECIAL, detect_negative=0),
    case("IsInf", SPECIAL, detect_positive=0),
    case("Not", A > 0),
    case("Sign", A),
    case("Mod", A, B, fmod=1),
    case("Where", X > 0, X, ROW),
    case("Pow", POSITIVE, ROW),
    case("Pow", X, ints(2, 3, -1, 0), since=12),
    case("Pow", ints(4, 9, 2), f32([0.5, 2, 3.5]), since=12),
    case("Pow", A, ints(3), since=12),
    case("Selu", X, alpha=2.0, gamma=3.0),
    case("Shrink", X, bias=0.2, lambd=1.0),
    case("HardSigmoid", X, alpha=0.4, beta=0.3),
    case("Gelu", X, approximate="tanh"),
    case("GeGLU", X, POSITIVE, approximate="tanh"),
    case("SwiGLU", X, POSITIVE, alpha=0.5),
    case("Clip", X, min=-0.5, until=10),
    *(case("Clip", SPECIAL, until=10, **bound) for bound in [{"min": 0.0}, {"max": 0.0}]),
    case("Clip", X, f32(-0.5), f32(1), since=11),
    case("Clip", X, None, Fixed(f32(1)), since=11),
    case("Clip", X, Fixed(f32(1)), Fixed(f32(-1)), since=11),
    case("Clip", ints(2**60 + 3, -5), Fixed(i64(0)), Fixed(i64(2**60 + 1)), since=12),
    *(case("Cast", X, to=to) for to in [TensorProto.INT32, TensorProto.BOOL, TensorProto.FLOAT16]),
    case("CastLike", A, X),
]

MATH = [
    case("MatMul", X, floats(4, 5)),
    case("Gemm", floats(3, 4), floats(4, 5), floats(5)),
    case("Gemm", floats(4, 3), floats(5, 4), floats(3, 1), transA=1, transB=1, alpha=0.5, beta=2.0),
    case("Gemm", floats(3, 4), floats(4, 5), since=11),
    case("Gemm", X, floats(5, 3), floats(5), transA=1, transB=1, since=29),
]
for reduction in REDUCTIONS.split():
    name, moved = f"Reduce{reduction}", 13 if reduction == "Sum" else 18
    MATH += [
        case(name, POSITIVE),
        case(name, POSITIVE, axes=[0, 2], keepdims=0, until=moved - 1),
        case(name, POSITIVE, ints(-1, 0), keepdims=0, since=moved),
        case(name, POSITIVE, ints(), noop_with_empty_axes=1, since=moved),
    ]

WINDOW = {"kernel_shape": [3, 2], "strides": [2, 3]}
LAYERS = [
    case("Conv", IMAGE, floats(6, 2, 3, 2), floats(6), group=2, pads=[1, 0, 2, 1], **WINDOW),
    case("Conv", X, floats(2, 3, 2), dilations=[2]),
    *(
        case(op, IMAGE, *weights, auto_pad=mode, kernel_shape=[2, 3], strides=[2, 2])
        for op, *weights in [["Conv", floats(3, 4, 2, 3)], ["MaxPool"], ["AveragePool"]]
        for mode in ["SAME_UPPER", "SAME_LOWER", "VALID"]
    ),
    case("MaxPool", IMAGE, ceil_mode=1, dilations=[2, 1], since=10, **WINDOW),
    case("AveragePool", IMAGE, pads=[1, 1, 1, 0], **WINDOW),
    case("AveragePool", IMAGE, pads=[1, 1, 1, 0], count_include_pad=1, **WINDOW),
    case("BatchNormalization", IMAGE, *CHANNELS, epsilon=0.1, momentum=0.5),
    case("BatchNormalization", ROW, *(each[:1] for each in CHANNELS), since=9),
    case("BatchNormalization", X, *[POSITIVE[0], POSITIVE[1]] * 2, spatial=0, until=8),
    case("InstanceNormalization", IMAGE, *CHANNELS[:2], epsilon=0.1),
    case("GroupNormalization", IMAGE, floats(2), floats(2, high=3), num_groups=2, until=20),
    case("GroupNormalization", IMAGE, *CHANNELS[:2], num_groups=2, since=21),
    case("LayerNormalization", X, ROW, CHANNELS[0]),
    case("LayerNormalization", X, floats(3, 4), axis=1, epsilon=0.1),
    case("RMSNormalization", X, floats(3, 4), axis=1, epsilon=0.1),
    case("LpNormalization", X, axis=1, p=1),
    *(case(op, X, axis=axis) for op in ["Softmax", "LogSoftmax"] for axis in [0, 1, 2]),
    case("Dropout", X, ratio=0.3, until=11),
    case("Dropout", X, f32(0.3), Fixed(np.bool_(False)), since=12),
]

TIES = ints([3, 1, 3, 0], [2, 2, 1, 1], [3, 1, 3, 0]).astype(f32)
BITS = np.array([0, 1, 5, 2**31, 2**32 - 1], np.uint32)
FUNCTIONS = [
    *(case(op, X / 2) for op in ["Acos", "Asin", "Atanh", "Log1p"]),
    *(case(op, X * 9) for op in ["Asinh", "Atan", "Expm1"]),
    case("Acosh", POSITIVE + 1),
    case("Mod", X * 9, ROW, fmod=1),
    case("Shrink", A, bias=2.0, lambd=7.5),
    *(case(f"Bitwise{op}", A, B) for op in ["And", "Or", "Xor"]),
    case("BitwiseNot", A),
    *(case("BitShift", BITS, BITS[:3, None], direction=way) for way in ["LEFT", "RIGHT"]),
    case("BitCast", X, to=TensorProto.INT32),
    case("CumSum", X, i64(-2), exclusive=1, reverse=1),
    case("CumProd", X, i64(0)),
    case("LogCumSumExp", X * 99, axis=2),
    case("Det", floats(2, 5, 5)),
    case("GroupedMatMul", floats(2, 4), floats(3, 4, 5), ints([2, 0], [1, 1]), floats(3, 5)),
    *(case(f"{op}Window", i64(9), periodic=0) for op in ["Blackman", "Hamming", "Hann"]),
    case("MelWeightMatrix", i64(40), i64(128), i64(16000), f32(20), f32(7600)),
    case("STFT", floats(2, 50, 1), i64(7), floats(12)),
    case("STFT", floats(2, 40, 2), i64(8), None, i64(16), onesided=0),
    case("DFT", floats(2, 6, 5, 2), i64(9), inverse=1, until=19),
    case("DFT", floats(2, 6, 5, 1), None, i64(1), onesided=1, since=20),
    case("NegativeLogLikelihoodLoss", X, ints([0, 2, 9, 1], [9, 1, 1, 0]), ignore_index=9),
    case("SoftmaxCrossEntropyLoss", floats(2, 4), ints(3, 0), CHANNELS[0], outputs=2),
]

INDEXING = [
    *(case(op, TIES, axis=1, keepdims=0) for op in ["ArgMax", "ArgMin"]),
    *(case(op, TIES, select_last_index=1, since=12) for op in ["ArgMax", "ArgMin"]),
    case("Hardmax", X, axis=1),
    case("TopK", TIES, k=2, axis=0, outputs=2, until=9),
    case("TopK", TIES, ints(3), outputs=2, since=10),
    case("TopK", X, ints(2), axis=1, largest=0, outputs=2, since=11),
    *(case("NonZero", x) for x in [TIES, TIES > 9]),
    case("Compress", X, np.array([False, True]), axis=1),
    case("Compress", X, ROW > 0),
    *(case("Unique", TIES, sorted=order, outputs=4) for order in [0, 1]),
    case("Unique", TIES, axis=0, outputs=4),
    case("Scatter", TIES, ints([1, 0], [3, 2]), floats(2, 2), axis=1, until=10),
    case("ScatterElements", TIES, np.int32([[1, -1], [0, 0]]), floats(2, 2)),
    case("ScatterND", X, ints([1, -1], [0, 0]), floats(2, 4)),
    *(
        case("ScatterND", X, ints([1, 2], [1, 2]), floats(2, 4), reduction=way, since=since)
        for way, since in [("add", 16), ("mul", 16), ("max", 18), ("min", 18), ("mean", 29)]
    ),
    case("TensorScatter", X, floats(2, 2, 4), ints(2, 0), mode="circular"),
    case("ReverseSequence", X, ints(3, 1), batch_axis=0, time_axis=1),
    case("OneHot", ints([0, 5], [2, 1]), i64(3), f32([-1, 4]), axis=1),
    case("OneHot", ints(-1, -4), i64(3), f32([0, 1]), since=11),
    case("Trilu", X, i64(-1), upper=0),
    case("EyeLike", TIES, k=1, dtype=TensorProto.INT64),
    case("CenterCropPad", X, ints(1, 6), axes=[-1, 1]),
]

SHAPES = [
    case("Constant", value=numpy_helper.from_array(X)),
    case("Constant", value_float=1.5, since=12),
    case("Constant", value_floats=[1.5, 2.0], since=12),
    case("Constant", value_int=-3, since=12),
    case("Constant", value_ints=[1, -(2**40)], since=12),
    case("ConstantOfShape", ints(2, 3)),
    case("ConstantOfShape", ints(0, 2), value=numpy_helper.from_array(ints(7))),
    case("Shape", X, start=-2, end=9, since=15),
    case("Range", i64(9), i64(-2), i64(-3)),
    case("Range", f32(0), f32(1), f32(0.3)),
    case("Reshape", X, ints(0, -1, 2)),
    case("Reshape", floats(0, 4), ints(2, 0), allowzero=1, since=14),
    case("Flatten", X, axis=-1, since=11),
    case("Squeeze", floats(1, 3, 1)),
    case("Squeeze", floats(1, 3, 1), axes=[2], until=12),
    case("Squeeze", floats(1, 3, 1), ints(-1), since=13),
    case("Unsqueeze", X, axes=[0, 4], until=12),
    case("Unsqueeze", X, ints(-1, 1), since=13),
    case("Transpose", X, perm=[1, 2, 0]),
    case("Expand", floats(3, 1), ints(2, 1, 4)),
    case("Tile", X, ints(2, 1, 3)),
    case("Concat", X, floats(2, 1, 4), axis=1),
    case("Split", X, axis=2, outputs=2, until=17),
    case("Split", X, axis=1, split=[1, 2], outputs=2, until=12),
    case("Split", X, ints(3, 1), axis=-1, outputs=2, since=13),
    case("Split", X, axis=1, num_outputs=2, outputs=2, since=18),
    case("Slice", X, starts=[1, -3], ends=[9, -1], axes=[0, 2], until=9),
    case("Slice", X, ints(1, 0), ints(2, -1), since=10),
    case("Slice", X, ints(-1), ints(-(2**63)), ints(2), ints(-2), since=10),
    case("Pad", X, pads=[0, 1, 2, 0, 0, 1], value=1.5, until=10),
    case("Pad", X, ints(0, 1, -1, 0, 0, 1), f32(1.5), since=11),
    *(case("Pad", X, ints(0, 1, 2, 0, 2, 1), mode=mode, since=11) for mode in ["reflect", "edge"]),
    case("Pad", X, ints(1, 2, 3, 0), None, ints(-1, 1), mode="wrap", since=19),
    case("Gather", X, ints([0, -1], [2, 1]), axis=1),
    case("GatherElements", floats(2, 3), ints([2, 0], [1, -1]), axis=1),
    case("GatherND", X, ints([0, 1], [1, -1])),
    case("GatherND", X, ints([2], [0]), batch_dims=1, since=12),
    case("DepthToSpace", floats(2, 8, 3, 2), blocksize=2),
    case("DepthToSpace", floats(2, 8, 3, 2), blocksize=2, mode="CRD", since=11),
    case("SpaceToDepth", floats(2, 3, 4, 6), blocksize=2),
    case("SpaceToDepth", floats(2, 3, 4, 6), blocksize=2, mode="CRD", since=28),
]


@pytest.mark.parametrize(
    ("op", "opset", "inputs", "attributes"),
    sum(ELEMENTWISE + MATH + LAYERS + FUNCTIONS + INDEXING + SHAPES, []),
)
def test_operator(op, opset, inputs, attributes):
    oracle = onnx_runtime if opset <= NEWEST_IN_ONNX_RUNTIME else specification
    # Everything fed at run time, then with constant parameters and data of symbolic shape.
    for parameters_are_fed in (True, False):
        net, feed, arguments = Net(opset), {}, []
        for i, value in enumerate(inputs):
            if isinstance(value, Fixed):
                value = value.value
            elif value is not None and (i == 0 or parameters_are_fed):
                feed[f"x{i}"] = np.asarray(value)
                is_static = parameters_are_fed or op == "ConstantOfShape"
                shape = value.shape if is_static else [None] * value.ndim
                value = net.input(f"x{i}", shape, value.dtype)
            arguments.append(value)
        net.node(op, *arguments, **attributes)
        assert_agrees(net.model(*net.nodes[0].output), feed, oracle=oracle)


@pytest.mark.parametrize("backend", BACKENDS)
def test_half_precision_does_not_overflow_between_steps(backend):
    net = Net()
    x = net.input("x", [70000], np.float16)
    outputs = net.ReduceL2(x), net.ReduceLogSumExp(x), net.LogSoftmax(x), net.LpNormalization(x)
    results = load(net.model(*outputs), backend).run({"x": np.full(70000, 2, np.float16)})
    expected = [2 * 70000**0.5, 2 + np.log(70000), -np.log(70000), 70000**-0.5]
    for result, value in zip(results.values(), expected, strict=True):
        assert_close(result[0], np.float16(value))


@pytest.mark.parametrize("training", [0, 1])
def test_statistics_of_half_precision_data_keep_their_range(training):
    net, x = Net(15), np.float16([[300, -900], [-400, 800]])
    parameters = f32([[1, 2], [0, 1], [5, 9], [1e5, 1e6]])
    data = net.input("x", x.shape, x.dtype)
    net.BatchNormalization(data, *parameters, training_mode=training, outputs=1 + 2 * training)
    mean, variance = (f32(x).mean(0), f32(x).var(0)) if training else parameters[2:]
    expected = (x - mean) / np.sqrt(variance) * parameters[0] + parameters[1]
    for backend in BACKENDS:
        (y,) = load(net.model(net.nodes[0].output[0]), backend).run({"x": x}).values()
        assert_close(y, np.float16(expected))


def test_parameters_of_channels_serve_whatever_spatial_says():
    def model(spatial):
        net = Net(7)
        x = net.input("x", IMAGE.shape)
        return net.model(net.BatchNormalization(x, *CHANNELS, spatial=spatial))

    assert_agrees(model(0), {"x": IMAGE}, oracle=lambda _: onnx_runtime(model(1)))


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
@pytest.mark.parametrize("is_fed", [False, True])
def test_the_largest_end_also_ends_a_backward_slice_in_opset_10(dtype, is_fed):
    net, largest = Net(10), np.iinfo(dtype).max
    starts, ends, axes, steps = dtype([[1, -1, -1], [largest, 0, largest], [0, 1, 2], [1, -1, -2]])
    feed = {"x": X, "ends": ends} if is_fed else {"x": X}
    x = net.input("x", [None] * 3)
    y = net.Slice(x, starts, net.input("ends", [3], dtype) if is_fed else ends, axes, steps)
    assert_agrees(net.model(y), feed)


def test_gemm_takes_a_first_operand_of_any_rank_from_opset_29():
    net = Net(29)
    model = net.model(net.Gemm(net.input("x", None), floats(4, 3), floats(3)))
    assert_agrees(model, {"x": floats(4)}, {"x": floats(2, 5, 4)}, oracle=specification)


def test_softplus_keeps_the_digits_of_tiny_results():
    net = Net()
    model = net.model(net.Log(net.Softplus(net.input("x", [5]))))
    assert_agrees(model, {"x": f32([-9, -12, -16, -20, -60])})


@pytest.mark.parametrize("shape", [[], None])
def test_a_scalar_that_is_not_zero_has_no_coordinates(shape):
    net = Net()
    model = net.model(net.NonZero(net.input("x", shape)))
    assert_agrees(model, *({"x": np.array(x, f32)} for x in (0, 3)), oracle=specification)
