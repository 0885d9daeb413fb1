"""The transforms of pictures, beside Pillow and OpenCV."""

import cv2
import numpy as np
import pytest
import whimbrel as wb
from PIL import Image
from small_models import encode, noise
from whimbrel import ops, vision

PILLOW = {
    "nearest": Image.Resampling.NEAREST,
    "bilinear": Image.Resampling.BILINEAR,
    "bicubic": Image.Resampling.BICUBIC,
    "area": Image.Resampling.BOX,
}
OPENCV = {
    "nearest": cv2.INTER_NEAREST,
    "bilinear": cv2.INTER_LINEAR,
    "bicubic": cv2.INTER_CUBIC,
    "area": cv2.INTER_AREA,
}


def apply(picture, *transforms):
    return wb.Executor(transforms)(picture)


def distance(result, expected):
    expected = np.atleast_3d(expected)
    assert result.shape == expected.shape
    return np.abs(result.astype(int) - expected)


def resized(picture, height, width, filter="bilinear", convention="pillow"):
    if convention == "opencv":
        return np.atleast_3d(cv2.resize(picture, (width, height), interpolation=OPENCV[filter]))
    planes = [Image.fromarray(plane) for plane in picture.transpose(2, 0, 1)]
    return np.dstack([plane.resize((width, height), PILLOW[filter]) for plane in planes])


@pytest.mark.parametrize("convention", ["pillow", "opencv"])
@pytest.mark.parametrize("filter", PILLOW)
def test_resize(filter, convention):
    random = np.random.default_rng(1)
    sizes = [np.exp(random.uniform(1.1, 5.7, 4)).astype(int).tolist() for _ in range(150)]
    sizes += [(1, 1, 5, 7), (1, 9000, 3, 1), (4000, 50, 1, 2), (1200, 1600, 256, 341)]
    sizes += [(60, 90, 30, 45), (60, 90, 20, 30), (60, 90, 40, 60), (60, 90, 60, 31)]
    for seed, (*before, height, width) in enumerate(sizes):
        picture = noise(*before, 1 + seed % 4, seed=seed)
        if seed % 3:
            picture = (picture >> 7) * 255  # hard edges
        result = apply(picture, vision.Resize([height, width], filter, convention))
        expected = resized(picture, height, width, filter, convention)
        assert distance(result, expected).max() <= 1, (picture.shape, height, width)


@pytest.mark.parametrize(
    ("before", "after"), [((30, 40), (20, 26)), ((30, 90), (13, 40)), ((90, 30), (40, 13))]
)
def test_resize_caps_the_longer_side(before, after):
    assert apply(noise(*before, 3), vision.Resize(20, max_size=40)).shape[:2] == after


@pytest.mark.parametrize(("anchor", "top"), [("center", 8), ("top_left", 0)])
def test_letterbox(anchor, top):
    picture = noise(41, 70, 3)
    expected = np.full((40, 40, 3), [1, 2, 3])
    expected[top : top + 23] = resized(picture, 23, 40)
    result = apply(picture, vision.Letterbox(40, anchor=anchor, fill=[1, 2, 3]))
    assert distance(result, expected).max() <= 1


def test_crops_and_flips():
    picture = noise(10, 13, 3)
    for transform, expected in [
        (vision.Crop(1, 2, 9, 5), picture[1:, 2:7]),
        (vision.CenterCrop([7, 10]), picture[2:9, 2:12]),
        (vision.CenterCrop([7, 10], round_down=True), picture[1:8, 1:11]),
        (vision.HorizontalFlip(), picture[:, ::-1]),
        (vision.VerticalFlip(), picture[::-1]),
        (vision.HwcToChw(), picture.transpose(2, 0, 1)),
    ]:
        np.testing.assert_array_equal(apply(picture, transform), expected)


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "wrap"])
@pytest.mark.parametrize(
    ("padding", "amounts"),
    [(2, [(2, 2), (2, 2)]), ([1, 3], [(3, 3), (1, 1)]), ([1, 2, 3, 0], [(2, 0), (1, 3)])],
)
def test_pad(mode, padding, amounts):
    picture = noise(6, 7, 3)
    expected = np.pad(picture, [*amounts, (0, 0)], mode)
    np.testing.assert_array_equal(apply(picture, vision.Pad(padding, mode)), expected)


def test_patches():
    picture = noise(9, 7, 3)
    padded = np.pad(picture, [(0, 3), (0, 2), (0, 0)], constant_values=5)
    for remainder, rows, columns in [("pad", 3, 3), ("drop", 2, 2)]:
        expected = [padded[4 * y :, 3 * x :][:4, :3] for y, x in np.ndindex(rows, columns)]
        result = apply(picture, vision.Patches([4, 3], remainder, fill=5))
        np.testing.assert_array_equal(result, expected)
    assert apply(picture, vision.Patches(8, "drop")).shape == (0, 8, 8, 3)


