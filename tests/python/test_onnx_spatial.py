"""Resizing, transposed convolution, pooling, sampling and regions."""

import numpy as np
import pytest
from onnx_helpers import BACKENDS, Net, assert_agrees, floats, ints, load, specification

COORDINATES = [
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
]


def one_node(op, shape, *others, opset=20, **attributes):
    """The node reads "x", whose extents are all symbolic but for the channels."""
    net = Net(opset)
    x = net.input("x", [n if axis == 1 else f"d{axis}" for axis, n in enumerate(shape)])
    outputs = net.node(op, x, *others, **attributes)
    return net.model(*([outputs] if isinstance(outputs, str) else outputs)), {"x": floats(*shape)}


def scales(*values):
    return np.array(values, np.float32)


@pytest.mark.parametrize("backend", BACKENDS)
def test_nearest_resize_keeps_exact_ties(backend):
    model, _ = one_node("Resize", [20], None, None, ints(6), nearest_mode="round_prefer_ceil")
    (y,) = load(model, backend).run({"x": np.arange(20, dtype=np.float32)}).values()
    assert y.tolist() == [1, 5, 8, 11, 15, 18]


@pytest.mark.parametrize("coordinates", COORDINATES)
@pytest.mark.parametrize("rounding", ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"])
@pytest.mark.parametrize("target", [(scales(1, 1, 2, 0.5),), (None, ints(2, 3, 16, 1))])
def test_nearest_resize(coordinates, rounding, target):
    attributes = {"coordinate_transformation_mode": coordinates, "nearest_mode": rounding}
    assert_agrees(*one_node("Resize", [2, 3, 4, 10], None, *target, **attributes))


@pytest.mark.parametrize("coordinates", COORDINATES)
@pytest.mark.parametrize("mode", ["linear", "cubic"])
@pytest.mark.parametrize("option", [{}, {"antialias": 1}, {"exclude_outside": 1}])
@pytest.mark.parametrize("target", [(scales(1, 1, 1.7, 0.3),), (None, ints(2, 3, 4, 23))])
def test_smooth_resize(coordinates, mode, option, target):
    attributes = {"coordinate_transformation_mode": coordinates, "mode": mode, **option}
    case = one_node("Resize", [2, 3, 7, 11], None, *target, **attributes)
    assert_agrees(*case, oracle=specification)


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_resize_of_older_opsets(mode):
    shape = [1, 2, 5, 10]
    assert_agrees(*one_node("Upsample", shape, opset=7, mode=mode, scales=[1.0, 1.0, 2.0, 2.5]))
    assert_agrees(*one_node("Upsample", shape, scales(1, 1, 3, 1.5), opset=9, mode=mode))
    assert_agrees(*one_node("Resize", shape, scales(1, 1, 0.6, 0.7), opset=10, mode=mode))
    empty = scales()
    assert_agrees(*one_node("Resize", shape, empty, empty, ints(1, 2, 8, 7), opset=11, mode=mode))


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_resize_between_convolutions_to_the_size_of_another_tensor(mode):
    net = Net()
    x = net.input("x", ["n", 5, "h", "w"])
    fine = net.Conv(x, net.weights(19, 5, 1, 1))
    coarse = net.Conv(fine, net.weights(19, 19, 3, 3), strides=[2, 2], pads=[1] * 4)
    merged = net.Add(fine, net.Resize(coarse, None, None, net.Shape(fine), mode=mode))
    model = net.model(net.Conv(merged, net.weights(2, 19, 1, 1)))
    assert_agrees(model, {"x": floats(2, 5, 8, 12)}, {"x": floats(1, 5, 4, 6)})


@pytest.mark.parametrize("seed", range(40))
def test_conv_transpose(seed):
    rng = np.random.default_rng(seed)
    rank, groups, depth, width = (int(n) for n in rng.integers(1, 4, 4))
    kernel, strides = rng.integers(1, 5, (2, rank)).tolist()
    attributes = {"strides": strides, "group": groups}
    if seed % 4 == 0:
        kernel = [max(pair) for pair in zip(kernel, strides, strict=True)]
        attributes["auto_pad"] = "SAME_UPPER" if seed % 8 else "SAME_LOWER"
    else:
        attributes["dilations"] = rng.integers(1, 3, rank).tolist()
        attributes["pads"] = rng.integers(0, 3, 2 * rank).tolist()
        attributes["output_padding"] = rng.integers(0, strides).tolist()
    weights = floats(groups * depth, width, *kernel)
    shape = [2, groups * depth, *[5, 6, 5][:rank]]
    assert_agrees(*one_node("ConvTranspose", shape, weights, floats(groups * width), **attributes))


def test_conv_transpose_runs_as_a_tuned_convolution():
    case = one_node("ConvTranspose", [1, 8, 5, 5], floats(8, 4, 2, 2), strides=[2, 2])
    assert "ConvTranspose" not in [step.op for step in assert_agrees(*case).placement()]
