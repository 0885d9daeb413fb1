"""TFLite_Detection_PostProcess, against LiteRT."""

import numpy as np
import pytest
from flatbuffers import flexbuffers
from tflite_helpers import (
    BACKENDS,
    Net,
    assert_close,
    litert,
    pack,
    random,
    refusal,
    unpack,
    whimbrel,
)

BOXES, CLASSES = 300, 5


def detector(dtype="float32", columns=CLASSES + 1, offsets=4, **changes):
    chosen = {
        "num_classes": CLASSES,
        "max_detections": 20,
        "max_classes_per_detection": 1,
        "nms_score_threshold": 0.5,
        "nms_iou_threshold": 0.3,
        **{"y_scale": 10.0, "x_scale": 8.0, "h_scale": 5.0, "w_scale": 4.0},
    } | changes
    anchors = random("uint8", [BOXES, 4], 3) // 2 + 30
    net, quantized = Net(), dtype == "uint8"
    inputs = [
        net.input(dtype, [1, BOXES, offsets], *((0.02, 120) if quantized else ())),
        net.input(dtype, [1, BOXES, columns], *((1 / 256, 2) if quantized else ())),
        net.constant(anchors, 1 / 200) if quantized else net.constant(np.float32(anchors / 200)),
    ]
    outputs = [net.tensor() for _ in range(4)]
    net.op("TFLite_Detection_PostProcess", inputs, outputs, flexbuffers.Dumps(chosen))
    arrays = [random(dtype, [1, BOXES, width], width) for width in (offsets, columns)]
    return net.model(*outputs), arrays


def compare(model, arrays, rows_each=1):
    """LiteRT leaves the rows after the last detection as they were. Gives the count."""
    *expected, count = litert(model)(arrays)
    rows = int(count[0]) * rows_each
    for backend in BACKENDS:
        *results, counted = whimbrel(model, backend)(arrays)
        assert_close(counted, count)
        for got, result in zip(results, expected, strict=True):
            assert got.shape == result.shape
            assert_close(got[:, :rows], result[:, :rows])
            assert not got[:, rows:].any()
    return count[0]


@pytest.mark.parametrize("dtype", ["float32", "uint8"])
@pytest.mark.parametrize("regular", [False, True])
@pytest.mark.parametrize(("columns", "offsets"), [(CLASSES, 4), (CLASSES + 1, 6)])
def test_detections(dtype, regular, columns, offsets):
    assert compare(*detector(dtype, columns, offsets, use_regular_nms=regular)) == 20


@pytest.mark.parametrize("regular", [False, True])
def test_few_boxes_or_none_pass_the_threshold(regular):
    assert 0 < compare(*detector(use_regular_nms=regular, nms_score_threshold=2.6)) < 20
    assert compare(*detector(use_regular_nms=regular, nms_score_threshold=9.0)) == 0


def test_a_limit_for_each_class():
    assert compare(*detector(use_regular_nms=True, detections_per_class=2)) == 2 * CLASSES
    assert compare(*detector(use_regular_nms=False, detections_per_class=0)) == 20


def test_several_classes_for_each_box():
    assert compare(*detector(max_classes_per_detection=3), rows_each=3) == 20


def test_options_after_the_flatbuffer():
    model, arrays = detector()
    file, offset = unpack(model), 2 * len(model)
    [op] = file.subgraphs[0].operators
    stored, op.customOptions = bytes(op.customOptions), None
    op.largeCustomOptionsOffset, op.largeCustomOptionsSize = offset, len(stored)
    model = pack(file).ljust(offset, b"\0") + stored
    assert compare(model, arrays) == 20
    assert f"it needs {len(stored)} bytes" in str(refusal(model[:-1]))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"num_classes": 2}, "do not fit 300 boxes and 2 classes"),
        ({"nms_iou_threshold": 0.0}, "an overlap above 0"),
        ({"max_detections": -1}, "but found -1"),
        ({"max_detections": 1e30}, '"max_detections" is out of range'),
        ({"use_regular_nms": float("nan")}, '"use_regular_nms" is out of range'),
        ({"y_scale": None}, '"y_scale" is missing'),
    ],
)
def test_bad_options_are_named(changes, cause):
    assert cause in str(refusal(detector(**changes)[0]))