@pytest.mark.parametrize("filter", ["bilinear", "bicubic"])
def test_crop_and_resize_from_one_decode(filter):
    picture = noise(90, 120, 3)
    chain = [vision.Decode(), vision.CropAndResize([20, 24], filter), vision.ToTensor()]
    executor, file = wb.Executor(chain), encode(picture, "PNG")
    boxes = np.array(
        [[10.4, 5.6, 40, 80, 0.9, 1], [-5, -5, 500, 30, 0, 0], [7, 9, 7, 3, 0, 0]], "f4"
    )
    (batch,) = executor.row(file, boxes).values()
    crops = [picture[6:80, 10:40], picture[:30], picture[9:10, 7:8]]
    expected = np.stack([resized(crop, 20, 24, filter) for crop in crops]).transpose(0, 3, 1, 2)
    np.testing.assert_allclose(batch * 255, expected, atol=1.001)
    (empty,) = executor.row(file, boxes[:0]).values()
    assert empty.shape == (0, 3, 20, 24)
    boxes[1, 2] = np.nan
    with pytest.raises(wb.Error, match="box 1 is not finite"):
        executor.row(file, boxes)


def assert_warps_like(result, expected, filter):
    """Where a position is all but a tie, rounding picks the pixel or the side of the border."""
    assert (distance(result, expected) > (filter == "bilinear")).mean() < 0.002


@pytest.mark.parametrize("filter", ["nearest", "bilinear"])
@pytest.mark.parametrize("expand", [False, True])
@pytest.mark.parametrize("degrees", [0, 17, -61.5, 90, 180, 270, 400])
def test_rotate(degrees, expand, filter):
    picture = noise(60, 83, 3)
    expected = Image.fromarray(picture).rotate(degrees, PILLOW[filter], expand, fillcolor=(1, 2, 3))
    result = apply(picture, vision.Rotate(degrees, filter, expand, fill=[1, 2, 3]))
    assert_warps_like(result, expected, filter)


@pytest.mark.parametrize("filter", ["nearest", "bilinear"])
@pytest.mark.parametrize("last_row", [[0, 0, 1], [0.0013, -0.0021, 1]])
def test_warps(last_row, filter):
    picture = noise(60, 83, 3)
    matrix = np.array([[1.13, 0.31, -7.3], [-0.23, 0.91, 12.7], last_row])
    warp = vision.WarpPerspective(matrix.ravel().tolist())
    if last_row[0] == 0:
        warp = vision.WarpAffine(matrix[:2].ravel().tolist())
    warp = warp(size=[70, 101], interpolation=filter, fill=9)

    inverse = np.linalg.inv(matrix)
    coefficients = (inverse / inverse[2, 2]).ravel()[:8].tolist()
    expected = Image.fromarray(picture).transform(
        (101, 70), Image.Transform.PERSPECTIVE, coefficients, PILLOW[filter], fillcolor=(9, 9, 9)
    )
    assert_warps_like(apply(picture, warp), expected, filter)
    expected = cv2.warpPerspective(
        picture, matrix, (101, 70), flags=OPENCV[filter], borderValue=(9, 9, 9)
    )
    assert_warps_like(apply(picture, warp(convention="opencv")), expected, filter)


def test_perspective_from_four_points():
    picture = noise(60, 83, 3)
    start, end = [3, 2, 80, 7, 75, 55, 9, 58], [0, 0, 82, 0, 82, 59, 0, 59]
    matrix = cv2.getPerspectiveTransform(*np.array([start, end], "f4").reshape(2, 4, 2))
    result = apply(picture, vision.Perspective(start, end, convention="opencv"))
    assert distance(result, cv2.warpPerspective(picture, matrix, (83, 60))).max() <= 1


@pytest.mark.parametrize("size", [1, 3, 5, 7, 9, 11, 31])
@pytest.mark.parametrize("shape", [(40, 50, 3), (4, 1, 1)])
def test_gaussian_blur(size, shape):
    picture = noise(*shape)
    result = apply(picture, vision.GaussianBlur(size, convention="opencv"))
    assert distance(result, cv2.GaussianBlur(picture, (size, size), 0)).max() <= 1
    # OpenCV's kernels for bytes have only eight bits, so its floats are the better witness.
    for blur, sigmas in [
        (vision.GaussianBlur([size, 5], [1.5, 0.7]), (1.5, 0.7)),
        (vision.GaussianBlur([size, 5]), (0.15 * size + 0.35, 1.1)),
    ]:
        expected = cv2.GaussianBlur(picture.astype("f4"), (5, size), sigmas[1], sigmaY=sigmas[0])
        assert distance(apply(picture, blur), expected).max() < 0.6


