"""Operators that move, find or count elements, against LiteRT's reference kernels."""

import numpy as np
import pytest
from tflite_helpers import BACKENDS, Net, assert_close, check, options, random, whimbrel

X = "the data"
SHAPE = [2, 4, 6, 8]


def strided(begin, end, steps, **masks):
    return "STRIDED_SLICE", [X, begin, end, steps], options("StridedSlice", **masks)


MOVES = [
    ("RESHAPE", [X, [4, -1, 2]], None),
    ("RESHAPE", [X], options("Reshape", newShape=[8, 48])),
    ("EXPAND_DIMS", [X, -2], None),
    ("TRANSPOSE", [X, [2, 0, -1, 1]], None),
    ("CONCATENATION", [X, X, X], options("Concatenation", axis=-2)),
    ("PACK", [X, X], options("Pack", valuesCount=2, axis=-1)),
    ("PACK", [X], options("Pack", valuesCount=1, axis=1)),
    ("PAD", [X, [[0, 0], [1, 2], [0, 3], [2, 0]]], None),
    ("MIRROR_PAD", [X, [[0, 1], [1, 2], [0, 3], [2, 0]]], options("MirrorPad", mode=0)),
    ("MIRROR_PAD", [X, [[0, 1], [1, 2], [0, 3], [2, 0]]], options("MirrorPad", mode=1)),
    ("SLICE", [X, [0, 1, 2, 3], [-1, 2, -1, 4]], None),
    strided([0, 1, -1, 7], [2, -1, 0, 1], [1, 1, -2, -3]),
    strided([1, 1, 1, 1], [1, 3, 3, 3], [1, 2, -1, -1], beginMask=0b0110, endMask=0b1011),
    strided([-1, 0, 2, 0], [0, 3, 3, 5], [1, 1, 1, 1], shrinkAxisMask=0b0101),
    strided([1, 0, 2], [2, 0, 5], [1, 1, 2], ellipsisMask=0b010),
    strided([0, 1, 0, 3], [0, 2, 0, 4], [1] * 4, newAxisMask=1, ellipsisMask=4, shrinkAxisMask=8),
    strided([0, 1, 2, 3], [1, 2, 3, 4], [1] * 4, offset=True),
    strided([-2, -9, 2, 9], [2, 2, 3, -3], [1, 1, 1, -1], offset=True, beginMask=0b0100),
    strided([1], [2], [1]),
    ("TILE", [X, [2, 1, 3, 1]], None),
    ("BROADCAST_TO", [X, [3, *SHAPE]], None),
    ("REVERSE_V2", [X, [-2]], None),
    ("GATHER", [X, [[1, 0, 5]]], options("Gather", axis=-2)),
    ("GATHER", [X, 1], options("Gather", axis=1)),
    ("GATHER", [X, [[1, 0, 3], [2, 2, 0]]], options("Gather", axis=1, batchDims=1)),
    ("GATHER", [X, [[[1, 0, 7]], [[2, 2, 0]]]], options("Gather", axis=3, batchDims=-2)),
    ("GATHER_ND", [X, [[1, 3], [0, 2]]], None),
    ("DEPTH_TO_SPACE", [X], options("DepthToSpace", blockSize=2)),
    ("SPACE_TO_DEPTH", [X], options("SpaceToDepth", blockSize=2)),
    ("SPACE_TO_BATCH_ND", [X, [3, 2], [[2, 0], [1, 3]]], None),
    ("BATCH_TO_SPACE_ND", [X, [2, 1], [[1, 2], [0, 1]]], None),
]


def run(name, arrays, result, chosen=None, constants=(), **named):
    """`arrays` are fed, and `constants` follow them."""
    net = Net()
    arrays = [np.asarray(array) for array in arrays]
    inputs = [net.input(array.dtype, array.shape) for array in arrays]
    inputs += [net.constant(constant) for constant in constants]
    outputs = [net.tensor(dtype) for dtype in result.split()]
    return check(net.model(*net.op(name, inputs, outputs, chosen)), arrays, **named)


def int32(*numbers):
    return np.int32(numbers)


def tensor_like(dtype):
    return {"dtype": dtype} | ({} if dtype == "float32" else {"scale": 0.1, "zero_point": 3})


