import cv2
import numpy as np
import pytest
import whimbrel as wb
from PIL import Image
from small_models import encode
from whimbrel import ops
from whimbrel import transforms as T

RANDOM = np.random.default_rng(0)
SIZE = np.array([100, 200])


def decode(transform, *row, **named):
    return tuple(wb.Executor(transform).row(*row, **named).values())


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x, axis=-1):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


def in_pixels(x, y, width, height):
    corners = np.stack([x - width / 2, y - height / 2, x + width / 2, y + height / 2], -1)
    return corners.reshape(-1, 4).clip(0, 1) * np.tile(SIZE[::-1], 2)


def assert_detections(actual, boxes, scores):
    np.testing.assert_allclose(actual[0], boxes, atol=1e-3)
    np.testing.assert_allclose(actual[1], scores.max(-1).ravel(), rtol=1e-5)
    np.testing.assert_array_equal(actual[2], scores.argmax(-1).ravel())


@pytest.mark.parametrize(
    ("format", "numbers"),
    [
        ("xyxy", [1, 2, 5, 12]),
        ("yxyx", [2, 1, 12, 5]),
        ("xywh", [3, 7, 4, 10]),
        ("yxhw", [7, 3, 10, 4]),
    ],
)
def test_corners_come_out_clipped_and_in_pixels(format, numbers):
    row = np.float32([[numbers]]), np.float32([[0.9]])
    corners = T.DecodeCorners(format, size=[10, 20])
    assert decode(corners, *row)[0].tolist() == [[1, 2, 5, 10]]
    assert decode(corners, *row, geometry=SIZE)[0].tolist() == [[10, 20, 50, 100]]


def test_background_labels_counts_and_boxes_that_are_not_numbers():
    boxes, logits = np.full((3, 4), 0.5, "f4"), np.float32([[9, 1, 2], [0, 3, 9], [1, 0, 0]])
    _, scores, labels = decode("decode_corners softmax background=0,-1", boxes, logits)
    np.testing.assert_allclose(scores, softmax(logits)[:, 1], rtol=1e-5)
    assert labels.tolist() == [1, 1, 1]
    row = logits[:, 0], np.float32([4, 5, 6]), np.float32([2])
    assert decode(T.DecodeCorners(), boxes, *row)[2].tolist() == [4, 5]
    boxes[0, 1] = np.nan
    assert decode(T.DecodeCorners(), boxes, *row)[2].tolist() == [5]
    logits[1, 1] = np.inf
    assert decode(f"decode_corners softmax background={2**63 - 1}", boxes, logits)[2].tolist() == [
        0
    ]
    with pytest.raises(wb.Error, match="a side of a picture cannot be inf"):
        decode(T.DecodeCorners(), boxes, logits, geometry=np.float32([9, np.inf]))
    with pytest.raises(wb.Error, match="one picture"):
        decode(T.DecodeCorners(), np.stack([boxes] * 2), np.stack([logits] * 2))
    with pytest.raises(wb.Error, match="do not fit"):
        decode(T.DecodeCorners(), boxes, logits[:2])


def test_anchors():
    anchors = RANDOM.uniform(0.1, 0.9, (20, 4))
    offsets, logits = (RANDOM.normal(size=(1, 20, n)).astype("f4") for n in [4, 3])
    (x, y, w, h), (dy, dx, dh, dw) = anchors.T, (offsets[0] / [10, 9, 5, 4]).T
    expected = in_pixels(x + dx * w, y + dy * h, np.exp(dw) * w, np.exp(dh) * h)
    decoder = T.DecodeAnchors([], [10, 9, 5, 4], "sigmoid", "yxhw", True, anchors.ravel().tolist())
    assert_detections(decode(decoder, offsets, logits, SIZE), expected, sigmoid(logits))
    with pytest.raises(wb.Error, match="20 anchors for 19"):
        decode(decoder, offsets[:, 1:], logits[:, 1:])


@pytest.mark.parametrize("style", ["yolov2", "yolov3", "yolov5"])
@pytest.mark.parametrize("as_head", [False, True])
def test_grids(style, as_head):
    grid = RANDOM.normal(size=(2, 8, 3, 4)).astype("f4")
    anchors, (rows, columns) = np.array([[1, 2], [0.5, 0.7]]), np.mgrid[:3, :4]
    x, y, w, h, objectness = grid.transpose(1, 0, 2, 3)[:5]
    if style == "yolov5":
        x, y = (2 * sigmoid(raw) - 0.5 for raw in (x, y))
        w, h = (4 * sigmoid(raw) ** 2 for raw in (w, h))
    else:
        x, y, w, h = sigmoid(x), sigmoid(y), np.exp(w), np.exp(h)
    w, h = (side * anchors[:, i, None, None] for i, side in enumerate([w, h]))
    boxes = in_pixels((columns + x) / 4, (rows + y) / 3, w / 4, h / 3)
    classes = (softmax if style == "yolov2" else sigmoid)(np.moveaxis(grid[:, 5:], 1, -1))
    given = np.moveaxis(grid, 1, -1)[None] if as_head else grid.reshape(1, 16, 3, 4)
    actual = decode(T.DecodeGrid(style, anchors.ravel().tolist()), given, SIZE)
    assert_detections(actual, boxes, classes * sigmoid(objectness)[..., None])


