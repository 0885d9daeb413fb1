"""Resizing, transposed convolution, pooling, sampling and regions."""

import numpy as np
import pytest
import whimbrel as wb
from onnx_helpers import (
    BACKENDS,
    Net,
    assert_agrees,
    assert_close,
    floats,
    ints,
    load,
    onnx_runtime,
    specification,
)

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


def test_an_upsample_that_shrinks_rounds_down():
    shape, factors = [1, 2, 5, 10], scales(1, 1, 0.75, 0.375)
    rule = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    newer, _ = one_node("Resize", shape, None, factors, **rule)
    case = one_node("Upsample", shape, factors, opset=9)
    assert_agrees(*case, oracle=lambda _: onnx_runtime(newer))


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_resize_between_convolutions_to_the_size_of_another_tensor(mode):
    net = Net()
    x = net.input("x", ["n", 5, "h", "w"])
    fine = net.Conv(x, net.weights(19, 5, 1, 1))
    coarse = net.Conv(fine, net.weights(19, 19, 3, 3), strides=[2, 2], pads=[1] * 4)
    merged = net.Add(fine, net.Resize(coarse, None, None, net.Shape(fine), mode=mode))
    model = net.model(net.Conv(merged, net.weights(2, 19, 1, 1)))
    assert_agrees(model, {"x": floats(2, 5, 8, 12)}, {"x": floats(1, 5, 4, 6)})


@pytest.mark.parametrize("height", [0, "height"])
@pytest.mark.parametrize(("kernel", "stride", "pad"), [(2, 2, 0), (4, 2, 1), (3, 1, 0), (5, 2, 1)])
def test_conv_transpose_of_an_empty_axis_gives_the_bias(height, kernel, stride, pad):
    net, bias = Net(), floats(5)
    x = net.input("x", [1, 3, height, 4])
    y = net.ConvTranspose(
        x, floats(3, 5, kernel, kernel), bias, strides=[stride] * 2, pads=[pad] * 4
    )
    rows = kernel - stride - 2 * pad
    expected = np.broadcast_to(bias[:, None, None], (1, 5, rows, rows + 4 * stride))
    for backend in BACKENDS:
        assert_close(load(net.model(y), backend).run({"x": floats(1, 3, 0, 4)})[y], expected)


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


@pytest.mark.parametrize(("opset", "pads"), [(10, [0, 1, 1, 2]), (11, [1, 2, 0, 1])])
def test_the_side_that_an_output_shape_crops_more_changes_in_opset_11(opset, pads):
    def case(**size):
        weights = floats(2, 3, 3, 5)
        return one_node("ConvTranspose", [1, 2, 3, 4], weights, opset=opset, strides=[2, 2], **size)

    # ONNX Runtime applies the newer equations to every opset, so it is given their results.
    explicit, _ = case(pads=pads)
    assert_agrees(*case(output_shape=[6, 8]), oracle=lambda _: onnx_runtime(explicit))


def test_conv_transpose_runs_as_a_tuned_convolution():
    case = one_node("ConvTranspose", [1, 8, 5, 5], floats(8, 4, 2, 2), strides=[2, 2])
    assert "ConvTranspose" not in [step.op for step in assert_agrees(*case).placement()]


@pytest.mark.parametrize("order", [0, 1])
@pytest.mark.parametrize("rank", [1, 2, 3])
def test_max_pool_indices(order, rank):
    window = {"kernel_shape": [3] * rank, "strides": [2] * rank, "pads": [1] * 2 * rank}
    shape = [2, 3, *[5, 6, 4][:rank]]
    model, feed = one_node("MaxPool", shape, outputs=2, storage_order=order, ceil_mode=1, **window)
    assert_agrees(model, feed, {"x": np.round(feed["x"])})


def test_max_unpool_undoes_max_pool():
    net = Net()
    window = {"kernel_shape": [2, 3], "strides": [2, 3]}
    pooled = net.MaxPool(net.input("x", ["n", 3, "h", "w"]), outputs=2, **window)
    assert_agrees(net.model(net.MaxUnpool(*pooled, **window)), {"x": floats(2, 3, 4, 6)})


@pytest.mark.parametrize("p", [1, 2, 3])
@pytest.mark.parametrize("ceil_mode", [0, 1])
def test_lp_pool(p, ceil_mode):
    window = {"kernel_shape": [3, 2], "strides": [2, 3], "pads": [1, 0, 1, 1]}
    assert_agrees(*one_node("LpPool", [2, 3, 6, 9], p=p, ceil_mode=ceil_mode, **window))
    assert_agrees(*one_node("GlobalLpPool", [2, 3, 6, 9], p=p))


def test_local_response_and_mean_variance_norms():
    assert_agrees(*one_node("LRN", [2, 7, 4, 5], size=5, alpha=0.5, beta=0.6, bias=1.5))
    assert_agrees(*one_node("MeanVarianceNormalization", [2, 7, 4, 5], axes=[1, 3]))


