import numpy as np
import pytest
import whimbrel as wb
from PIL import Image
from small_models import DEMO, add, encode, noise, unary

FILTERS = {"bilinear": Image.Resampling.BILINEAR, "bicubic": Image.Resampling.BICUBIC}


def transform(spec, picture):
    model = wb.load(unary("Identity", "u1", ["h", "w", picture.shape[2]]), pre=spec)
    return model.run({"x": picture})["y"]


def assert_resizes_like_pillow(picture, height, width, filter):
    planes = [Image.fromarray(plane) for plane in picture.transpose(2, 0, 1)]
    expected = np.dstack([plane.resize((width, height), FILTERS[filter]) for plane in planes])
    result = transform(f"resize {height} {width} {filter}", picture)
    assert result.shape == expected.shape
    assert np.abs(result.astype(int) - expected).max() <= 1, (picture.shape, height, width)


@pytest.mark.parametrize("filter", FILTERS)
def test_resize_on_random_sizes(filter):
    random = np.random.default_rng(1)
    for seed in range(150):
        sizes = np.exp(random.uniform(1.1, 5.7, 4)).astype(int)
        picture = noise(*sizes[:2], 1 + seed % 4, seed=seed)
        hard_edges = (picture >> 7) * 255
        assert_resizes_like_pillow(hard_edges if seed % 3 else picture, *sizes[2:], filter)


@pytest.mark.parametrize("filter", FILTERS)
@pytest.mark.parametrize(
    "sizes", [(1, 1, 5, 7), (1, 9000, 3, 1), (4000, 50, 1, 2), (1200, 1600, 256, 341)]
)
def test_resize_on_extreme_sizes(filter, sizes):
    assert_resizes_like_pillow(noise(*sizes[:2], 3), *sizes[2:], filter)


@pytest.mark.parametrize("filter", FILTERS)
def test_resize_keeps_flat_colours_and_its_own_size(filter):
    white, picture = np.full((300, 77, 3), 255, "u1"), noise(31, 45, 3)
    assert (transform(f"resize 13 200 {filter}", white) == 255).all()
    np.testing.assert_array_equal(transform(f"resize 31 {filter}", picture), picture)


@pytest.mark.parametrize(("before", "after"), [((375, 500), (256, 341)), ((99, 70), (362, 256))])
def test_resize_sets_the_shorter_side_and_rounds_the_other_down(before, after):
    assert transform("resize 256", noise(*before, 3)).shape == (*after, 3)


def test_a_sliver_is_not_resized_past_the_limit():
    with pytest.raises(wb.Error, match="past the limit"):
        transform("resize 256", noise(1, 60000, 3))


@pytest.mark.parametrize("height", range(1, 13))
def test_center_crop_rounds_and_pads_as_torchvision(height):
    picture = noise(height, 14 - height, 3)
    lacking = np.maximum([5 - height, 6 - (14 - height)], 0)
    padded = np.pad(picture, [*((n // 2, (n + 1) // 2) for n in lacking), (0, 0)])
    top, left = round((padded.shape[0] - 5) / 2), round((padded.shape[1] - 6) / 2)
    expected = padded[top : top + 5, left : left + 6]
    np.testing.assert_array_equal(transform("center_crop 5 6", picture), expected)


@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_the_imagenet_preset(backend):
    model = wb.load(unary("Identity", shape=["n", 3, 224, 224]), pre="imagenet", backends=[backend])
    assert model.inputs[0].dtype == np.uint8 and model.outputs[0].shape == (1, 3, 224, 224)
    mean, stddev = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
    for height, width, longer in [(300, 400, 341), (128, 256, 512), (300, 400, 341)]:
        picture = Image.fromarray(noise(height, width, 3))
        left = round((longer - 224) / 2)
        expected = np.asarray(picture.resize((longer, 256), FILTERS["bilinear"]))
        result = model.run({"x": encode(picture, "PNG")})["y"]
        levels = (result[0].transpose(1, 2, 0) * stddev + mean) * 255
        np.testing.assert_allclose(levels, expected[16:240, left : left + 224], atol=1.001)


def test_a_chain_may_start_from_pixels_of_the_inputs_size():
    model = wb.load(unary("Identity", shape=[1, 1, 4, 5]), pre="to_tensor | normalize 0.5 0.25")
    assert model.inputs[0].shape == (4, 5, 1)
    picture = noise(4, 5, 1)
    result = model.run({"x": picture})["y"]
    np.testing.assert_allclose(result[0, 0], (picture[..., 0] / 255 - 0.5) / 0.25, atol=1e-6)


def test_other_inputs_learn_the_batch_size():
    model = wb.load(add("f4", ["n", 3, 2, 2], ["n", 1, 1, 1]), pre="resize 2 2 | to_tensor")
    assert model.inputs[1].shape == (1, 1, 1, 1)


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("", "empty step"),
        ("decode | blur 3", '"blur 3".*center_crop'),
        ("decode | to_tensor 1", "no arguments"),
        ("decode | resize 2.5", "whole number"),
        ("decode | resize 0", "not positive"),
        ("decode | resize 8 8 | to_tensor", r"give f32\[3,8,8\].*takes f32\[n,3,4,4\]"),
        ("decode | resize 4 | to_tensor", r"give f32\[3,\?,\?\]"),
        ("decode | resize 4 4", r"give u8\[4,4,3\]"),
        ("decode | to_tensor | resize 4 4", "expected a picture"),
        ("decode | resize 4 4 | normalize 0 1", "ToTensor"),
        ("decode | resize 4 4 | to_tensor | normalize 0,0 1", "2 numbers.*3 channels"),
        ("decode | resize 4 4 | to_tensor | normalize 0 0", "standard deviation"),
        ("decode | resize 4 4 | to_tensor | normalize nan 1", "mean"),
    ],
)
def test_a_wrong_chain_is_refused(spec, cause):
    with pytest.raises(wb.Error, match=cause):
        wb.load(unary("Identity", shape=["n", 3, 4, 4]), pre=spec)


def test_the_demo_model_carries_its_own_chain():
    spec = wb.load(DEMO / "shapes.onnx").metadata["whimbrel.preprocess"]
    model = wb.load(DEMO / "shapes.onnx", pre=spec)
    (scores,) = model.run({model.inputs[0].name: (DEMO / "star.jpg").read_bytes()}).values()
    assert (DEMO / "labels.txt").read_text().split()[scores.argmax()] == "star"
