"""Convolutions that `cpu` takes through Winograd along one axis, among the layers around them."""

import numpy as np
import pytest
import whimbrel as wb
from onnx_helpers import Net, assert_close, floats, onnx_runtime, source_of

# The data's shape, the filters, their kernel, and the other attributes.
LAYERS = {
    "stem": ([2, 3, 200, 190], 64, [7, 7], {"strides": [2, 2], "pads": [3, 3, 3, 3]}),
    "five": ([1, 16, 101, 90], 32, [5, 5], {"auto_pad": "SAME_UPPER"}),
    "row": ([1, 32, 99, 100], 48, [1, 7], {"pads": [0, 3, 0, 3]}),
    "column": ([1, 32, 120, 77], 48, [7, 1], {"pads": [1, 0, 5, 0]}),
    "sound": ([2, 48, 501], 64, [7], {"dilations": [3], "pads": [18, 0]}),
    "volume": ([1, 16, 18, 9, 10], 32, [3, 3, 3], {"pads": [1] * 6}),
}


def pooled(net, y, rank):
    return net.MaxPool(net.Relu(y), kernel_shape=[3] * rank, strides=[2] * rank)


ENDINGS = {
    "clamp": lambda net, y, other, rank: net.Clip(net.Add(y, other), -1.0, 2.0),
    "program": lambda net, y, other, rank: net.Mul(net.Sigmoid(y), other),
    "pool": lambda net, y, other, rank: net.Concat(
        pooled(net, y, rank), pooled(net, other, rank), axis=1
    ),
}


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("is_symbolic", [False, True])
@pytest.mark.parametrize("layer", LAYERS)
def test_agrees_with_onnx_runtime(layer, is_symbolic, ending):
    shape, filters, kernel, attributes = LAYERS[layer]
    net = Net()
    free = [n if axis == 1 else f"d{axis}" for axis, n in enumerate(shape)]
    x = net.input("x", free if is_symbolic else shape)

    def conv():
        weights = net.weights(filters, shape[1], *kernel, fan_in=shape[1] * np.prod(kernel))
        return net.Conv(x, weights, net.weights(filters), **attributes)

    model = net.model(ENDINGS[ending](net, conv(), conv(), len(kernel)))
    smaller = [*shape[:2], *(2 * extent + 1 for extent in kernel[:-1]), 13]
    feeds = [{"x": floats(*each)} for each in ([shape, smaller] if is_symbolic else [shape])]
    expected = [onnx_runtime(model).run(None, feed)[0] for feed in feeds]
    for threads in 1, 3:
        ours = wb.load(source_of(model), threads=threads)
        kernel_name = "winograd or direct" if is_symbolic else "winograd along one axis"
        assert [step.kernel for step in ours.placement()].count(kernel_name) == 2
        for feed, wanted in zip(feeds, expected, strict=True):
            assert_close(*ours.run(feed).values(), wanted, 1e-5)
