"""Random steps that only move or pick elements, whatever their type."""

import math

import numpy as np
from onnx_helpers import ints
from random_net import Choices


class Moves(Choices):
    def moves(self):
        steps = [self.transpose, self.reshape, self.slice, self.split, self.concat, self.padded]
        return [*steps, self.shuffle, self.gather, self.expand]

    def between(self, x):
        """What stands between two moves that might cancel."""
        if self.net.dtype(x) != "f4" or self.pick(True, False):
            return x
        return self.net.node(self.pick("Relu", "Neg", "Abs"), x)

    def padded(self, x):
        shape, mode = self.shape(x), self.mostly("constant", "edge", "reflect")
        pads = [
            self.pick(0, 1, 2) if i % len(shape) > 1 else self.mostly(0, 0, 1)
            for i in range(2 * len(shape))
        ]
        for i, extent in enumerate(shape * 2):
            if mode == "reflect":
                pads[i] = min(pads[i], extent - 1)
            elif mode == "constant" and extent > 2:
                pads[i] = self.mostly(pads[i], pads[i], -1)
        value = self.mostly(None, *np.array([0, 2], self.net.dtype(x)))
        return self.inner(self.net.Pad(x, ints(*pads), value, mode=mode))

    def transpose(self, x):
        rank = len(self.shape(x))
        order = self.random.sample(range(rank), rank)
        y = self.between(self.inner(self.net.Transpose(x, perm=order)))
        if self.pick(True, False):
            return y
        return self.net.Transpose(y, perm=self.mostly(np.argsort(order).tolist(), order))

    def reshape(self, x):
        net = self.net
        flat = self.between(net.Flatten(x, axis=self.axis(x)))
        if self.pick(True, False):
            flat = self.perhaps(net.Transpose, flat)
            return net.Reshape(flat, net.Shape(x), allowzero=1, shape=self.shape(x))
        return flat

    def shuffle(self, x):
        net, x = self.net, self.as_rank(x, 4)
        _, channels, height, width = self.shape(x)
        if channels % 4 == 0 and net.dtype(x) == "f4" and self.pick(True, False):
            return net.DepthToSpace(x, blocksize=2, mode=self.pick("DCR", "CRD"))
        groups = math.gcd(channels, self.pick(2, 4, 5))
        y = self.inner(net.Reshape(x, ints(0, groups, channels // groups, height, width)))
        y = net.Transpose(y, perm=self.mostly([0, 2, 1, 3, 4], [0, 2, 1, 4, 3], [2, 0, 1, 3, 4]))
        return net.Reshape(y, ints(-1, channels, *self.mostly((height, width), (width, height))))

    def slice(self, x):
        axis = self.axis(x)
        extent, step = self.shape(x)[axis], self.pick(1, 1, 2, -1, -3)
        first = self.random.randrange(extent) - self.pick(0, extent)
        if self.mostly(False, True):  # nothing of it, joined to the whole
            nothing = self.net.Slice(x, ints(first), ints(first), ints(axis))
            return self.net.Concat(self.between(nothing), x, axis=axis)
        return self.net.Slice(x, ints(first), ints(step * 2**40), ints(axis), ints(step))

    def split(self, x):
        axis = self.axis(x)
        extent = self.shape(x)[axis]
        first = self.pick(extent // 2, 1)
        parts = self.net.Split(x, ints(first, extent - first), axis=axis, outputs=2)
        parts = [self.between(self.inner(parts[1])), *self.pick(parts[:1], parts)]
        return self.net.Concat(*self.random.sample(parts, len(parts)), axis=axis)

    def concat(self, x):
        return self.net.Concat(x, self.between(x), axis=self.axis(x))

    def gather(self, x):
        axis = self.pick(0, self.axis(x))
        extent = self.shape(x)[axis]
        in_order = np.arange(extent).reshape(self.pick((-1,), (1, -1), (-1, 1)))
        indices = self.pick(in_order, in_order[::-1], ints(0, -1, 0), np.int64(extent // 2))
        return self.net.Gather(x, indices, axis=axis)

    def expand(self, x):
        shape = [self.pick(1, 3) if extent == 1 else 1 for extent in self.shape(x)]
        return self.net.node(self.pick("Expand", "Tile"), x, ints(*shape))
