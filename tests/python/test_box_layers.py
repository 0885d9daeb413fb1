"""The layers that make and choose boxes, against OpenCV's layers or NumPy."""

import cv2
import numpy as np
import pytest
import whimbrel as wb
from builder_helpers import check, noise
from whimbrel import ops

MAP, PICTURE = noise(1, 2, 3, 4), noise(1, 3, 30, 50)
ANCHORS = np.array([[-4, -8, 11, 15], [-8, -4, 15, 11], [2, 2, 5, 5]], "f4")


def opencv(layer, inputs, shape, **parameters):
    net = cv2.dnn.Net()
    layer = net.getLayer(net.addLayer("layer", layer, cv2.CV_32F, parameters))
    *inputs, room = (cv2.Mat(x, wrap_channels=False) for x in [*inputs, np.zeros(shape, "f4")])
    return layer.run(inputs, [], [room])[0][0]


def priors_of_opencv(**more):
    sizes = {"min_size": 8.0, "max_size": 18.0, "aspect_ratio": 2.0, "variance": 0.1}
    count = 3 + more.get("flip", 1)
    return opencv("PriorBox", [MAP, PICTURE], (1, 2, 12 * count * 4), **(sizes | more))


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({}, {"clip": 0}),
        ({"clip": True, "flip": False}, {"clip": 1, "flip": 0}),
        ({"steps": [7, 9], "offset": 0.25}, {"clip": 0, "step_w": 7, "step_h": 9, "offset": 0.25}),
    ],
)
def test_prior_box(ours, theirs):
    op = ops.PriorBox(min_sizes=[8], max_sizes=[18], aspect_ratios=[2, 1, 2], **ours)
    expected = priors_of_opencv(**theirs)
    check(op, [MAP, PICTURE], expected)
    turned = op(layout="channels_last", image_size=[50, 30])
    check(turned, [np.moveaxis(MAP, 1, -1), MAP], expected)


def test_prior_box_with_several_sizes_and_variances():
    op = ops.PriorBox(min_sizes=[2, 4], variances=[1, 2, 3, 4])
    boxes = [[0.25, 0.25, 0.75, 0.75], [0, 0, 1, 1]]
    expected = np.reshape([boxes, [[1, 2, 3, 4]] * 2], (1, 2, 8))
    check(op, [noise(1, 1, 1, 1), noise(1, 1, 4, 4)], expected)


@pytest.mark.parametrize(("coding", "code"), [("centre_size", "CENTER_SIZE"), ("corner", "CORNER")])
@pytest.mark.parametrize("shared", [True, False])
@pytest.mark.parametrize(("top_k", "background"), [(-1, 0), (6, 2), (6, -1)])
def test_detection_output(coding, code, shared, top_k, background):
    priors = np.asarray(priors_of_opencv())
    locations = noise(2, 48 * 4 * (1 if shared else 3)) * 0.2
    inputs = [locations, np.abs(noise(2, 48 * 3)), priors]
    common = {"nms_threshold": 0.25, "confidence_threshold": 0.5, "top_k": top_k, "keep_top_k": 12}
    rows = opencv(
        "DetectionOutput",
        inputs,
        (1, 1, 24, 7),
        num_classes=3,
        share_location=int(shared),
        background_label_id=background % 4,  # OpenCV fails on -1, but takes a class too high
        code_type=code,
        **common,
    )[0, 0]
    expected = np.array(sorted(rows[rows[:, 2] > 0], key=lambda row: (row[0], -row[2])))
    assert len(expected) > 10
    op = ops.DetectionOutput(
        classes=3, share_location=shared, background=background, coding=coding, **common
    )
    check(op, inputs, expected)


def test_detection_output_in_units_of_the_prior_or_with_nothing_found():
    priors = np.array([[[0, 0, 2, 4], [9, 9, 9, 9]]], "f4")
    inputs = [np.array([[1, 1, 2, 2]], "f4"), np.array([[0.25, 0.75]], "f4"), priors]
    op = ops.DetectionOutput(coding="corner_size", variance_encoded_in_target=True)
    check(op, inputs, [[0, 1, 0.75, 2, 4, 6, 12]])
    check(op(confidence_threshold=0.75), inputs, np.zeros((0, 7)))


