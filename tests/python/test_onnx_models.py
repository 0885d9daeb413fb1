"""Small seeded networks in the style of well-known ones, and other projects' models."""

import numpy as np
import pytest
from onnx import TensorProto
from onnx_helpers import Net, assert_agrees, floats, ints

WIDTH, HEADS = 24, 3


def conv(net, x, inputs, outputs, kernel=1, stride=1, groups=1):
    depth = inputs // groups
    weights = net.weights(outputs, depth, kernel, kernel, fan_in=depth * kernel**2)
    x = net.Conv(x, weights, strides=[stride] * 2, pads=[kernel // 2] * 4, group=groups)
    scale, bias, mean, spread = net.weights(4, outputs, fan_in=16)
    return net.BatchNormalization(x, 1 + scale, bias, mean, 1 + spread**2)


def dense(net, x, inputs, outputs):
    return net.Add(net.MatMul(x, net.weights(inputs, outputs, fan_in=inputs)), net.weights(outputs))


def classifier(net, x, channels):
    x = net.Flatten(net.GlobalAveragePool(x))
    return net.Gemm(x, net.weights(10, channels), net.weights(10), transB=1)


def layer_norm(net, x):
    scale, bias = net.weights(2, WIDTH, fan_in=16)
    if net.opset >= 17:
        return net.LayerNormalization(x, 1 + scale, bias)
    centered = net.Sub(x, net.ReduceMean(x, axes=[-1]))
    deviation = net.Sqrt(net.Add(net.ReduceMean(net.Pow(centered, 2.0), axes=[-1]), 1e-5))
    return net.Add(net.Mul(net.Div(centered, deviation), 1 + scale), bias)


def feed_forward(net, x):
    x = dense(net, x, WIDTH, 2 * WIDTH)
    if net.opset >= 20:
        x = net.Gelu(x)
    else:
        x = net.Mul(net.Mul(x, net.Add(net.Erf(net.Div(x, 2**0.5)), 1.0)), 0.5)
    return dense(net, x, 2 * WIDTH, WIDTH)


def leading_axes(net, x, count, *rest):
    return net.Concat(net.Slice(net.Shape(x), ints(0), ints(count)), ints(*rest), axis=0)


def attention(net, x, mask=None):
    def heads(perm):
        split = net.Reshape(dense(net, x, WIDTH, WIDTH), leading_axes(net, x, 2, HEADS, -1))
        return net.Transpose(split, perm=perm)

    scores = net.Div(net.MatMul(heads([0, 2, 1, 3]), heads([0, 2, 3, 1])), (WIDTH / HEADS) ** 0.5)
    weights = net.Softmax(net.Add(scores, mask) if mask else scores, axis=3)
    mixed = net.Transpose(net.MatMul(weights, heads([0, 2, 1, 3])), perm=[0, 2, 1, 3])
    return dense(net, net.Reshape(mixed, leading_axes(net, mixed, 2, WIDTH)), WIDTH, WIDTH)


def resnet(net, x):
    x = net.Relu(conv(net, x, 3, 20, 7, 2))
    x = net.MaxPool(x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    x = net.Relu(net.Add(x, conv(net, net.Relu(conv(net, x, 20, 20, 3)), 20, 20, 3)))
    y = net.Relu(conv(net, net.Relu(conv(net, x, 20, 8)), 8, 8, 3, 2, groups=2))
    return classifier(net, net.Relu(net.Add(conv(net, y, 8, 40), conv(net, x, 20, 40, 1, 2))), 40)


def inverted_residuals(net, x, activation, gate=None):
    x = activation(conv(net, net.Pad(x, ints(0, 0, 0, 0, 0, 0, 1, 1)), 3, 12, 3, 2))
    for kernel, stride in [(3, 1), (5, 2), (5, 1)]:
        y = activation(conv(net, activation(conv(net, x, 12, 36)), 36, 36, kernel, stride, 36))
        if gate:
            squeezed = activation(conv(net, net.GlobalAveragePool(y), 36, 6))
            y = net.Mul(y, gate(conv(net, squeezed, 6, 36)))
        y = conv(net, y, 36, 12)
        x = net.Add(x, y) if stride == 1 else y
    return classifier(net, x, 12)


def mobilenet_v2(net, x):
    return inverted_residuals(net, x, lambda y: net.Clip(y, 0.0, 6.0))


def mobilenet_v3(net, x):
    def gate(y):
        return net.HardSigmoid(y, alpha=1 / 6)

    return inverted_residuals(net, x, lambda y: net.Mul(y, gate(y)), gate)


def efficientnet(net, x):
    return inverted_residuals(net, x, lambda y: net.Mul(y, net.Sigmoid(y)), net.Sigmoid)


def patches(net, x):
    return net.Conv(x, net.weights(WIDTH, 3, 4, 4, fan_in=48), net.weights(WIDTH), strides=[4, 4])


def convnext(net, x):
    x = patches(net, x)
    for _ in range(2):
        y = net.Transpose(conv(net, x, WIDTH, WIDTH, 7, groups=WIDTH), perm=[0, 2, 3, 1])
        y = net.Transpose(feed_forward(net, layer_norm(net, y)), perm=[0, 3, 1, 2])
        x = net.Add(x, net.Mul(y, net.weights(WIDTH, 1, 1)))
    return classifier(net, x, WIDTH)


def vit(net, x):
    x = net.Transpose(net.Reshape(patches(net, x), ints(0, 0, -1)), perm=[0, 2, 1])
    token = net.Expand(net.weights(1, 1, WIDTH), leading_axes(net, x, 1, 1, 1))
    x = net.Concat(token, x, axis=1)
    for _ in range(2):
        x = net.Add(x, attention(net, layer_norm(net, x)))
        x = net.Add(x, feed_forward(net, layer_norm(net, x)))
    return dense(net, net.Gather(x, 0, axis=1), WIDTH, 10)


def operators(model):
    return {workload.op for workload in model.placement()}


@pytest.mark.parametrize("opset", [13, 20])
@pytest.mark.parametrize("build", [resnet, mobilenet_v2, mobilenet_v3, efficientnet, convnext, vit])
def test_vision(build, opset):
    net = Net(opset)
    model = net.model(build(net, net.input("x", ["batch", 3, "height", "width"])))
    feeds = [{"x": floats(n, 3, h, w)} for n, h, w in [(1, 32, 32), (3, 32, 32), (2, 21, 38)]]
    assert not operators(assert_agrees(model, *feeds)) & {"BatchNorm", "Pad", "ShapeOf"}


def test_a_detectors_narrow_heads_share_a_convolution():
    net = Net()
    x = net.input("x", ["batch", 20, "height", 9])
    unbiased = net.Conv(x, net.weights(1, 20, 1, 1), strides=[1, 1], pads=[0] * 4, group=1)
    heads = [unbiased, net.Sigmoid(conv(net, x, 20, 2))]
    others = [conv(net, x, 20, 1, 3), conv(net, x, 20, 1, 1, 2), conv(net, x, 20, 15)]
    model = assert_agrees(net.model(*heads, *others), {"x": floats(2, 20, 7, 9)})
    assert [workload.op for workload in model.placement()].count("Conv") == 4


@pytest.mark.parametrize("opset", [13, 20])
def test_bert(opset):
    net = Net(opset)
    tokens = net.input("tokens", ["batch", "length"], np.int64)
    mask = net.Cast(net.input("mask", ["batch", "length"], np.int64), to=TensorProto.FLOAT)
    mask = net.Mul(net.Sub(1.0, net.Unsqueeze(mask, ints(1, 2))), -1e9)
    length = net.Gather(net.Shape(tokens), ints(1))
    positions = net.Slice(net.weights(64, WIDTH), ints(0), length)
    x = layer_norm(net, net.Add(net.Gather(net.weights(50, WIDTH), tokens), positions))
    for _ in range(2):
        x = layer_norm(net, net.Add(x, attention(net, x, mask)))
        x = layer_norm(net, net.Add(x, feed_forward(net, x)))
    feeds = [
        {
            "tokens": net.rng.integers(50, size=(batch, length)),
            "mask": np.triu(np.ones((batch, length), np.int64)),
        }
        for batch, length in [(1, 1), (1, 17), (3, 9), (2, 64)]
    ]
    kernels = [workload.kernel for workload in assert_agrees(net.model(x), *feeds).placement()]
    assert (kernels.count("attention"), kernels.count("layer norm")) == (2, 5)
