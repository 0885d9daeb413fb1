"""Random regions whose every value is exact, so that they may round, compare and rank.

Quantised ones have scales that are powers of two, with which floats give their integers exactly.
"""

import numpy as np
from onnx_helpers import ints
from random_moves import Moves

TYPES = ["f4", "f4", "i4", "i4", "i8", "i8", "f8", "u1", "i1", "i2", "f2"]


class Exact(Moves):
    def integers(self, shape, dtype, bound=None):
        limits = np.iinfo(dtype)
        low, high = (limits.min, limits.max) if bound is None else (max(limits.min, -bound), bound)
        return self.net.rng.integers(low, high, shape, dtype, endpoint=True)

    def quantized(self):
        """From an integer input to a float result."""
        net, rng, dtype = self.net, self.net.rng, self.pick(np.int8, np.uint8)

        def parameters():
            zero = dtype(np.iinfo(dtype).min + self.pick(0, 100, 128, 128))
            return np.float32(2.0 ** -self.pick(3, 4, 5)), zero

        def weights(shape, axis):
            count, kind = self.pick((), (shape[axis],)), self.mostly(np.int8, np.uint8)
            scales = np.float32(2.0 ** -rng.integers(7, 10, count))
            zeros = self.mostly(0, self.integers(count, "i1", 20)) + np.full(count, 0)
            zeros = np.asarray(zeros + (128 if kind == np.uint8 else 0)).astype(kind)
            stored = self.integers(shape, kind)
            stored = self.input(stored) if self.mostly(False, True, False) else stored
            return net.DequantizeLinear(stored, scales, zeros, axis=axis), scales

        def bias(scales, count):
            scales = scales * own[0] * np.float32(self.mostly(1, 2))
            return net.DequantizeLinear(self.integers(count, "i4", 3000), scales, axis=0)

        def conv(x):
            x = self.as_rank(x, self.mostly(4, 3))
            window = self.window(x)
            groups, shape = self.filters(x, window)
            filters, scales = weights(shape, 0)
            return net.Conv(
                x, filters, self.pick(bias(scales, shape[0]), None), group=groups, **window
            )

        def dense(x):
            columns = self.pick(1, 5, 16, 40)
            matrix, scales = weights((self.shape(x)[-1], columns), self.mostly(1, 0))
            y = net.MatMul(x, matrix)
            return self.perhaps(lambda y: self.either_way("Add", y, bias(scales.max(), columns)), y)

        def other(x):
            stored = self.integers(self.pick(self.shape(x), self.broadcast_shape(x)), dtype)
            stored = self.pick(stored, self.input(stored))
            return self.pick(self.twin(x, made), net.DequantizeLinear(stored, *parameters()))

        def add(x):
            return self.either_way(self.pick("Add", "Sub"), x, other(x))

        def pool(x):
            x = self.as_rank(x, 4)
            if min(self.shape(x)[2:]) > 1 and self.pick(True, False):
                return net.AveragePool(x, kernel_shape=[2, 2], strides=[self.pick(1, 2)] * 2)
            return net.MaxPool(x, **self.window(x))

        steps = [conv] * (20 if self.is_large else 6) + [
            dense,
            dense,
            add,
            add,
            add,
            add,
            pool,
            pool,
        ]
        steps += [
            lambda x: net.Mul(x, other(x)),
            lambda x: net.Concat(x, self.twin(x, made), axis=self.axis(x)),
            lambda x: net.LeakyRelu(x, alpha=0.25),
            lambda x: net.Resize(self.as_rank(x, 4), None, np.float32([1, 1, 2, 2])),
            *self.moves(),
        ]
        own = parameters()
        made = [net.DequantizeLinear(self.input(self.integers(self.picture_shape(), dtype)), *own)]
        for _ in range(self.random.randint(1, 5)):
            step = self.pick(*steps)
            y = step(made[-1])
            y = self.pick(y, y, net.Relu(y), net.Clip(y, 0.0, 6.0))
            self.mostly([], [], self.outputs).append(y)
            dtype = self.mostly(dtype, np.int8, np.uint8)
            own = self.pick(own if own[1].dtype == dtype else parameters(), parameters())
            if step is add:  # its ties round up, so it gets a scale that leaves none
                own = np.float32(2**-5), own[1]
            stored = net.QuantizeLinear(y, *own)
            self.mostly([], self.outputs).append(stored)
            own = self.mostly(own, parameters())
            made.append(net.DequantizeLinear(stored, *own))
            if not self.is_workable(made[-1]):
                break
        return made[-1]

    def integer_product(self):
        """The operators that take integers as they are, perhaps with zero points that are fed."""
        net, x = self.net, self.input(self.integers(self.picture_shape(), "u1"))
        zeros = [self.integers((), "u1") for _ in range(2)]
        zeros = [self.pick(None, zero, zero, self.input(zero)) for zero in zeros]
        if self.pick(True, False):
            matrix = self.integers((self.shape(x)[-1], self.pick(1, 7, 16, 50)), "u1")
            y = net.MatMulInteger(x, self.mostly(matrix, self.input(matrix)), *zeros)
        else:
            window = self.window(x)
            groups, shape = self.filters(x, window)
            y = net.ConvInteger(x, self.integers(shape, "u1"), *zeros, group=groups, **window)
        y = net.cast(self.inner(y), "f4")
        return net.Mul(y, net.weights(*self.broadcast_shape(y), fan_in=1e9))

    def whole_numbers(self):
        """Numbers from 0 to 100, which every type holds, or with a sign where the type has one."""
        net = self.net

        def numbers(shape, dtype):
            array = self.integers(shape, "u1" if dtype == "u1" else "i1", self.pick(2, 100))
            return array.astype(dtype)

        def other(x):
            array = numbers(self.pick(self.shape(x), self.broadcast_shape(x)), net.dtype(x))
            alike = [it for it in made if net.dtype(it) == net.dtype(x)]
            return self.pick(net.name_of(array), self.input(array), self.twin(x, [x, *alike]))

        def wide(x):
            return x if net.dtype(x).itemsize >= 4 else net.cast(x, self.pick("f4", "i4", "i8"))

        def bounded(x):
            return net.Clip(x, *np.array([-100, 100], net.dtype(x)))

        def arithmetic(x):
            if net.dtype(x) == "f2":
                return bounded(self.either_way(self.pick("Add", "Sub"), self.inner(x), other(x)))
            x = wide(x)
            return bounded(
                self.either_way(self.pick("Add", "Sub", "Mul", "Min", "Max"), x, other(x))
            )

        def quotient(x):
            x = wide(x)
            if net.dtype(x).kind == "f":
                op = self.pick("Floor", "Ceil", "Round")
                return net.node(op, net.Div(x, np.array(4, net.dtype(x))))
            divisor = net.Add(net.Abs(other(x)), np.array(1, net.dtype(x)))
            return net.node(self.pick("Div", "Mod"), x, self.perhaps(net.Neg, divisor))

        def choice(x):
            x = wide(x)
            truth = self.either_way(self.pick("Less", "Equal", "GreaterOrEqual"), x, other(x))
            if self.pick(True, False):
                more = net.Not(net.cast(other(x), bool))
                truth = self.either_way(self.pick("And", "Or", "Xor"), self.inner(truth), more)
            return self.pick(net.Where(truth, x, other(x)), net.cast(truth, self.pick(*TYPES)))

        def cast(x):
            dtype = self.pick(*TYPES)
            return net.cast(net.Abs(wide(x)) if dtype == "u1" else x, dtype)

        def rank(x):
            x, axis = wide(x), self.pick(-1, self.axis(x))
            if self.pick(True, False):
                op, last = self.pick("ArgMax", "ArgMin"), self.pick(0, 1)
                return bounded(net.node(op, x, axis=axis, select_last_index=last))
            k = self.random.randint(1, self.shape(x)[axis]) // self.pick(1, 8) or 1
            values, places = net.TopK(x, ints(k), axis=axis, largest=self.pick(0, 1), outputs=2)
            self.outputs.append(places)
            return values

        def reduce(x):
            x = wide(x)
            if self.pick(True, False):
                options = {"reverse": self.pick(0, 1), "exclusive": self.pick(0, 1)}
                return bounded(net.CumSum(x, np.int64(self.axis(x)), **options))
            op = self.pick("ReduceSum", "ReduceMax", "ReduceMin")
            return bounded(net.node(op, x, ints(self.axis(x))))

        def move(x):
            step = self.pick(*self.moves())  # ONNX Runtime pads no 16-bit integers
            return step(wide(x) if step == self.padded and net.dtype(x) == "i2" else x)

        shape = self.pick(self.picture_shape(), [self.pick(1, 3, 9), self.random.randint(1, 190)])
        made = [self.input(numbers(shape, self.pick(*TYPES)))]
        for _ in range(self.random.randint(1, 6)):
            step = self.pick(arithmetic, arithmetic, quotient, choice, cast, rank, reduce, move)
            made.append(step(made[-1]))
            self.mostly([], self.outputs).append(made[-1])
            if not self.is_workable(made[-1]):
                break
        self.outputs.append(made[-1])
        return net.Div(net.cast(made[-1], "f4"), 64.0)