COLORS = {"rgb": 3, "bgr": 3, "rgba": 4, "bgra": 4, "gray": 1}


@pytest.mark.parametrize("source", COLORS)
@pytest.mark.parametrize("target", COLORS)
def test_convert_color(source, target):
    picture = noise(11, 37, COLORS[source])
    expected = picture
    if source != target:
        expected = cv2.cvtColor(picture, getattr(cv2, f"COLOR_{source}2{target}".upper()))
    result = apply(picture, vision.ConvertColor(target, source))
    assert distance(result, expected).max() <= (target == "gray")


def padded_frame(frame, format, height, stride, rows):
    def pad(plane, rows, stride):
        return np.pad(plane, [(0, rows - len(plane)), (0, stride - plane.shape[1])]).ravel()

    if format == "yuyv":
        return pad(frame.reshape(height, -1), height, stride)
    chroma = [pad(frame[height:], rows // 2, stride)]
    if format == "i420":
        planes = frame[height:].reshape(2, height // 2, -1)
        chroma = [pad(plane, rows // 2, stride // 2) for plane in planes]
    return np.concatenate([pad(frame[:height], rows, stride), *chroma])


@pytest.mark.parametrize("format", ["nv12", "nv21", "i420", "yuyv"])
def test_yuv_frames(format):
    frame = noise(36, 150, 2) if format == "yuyv" else noise(54, 150)
    expected = cv2.cvtColor(frame, getattr(cv2, f"COLOR_YUV2RGB_{format.upper()}"))
    picture = apply(frame, vision.FromYuv(format))
    assert distance(picture, expected).max() <= 1

    padded = padded_frame(frame, format, 36, 320, 48)
    convert = vision.FromYuv(format, [36, 150], stride=320, plane_height=48)
    np.testing.assert_array_equal(apply(padded, convert), picture)
    for step in [vision.Resize(11), vision.Crop(3, 5, 33, 145), vision.Resize([9, 149], "bicubic")]:
        np.testing.assert_array_equal(apply(padded, convert, step), apply(picture, step))
    for wrong, change in [(padded[:10000], {}), (padded, {"stride": 0, "plane_height": 0})]:
        with pytest.raises(wb.Error, match=f"takes .* bytes, but found {wrong.size}"):
            apply(wrong, convert(**change))


def test_yuv_ranges_and_matrices():
    ycbcr = noise(1, 64, 3).repeat(2, axis=1)
    frame = np.dstack([ycbcr[..., 0], ycbcr[:, ::2, 1:].reshape(1, -1)])
    expected = Image.frombytes("YCbCr", (128, 1), ycbcr.tobytes()).convert("RGB")
    assert distance(apply(frame, vision.FromYuv("yuyv", range="full")), expected).max() <= 1
    # Red, green and blue in the colour bars of ITU-R BT.709.
    bars = np.array([[63, 102, 63, 240], [173, 42, 173, 26], [32, 240, 32, 118]], "u1")
    result = apply(bars.reshape(3, 2, 2), vision.FromYuv("yuyv", matrix="bt709"))
    assert distance(result[:, :1], 255 * np.eye(3)[:, None]).max() <= 1


@pytest.mark.parametrize("device", ["cpu", "reference"])
def test_levels_become_numbers(device):
    picture = noise(19, 23, 3)
    mean, stddev = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
    normalized = (picture / 255 - mean) / stddev
    normalize = vision.Normalize(mean, stddev)
    for chain, expected in [
        ([vision.ToTensor(), normalize], normalized.transpose(2, 0, 1)),
        ([vision.Rescale(), vision.HwcToChw(), normalize], normalized.transpose(2, 0, 1)),
        ([vision.Rescale(), normalize(channels_last=True)], normalized),
        ([vision.Rescale(2 / 255, -1)], picture / 127.5 - 1),
        ([vision.ToTensor(), ops.Sqrt()], np.sqrt(picture / 255).transpose(2, 0, 1)),
    ]:
        result = wb.Executor(chain, device=device)(picture)
        assert result.dtype == np.float32
        np.testing.assert_allclose(result, expected, atol=1e-6)


def test_a_chain_meets_the_first_convolution_without_a_transposition():
    graph = wb.Graph()
    x = graph.add_input("x", wb.Type("f32", [1, 3, 16, 16]))
    weights = np.random.default_rng(0).standard_normal((8, 3, 16, 16), np.float32)
    graph.add_output("y", graph.add(ops.Conv, x, graph.add_constant(weights)))
    geometry = [vision.Decode(), vision.Resize(20), vision.CenterCrop(16)]
    graph.prepend("x", [*geometry, vision.ToTensor(), vision.Normalize([0.4, 0.5, 0.6], 0.2)])
    model = wb.compile(graph)
    steps = [step.op for step in model.placement() if step.kernel != "view"]
    assert steps[:4] == ["vision.DecodePart", "vision.Reframe", "MapLevels", "Conv"]
    file = {"x": encode(noise(50, 70, 3), "JPEG")}
    expected = wb.compile(graph, backends=["reference"]).run(file)["y"]
    np.testing.assert_allclose(model.run(file)["y"], expected, atol=1e-3)


@pytest.mark.parametrize(
    "name",
    [
        "tflite/mobilenet_v2_224_int8_ptq.tflite",
        "tflite/mlperf_vww_96_int8.tflite",
        "onnx/shufflenet_v2_int8_qoperator.onnx",
    ],
)
def test_a_quantised_model_gets_its_bytes_from_one_table(corpus, name):
    graph = wb.read(corpus / name)
    port = wb.load(corpus / name).inputs[0]
    layout = [vision.HwcToChw()] if port.shape[1] == 3 else []
    graph.prepend(
        port.name, [vision.Decode(), vision.Resize([port.shape[2]] * 2), vision.Rescale(), *layout]
    )
    steps = [step.op for step in wb.compile(graph).placement() if step.kernel != "view"]
    assert steps[:4] == ["vision.DecodePart", "vision.Reframe", "MapLevels", "IntegerConv"]


@pytest.mark.parametrize("dtype", ["u1", "i1"])
@pytest.mark.parametrize("scale", [1 / 255, 0.0071])
def test_a_table_gives_the_references_bytes(dtype, scale):
    graph = wb.Graph()
    x = graph.add(vision.ToTensor, graph.add_input("x", wb.Type("u8", ["h", "w", 3])))
    x = graph.add(ops.Transpose(perm=[1, 2, 0]), x) if dtype == "u1" else x
    zero = graph.add_constant(np.array(np.iinfo(dtype).min, dtype))
    step = graph.add_constant(np.array(scale, "f4"))
    graph.add_output("y", graph.add(ops.Quantize(to=np.dtype(dtype)), x, step, zero))
    model, feed = wb.compile(graph), {"x": noise(40, 50, 3)}
    assert [step.op for step in model.placement()] == ["MapLevels"]
    expected = wb.compile(graph, backends=["reference"]).run(feed)["y"]
    np.testing.assert_array_equal(model.run(feed)["y"], expected)


@pytest.mark.parametrize(
    ("transform", "cause"),
    [
        (vision.Resize([1, 2, 3]), "one or two sizes"),
        (vision.Resize([4, 4], max_size=9), "max_size"),
        (vision.Crop(-1, 0, 2, 2), "crop -1,0,2,2"),
        (vision.Crop(5, 0, 4, 2), "not inside a picture 8 high and 8 wide"),
        (vision.Letterbox(8, fill=300), "0 to 255"),
        (vision.Letterbox(8, fill=[1, 2]), "2 for 3 channels"),
        (vision.Pad([1, 2, 3]), "one, two or four"),
        (vision.Pad(1 << 20), "past the limit"),
        (vision.GaussianBlur(4), "not odd"),
        (vision.GaussianBlur(3, 0), "sigma"),
        (vision.Rotate(float("nan")), "not finite"),
        (vision.Rotate(5, "bicubic"), "nearest or bilinear"),
        (vision.WarpAffine([1, 2, 0, 2, 4, 0]), "no inverse"),
        (vision.WarpAffine([1, 2]), "6 finite numbers"),
        (vision.Perspective([0, 0, 1, 1, 2, 2, 0, 5]), "one line"),
        (vision.ConvertColor("rgb", "rgba"), "4 channels|\\?,4"),
        (vision.FromYuv(), "height\\*3/2"),
        (vision.FromYuv("nv12", [8, 8], stride=4), "stride of 4"),
        (vision.EncodeJpeg(0), "quality"),
    ],
    ids=repr,
)
def test_wrong_parameters_are_refused(transform, cause):
    with pytest.raises(wb.Error, match=cause):
        apply(noise(8, 8, 3), transform)


def test_a_frames_rows_cannot_overflow_its_planes():
    graph = wb.Graph()
    frame = graph.add_input("frame", wb.Type("u8", [1, 2**39]))
    with pytest.raises(wb.Error, match="more than any row takes"):
        graph.add(vision.FromYuv("nv12", [2, 2], plane_height=2**28), frame)
