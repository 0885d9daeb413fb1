"""A growing network that knows its shapes, and the choices that all random steps make."""

import math
import random

import numpy as np
import onnx
from onnx import helper
from onnx.shape_inference import infer_node_outputs
from onnx_helpers import Net, ints

OPSET = 21


class TypedNet(Net):
    def __init__(self, seed):
        super().__init__(OPSET)
        self.rng = np.random.default_rng(seed)
        self.types, self.lists, self.shapes = {}, {}, {}

    def declare(self, name, shape, dtype):
        element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self.types[name], self.shapes[name] = helper.make_tensor_type_proto(element, shape), shape
        return name

    def name_of(self, value):
        name = super().name_of(value)
        if name and name not in self.types:
            stored = self.initializers[-1]
            self.declare(name, list(stored.dims), helper.tensor_dtype_to_np_dtype(stored.data_type))
            if len(stored.raw_data) <= 128:
                self.lists[name] = stored
        return name

    def node(self, op, *inputs, shape=None, **attributes):
        """`shape` is that of a result which onnx cannot infer. It has the first input's type."""
        names = super().node(op, *inputs, **attributes)
        node = self.nodes[-1]
        if shape is not None:
            return self.declare(names, shape, self.dtype(node.input[0]))
        types = {name: self.types[name] for name in node.input if name}
        lists = {name: self.lists[name] for name in node.input if name in self.lists}
        self.types |= infer_node_outputs(onnx.defs.get_schema(op, OPSET), node, types, lists)
        for name in node.output:
            self.shapes[name] = [dim.dim_value for dim in self.types[name].tensor_type.shape.dim]
        return names

    def dtype(self, value):
        return helper.tensor_dtype_to_np_dtype(self.types[value].tensor_type.elem_type)

    def cast(self, value, dtype):
        return self.Cast(value, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


class Choices:
    def __init__(self, seed):
        self.random, self.net = random.Random(seed), TypedNet(seed)
        self.feed, self.constants, self.outputs, self.floats = {}, {}, [], []
        # Large pictures reach Winograd, stretches, slices of a batch and several threads.
        self.is_large = self.random.random() < 0.03

    def pick(self, *choices):
        return self.random.choice(choices)

    def mostly(self, usual, *others):
        return usual if self.random.random() < 0.88 else self.pick(*others)

    def perhaps(self, step, x):
        return step(x) if self.pick(True, False) else x

    def shape(self, value):
        return list(self.net.shapes[value])

    def is_workable(self, value):
        shape = self.shape(value)
        most = 150_000 if self.is_large else 10_000
        return 0 < math.prod(shape) <= most and 0 < len(shape) <= 5 and max(shape) < 200

    def input(self, array):
        name, array = f"x{len(self.feed)}", np.asarray(array)
        self.feed[name] = array
        self.net.declare(name, list(array.shape), array.dtype)
        return self.net.input(name, array.shape, array.dtype)

    def weights(self, *shape, fan_in=1):
        """A constant that other nodes may share, or else an input."""
        if self.mostly(False, True, False):
            return self.input(self.net.weights(*shape, fan_in=fan_in))
        if (shape, fan_in) not in self.constants or self.pick(False, True):
            array = self.net.weights(*shape, fan_in=fan_in)
            self.constants[shape, fan_in] = self.net.name_of(array)
        return self.constants[shape, fan_in]

    def inner(self, value):
        """Sometimes gives a value inside a pattern another reader."""
        readers = self.mostly([], self.outputs, self.floats)
        (readers if self.net.dtype(value) == "f4" else self.mostly([], self.outputs)).append(value)
        return value

    def either_way(self, op, a, b):
        return self.net.node(op, *self.pick((a, b), (b, a)))

    def twin(self, x, among=None):
        return self.pick(x, *(it for it in among or self.floats if self.shape(it) == self.shape(x)))

    def broadcast_shape(self, x):
        shape = [self.pick(1, 1, extent) for extent in self.shape(x)]
        return self.mostly(shape[self.random.randint(0, len(shape)) :], [1, *shape])

    def broadcast(self, x):
        return self.weights(*self.broadcast_shape(x))

    def axis(self, x):
        return self.random.randrange(-len(self.shape(x)), len(self.shape(x)))

    def as_rank(self, x, rank):
        shape = self.shape(x)
        if len(shape) > rank:
            return self.net.Reshape(x, ints(*[0] * (rank - 1), math.prod(shape[rank - 1 :])))
        return x if len(shape) == rank else self.net.Unsqueeze(x, np.arange(len(shape), rank))

    def picture_shape(self):
        if self.is_large:
            sides = [self.random.randint(12, 40) for _ in range(2)]
            return [self.pick(1, 1, 3), self.pick(16, 16, 18, 32), *sides]
        sides = [self.random.randint(1, 12) for _ in range(2)]
        return [self.pick(1, 2), self.pick(1, 3, 8, 16, 20, 35), *sides]

    def window(self, x):
        """The attributes of a window that fits, and that always covers part of the input."""
        extents = self.shape(x)[2:]
        side, stride = self.pick(1, 1, 2, 3, 3, 3, 3 if self.is_large else 5), self.pick(1, 1, 1, 2)
        if self.is_large and self.pick(True, False):
            return {"kernel_shape": [3] * len(extents), "pads": [1, 1] * len(extents)}
        kernel = [self.mostly(side, 1, 4) for _ in extents]
        strides = [self.mostly(stride, 1, 3) for _ in extents]
        window = {"kernel_shape": kernel, "strides": strides}
        if self.mostly(False, True, False) and min(kernel) >= max(strides):
            return window | {"auto_pad": self.pick("SAME_UPPER", "SAME_LOWER")}
        pads = [self.mostly(k // 2, 0, k - 1) for k in kernel * 2]
        for axis, (extent, k) in enumerate(zip(extents, kernel, strict=True)):
            pads[axis] = max(pads[axis], k - extent - pads[axis + len(extents)])
        fits = [2 * k <= extent for k, extent in zip(kernel, extents, strict=True)]
        return window | {"pads": pads, "dilations": [self.mostly(1, 1 + it) for it in fits]}

    def filters(self, x, window):
        """The groups, and the shape of the weights."""
        channels = self.shape(x)[1]
        groups = self.pick(1, 1, 1, channels, channels, math.gcd(channels, 4))
        each = self.pick(1, 3, 8, 16, 20, min(channels, 40))
        if self.is_large and self.pick(True, False):
            each = self.pick(16, 24) // groups or 1
        if groups == channels > 1:
            each = self.mostly(1, 2)
        return groups, (groups * each, channels // groups, *window["kernel_shape"])
