"""Random steps on floats. Each is a pattern that some pass rewrites, or a near miss of it: another
constant, axis or operand, or an inner value with a second reader. All are continuous, so that
rounding cannot flip a result."""

import math

import numpy as np
from onnx import helper
from onnx_helpers import ints
from random_moves import Moves


class Layers(Moves):
    def layers(self):
        steps = [self.conv] * 5 + [self.pool, self.scale, self.binary, self.spelled_activation]
        if self.is_large:
            return steps * 2 + [
                self.dense,
                self.resize,
                self.concat,
                self.conv_transpose,
                self.half_weights,
            ]
        steps += [self.conv_transpose, self.heads, self.layer_norm, self.norm, self.dense]
        steps += [self.matrix_vector, self.attention, self.reduce, self.dot_product, self.resize]
        steps += [self.four_bits, self.recurrence, self.grid_sample, self.function, self.branch]
        return steps + self.moves()

    def plain_conv(self, x, window):
        groups, shape = self.filters(x, window)
        weights = self.weights(*shape, fan_in=math.prod(shape[1:]))
        bias = self.weights(shape[0]) if self.pick(True, False) else None
        return self.inner(self.net.Conv(x, weights, bias, group=groups, **window))

    def ending(self, y):
        for _ in range(self.pick(0, 1, 1, 2, 3)):
            y = self.pick(self.scale, self.activation, self.activation, self.binary)(y)
        return y

    def conv(self, x):
        x = self.as_rank(x, self.mostly(4, 3, 5))
        x = self.padded(x) if self.pick(True, False, False, False) else x
        return self.ending(self.perhaps(self.batch_norm, self.plain_conv(x, self.window(x))))

    def heads(self, x):
        def head(window):
            shape = self.pick(1, 2, 5), self.shape(x)[1], *window["kernel_shape"]
            weights = self.weights(*shape, fan_in=math.prod(shape[1:]))
            return self.net.Conv(x, weights, self.pick(None, self.weights(shape[0])), **window)

        x = self.as_rank(x, 4)
        window = self.window(x)
        self.outputs.append(head(window))
        return self.ending(head(self.mostly(window, self.window(x))))

    def conv_transpose(self, x):
        x = self.as_rank(x, self.mostly(4, 3))
        _, channels, *extents = self.shape(x)
        kernel = [self.mostly(side, 1, 5) for side in [self.pick(2, 3, 4)] * len(extents)]
        strides = [self.mostly(2, 1, 3) for _ in extents]
        groups, each = self.mostly(1, channels), self.pick(1, 1, 5, 16)
        y = self.net.ConvTranspose(
            x,
            self.weights(channels, each if groups == 1 else 1, *kernel, fan_in=channels // groups),
            self.pick(None, self.weights(each if groups == 1 else groups)),
            group=groups,
            pads=[self.pick(0, (side - 1) // 2) for side in kernel * 2],
            strides=strides,
            dilations=[self.mostly(1, 2) for _ in extents],
            output_padding=[self.mostly(0, stride - 1) for stride in strides],
        )
        return self.ending(y)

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
        x = self.perhaps(self.padded, self.as_rank(x, self.mostly(4, 3, 5)))
        unpadded = {"kernel_shape": [min(extent, 3) for extent in self.shape(x)[2:]]}
        window = self.pick(self.window(x), self.window(x), unpadded)
        if self.pick(True, False):
            return self.net.MaxPool(x, **window)
        return self.net.AveragePool(x, count_include_pad=self.pick(0, 1), **window)

    def activation(self, x):
        op = self.pick("Relu", "Relu", "Tanh", "Sigmoid", "LeakyRelu", "HardSwish", "Neg", "Clip")
        if op == "Clip":
            return self.net.Clip(x, self.pick(None, 0.0, -1.0), self.pick(None, 6.0, 0.5, -2.0))
        return self.net.node(op, x)

    def function(self, x):
        net = self.net
        if self.pick(True, False):
            op = self.pick("Sin", "Cos", "Atan", "Erf", "Softplus", "Softsign", "Elu", "Selu")
            return net.node(op, x)
        positive = net.Add(net.Abs(x), 0.5)
        if self.pick(True, False):
            return net.node(self.pick("Log", "Sqrt", "Reciprocal"), positive)
        return net.Pow(positive, net.Tanh(self.broadcast(x)))

    def spelled_activation(self, x):
        net, same = self.net, self.mostly(x, self.twin(x))
        kind = self.pick("gelu", "tanh_gelu", "silu", "hard_swish", "hard_sigmoid")
        if kind == "silu":
            return self.either_way("Mul", same, self.inner(net.Sigmoid(x)))
        if kind == "hard_sigmoid":
            gate = net.HardSigmoid(x, alpha=self.mostly(1 / 6, 0.2), beta=self.mostly(0.5, 0.6))
            return self.either_way("Mul", same, self.inner(gate))
        if kind == "hard_swish":
            gate = net.Clip(net.Add(x, self.mostly(3.0, 2.9)), 0.0, self.mostly(6.0, 5.0))
            return net.Div(self.either_way("Mul", same, self.inner(gate)), self.mostly(6.0, 6.01))
        if kind == "gelu":
            curve = net.Erf(net.Div(x, self.mostly(math.sqrt(2), 1.4)))
        else:
            cube = net.Mul(net.Pow(x, self.mostly(3.0, 2.0)), self.mostly(0.044715, 0.05))
            gain = self.mostly(math.sqrt(2 / math.pi), 0.8)
            curve = net.Tanh(self.either_way("Mul", self.either_way("Add", x, cube), gain))
        gate = self.either_way("Add", self.inner(curve), self.mostly(1.0, 1.01))
        half = self.mostly(0.5, 0.501, np.full([1] * (len(self.shape(x)) + 1), 0.5, "f4"))
        return self.either_way("Mul", self.either_way("Mul", same, gate), half)

    def binary(self, x):
        other = self.twin(x) if self.pick(True, False) else self.broadcast(x)
        if self.mostly(False, True) and len(self.shape(other)) <= len(self.shape(x)):
            other = self.net.Expand(other, self.net.Shape(x), shape=self.shape(x))
        return self.either_way(self.pick("Add", "Add", "Sub", "Mul", "Max", "Min"), x, other)

    def layer_norm(self, x):
        net, axis = self.net, self.mostly(-1, self.axis(x))
        centred = self.inner(net.Sub(x, self.inner(net.ReduceMean(x, ints(axis)))))
        squares = self.pick(net.Pow(centred, self.mostly(2.0, 4.0)), net.Mul(centred, centred))
        variance = net.ReduceMean(squares, ints(self.mostly(axis, self.axis(x))))
        deviation = self.inner(net.Sqrt(self.either_way("Add", variance, 0.5)))
        y = net.Div(self.mostly(centred, x), deviation)
        for op in self.mostly(("Mul", "Add"), ("Add", "Mul")):
            operand = self.mostly(self.weights(self.shape(x)[-1]), self.broadcast(x))
            y = self.either_way(op, self.inner(y), operand)
        return y

    def norm(self, x):
        if self.pick(True, False):
            x = self.as_rank(x, self.pick(3, 4))
            scale, bias = (self.weights(self.shape(x)[1]) for _ in range(2))
            return self.net.InstanceNormalization(x, scale, bias, epsilon=0.5)
        axis = self.mostly(-1, self.axis(x))
        scale, bias = (self.weights(*self.shape(x)[axis:]) for _ in range(2))
        return self.net.LayerNormalization(x, scale, self.pick(bias, None), axis=axis, epsilon=0.5)

    def dense(self, x):
        depth, columns = self.shape(x)[-1], self.pick(1, 4, 7, 12, 16, 33, 70)
        if len(self.shape(x)) == 2 and self.pick(True, False):
            weights = self.weights(columns, depth, fan_in=depth)
            bias, factor = self.weights(columns), self.mostly(1.0, 0.5)
            return self.ending(self.net.Gemm(x, weights, bias, transB=1, alpha=factor))
        batch = self.mostly([], [1], self.shape(x)[-3:-2])
        y = self.net.MatMul(x, self.weights(*batch, depth, columns, fan_in=depth))
        bias = self.mostly(self.weights(columns), 2.0)
        return self.ending(self.either_way("Add", self.inner(y), bias))

    def half_weights(self, x):
        """Few rows, and many weights that 16 bits hold, but perhaps for one."""
        net = self.net
        rows = net.Slice(net.Flatten(x, axis=-1), ints(0), ints(self.pick(1, 3, 5)), ints(0))
        rows = net.MatMul(rows, self.weights(self.shape(x)[-1], 257, fan_in=self.shape(x)[-1]))
        weights = np.float32(net.rng.integers(-100, 100, (257, 515)) / self.pick(1024, 2**40))
        weights[-1, -1] = self.mostly(0, 0.1)
        return net.MatMul(rows, weights)

    def matrix_vector(self, x):
        net, x = self.net, self.as_rank(x, self.pick(2, 3, 4))
        order = [*range(len(self.shape(x)))]
        turned = net.Transpose(x, perm=[*order[:-2], order[-1], order[-2]])
        row = net.ReduceMean(net.Tanh(x), ints(-2), keepdims=self.mostly(1, len(order) > 2))
        if self.pick(True, False):
            if len(self.shape(row)) == len(order) and self.pick(True, False):
                row = net.Concat(row, net.Neg(row), axis=-2)
            return self.ending(net.MatMul(row, self.inner(turned)))
        return net.MatMul(x, self.input(net.weights(self.shape(x)[-1], *self.pick([], [1]))))

    def four_bits(self, x):
        net, shape, block = self.net, self.shape(x), self.pick(16, 32)
        columns, blocks = self.pick(1, 9, 16, 40), -(-shape[-1] // block)
        codes = net.rng.integers(0, 256, (columns, blocks, block // 2), np.uint8)
        zeros = net.rng.integers(0, 256, (columns, -(-blocks // 2)), np.uint8)
        inputs = [x, codes, net.weights(columns, blocks, fan_in=20 * shape[-1]), zeros]
        return net.MatMulNBits(
            *inputs[: self.pick(3, 4)],
            domain="com.microsoft",
            K=shape[-1],
            N=columns,
            bits=4,
            block_size=block,
            shape=[*shape[:-1], columns],
        )

    def attention(self, x):
        net, x = self.net, self.as_rank(x, 3)
        (batch, tokens, depth), heads, width = self.shape(x), self.pick(1, 2, 3), self.pick(4, 10)

        def by_head(*order):
            y = net.MatMul(x, self.weights(depth, heads * width, fan_in=depth))
            return self.inner(net.Transpose(net.Reshape(y, ints(0, 0, heads, width)), perm=order))

        x = net.Tanh(x)
        scores = net.MatMul(by_head(0, 2, 1, 3), by_head(0, 2, 3, 1))
        factor = self.mostly(np.float32(0.5), np.float32(-2), 1 + np.abs(net.weights(heads, 1, 1)))
        scores = self.inner(net.node(self.pick("Mul", "Div"), scores, factor))
        if self.pick(True, False):
            mask = self.pick((tokens,), (batch, 1, 1, tokens), (tokens, tokens), (heads, tokens, 1))
            scores = self.either_way("Add", scores, self.weights(*mask))
        weights = self.inner(net.Softmax(scores, axis=self.mostly(-1, 2, 1)))
        y = net.Transpose(self.inner(net.MatMul(weights, by_head(0, 2, 1, 3))), perm=[0, 2, 1, 3])
        return net.Reshape(y, ints(0, 0, heads * width))

    def recurrence(self, x):
        net, x = self.net, self.as_rank(x, 3)
        op, gates = self.pick(("LSTM", 4), ("GRU", 3), ("RNN", 1))
        direction, sides = self.pick(("forward", 1), ("reverse", 1), ("bidirectional", 2))
        (_, batch, depth), width = self.shape(x), self.pick(1, 5, 16, 19)
        options = {"linear_before_reset": self.pick(0, 1)} if op == "GRU" else {}
        return net.node(
            op,
            x,
            self.weights(sides, gates * width, depth, fan_in=depth),
            self.weights(sides, gates * width, width, fan_in=4 * width),
            self.pick(None, self.weights(sides, 2 * gates * width)),
            None,
            self.pick(None, self.weights(sides, batch, width)),
            outputs=2,
            direction=direction,
            hidden_size=width,
            **options | self.mostly({}, {"clip": 1.5}),
        )[self.pick(0, 1)]

    def reduce(self, x):
        if self.pick(True, False, False):
            return self.net.node(self.pick("Softmax", "LogSoftmax"), x, axis=self.axis(x))
        rank = len(self.shape(x))
        axes = self.random.sample(range(rank), self.random.randint(1, min(rank, 3)))
        keeps = self.pick(True, False)
        op = self.pick("ReduceMean", "ReduceMax", "ReduceMin", "ReduceSum", "ReduceL2")
        y = self.net.node(op, x, ints(*axes), keepdims=int(keeps))
        return self.either_way("Mul", x, self.net.Sigmoid(y)) if keeps and self.pick(0, 1) else y

    def dot_product(self, x):
        x = self.net.Flatten(x, axis=self.pick(0, 1, self.axis(x)))
        products = self.inner(self.net.Mul(x, self.pick(x, self.net.Tanh(x))))
        op, axis = self.pick("ReduceSum", "ReduceMean"), self.mostly(-1, 0)
        return self.net.node(op, products, ints(axis), keepdims=self.pick(0, 1))

    def resize(self, x):
        x, mode = self.as_rank(x, 4), self.pick("nearest", "linear", "linear", "cubic")
        # Other factors would put nearest samples on ties, which f32 coordinates break by chance.
        factors = [self.pick(2, 2, 1, 4, 0.5 if side % 2 == 0 else 1) for side in self.shape(x)[2:]]
        grid = self.pick("half_pixel", "asymmetric", "pytorch_half_pixel")
        scales = np.float32([1, 1, *factors])
        y = self.net.Resize(x, None, scales, mode=mode, coordinate_transformation_mode=grid)
        return self.ending(y)

    def grid_sample(self, x):
        x = self.as_rank(x, 4)
        return self.net.GridSample(
            x,
            self.weights(self.shape(x)[0], self.pick(1, 5, 11), 7, 2),
            mode=self.pick("linear", "linear", "cubic"),
            padding_mode=self.pick("zeros", "reflection"),
            align_corners=int(self.pick(True, False) and min(self.shape(x)[2:]) > 1),
        )

    def branch(self, x):
        net, truth = self.net, np.array(self.pick(True, False))
        by_shape = net.Greater(net.Size(x), np.int64(100))

        def body(op):
            name = f"{op}{len(net.nodes)}_inside"
            node, port = (
                helper.make_node(op, [x], [name]),
                helper.make_empty_tensor_value_info(name),
            )
            return helper.make_graph([node], name, [], [port])

        condition = self.pick(truth, by_shape, self.input(truth))
        bodies = {"then_branch": body("Tanh"), "else_branch": body("Identity")}
        return net.declare(net.If(condition, **bodies, shape=[]), self.shape(x), "f4")