each_type = pytest.mark.parametrize("dtype", ["float32", "int8", "uint8"])


@each_type
@pytest.mark.parametrize(("name", "inputs", "chosen"), MOVES)
def test_moves(dtype, name, inputs, chosen):
    net = Net()
    x = net.input(shape=SHAPE, **tensor_like(dtype))
    tensors = [x if item is X else net.constant(item) for item in inputs]
    model = net.model(net.op(name, tensors, net.tensor(**tensor_like(dtype)), chosen))
    check(model, [random(dtype, SHAPE)], tolerance=0)


@each_type
@pytest.mark.parametrize(
    ("name", "inputs", "parts", "chosen"),
    [
        ("SPLIT", [-2, X], 3, options("Split", numSplits=3)),
        ("SPLIT", [1, X], 1, options("Split", numSplits=1)),
        ("SPLIT_V", [X, [1, -1, 2], 3], 3, options("SplitV", numSplits=3)),
        ("UNPACK", [X], 4, options("Unpack", num=4, axis=1)),
    ],
)
def test_splits(dtype, name, inputs, parts, chosen):
    net = Net()
    x = net.input(shape=SHAPE, **tensor_like(dtype))
    tensors = [x if item is X else net.constant(item) for item in inputs]
    outputs = [net.tensor(**tensor_like(dtype)) for _ in range(parts)]
    check(net.model(*net.op(name, tensors, outputs, chosen)), [random(dtype, SHAPE)], tolerance=0)


@each_type
def test_padding_with_a_value(dtype):
    net, like = Net(), tensor_like(dtype)
    filler = net.constant(np.array(9, dtype), like.get("scale"), like.get("zero_point"))
    inputs = [net.input(shape=[2, 3], **like), net.constant([[1, 0], [2, 1]]), filler]
    check(net.model(net.op("PADV2", inputs, net.tensor(**like))), [random(dtype, [2, 3])])


@pytest.mark.parametrize("axes", [[], [-1], [0, 2]])
def test_squeeze(axes):
    run(
        "SQUEEZE",
        [random("float32", [1, 3, 1, 1])],
        "float32",
        options("Squeeze", squeezeDims=axes),
    )


FLOATS = random("float32", [3, 4, 5])
MASK = random("bool", [3, 4, 5])
TIES = np.float32([-2.5, -1.5, -0.5, -0.0, 0.5, 1.5, 2.5, 2.7, -2.7])
SIGNED = int32(-7, -6, -1, 0, 1, 6, 7)
DIVISORS = int32([-3], [-1], [2], [7])
CORNERS = np.float32([-np.inf, -2, -0.0, 0, 3])