def test_candidates_in_one_tensor():
    rows = RANDOM.random((20, 8), "f4")
    boxes = in_pixels(*rows.T[:4])
    rows[:, :4] *= [64, 32, 64, 32]
    actual = decode("decode_candidates yolov5 32,64", rows[None], SIZE)
    assert_detections(actual, boxes, rows[:, 5:] * rows[:, 4:5])
    actual = decode("decode_candidates yolov8 32,64", rows.T[None], SIZE)
    assert_detections(actual, boxes, rows[:, 4:])
    with pytest.raises(wb.Error, match="too short for a box"):
        decode("decode_candidates yolov5", rows[:, :5])


@pytest.mark.parametrize("across", [False, True])
def test_threshold_and_suppression_agree_with_opencv(across):
    starts, sides = RANDOM.uniform(0, 50, (2, 300, 2)).astype("f4")
    scores, labels = RANDOM.random(300, "f4"), RANDOM.integers(0, 3, 300)
    rivals = np.zeros_like(labels) if across else labels
    kept = cv2.dnn.NMSBoxesBatched(np.hstack([starts, sides]), scores, rivals, 0.3, 0.4)[:40]
    boxes = np.hstack([starts, starts + sides])
    actual = decode([T.Threshold(0.3), T.Nms(0.4, 40, across)], boxes, scores, labels)
    for result, given in zip(actual, [boxes, scores, labels], strict=True):
        np.testing.assert_array_equal(result, given[kept])
    assert decode("threshold 2 | nms", boxes, scores, labels)[0].shape == (0, 4)


def red_finder():
    """A detector that gives the box around what is red in its 64x64 input."""

    def find(x):
        rows, columns = np.nonzero((x[0, 0] > 0.7) & (x[0, 1] < 0.3))
        box = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
        return np.float32([box]) / 64, np.float32([1])

    graph = wb.Graph()
    op = wb.custom_op("find", lambda x: (wb.Type("f32", [1, 4]), wb.Type("f32", [1])), find, 2)
    boxes, scores = graph.add(op, graph.add_input("x", wb.Type("f32", [1, 3, 64, 64])))
    graph.add_output("scores", scores)
    graph.add_output("boxes", boxes)
    return graph


@pytest.mark.parametrize("start", ["decode", "turned", "pixels"])
@pytest.mark.parametrize(
    "steps",
    [
        "resize 64 64",
        "letterbox 64",
        "letterbox 64 top_left",
        "resize 80 | center_crop 64",
        "crop 5 20 90 100 | horizontal_flip | pad 3,9,0,1 | resize 64 64",
        "rotate 90 expand | gaussian_blur | letterbox 64 | vertical_flip",
    ],
)
def test_boxes_are_in_pixels_of_the_upright_original(start, steps):
    picture = np.zeros((100, 150, 3), "u1")
    picture[30:70, 50:80, 0] = 255
    exif = Image.Exif()
    exif[0x0112] = 6
    given = {
        "pixels": picture,
        "decode": encode(picture, "PNG"),
        "turned": encode(np.rot90(picture), "JPEG", exif=exif, quality=98),
    }[start]
    graph = red_finder()
    graph.prepend("x", ("" if start == "pixels" else "decode | ") + steps + " | to_tensor")
    graph.append([], T.DecodeCorners())
    boxes = wb.compile(graph).run({"x": given})["boxes"]
    np.testing.assert_allclose(boxes, [[50, 30, 80, 70]], atol=2.5)


def test_boxes_are_not_guessed_through_an_unknown_step():
    graph = red_finder()
    graph.prepend("x", ["decode | resize 64 64", "slice steps=-1 | to_tensor", ops.Abs()])
    graph.append([], T.DecodeCorners())
    with pytest.raises(wb.Error, match="cannot be traced back through transforms.Slice"):
        wb.compile(graph).run({"x": encode(np.full((9, 9, 3), [255, 0, 0], "u1"), "PNG")})
