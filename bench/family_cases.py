"""What bench/families.py times: for each family, ways to draw a graph."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from family_graphs import Draw, Fed, Node, ints, reals
from numpy.typing import DTypeLike
from onnx import helper

Maker = Callable[[Draw], Node]


def transpose(rank: int, dtype: DTypeLike, d: Draw) -> Node:
    perm = d.random.permutation(rank).tolist()
    return Node(
        "Transpose", d.tensor(rank, dtype), perm=perm[::-1] if perm == sorted(perm) else perm
    )


def slicing(step: int, d: Draw) -> Node:
    start, end = (1, 1 << 30) if step > 0 else (-1, -(1 << 30))
    axis = d.one_of(0, 1, 2) if step == 1 else 2
    return Node("Slice", d.tensor(3), ints(start), ints(end), ints(axis), ints(step))


def concat(axis: int, d: Draw) -> Node:
    shape = d.shape(3)
    shape[axis] = -(-shape[axis] // 3)
    return Node("Concat", *(d.data(shape) for _ in range(3)), axis=axis)


def split(d: Draw) -> Node:
    return Node("Split", d.tensor(3), axis=d.one_of(0, 1, 2), num_outputs=2, outputs=2)


def pad(mode: str, d: Draw) -> Node:
    return Node("Pad", d.data(d.maps()), ints(0, 0, 1, 2, 0, 0, 2, 1), mode=mode)


def expand(d: Draw) -> Node:
    shape = d.shape(3)
    kept = d.one_of(0, 1, 2)
    return Node(
        "Expand", d.data([1 if i == kept else n for i, n in enumerate(shape)]), ints(*shape)
    )


def broadcast(op: str, kept: tuple[int, ...], dtype: DTypeLike, d: Draw) -> Node:
    shape = d.shape(3)
    other = [n if axis in kept else 1 for axis, n in enumerate(shape)]
    return Node(op, d.data(shape, dtype), Fed(d.data(other, dtype).array + np.ones((), dtype)))


def narrow_rows(d: Draw) -> Node:
    width = d.one_of(2, 3, 4)
    return Node("Mul", d.data([d.extent(2000, 200000), width]), d.data([width]))


def where(d: Draw) -> Node:
    shape = d.shape(3)
    return Node("Where", d.data(shape[1:], bool), d.data(shape), reals(-1e4))


def unary(op: str, d: Draw, **attributes: Any) -> Node:
    return Node(op, d.positive(d.shape(2)) if op in ("Log", "Sqrt") else d.tensor(2), **attributes)


def cast(source: DTypeLike, target: DTypeLike, d: Draw) -> Node:
    return Node("Cast", d.tensor(2, source), to=helper.np_dtype_to_tensor_dtype(np.dtype(target)))


def reduce(op: str, axes: tuple[int, ...], d: Draw, dtype: DTypeLike = np.float32) -> Node:
    return Node(op, d.tensor(3, dtype), ints(*axes))


def short_rows(op: str, d: Draw) -> Node:
    x = d.data([d.extent(1000, 100000), d.one_of(2, 3, 4, 5)])
    return Node(op, x, ints(1)) if op.startswith("Reduce") else Node(op, x, axis=1)


def row_norm(op: str, parameters: int, d: Draw) -> Node:
    width = d.channels(128, 1024)
    return Node(
        op, d.data([d.extent(32, 512), width]), *(d.weights(width) for _ in range(parameters))
    )


def channel_norm(op: str, parameters: int, d: Draw, **attributes: Any) -> Node:
    shape = d.maps()
    given = (d.positive(shape[1:2]).array for _ in range(parameters))
    return Node(op, d.data(shape), *given, **attributes)


def pool(op: str, axes: int, d: Draw) -> Node:
    kernel = d.one_of(2, 3)
    return Node(
        op,
        d.data(d.maps(axes)),
        kernel_shape=[kernel] * axes,
        strides=[d.one_of(1, 2)] * axes,
        pads=[kernel - 2] * 2 * axes,
    )


def resize(mode: str, low: float, high: float, d: Draw, channels: int | None = None) -> Node:
    scale = d.random.uniform(low, high)
    shape = d.maps(2, channels) if channels is None else [1, 3, *(d.extent(48, 480) for _ in "hw")]
    sizes = ints(*shape[:2], *(round(n * scale) for n in shape[2:]))
    return Node("Resize", d.data(shape), None, None, sizes, mode=mode)


def grid_sample(d: Draw) -> Node:
    shape = d.maps(2, d.one_of(3, 16, 32))
    return Node(
        "GridSample", d.data(shape), Fed(d.positive([1, *shape[2:], 2]).array - 1), opset=20
    )


def roi_align(d: Draw) -> Node:
    shape = d.maps()
    count = d.extent(4, 64)
    corners = np.sort(d.random.uniform(0, min(shape[2:]), (count, 2, 2)), 1).astype(np.float32)
    boxes = Fed(corners.reshape(count, 4)), Fed(np.zeros(count, np.int64))
    return Node(
        "RoiAlign",
        d.data(shape),
        *boxes,
        output_height=7,
        output_width=7,
        sampling_ratio=2,
        opset=16,
    )


def recurrent(op: str, d: Draw, batch: int = 1, steps: int = 0, **attributes: Any) -> Node:
    rows = {"RNN": 1, "GRU": 3, "LSTM": 4}[op] * (width := d.channels(64, 256))
    depth = d.channels(64, 256)
    ways = 2 if attributes.get("direction") == "bidirectional" else 1
    x = d.data([steps or d.extent(24, 64), batch, depth])
    weights = [np.stack([d.weights(rows, n) for _ in range(ways)]) for n in (depth, width)]
    state = d.data([ways, batch, width])
    return Node(
        op, x, *weights, d.weights(ways, 2 * rows), None, state, hidden_size=width, **attributes
    )


def conv(axes: int, d: Draw, group_width: int = 0, dilation: int = 1, stride: int = 1) -> Node:
    shape = d.maps(axes, d.channels(16, 32) if axes == 3 else None)
    kernel = d.one_of(3, 5, 7) if axes == 1 else 3
    depth = group_width or shape[1]
    return Node(
        "Conv",
        d.data(shape),
        d.weights(shape[1], depth, *[kernel] * axes),
        d.weights(shape[1]),
        group=shape[1] // depth,
        dilations=[dilation] * axes,
        strides=[stride] * axes,
        pads=[kernel // 2 * dilation] * 2 * axes,
    )


def conv_transpose(axes: int, kernel: int, stride: int, d: Draw, depthwise: bool = False) -> Node:
    shape = d.maps(axes, d.channels(16, 64))
    return Node(
        "ConvTranspose",
        d.data(shape),
        d.weights(shape[1], 1 if depthwise else shape[1] // 2, *[kernel] * axes),
        group=shape[1] if depthwise else 1,
        strides=[stride] * axes,
        pads=[(kernel - stride + 1) // 2] * 2 * axes,
    )


def suppression(classes: int, d: Draw) -> Node:
    count = d.extent(200, 8000)
    low = d.random.uniform(0, 1, (1, count, 2))
    boxes = np.concatenate([low, low + d.random.uniform(0.05, 0.3, low.shape)], 2)
    scores = d.random.uniform(0, 1, (1, classes, count)) ** classes
    given = (Fed(x.astype(np.float32)) for x in (boxes, scores))
    return Node("NonMaxSuppression", *given, ints(200), reals(0.45), reals(0.25))


def top_k(share: float, d: Draw, rows: bool = True) -> Node:
    shape = d.shape(2) if rows else [1, d.extent(2000, 100000)]
    return Node("TopK", d.data(shape), ints(max(round(shape[1] * share), 2)), outputs=2)


def gather(axis: int, d: Draw) -> Node:
    shape = d.shape(2)
    return Node("Gather", d.data(shape), d.indices(shape[axis], [shape[axis]]), axis=axis)


def by_elements(op: str, d: Draw, **attributes: Any) -> Node:
    shape, axis = d.shape(3), d.one_of(0, 1, 2)
    distinct = Fed(np.ascontiguousarray(np.argsort(d.data(shape).array, axis)))
    updates = [d.data(shape)] if op == "ScatterElements" else []
    return Node(op, d.data(shape), distinct, *updates, axis=axis, **attributes)


def by_coordinates(op: str, rank: int, d: Draw) -> Node:
    shape = d.shape(rank)
    places = d.random.permutation(shape[0] * shape[1])[::2]
    updates = [d.data([len(places), *shape[2:]])] if op == "ScatterND" else []
    return Node(op, d.data(shape), Fed(np.stack(np.divmod(places, shape[1]), 1)), *updates)


def einsum(equation: str, d: Draw) -> Node:
    terms = equation.partition("->")[0].split(",")
    extents = {x: d.extent(4, 8) if x in "bh" else d.extent(24, 160) for x in "bhijk"}
    return Node(
        "Einsum", *(d.data([extents[x] for x in term]) for term in terms), equation=equation
    )


def matrix_vector(d: Draw, transposed: bool) -> Node:
    depth, columns = d.channels(128, 1024), d.channels(128, 1024)
    matrix = d.data([columns, depth] if transposed else [depth, columns])
    return Node("Gemm", d.data([1, depth]), matrix, transB=int(transposed))


def four_bit_product(rows: int, d: Draw) -> Node:
    depth, columns, block = 128 * d.extent(2, 24), 64 * d.extent(4, 48), d.one_of(32, 128)
    packed = d.random.integers(256, size=(columns, depth // block, block // 2), dtype=np.uint8)
    scales = d.weights(columns, depth // block)
    sizes = {"K": depth, "N": columns, "bits": 4, "block_size": block}
    return Node(
        "MatMulNBits", d.data([rows, depth]), packed, scales, domain="com.microsoft", **sizes
    )


def each(make: Callable[..., Node], *ops: str, **given: Any) -> dict[str, Maker]:
    return {op: partial(make, op, **given) for op in ops}


F32 = np.float32
CASTS = [("f4", "f2"), ("f2", "f4"), ("f4", "i4"), ("f4", "i8"), ("i8", "f4"), ("u1", "f4")]
CASTS += [("i8", "i4"), ("f4", "?"), ("f4", "f8"), ("f8", "f4")]
EINSUMS = [
    "bij,bjk->bik",
    "bhij,bhkj->bhik",
    "bihj,bkhj->bhik",
    "bij,bij->bi",
    "i,j->ij",
    "bij->bj",
]
SCALE, ZERO = np.array(0.05, F32), np.array(128, np.uint8)

FAMILIES: dict[str, dict[str, Maker]] = {
    "Data movement": {
        **{f"Transpose, {rank} axes": partial(transpose, rank, F32) for rank in (2, 3, 4, 5)},
        "Transpose of bytes": partial(transpose, 3, np.uint8),
        **{f"Slice, step {step}": partial(slicing, step) for step in (1, 2, -1)},
        **{f"Concat, axis {axis}": partial(concat, axis) for axis in (0, 2)},
        **{f"Pad, {mode}": partial(pad, mode) for mode in ("constant", "reflect")},
        "Split": split,
        "Expand": expand,
        "Tile": lambda d: Node("Tile", d.tensor(3), ints(*d.random.permutation([1, 1, 2]))),
        "DepthToSpace": lambda d: Node(
            "DepthToSpace", d.data(d.maps()), blocksize=2, mode=d.one_of("DCR", "CRD")
        ),
        "Trilu": lambda d: Node("Trilu", d.tensor(2)),
    },
    "Broadcasting": {
        **{f"Add, axes {kept}": partial(broadcast, "Add", kept, F32) for kept in [(0, 1, 2), (2,)]},
        **{f"Mul, axes {kept}": partial(broadcast, "Mul", kept, F32) for kept in [(1,), (0, 2)]},
        "Div by rows": partial(broadcast, "Div", (0, 1), F32),
        "Greater": partial(broadcast, "Greater", (1, 2), F32),
        "Mul, narrow rows": narrow_rows,
        "Where": where,
        "Pow": lambda d: Node("Pow", d.positive(d.shape(2)), reals(d.one_of(0.3, 1.5, -0.75))),
        "Add of i64": partial(broadcast, "Add", (2,), np.int64),
        "Add of i32": partial(broadcast, "Add", (0, 1, 2), np.int32),
        "Mod of i64": partial(broadcast, "Mod", (), np.int64),
        "Mul of f16": partial(broadcast, "Mul", (2,), np.float16),
        "And": partial(broadcast, "And", (1, 2), bool),
    },
    "Functions": {
        **each(unary, "Relu", "LeakyRelu", "Sigmoid", "Tanh", "Gelu", "HardSwish", "Elu", "Mish"),
        **each(unary, "Softplus", "Exp", "Log", "Sqrt", "Erf", "Sin", "Cos", "Atan", "Sign"),
    },
    "Casts": {
        **{f"{np.dtype(a)} to {np.dtype(b)}": partial(cast, a, b) for a, b in CASTS},
        "Quantize": lambda d: Node("QuantizeLinear", d.tensor(2), SCALE, ZERO),
        "Dequantize": lambda d: Node("DequantizeLinear", d.tensor(2, np.uint8), SCALE, ZERO),
        "DynamicQuantize": lambda d: Node("DynamicQuantizeLinear", d.tensor(2), outputs=3),
    },
    "Reductions": {
        **{f"Sum, axes {x}": partial(reduce, "ReduceSum", x) for x in [(0,), (2,), (0, 2)]},
        "Mean": partial(reduce, "ReduceMean", (1, 2)),
        **each(partial(lambda op, d: reduce(op, (d.one_of(1, 2),), d)), "ReduceMax", "ReduceProd"),
        **each(partial(lambda op, d: reduce(op, (2,), d)), "ReduceL2", "ReduceLogSumExp"),
        "Sum of i64": partial(reduce, "ReduceSum", (2,), dtype=np.int64),
        "Max, short rows": partial(short_rows, "ReduceMax"),
        "ArgMax, short rows": partial(short_rows, "ArgMax"),
        "ArgMax, rows": partial(unary, "ArgMax", axis=1),
        "ArgMax, channels": lambda d: Node("ArgMax", d.data(d.maps()), axis=1),
        "CumSum, rows": lambda d: Node("CumSum", d.tensor(2), np.array(1)),
        "CumSum, columns": lambda d: Node("CumSum", d.tensor(2), np.array(0)),
    },
    "Norms": {
        **each(unary, "Softmax", "LogSoftmax", "LpNormalization"),
        "Softmax, short rows": partial(short_rows, "Softmax"),
        "Softmax, channels": lambda d: Node("Softmax", d.data(d.maps()), axis=1),
        "LayerNorm": partial(row_norm, "LayerNormalization", 2),
        "RMSNorm": partial(row_norm, "RMSNormalization", 1),
        "BatchNorm": partial(channel_norm, "BatchNormalization", 4),
        "InstanceNorm": partial(channel_norm, "InstanceNormalization", 2),
        "GroupNorm": partial(channel_norm, "GroupNormalization", 2, num_groups=8),
        "LRN": partial(channel_norm, "LRN", 0, size=5),
    },
    "Pooling": {
        f"{op}, {axes}-D": partial(pool, op, axes)
        for op in ("MaxPool", "AveragePool")
        for axes in (1, 2, 3)
    }
    | each(lambda op, d: Node(op, d.data(d.maps())), "GlobalAveragePool", "GlobalMaxPool"),
    "Resizing": {
        "Nearest, doubled": partial(resize, "nearest", 2, 2),
        "Linear, doubled": partial(resize, "linear", 2, 2),
        "Nearest, picture": partial(resize, "nearest", 0.4, 1.8, channels=3),
        "Linear, picture": partial(resize, "linear", 0.4, 1.8, channels=3),
        "Cubic, picture": partial(resize, "cubic", 0.4, 1.8, channels=3),
        "GridSample": grid_sample,
        "RoiAlign": roi_align,
    },
    "Recurrent cells": {
        **each(recurrent, "RNN", "GRU", "LSTM"),
        "GRU, reset after": partial(recurrent, "GRU", linear_before_reset=1),
        "LSTM, both ways": partial(recurrent, "LSTM", direction="bidirectional"),
        "LSTM, batch of 8": partial(recurrent, "LSTM", batch=8),
        "LSTM, one step": partial(recurrent, "LSTM", steps=1),
    },
    "Transposed convolution": {
        "Kernel 2, stride 2": partial(conv_transpose, 2, 2, 2),
        "Kernel 3, stride 2": partial(conv_transpose, 2, 3, 2),
        "Kernel 4, stride 2": partial(conv_transpose, 2, 4, 2),
        "Depthwise": partial(conv_transpose, 2, 4, 2, depthwise=True),
        "1-D": partial(conv_transpose, 1, 16, 8),
        "3-D": partial(conv_transpose, 3, 2, 2),
    },
    "Dilated convolution": {
        **{f"By {n}": partial(conv, 2, dilation=n) for n in (2, 6)},
        "Depthwise": partial(conv, 2, dilation=2, group_width=1),
    },
    "Grouped convolution": {f"Groups of {n}": partial(conv, 2, group_width=n) for n in (1, 4, 8)},
    "1-D convolution": {
        "Plain": partial(conv, 1),
        "Dilated": partial(conv, 1, dilation=3),
        "Strided": partial(conv, 1, stride=2),
        "Depthwise": partial(conv, 1, group_width=1),
    },
    "3-D convolution": {
        "Plain": partial(conv, 3),
        "Strided": partial(conv, 3, stride=2),
        "Depthwise": partial(conv, 3, group_width=1),
    },
    "Suppression": {f"{n} classes": partial(suppression, n) for n in (1, 20)},
    "Sorting": {
        "TopK, few of each row": partial(top_k, 0.01),
        "TopK, one long row": partial(top_k, 0.01, rows=False),
        "Whole rows": partial(top_k, 1),
        "Unique": lambda d: Node("Unique", d.indices(1000, [d.extent(2000, 50000)]), outputs=4),
    },
    "Gather and scatter": {
        **{f"Gather, axis {axis}": partial(gather, axis) for axis in (0, 1)},
        **each(by_elements, "GatherElements", "ScatterElements"),
        "ScatterElements, adding": partial(by_elements, "ScatterElements", reduction="add"),
        **{
            f"{op}, {what}": partial(by_coordinates, op, rank)
            for op in ("GatherND", "ScatterND")
            for rank, what in ((2, "elements"), (3, "rows"))
        },
        "NonZero": lambda d: Node("NonZero", d.tensor(2, bool)),
        "OneHot": lambda d: Node(
            "OneHot", d.indices(80, [d.extent(64, 8000)]), np.array(80), reals(0, 1)
        ),
    },
    "Einsum": {equation: partial(einsum, equation) for equation in EINSUMS},
    "Products with a vector": {
        "Matrix as an input": partial(matrix_vector, transposed=False),
        "Transposed matrix as an input": partial(matrix_vector, transposed=True),
        **{f"4-bit weights, {n} rows": partial(four_bit_product, n) for n in (1, 4, 32)},
    },
}