@pytest.mark.parametrize(
    ("name", "arrays", "result", "chosen"),
    [
        *[(name, [TIES], "float32", None) for name in ("CEIL", "FLOOR", "ROUND", "SIGN")],
        *[
            (name, [SIGNED, DIVISORS], "int32", None)
            for name in ("FLOOR_DIV", "FLOOR_MOD", "MAXIMUM")
        ],
        *[
            (n.upper(), [SIGNED, DIVISORS], "int32", options(n))
            for n in ("Add", "Sub", "Mul", "Div")
        ],
        *[
            (name, [TIES, np.float32(DIVISORS)], "float32", None)
            for name in ("FLOOR_DIV", "FLOOR_MOD")
        ],
        ("POW", [np.abs(FLOATS), FLOATS[0]], "float32", None),
        ("POW", [SIGNED, int32([0], [3])], "int32", None),
        ("ATAN2", np.meshgrid(CORNERS, CORNERS[1:]), "float32", None),
        ("ATAN2", np.meshgrid(*[np.float32([np.inf, -np.inf, 0, np.nan])] * 2), "float32", None),
        ("ADD_N", [FLOATS, FLOATS * 2, FLOATS + 1], "float32", None),
        ("BITWISE_XOR", [SIGNED, DIVISORS], "int32", None),
        ("RIGHT_SHIFT", [SIGNED * 1000, int32([0], [3], [30])], "int32", None),
        ("RIGHT_SHIFT", [SIGNED * 1000, int32([-1], [32], [99])], "int32", None),
        ("RIGHT_SHIFT", [np.uint8([200, 100]), np.uint8([8, 8])], "uint8", None),
        ("BITCAST", [FLOATS], "int32", None),
        ("CAST", [TIES], "int32", None),
        ("CAST", [SIGNED], "bool", None),
        ("CAST", [random("uint8", [9])], "float32", None),
        ("LOGICAL_AND", [MASK, MASK[0]], "bool", None),
        ("LOGICAL_OR", [MASK, MASK[0]], "bool", None),
        ("LOGICAL_NOT", [MASK], "bool", None),
        ("SELECT", [MASK, FLOATS, -FLOATS], "float32", None),
        ("SELECT", [np.array([True, False, True]), FLOATS, -FLOATS], "float32", None),
        ("SELECT_V2", [MASK[0, 0], FLOATS, np.float32(7)], "float32", None),
        ("WHERE", [MASK], "int64", None),
        ("SHAPE", [FLOATS], "int32", options("Shape", outType=2)),
        ("RANK", [FLOATS], "int32", None),
        ("ZEROS_LIKE", [FLOATS], "float32", None),
        ("FILL", [int32(2, 3), np.float32(1.5)], "float32", None),
        ("RANGE", [np.int32(9), np.int32(-2), np.int32(-3)], "int32", None),
        ("RANGE", [np.float32(0.5), np.float32(3), np.float32(0.75)], "float32", None),
        ("RANGE", np.float32([0, 0.3, 0.1]), "float32", None),
        ("BROADCAST_ARGS", [int32(3, 1, 0), int32(4, 1)], "int32", None),
        ("RESHAPE", [FLOATS, int32(6, -1)], "float32", None),
        ("EXPAND_DIMS", [FLOATS, np.int32(-1)], "float32", None),
        ("SLICE", [FLOATS, int32(1, 0, 2), int32(1, -1, 2)], "float32", None),
        ("PAD", [FLOATS, int32([1, 0], [0, 2], [1, 1])], "float32", None),
        ("TILE", [FLOATS, int32(1, 2, 3)], "float32", None),
        ("SUM", [FLOATS, int32(0, 2)], "float32", options("Reducer")),
        ("MEAN", [FLOATS, int32(1)], "float32", options("Reducer", keepDims=True)),
        ("RESIZE_BILINEAR", [FLOATS[None], int32(5, 7)], "float32", options("ResizeBilinear")),
        ("RESIZE_NEAREST_NEIGHBOR", [FLOATS[None], int32(5, 7)], "float32", None),
        ("CUMSUM", [FLOATS, np.int32(-2)], "float32", options("Cumsum")),
        ("CUMSUM", [SIGNED, np.int32(0)], "int32", options("Cumsum", exclusive=True, reverse=True)),
        ("TOPK_V2", [np.round(FLOATS), np.int32(3)], "float32 int32", None),
        ("UNIQUE", [int32(5, 1, 5, 2, 1)], "int32 int32", options("Unique")),
        ("EMBEDDING_LOOKUP", [int32(2, 0, 2), FLOATS], "float32", None),
        ("SCATTER_ND", [int32([2], [0], [2]), FLOATS, int32(4, 4, 5)], "float32", None),
        ("DYNAMIC_UPDATE_SLICE", [FLOATS, -FLOATS[:2, :1, :3], int32(2, -1, 1)], "float32", None),
        (
            "ONE_HOT",
            [int32([2, -1], [0, 7]), np.int32(3), np.float32(5), np.float32(-1)],
            "float32",
            options("OneHot", axis=1),
        ),
        (
            "SPARSE_TO_DENSE",
            [int32([0, 1], [2, 0]), int32(3, 2), np.float32([4, 5]), np.float32(-1)],
            "float32",
            options("SparseToDense"),
        ),
        (
            "REVERSE_SEQUENCE",
            [FLOATS, int32(2, 5, 0)],
            "float32",
            options("ReverseSequence", seqDim=2, batchDim=0),
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_with_every_input_fed(name, arrays, result, chosen):
    run(name, arrays, result, chosen)


def test_random_slices():
    generator = np.random.default_rng(3)
    for _ in range(150):
        bounds = generator.integers(-7, 8, [2, 3]).tolist()
        steps = generator.choice([-3, -1, 1, 2], 3).tolist()
        begin, end = generator.integers(0, 8, 2).tolist()
        chosen = options("StridedSlice", beginMask=begin, endMask=end)
        run("STRIDED_SLICE", [FLOATS], "float32", chosen, [*bounds, steps], tolerance=0)


def test_slice_at_computed_places():
    chosen = options("StridedSlice", shrinkAxisMask=1, endMask=4)
    run("STRIDED_SLICE", [FLOATS, int32(1, 1, -3), int32(2, 3, 0)], "float32", chosen, [[1, 1, 2]])


@pytest.mark.parametrize("name", ["REDUCE_ANY", "REDUCE_ALL"])
def test_logical_reductions(name):
    run(name, [MASK], "bool", options("Reducer"), [[0]])


def test_a_reduction_over_no_axes():
    [result] = run("SUM", [FLOATS], "float32", options("Reducer"), [int32()])
    assert result.shape == FLOATS.shape


@each_type
@pytest.mark.parametrize("kind", ["Max", "Min"])
@pytest.mark.parametrize(("result", "code"), [("int32", 2), ("int64", 4)])
def test_arg_extremes_take_the_first_of_ties(dtype, kind, result, code):
    data = np.abs(np.round(FLOATS)).astype(dtype)
    for axis in (0, -1):
        run(f"ARG_{kind.upper()}", [data], result, options(f"Arg{kind}", outputType=code), [axis])


@pytest.mark.parametrize("scale", [0.1, np.linspace(0.1, 0.5, 5)])
def test_embedding_of_a_quantized_table(scale):
    net = Net()
    inputs = [net.input("int32", [3]), net.constant(random("int8", [5, 8]), scale)]
    check(net.model(net.op("EMBEDDING_LOOKUP", inputs)), [int32(4, 0, 3)])


@pytest.mark.parametrize(("shape", "lengths"), [([3, 1, 13], [1, 16]), ([2, 5, 20], [8, 16])])
@pytest.mark.parametrize("name", ["COMPLEX_ABS", "REAL", "IMAG"])
def test_spectra(shape, lengths, name):
    net, x = Net(), random("float32", shape)
    spectrum = net.op(
        "RFFT2D", [net.input(shape=shape), net.constant(lengths)], net.tensor("complex64")
    )
    rows = net.op("RESHAPE", [spectrum, net.constant([-1, 9])], net.tensor("complex64"))
    if lengths[0] > 1:
        check(net.model(net.op(name, [rows])), [x])
    part = {"COMPLEX_ABS": np.abs, "REAL": np.real, "IMAG": np.imag}[name]
    model = net.model(net.op(name, [rows]), spectrum)
    expected = np.complex64(np.fft.rfft2(x, lengths))
    for backend in BACKENDS:
        got, pairs = whimbrel(model, backend)([x])
        assert_close(got, part(expected).reshape(-1, 9))
        assert_close(pairs, np.stack([expected.real, expected.imag], -1))


@pytest.mark.parametrize("factor", [3, 41, 47])
def test_nearest_pixels_at_a_whole_factor(factor):
    pixels = random("float32", [1, 3, 2, 1])
    run("RESIZE_NEAREST_NEIGHBOR", [pixels], "float32", constants=[[3 * factor, 4]])


def test_a_range_of_constants_is_counted_in_f32():
    assert len(run("RANGE", [], "float32", constants=[0.0, 0.3, 0.1])[0]) == 3


@pytest.mark.parametrize(
    ("narrow", "dtype", "widen"),
    [
        *[("CAST", dtype, "CAST") for dtype in ("INT4", "UINT4", "INT2")],
        ("QUANTIZE", "INT4", "DEQUANTIZE"),
    ],
)
def test_a_result_of_few_bits_saturates(narrow, dtype, widen):
    net = Net()
    few = net.op(narrow, [net.input(shape=[4])], net.tensor(dtype, scale=1))
    check(net.model(net.op(widen, [few])), [np.float32([-20, -1, 1, 20])])


@pytest.mark.parametrize("scales", [0.5, [0.5, 0.25]])
def test_a_quantised_table_gives_rows_of_f16(scales):
    net = Net()
    inputs = [net.input("int32", [3]), net.constant(random("int8", [2, 4]), scales)]
    check(net.model(net.op("EMBEDDING_LOOKUP", inputs, net.tensor("float16"))), [int32(1, 0, 1)])
