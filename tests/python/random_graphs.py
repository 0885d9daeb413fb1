"""Seeded random ONNX graphs, and the shrinking of one that fails.

Each step is a pattern that some pass rewrites, and is now and then a near miss of it: another
constant, axis or operand, or an inner value with a second reader. Quantised steps have scales that
are powers of two, so that float arithmetic gives their integers exactly.
"""

import math
import random

import numpy as np
import onnx
from onnx import helper
from onnx.shape_inference import infer_shapes
from onnx_helpers import Net, ints

LARGEST = 20_000  # elements of a value that later steps may read


class Generator:
    def __init__(self, seed):
        self.random, self.net = random.Random(seed), Net(opset=20)
        self.net.rng = np.random.default_rng(seed)
        self.feed, self.shapes, self.constants, self.outputs = {}, {}, {}, []
        self.floats = []

    def pick(self, *choices):
        return self.random.choice(choices)

    def mostly(self, usual, *others):
        return usual if self.random.random() < 0.88 else self.pick(*others)

    def shape(self, value):
        if value not in self.shapes:
            graph = infer_shapes(self.net.model(), strict_mode=True, data_prop=True).graph
            for info in [*graph.value_info, *graph.input]:
                self.shapes[info.name] = [dim.dim_value for dim in info.type.tensor_type.shape.dim]
        return list(self.shapes[value])

    def input(self, array):
        name = f"x{len(self.feed)}"
        self.feed[name] = np.asarray(array)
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
        self.mostly([], self.outputs, self.floats).append(value)
        return value

    def either_way(self, op, a, b):
        return self.net.node(op, *self.pick((a, b), (b, a)))

    def twin(self, x):
        return self.pick(x, *(it for it in self.floats if self.shape(it) == self.shape(x)))

    def broadcast(self, x):
        shape = [self.pick(1, 1, extent) for extent in self.shape(x)]
        return self.weights(*self.mostly(shape[self.random.randint(0, len(shape)) :], [1, *shape]))

    def axis(self, x):
        return self.random.randrange(-len(self.shape(x)), len(self.shape(x)))

    def as_rank(self, x, rank):
        shape = self.shape(x)
        if len(shape) > rank:
            return self.net.Reshape(x, ints(*[0] * (rank - 1), math.prod(shape[rank - 1 :])))
        return x if len(shape) == rank else self.net.Unsqueeze(x, np.arange(len(shape), rank))

    def window(self, x):
        """The attributes of a window that fits."""
        extents = self.shape(x)[2:]
        side, stride = self.pick(1, 1, 2, 3, 3, 3, 5), self.pick(1, 1, 1, 2)
        kernel = [self.mostly(side, 1, 4) for _ in extents]
        pads = [self.mostly(k // 2, 0, k - 1) for k in kernel * 2]
        for axis, (extent, k) in enumerate(zip(extents, kernel, strict=True)):
            pads[axis] = max(pads[axis], k - extent - pads[axis + len(extents)])
        strides = [self.mostly(stride, 3) for _ in extents]
        return {"kernel_shape": kernel, "pads": pads, "strides": strides}

    def filters(self, x, window):
        """The groups, and the shape of the weights."""
        channels = self.shape(x)[1]
        groups = self.pick(1, 1, 1, channels, channels, math.gcd(channels, 4))
        each = self.mostly(1, 2) if groups == channels > 1 else self.pick(1, 3, 8, 16, 20, channels)
        return groups, (groups * each, channels // groups, *window["kernel_shape"])

    def padded(self, x):
        rank = len(self.shape(x))
        pads = [
            self.pick(0, 1, 2) if i % rank > 1 else self.mostly(0, 0, 1) for i in range(2 * rank)
        ]
        value = self.mostly(None, 0.0, -1.5)
        return self.inner(self.net.Pad(x, ints(*pads), value, mode=self.mostly("constant", "edge")))

    def conv(self, x):
        x = self.as_rank(x, self.mostly(4, 3, 5))
        x = self.pick(lambda it: it, lambda it: it, self.padded)(x)
        window = self.window(x)
        groups, shape = self.filters(x, window)
        weights = self.weights(*shape, fan_in=math.prod(shape[1:]))
        bias = self.weights(shape[0]) if self.pick(True, False) else None
        y = self.inner(self.net.Conv(x, weights, bias, group=groups, **window))
        return self.pick(self.batch_norm, self.scale, self.activation, self.binary)(y)

    def conv_transpose(self, x):
        x = self.as_rank(x, 4)
        channels, side = self.shape(x)[1], self.pick(2, 3, 4)
        groups = self.mostly(1, channels)
        weights = self.weights(channels, self.pick(1, 5), side, side, fan_in=channels // groups)
        pads = [self.pick(0, (side - 1) // 2) for _ in range(4)]
        return self.net.ConvTranspose(
            x, weights, group=groups, pads=pads, strides=[2, self.mostly(2, 1, 3)]
        )

    def batch_norm(self, x):
        channels = self.shape(x)[1]
        variance = np.abs(self.net.weights(channels)) + 0.5
        return self.net.BatchNormalization(x, *(self.weights(channels) for _ in range(3)), variance)

    def scale(self, x):
        shape = self.shape(x)
        per_channel = self.weights(*shape[1:2], *[1] * (len(shape) - 2))
        operand = self.mostly(per_channel, self.broadcast(x), 0.0, 1.0)
        return self.either_way(self.pick("Add", "Mul", "Sub"), x, operand)

    def pool(self, x):
        x = self.pick(lambda it: it, self.padded)(self.as_rank(x, 4))
        if self.pick(True, False):
            return self.net.MaxPool(x, **self.window(x))
        return self.net.AveragePool(x, count_include_pad=self.pick(0, 1), **self.window(x))

    def activation(self, x):
        op = self.pick("Relu", "Relu", "Tanh", "Sigmoid", "LeakyRelu", "HardSwish", "Neg", "Clip")
        if op == "Clip":
            return self.net.Clip(x, self.pick(None, 0.0, -1.0), self.pick(None, 6.0, 0.5, -2.0))
        return self.net.node(op, x)

    def spelled_activation(self, x):
        net, same = self.net, self.mostly(x, self.twin(x))
        kind = self.pick("gelu", "silu", "hard_swish")
        if kind == "silu":
            return self.either_way("Mul", same, self.inner(net.Sigmoid(x)))
        if kind == "hard_swish":
            gate = net.Clip(net.Add(x, self.mostly(3.0, 2.9)), 0.0, self.mostly(6.0, 5.0))
            return net.Div(self.either_way("Mul", same, self.inner(gate)), self.mostly(6.0, 6.01))
        erf = self.inner(net.Erf(net.Div(x, self.mostly(math.sqrt(2), 1.4))))
        gate = self.either_way("Add", erf, self.mostly(1.0, 1.01))
        return self.either_way("Mul", self.either_way("Mul", same, gate), self.mostly(0.5, 0.501))

    def binary(self, x):
        other = self.twin(x) if self.pick(True, False) else self.broadcast(x)
        return self.either_way(self.pick("Add", "Add", "Sub", "Mul", "Max", "Min"), x, other)

    def layer_norm(self, x):
        net, axis = self.net, self.mostly(-1, self.axis(x))
        centred = self.inner(net.Sub(x, self.inner(net.ReduceMean(x, ints(axis)))))
        squares = net.Pow(centred, self.mostly(2.0, 4.0))
        variance = net.ReduceMean(squares, ints(self.mostly(axis, self.axis(x))))
        deviation = self.inner(net.Sqrt(self.either_way("Add", variance, 0.5)))
        y = net.Div(self.mostly(centred, x), deviation)
        for op in ("Mul", "Add"):
            operand = self.mostly(self.weights(self.shape(x)[-1]), self.broadcast(x))
            y = self.either_way(op, self.inner(y), operand)
        return y

    def dense(self, x):
        depth, columns = self.shape(x)[-1], self.pick(1, 7, 16, 33)
        y = self.net.MatMul(x, self.weights(*self.mostly([], [1]), depth, columns, fan_in=depth))
        return self.either_way("Add", self.inner(y), self.mostly(self.weights(columns), 2.0))

    def attention(self, x):
        net, x = self.net, self.as_rank(x, 3)
        (batch, tokens, depth), heads, width = self.shape(x), self.pick(1, 2, 3), self.pick(4, 10)

        def by_head(*order):
            y = net.MatMul(x, self.weights(depth, heads * width, fan_in=depth))
            return self.inner(net.Transpose(net.Reshape(y, ints(0, 0, heads, width)), perm=order))

        scores = net.MatMul(by_head(0, 2, 1, 3), by_head(0, 2, 3, 1))
        factor = self.mostly(np.float32(0.5), np.float32(-2), 1 + np.abs(net.weights(heads, 1, 1)))
        scores = self.inner(net.node(self.pick("Mul", "Div"), scores, factor))
        if self.pick(True, False):
            mask = self.pick((tokens,), (batch, 1, 1, tokens), (tokens, tokens), (heads, tokens, 1))
            scores = self.either_way("Add", scores, self.weights(*mask))
        weights = self.inner(net.Softmax(scores, axis=self.mostly(-1, 2, 1)))
        y = net.Transpose(self.inner(net.MatMul(weights, by_head(0, 2, 1, 3))), perm=[0, 2, 1, 3])
        return net.Reshape(y, ints(0, 0, heads * width))

    def reduce(self, x):
        if self.pick(True, False, False):
            return self.net.Softmax(x, axis=self.axis(x))
        rank = len(self.shape(x))
        axes = self.random.sample(range(rank), self.random.randint(1, min(rank, 2)))
        keeps = rank < 4 or self.pick(True, False)
        op = self.pick("ReduceMean", "ReduceMax", "ReduceSum")
        y = self.net.node(op, x, ints(*axes), keepdims=int(keeps))
        return self.either_way("Mul", x, self.net.Sigmoid(y)) if keeps and self.pick(0, 1) else y

    def transpose(self, x):
        rank = len(self.shape(x))
        order = self.random.sample(range(rank), rank)
        y = self.inner(self.net.Transpose(x, perm=order))
        y = self.pick(lambda it: it, self.activation, self.binary)(y)
        if len(self.shape(y)) != rank or self.pick(True, False):
            return y
        return self.net.Transpose(y, perm=self.mostly(np.argsort(order).tolist(), order))

    def reshape(self, x):
        net = self.net
        flat = self.activation(net.Flatten(x, axis=self.axis(x)))
        if self.pick(True, False):
            return flat
        return net.Reshape(flat, net.Shape(x), allowzero=1)

    def slice(self, x):
        axis = self.axis(x)
        extent, step = self.shape(x)[axis], self.pick(1, 1, 2, -1, -3)
        first = self.random.randrange(extent) - self.pick(0, extent)
        if self.mostly(False, True):  # nothing of it, joined to the whole
            nothing = self.net.Slice(x, ints(first), ints(first), ints(axis))
            return self.net.Concat(self.activation(nothing), x, axis=axis)
        return self.net.Slice(x, ints(first), ints(step * 2**40), ints(axis), ints(step))

    def split(self, x):
        axis = self.axis(x)
        extent = self.shape(x)[axis]
        if extent < 2:
            return self.net.Gather(x, ints(0, -1, 0), axis=axis)
        first = self.pick(extent // 2, 1)
        parts = self.net.Split(x, ints(first, extent - first), axis=axis, outputs=2)
        return self.net.Concat(self.activation(self.inner(parts[1])), parts[0], axis=axis)

    def concat(self, x):
        return self.net.Concat(x, self.twin(x), axis=self.axis(x))

    def resize(self, x):
        scales = np.float32([1, 1, 2, self.pick(2, 1, 4)])
        return self.net.Resize(
            self.as_rank(x, 4), None, scales, mode=self.pick("nearest", "linear")
        )

    def quantized(self):
        """A region from an integer input to a float result."""
        net, rng, dtype = self.net, self.net.rng, self.pick(np.int8, np.uint8)
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max + 1

        def parameters():
            return np.float32(2.0 ** -self.pick(3, 4, 5)), dtype(low + self.pick(0, 100, 128, 128))

        def weights(shape, axis):
            count = self.pick((), (shape[axis],))
            scales = np.float32(2.0 ** -rng.integers(7, 10, count))
            stored = rng.integers(-127, 128, shape).astype(np.int8)
            return net.DequantizeLinear(stored, scales, np.zeros(count, np.int8), axis=axis), scales

        def product(x):
            if self.pick(True, False, False):
                return net.MatMul(x, weights((self.shape(x)[-1], self.pick(5, 16)), 1)[0])
            window = self.window(x)
            groups, shape = self.filters(x, window)
            filters, scales = weights(shape, 0)
            stored = rng.integers(-3000, 3000, shape[0]).astype(np.int32)
            bias = net.DequantizeLinear(
                stored, scales * own[0] * np.float32(self.mostly(1, 2)), axis=0
            )
            return net.Conv(x, filters, self.pick(bias, None), group=groups, **window)

        def earlier(x):
            return self.pick(*(it for it in made if self.shape(it) == self.shape(x)))

        def add(x):
            return net.node(self.pick("Add", "Sub"), x, earlier(x))

        steps = [
            product,
            product,
            product,
            add,
            lambda x: net.Mul(x, earlier(x)),
            lambda x: net.Concat(x, earlier(x), axis=self.axis(x)),
            lambda x: net.MaxPool(x, **self.window(x)),
            lambda x: net.Transpose(x, perm=self.random.sample(range(4), 4)),
            self.padded,
        ]
        own = parameters()
        data = rng.integers(low, high, self.picture_shape()).astype(dtype)
        made = [net.DequantizeLinear(self.input(data), *own)]
        for _ in range(self.random.randint(1, 5)):
            step = self.pick(*steps)
            y = step(made[-1])
            y = self.pick(y, y, net.Relu(y), net.Clip(y, 0.0, 6.0))
            own = self.pick(own, parameters())
            if step is add:  # its ties round up, so it gets a scale that leaves none
                own = np.float32(2**-5), own[1]
            stored = net.QuantizeLinear(y, *own)
            self.mostly([], self.outputs).append(stored)
            own = self.mostly(own, parameters())
            made.append(net.DequantizeLinear(stored, *own))
            if math.prod(self.shape(made[-1])) > LARGEST:
                break
        return made[-1]

    def picture_shape(self):
        sides = [self.random.randint(1, 12) for _ in range(2)]
        return [self.pick(1, 2), self.pick(1, 3, 8, 16, 20), *sides]

    def grow(self):
        steps = [self.conv] * 4 + [self.conv_transpose, self.pool, self.scale, self.binary]
        steps += [self.spelled_activation, self.layer_norm, self.dense, self.attention, self.reduce]
        steps += [self.transpose, self.reshape, self.slice, self.split, self.concat, self.resize]
        self.floats.append(self.input(self.net.weights(*self.picture_shape())))
        if self.pick(True, False, False):
            self.floats.append(self.quantized())
        last = self.floats[-1]
        for _ in range(self.random.randint(1, 8)):
            x = self.mostly(last, *self.floats)
            shape = self.shape(x)
            if math.prod(shape) <= LARGEST and len(shape) <= 5 and max(shape) < 200:
                last = self.pick(*steps)(x)
                self.floats.append(last)
                self.mostly([], self.outputs).append(last)
        return pruned(self.net.model(*dict.fromkeys([*self.outputs, last])))


def random_graph(seed):
    """A model, and a feed for it. Some axes of its inputs are symbolic."""
    generator = Generator(seed)
    model = generator.grow()
    free = generator.pick([], [0], [0], [0, 2, 3], [0, 1, 2, 3])
    for port in model.graph.input:
        for axis, dim in enumerate(port.type.tensor_type.shape.dim):
            if axis in free:
                dim.dim_param = f"{port.name}_{axis}"
    return model, {port.name: generator.feed[port.name] for port in model.graph.input}


def pruned(model):
    """Drops what no output needs."""
    graph = model.graph
    needed = {port.name for port in graph.output}
    for index in reversed(range(len(graph.node))):
        if needed.isdisjoint(graph.node[index].output):
            del graph.node[index]
        else:
            needed.update(graph.node[index].input)
    for items in (graph.input, graph.initializer):
        for index in reversed(range(len(items))):
            if items[index].name not in needed:
                del items[index]
    return model


def with_outputs(model, names):
    copy = onnx.ModelProto.FromString(model.SerializeToString())
    del copy.graph.output[:]
    copy.graph.output.extend(map(helper.make_empty_tensor_value_info, names))
    return pruned(copy)


def smaller_graphs(model, feed, evaluate):
    """With one value as the only output, without one output, or with a node's results as inputs."""
    outputs = [port.name for port in model.graph.output]
    names = [name for node in model.graph.node for name in node.output]
    for kept in [*([name] for name in names), *([o for o in outputs if o != x] for x in outputs)]:
        if kept and kept != outputs:
            yield with_outputs(model, kept), feed
    values = dict(zip(names, evaluate(with_outputs(model, names), feed), strict=True))
    for index, node in reversed(list(enumerate(model.graph.node))):
        if set(node.output).isdisjoint(outputs):
            cut = with_outputs(model, outputs)
            del cut.graph.node[index]
            for name in node.output:
                element = helper.np_dtype_to_tensor_dtype(values[name].dtype)
                cut.graph.input.append(
                    helper.make_tensor_value_info(name, element, values[name].shape)
                )
            yield pruned(cut), feed | values


def shrink(model, feed, fails, evaluate):
    """The smallest graph found that still `fails`. `evaluate` gives a model's right results."""
    for smaller, values in smaller_graphs(model, feed, evaluate):
        inputs = {port.name: values[port.name] for port in smaller.graph.input}
        if fails(smaller, inputs):
            return shrink(smaller, inputs, fails, evaluate)
    return model, feed
