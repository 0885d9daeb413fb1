"""The counterparts of Arm NN's and the Compute Library's layers, against NumPy."""

import math
import re

import numpy as np
import pytest
import whimbrel as wb
from builder_helpers import check, noise
from numpy.lib.stride_tricks import sliding_window_view
from small_models import ROOT
from whimbrel import ops

X, Y = noise(4, 4, 6, 8), noise(4, 4, 6, 8, seed=1)
POSITIVE = np.abs(X) + 0.5
WHOLE = np.round(X), np.round(Y)
TRUTHS = X > 0, Y > 0
PER_CHANNEL = [np.abs(noise(4, seed=i)) + 0.5 for i in range(4)]
x0 = wb.Expression.input(0)


def channels(vector):
    return vector[:, None, None]


def windows(x, side):
    return sliding_window_view(x, (side, side), (2, 3))


def depth_to_space(x):
    y = np.empty((len(x), x.shape[1] // 4, x.shape[2] * 2, x.shape[3] * 2), x.dtype)
    for position, part in enumerate(np.split(x, 4, 1)):
        y[:, :, position // 2 :: 2, position % 2 :: 2] = part
    return y


def sampled(x, rows, columns):
    return [x[:, :, i::rows, j::columns] for i in range(rows) for j in range(columns)]


def batches(x):
    return np.concatenate(sampled(np.pad(x, [(0, 0), (0, 0), (2, 1), (0, 2)]), 3, 2))


def response_norm(x, axes):
    squares = np.pad(x * x, [(1, 1) if axis in axes else (0, 0) for axis in range(4)])
    sums = sliding_window_view(squares, [3] * len(axes), axes).reshape(*x.shape, -1).sum(-1)
    return x / (2 + 0.5 * sums) ** 0.75


def contrast_norm(x, axes):
    pads = [(1, 1) if axis in axes else (0, 0) for axis in range(4)]
    windows = sliding_window_view(np.pad(x, pads, constant_values=np.nan), [3] * len(axes), axes)
    return response_norm(x - np.nanmean(windows.reshape(*x.shape, -1), -1), axes)


def standardised(x):
    return (x - x.mean((2, 3), keepdims=True)) / np.sqrt(x.var((2, 3), keepdims=True) + 1e-5)


NORM = ops.LocalResponseNorm(size=3, alpha=0.5, bias=2)
SPATIAL = {
    "DepthToSpace": (ops.DepthToSpace(block=2), [X], depth_to_space(X)),
    "SpaceToDepth": (ops.SpaceToDepth(block=2), [X], np.concatenate(sampled(X, 2, 2), 1)),
    "Reorg": (ops.Reorg(stride=2), [X], np.concatenate(sampled(X, 2, 2), 1)),
    "SpaceToBatch": (ops.SpaceToBatch(block=[3, 2], pads=[2, 0, 1, 2]), [X], batches(X)),
    "BatchToSpace": (ops.BatchToSpace(block=[3, 2], crops=[2, 0, 1, 2]), [batches(X)], X),
    "across channels": (NORM, [X], response_norm(X, (1,))),
    "within a channel": (NORM(within_channel=True), [X], response_norm(X, (2, 3))),
    "contrast across channels": (NORM(contrast=True), [X], contrast_norm(X, (1,))),
    "contrast within a channel": (
        NORM(within_channel=True, contrast=True),
        [X],
        contrast_norm(X, (2, 3)),
    ),
    "InstanceNorm": (
        ops.InstanceNorm,
        [X, PER_CHANNEL[0], np.array(3, "f4")],
        standardised(X) * channels(PER_CHANNEL[0]) + 3,
    ),
    "NormalizePlanarYUV": (
        ops.NormalizePlanarYUV,
        [X, *PER_CHANNEL[:2]],
        (X - channels(PER_CHANNEL[0])) / channels(PER_CHANNEL[1]),
    ),
    "BatchNorm": (
        ops.BatchNorm(epsilon=0),
        [X, *PER_CHANNEL],
        (X - channels(PER_CHANNEL[2])) * channels(PER_CHANNEL[0] / np.sqrt(PER_CHANNEL[3]))
        + channels(PER_CHANNEL[1]),
    ),
    "max pooling": (ops.Pool(kernel=[2, 2]), [X], windows(X, 2).max((4, 5))),
    "mean pooling": (ops.Pool(pooling="average", kernel=[2, 2]), [X], windows(X, 2).mean((4, 5))),
}


@pytest.mark.parametrize("layout", ["channels_first", "channels_last"])
@pytest.mark.parametrize("name", SPATIAL)
def test_layers_in_both_layouts(name, layout):
    op, (data, *others), expected = SPATIAL[name]
    if layout == "channels_last":
        data, expected = np.moveaxis(data, 1, -1), np.moveaxis(expected, 1, -1)
    check(op(layout=layout), [data, *others], expected, atol=1e-5)


W = noise(5, 4, 3, 3)
ELEMENTWISE = {
    "Sigmoid": (ops.Sigmoid, [X], 1 / (1 + np.exp(-X))),
    "TanH": (ops.Formula(expression=2 * (3 * x0).tanh()), [X], 2 * np.tanh(3 * X)),
    "Linear": (ops.Formula(expression=2 * x0 + 3), [X], 2 * X + 3),
    "ReLu": (ops.Relu, [X], np.maximum(X, 0)),
    "BoundedReLu": (ops.Clip(low=-1, high=0.5), [X], np.clip(X, -1, 0.5)),
    "SoftReLu": (ops.Softplus, [X], np.logaddexp(X, 0)),
    "LeakyReLu": (ops.LeakyRelu(slope=0.25), [X], np.maximum(X, X / 4)),
    "Elu": (ops.Elu(alpha=2), [X], np.where(X < 0, 2 * np.expm1(X), X)),
    "HardSwish": (ops.HardSwish, [X], X * np.clip(X + 3, 0, 6) / 6),
    "Gelu": (ops.Gelu, [X], X * (1 + np.vectorize(math.erf)(X / 2**0.5)) / 2),
    "Prelu": (ops.PRelu, [X, Y[0, :, :1, :1]], np.where(X < 0, X * Y[0, :, :1, :1], X)),
    "Rsqrt": (ops.Rsqrt, [POSITIVE], POSITIVE**-0.5),
    "SqDiff": (ops.SquaredDifference, [X, Y[0]], (X - Y[0]) ** 2),
    "Cast": (ops.Cast(to="i8"), [X * 9], (X * 9).astype("i1")),
    "ConvertFp32ToFp16": (ops.Cast(to="f16"), [X], X.astype("f2")),
    **{
        name: (getattr(ops, name), inputs, getattr(np, function)(*inputs))
        for inputs, pairs in [
            ([X], "Abs:abs Exp:exp Neg:negative Sin:sin Ceil:ceil Floor:floor Square:square"),
            ([POSITIVE], "Sqrt:sqrt Log:log"),
            ([POSITIVE, Y], "Add:add Sub:subtract Mul:multiply Div:divide Pow:power"),
            (WHOLE, "Max:maximum Min:minimum Equal:equal NotEqual:not_equal Less:less"),
            (WHOLE, "LessOrEqual:less_equal Greater:greater GreaterOrEqual:greater_equal"),
            (TRUTHS, "And:logical_and Or:logical_or"),
            (TRUTHS[:1], "Not:logical_not"),
        ]
        for name, function in (pair.split(":") for pair in pairs.split())
    },
}
ARITHMETIC = {
    "Convolution2d": (ops.Conv, [X, W], np.einsum("nchwij,ocij->nohw", windows(X, 3), W)),
    "Convolution3d": (
        ops.Conv,
        [X[:, None], W[:, None]],
        np.einsum("nchwij,ocij->nohw", windows(X, 3), W)[:, :, None],
    ),
    "DepthwiseConvolution2d": (
        ops.Conv(groups=4),
        [X, W[0, :, None]],
        np.einsum("nchwij,cij->nchw", windows(X, 3), W[0]),
    ),
    "TransposeConvolution2d": (
        ops.ConvTranspose(strides=[3, 3]),
        [X, W[:4]],
        np.einsum("nchw,coij->nohiwj", X, W[:4]).reshape(4, 4, 18, 24),
    ),
    "FullyConnected": (
        ops.FullyConnected,
        [X, Y.reshape(4, -1), PER_CHANNEL[0]],
        X.reshape(4, -1) @ Y.reshape(4, -1).T + PER_CHANNEL[0],
    ),
    "BatchMatMul": (
        lambda add, a, b: add(ops.MatMul, a, add(ops.Transpose(perm=[0, 1, 3, 2]), b)),
        [X, Y],
        X @ Y.swapaxes(2, 3),
    ),
    "L2Normalization": (
        ops.L2Normalize(axis=1),
        [X],
        X / np.linalg.norm(X, axis=1, keepdims=True),
    ),
    "L2Normalization of zeros": (ops.L2Normalize(epsilon=0), [0 * X], 0 * X),
    "Softmax": (ops.Softmax, [X], np.exp(X) / np.exp(X).sum(-1, keepdims=True)),
    "LogSoftmax": (ops.LogSoftmax(axis=1), [X], X - np.log(np.exp(X).sum(1, keepdims=True))),
    "L2 pooling": (
        lambda add, x: add(
            ops.Sqrt, add(ops.Pool(pooling="average", kernel=[2, 2]), add(ops.Square, x))
        ),
        [X],
        np.sqrt(windows(X * X, 2).mean((4, 5))),
    ),
    "Pooling3d": (ops.Pool(kernel=[4, 6, 8]), [X[:, None]], X[:, None].max((2, 3, 4), None, True)),
    "ArgMinMax": (ops.ArgExtreme(axis=2, smallest=True), [X], X.argmin(2, keepdims=True)),
    "FakeQuantization": (
        lambda add, x: add(ops.Dequantize, add(ops.Quantize(to="i8"), x, 0.25), np.float32(0.25)),
        [X],
        np.round(X * 4) / 4,
    ),
    **{
        f"Reduce {name}": (ops.Reduce(reduction=name, axes=[1]), [X], function(X, 1, keepdims=True))
        for name, function in zip(
            ["sum", "mean", "max", "min", "product"],
            [np.sum, np.mean, np.max, np.min, np.prod],
            strict=True,
        )
    },
}
PADS = [0, 1, 2, 3, 0, 3, 1, 0]
MOVEMENT = {
    "Reshape": (lambda add, x: add(ops.Reshape, x, [0, -1, 2]), [X], X.reshape(4, -1, 2)),
    "Flatten": (ops.Flatten, [X], X.reshape(4, -1)),
    "Permute": (
        ops.Transpose(perm=np.argsort([0, 3, 1, 2]).tolist()),
        [X],
        np.moveaxis(X, range(4), [0, 3, 1, 2]),
    ),
    "Concat": (ops.Concat(axis=2), [X, Y], np.concatenate([X, Y], 2)),
    "Splitter": (lambda add, x: add(ops.Split(axis=3), x, [3, 5])[1], [X], X[..., 3:]),
    "Stack": (ops.Stack(axis=-2), [X, Y, X], np.stack([X, Y, X], -2)),
    "StridedSlice": (
        lambda add, x: add(
            ops.Squeeze(axes=[1]), add(ops.Slice(axes=[1, 3], steps=[1, -2]), x, [2, 6], [3, 1])
        ),
        [X],
        X[:, 2, :, 6:1:-2],
    ),
    "Resize": (
        lambda add, x: add(ops.Interpolate(axes=[2, 3]), x, [12, 24]),
        [X],
        X.repeat(2, 2).repeat(3, 3),
    ),
    "Gather": (lambda add, x: add(ops.Gather(axis=2), x, [5, 0]), [X], X[:, :, [5, 0]]),
    "GatherNd": (lambda add, x: add(ops.GatherND, x, [[3, 1], [0, 2]]), [X], X[[3, 0], [1, 2]]),
    "ScatterNd": (
        lambda add, x, y: add(ops.ScatterND, x, [[0], [1]], y),
        [X, Y[:2]],
        np.concatenate([Y[:2], X[2:]]),
    ),
    "Tile": (ops.Tile, [X, np.array([2, 1, 3, 1], "i4")], np.tile(X, (2, 1, 3, 1))),
    "ReverseV2": (ops.Reverse(axes=[0, -1]), [X], X[::-1, :, :, ::-1]),
    "Fill": (
        lambda add, x: add(ops.Expand, np.float32(7), add(ops.ShapeOf, x)),
        [X],
        np.full(X.shape, 7),
    ),
    "Rank": (lambda add, x: add(ops.Squeeze, add(ops.ShapeOf, add(ops.ShapeOf, x))), [X], 4),
    "ChannelShuffle": (ops.ChannelShuffle(groups=2, axis=2), [X], X[:, :, [0, 3, 1, 4, 2, 5]]),
    "SpaceToBatch with a filler": (
        ops.SpaceToBatch(block=[2], pads=[1, 0]),
        [np.array([[[1, 2, 3]]], "u1"), np.array(9, "u1")],
        [[[9, 2]], [[1, 3]]],
    ),
    **{
        f"Pad {mode}": (
            lambda add, x, mode=mode: add(ops.Pad(mode=mode), x, PADS),
            [X],
            np.pad(X, np.reshape(PADS, (2, 4)).T, mode),
        )
        for mode in ["constant", "reflect", "symmetric"]
    },
}
OTHERS = ELEMENTWISE | ARITHMETIC | MOVEMENT


@pytest.mark.parametrize("name", OTHERS)
def test_layers(name):
    check(*OTHERS[name], atol=1e-5)


@pytest.mark.parametrize(
    ("op", "inputs", "message"),
    [
        (ops.DepthToSpace(block=3), [X], "a depth of 4 is no multiple of 9"),
        (ops.SpaceToDepth(block=4), [X], "an extent of 6 is no multiple of 4"),
        (ops.Reorg(stride=0), [X], "block"),
        (ops.SpaceToBatch(block=[2]), [X], "one for each spatial axis"),
        (ops.BatchToSpace(block=[3, 1]), [X], "a batch of 4 is no multiple of 3"),
        (ops.BatchToSpace(block=[1, 1], crops=[4, 0, 4, 0]), [X], "negative extent"),
        (ops.ChannelShuffle(groups=3), [X], "no multiple of 3"),
        (ops.Stack, [X, X[0]], "cannot stack"),
        (ops.FullyConnected, [X, W[0, 0]], r"weights of shape \[outputs,192\]"),
        (ops.InstanceNorm, [X, noise(5)], "a parameter of the channels"),
        (ops.LogSoftmax(axis=4), [X], "axis 4 is out of range"),
    ],
)
def test_misfits_are_refused(op, inputs, message):
    with pytest.raises(wb.Error, match=message):
        wb.Graph().add(op, *inputs)


def test_the_page_names_operators_that_exist():
    rows = re.findall(r"^\|[^|]*\|(.*)\|$", (ROOT / "docs/layers.md").read_text(), re.MULTILINE)
    named = {name for row in rows for name in re.findall(r"`([A-Z]\w*)`", row)}
    assert len(named) > 70
    assert named <= set(dir(ops))