@pytest.mark.parametrize(
    ("mode", "rank"), [("nearest", 2), ("linear", 2), ("cubic", 2), ("linear", 3)]
)
@pytest.mark.parametrize("beyond", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("corners", [0, 1])
def test_grid_sample(mode, rank, beyond, corners):
    points = floats(2, *[4] * rank, rank, low=-3.5, high=3.5)
    points[1] /= 3
    attributes = {"mode": mode, "padding_mode": beyond, "align_corners": corners}
    assert_agrees(*one_node("GridSample", [2, 3, *[5, 6, 3][:rank]], points, **attributes))


@pytest.mark.parametrize("beyond", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("corners", [0, 1])
def test_grid_sample_rounds_ties_before_it_reflects(beyond, corners):
    points = np.float32(np.mgrid[-24:25, -24:25].T[None] / 8)
    attributes = {"mode": "nearest", "padding_mode": beyond, "align_corners": corners}
    assert_agrees(*one_node("GridSample", [1, 1, 4, 2], points, **attributes))


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("beyond", ["zeros", "border", "reflection"])
def test_grid_sample_survives_wild_points(backend, beyond):
    points = np.float32([np.nan, 0, np.inf, -np.inf, 1e30, 0]).reshape(1, 1, 3, 2)
    model, feed = one_node("GridSample", [1, 1, 2, 2], points, padding_mode=beyond)
    (y,) = load(model, backend).run(feed).values()
    assert np.isnan(y).ravel().tolist() == [True, False, False]


@pytest.mark.parametrize("size", [(2, 3, 4, 5), (2, 3, 2, 4, 3)])
@pytest.mark.parametrize("corners", [0, 1])
def test_affine_grid(size, corners):
    rank = len(size) - 2
    assert_agrees(*one_node("AffineGrid", [2, rank, rank + 1], ints(*size), align_corners=corners))


BOXES = np.float32([[1, 2, 15, 11], [-6, -3, 7, 30], [4.2, 4.4, 4.9, 5.1], [40, 40, 50, 50]])


@pytest.mark.parametrize("mode", ["avg", "max"])
@pytest.mark.parametrize("samples", [0, 2])
@pytest.mark.parametrize("opset", [10, 16])
def test_roi_align(mode, samples, opset):
    bins = {"output_height": 3, "output_width": 2, "spatial_scale": 0.5, "sampling_ratio": samples}
    case = one_node(
        "RoiAlign", [2, 3, 8, 9], BOXES, ints(1, 0, 1, 0), opset=opset, mode=mode, **bins
    )
    assert_agrees(*case)


def test_max_roi_pool():
    rows = np.hstack([np.float32([[1], [0], [1], [0]]), BOXES])
    assert_agrees(
        *one_node("MaxRoiPool", [2, 3, 8, 9], rows, pooled_shape=[3, 2], spatial_scale=0.5)
    )


def test_a_box_in_a_picture_that_is_not_there_is_an_error():
    model, feed = one_node("RoiAlign", [2, 3, 8, 9], BOXES, ints(1, 0, 2, 0))
    with pytest.raises(wb.Error, match="box 2 is in picture 2, but there are 2"):
        load(model).run(feed)


@pytest.mark.parametrize("centred", [0, 1])
@pytest.mark.parametrize("limits", [(), (ints(9), scales(0.2)), (ints(99), scales(0.1), scales(1))])
def test_non_max_suppression(centred, limits):
    boxes = floats(2, 60, 4, low=0.1)
    net = Net()
    scores = net.input("x", ["n", 3, "count"])
    taken = net.NonMaxSuppression(boxes, scores, *limits, center_point_box=centred)
    assert_agrees(net.model(net.Neg(taken)), {"x": floats(2, 3, 60)})


def test_an_empty_threshold_of_scores_is_none():
    limits = ints(3), np.float32([0.5]), np.float32([])
    assert_agrees(*one_node("NonMaxSuppression", [1, 5, 4], floats(1, 1, 5), *limits))


@pytest.mark.parametrize("dtype", [np.uint8, np.int64, np.bool_])
def test_grid_sample_picks_from_a_map_of_labels(dtype):
    net = Net()
    x = net.input("x", [1, 2, 4, 5], dtype)
    model = net.model(net.GridSample(x, floats(1, 3, 3, 2, low=-1.2, high=1.2), mode="nearest"))
    assert_agrees(
        model,
        {"x": floats(1, 2, 4, 5, low=0, high=3).astype(int).astype(dtype)},
        oracle=specification,
    )


def test_col2im():
    window = {"dilations": [2, 1], "strides": [1, 2], "pads": [1, 0, 0, 2]}
    assert_agrees(*one_node("Col2Im", [2, 12, 12], ints(5, 6), ints(2, 3), **window))


def test_deform_conv():
    window = {"dilations": [2, 1], "strides": [1, 2], "pads": [1, 0, 0, 2]}
    others = [floats(6, 2, 2, 3), floats(2, 24, 4, 3), floats(6), floats(2, 12, 4, 3)]
    case = one_node("DeformConv", [2, 4, 5, 6], *others, group=2, offset_group=2, **window)
    assert_agrees(*case)
