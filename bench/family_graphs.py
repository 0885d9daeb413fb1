"""Small ONNX graphs written as nested calls, and the seeded shapes and data that they take."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from engines import Feed
from numpy.typing import DTypeLike, NDArray
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper

Array = NDArray[Any]


@dataclass(eq=False)
class Fed:
    """An input of the graph. A bare array is a constant."""

    array: Array


class Node:
    def __init__(self, op: str, *inputs: "Node | Fed | Array | None", **attributes: Any) -> None:
        self.op = op
        self.inputs = inputs
        self.outputs: int = attributes.pop("outputs", 1)
        self.opset: int = attributes.pop("opset", 23)
        self.attributes = attributes


def ints(*values: int) -> Array:
    return np.array(values, np.int64)


def reals(*values: float) -> Array:
    return np.array(values, np.float32)


def build(last: Node) -> tuple[ModelProto, Feed]:
    nodes: list[NodeProto] = []
    constants: list[TensorProto] = []
    feed: Feed = {}
    names: dict[int, str] = {id(None): ""}

    def name_of(value: Node | Fed | Array | None) -> str:
        if id(value) not in names:
            name = names[id(value)] = f"v{len(names)}"
            if isinstance(value, Node):
                inputs = [name_of(operand) for operand in value.inputs]
                outputs = [name, *(f"{name}_{i}" for i in range(1, value.outputs))]
                nodes.append(helper.make_node(value.op, inputs, outputs, **value.attributes))
            elif isinstance(value, Fed):
                feed[name] = value.array
            else:
                constants.append(numpy_helper.from_array(np.asarray(value), name))
        return names[id(value)]

    name_of(last)
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in feed.items()
    ]
    outputs = [helper.make_empty_tensor_value_info(name) for name in nodes[-1].output]
    opsets = [helper.make_opsetid("", last.opset), helper.make_opsetid("com.microsoft", 1)]
    graph = helper.make_graph(nodes, "case", inputs, outputs, constants)
    return helper.make_model(graph, opset_imports=opsets, ir_version=10), feed


class Draw:
    """Small tensors have thousands of elements, and large ones hundreds of thousands."""

    def __init__(self, random: np.random.Generator, large: bool) -> None:
        self.random = random
        self.large = large

    def between(self, low: float, high: float) -> int:
        """Evenly on a logarithmic scale."""
        return round(math.exp(self.random.uniform(math.log(low), math.log(high))))

    def one_of(self, *choices: Any) -> Any:
        return choices[self.random.integers(len(choices))]

    def extent(self, small: int, large: int) -> int:
        """From half of the one that applies up to all of it."""
        most = large if self.large else small
        return self.between(max(most / 2, 1), most)

    def channels(self, small: int = 32, large: int = 128) -> int:
        return 8 * self.extent(small // 8, large // 8)

    def shape(self, rank: int) -> list[int]:
        shares = self.random.dirichlet([6] * rank)
        size = self.between(2e5, 8e5) if self.large else self.between(1e3, 8e3)
        return [max(round(size**share), 2) for share in shares]

    def maps(self, axes: int = 2, channels: int | None = None) -> list[int]:
        """One channels-first signal, picture or volume."""
        small, large = [(200, 4000), (16, 72), (6, 18)][axes - 1]
        return [1, channels or self.channels(), *(self.extent(small, large) for _ in range(axes))]

    def weights(self, *shape: int) -> Array:
        scale = math.prod(shape[1:]) ** -0.5
        return self.random.standard_normal(shape, np.float32) * np.float32(scale)

    def data(self, shape: list[int], dtype: DTypeLike = np.float32) -> Fed:
        numbers = self.random.standard_normal(shape, np.float32)
        if np.dtype(dtype).kind == "f":
            return Fed(numbers.astype(dtype))
        return Fed(numbers > 0 if dtype is bool else np.abs(numbers * 20).astype(dtype))

    def tensor(self, rank: int, dtype: DTypeLike = np.float32) -> Fed:
        return self.data(self.shape(rank), dtype)

    def positive(self, shape: list[int]) -> Fed:
        return Fed(self.random.uniform(0.1, 2, shape).astype(np.float32))

    def indices(self, extent: int, shape: list[int]) -> Fed:
        return Fed(self.random.integers(extent, size=shape))