def test_detection_output_tightens_its_threshold_by_eta():
    corners = noise(60, 2) * 0.2
    boxes, scores = np.hstack([corners, corners + 1]), np.abs(noise(60))
    inputs = [np.zeros((1, 240), "f4"), scores[None], np.stack([boxes, boxes]).reshape(1, 2, 240)]
    op = ops.DetectionOutput(classes=1, background=-1, coding="corner", nms_threshold=0.9)
    counts = set()
    for eta in (1, 0.98, 0.7):
        kept = cv2.dnn.NMSBoxes([(x, y, 1, 1) for x, y in corners.tolist()], scores, 0, 0.9, eta)
        check(op(eta=eta), inputs, [[0, 0, scores[i], *boxes[i]] for i in kept])
        counts.add(len(kept))
    assert len(counts) == 3
    with pytest.raises(wb.Error, match="eta must be above 0 and at most 1"):
        wb.Graph().add(op(eta=1.5), *inputs)


def moved(boxes, deltas, last, edge=0):
    size = boxes[..., 2:] - boxes[..., :2] + 1
    centre = boxes[..., :2] + size * (0.5 + deltas[..., :2])
    reach = size * np.exp(np.minimum(deltas[..., 2:], np.log(1000 / 16))) / 2
    return np.concatenate(
        [np.clip(x, 0, last) for x in (centre - reach, centre + reach - edge)], -1
    )


def test_bounding_box_transform():
    deltas = noise(3, 2, 4)
    deltas[2, 0, 2:] = 50
    inputs = [ANCHORS, deltas.reshape(3, 8)]
    op = ops.BoundingBoxTransform(image_size=[400, 30])
    check(op, inputs, moved(ANCHORS[:, None], deltas, [399, 29]).reshape(3, 8))
    op = op(scale=2, apply_scale=True, weights=[2, 3, 4, 5], correct_transform_coords=True)
    expected = 2 * moved(ANCHORS[:, None] / 2, deltas / [2, 3, 4, 5], [199, 14], edge=1)
    check(op, inputs, expected.reshape(3, 8), atol=1e-5)


def test_roi_align():
    """On a plane, the mean of a bin is the value at its centre."""
    plane = np.add.outer(10 * np.arange(8), np.arange(8)).astype("f4")
    inputs = [np.stack([plane, -plane])[:, None], np.float32([[2, 4, 10, 8]]), np.array([1])]
    op = ops.RoiPool(height=2, width=2, scale=0.5, half_pixel=False)
    check(op, inputs, -np.add.outer([25, 35], [2, 4])[None, None])


@pytest.mark.parametrize("layout", ["channels_first", "channels_last"])
@pytest.mark.parametrize(("before", "after"), [(40, 9), (6000, 300)])
def test_generate_proposals(layout, before, after):
    scores, deltas = np.abs(noise(2, 4, 5, 3)), noise(2, 4, 5, 12) / 3
    shifts = np.array([[x, y, x, y] for y in range(4) for x in range(5)]) * 8
    anchors = (shifts[:, None] + ANCHORS).reshape(-1, 4)
    expected = []
    for picture, ranks in enumerate(scores.reshape(2, -1)):
        boxes = moved(anchors, deltas[picture].reshape(-1, 4), [39, 29])
        sized = np.concatenate([boxes[:, :2], boxes[:, 2:] - boxes[:, :2] + 1], 1)
        best = [i for i in np.argsort(-ranks)[:before] if sized[i, 2:].min() >= 6]
        kept = np.array(best)[cv2.dnn.NMSBoxes(sized[best], ranks[best], 0, 0.5)[:after]]
        expected += [[picture, *boxes[i], ranks[i]] for i in kept]
    op = ops.GenerateProposals(
        image_size=[40, 30], image_scale=2, spatial_scale=1 / 8, min_size=3, nms_threshold=0.5
    )
    if layout == "channels_first":
        scores, deltas = np.moveaxis(scores, -1, 1), np.moveaxis(deltas, -1, 1)
    op = op(layout=layout, pre_nms_top_n=before, post_nms_top_n=after)
    check(op, [scores, deltas, ANCHORS], expected, atol=1e-5)


@pytest.mark.parametrize(
    ("op", "inputs", "message"),
    [
        (ops.PriorBox, [MAP, PICTURE], "min_sizes"),
        (ops.PriorBox(min_sizes=[1], aspect_ratios=[0]), [MAP, PICTURE], "must be positive"),
        (ops.DetectionOutput, [noise(1, 8), noise(1, 3), noise(1, 2, 8)], "confidences"),
        (ops.BoundingBoxTransform, [ANCHORS, ANCHORS], "a width and a height"),
        (ops.GenerateProposals(image_size=[9, 9]), [PICTURE, PICTURE, ANCHORS], "deltas"),
    ],
)
def test_misfits_are_refused(op, inputs, message):
    with pytest.raises(wb.Error, match=message):
        wb.Graph().add(op, *inputs)
