"""What a run takes besides NumPy arrays."""

import numpy as np
import pytest
import whimbrel as wb
from PIL import Image
from small_models import DEMO, noise, unary

STAR = DEMO / "star.jpg"


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


@pytest.fixture(scope="module")
def classifier():
    return wb.load(DEMO / "shapes.onnx", pre="decode | resize 64 64 | to_tensor")


@pytest.mark.parametrize("dtype", ["f4", "i8", "u1"])
def test_dlpack(dtype):
    x = noise(3, 4).astype(dtype)
    for given in [x, x.T]:
        y = wb.load(unary("Identity", dtype)).run({"x": OnlyDLPack(given)})["y"]
        np.testing.assert_array_equal(y, given, strict=True)


@pytest.mark.parametrize("form", [lambda path: path, str, Image.open])
def test_a_path_or_an_image_gives_what_the_files_bytes_do(classifier, form):
    expected = classifier.run({"image": STAR.read_bytes()})["logits"]
    np.testing.assert_array_equal(classifier.run({"image": form(STAR)})["logits"], expected)
    executor = wb.Executor("imagenet")
    np.testing.assert_array_equal(executor(form(STAR)), executor(STAR.read_bytes()))
    np.testing.assert_array_equal(executor.batch([form(STAR)])[0], executor(STAR.read_bytes()))


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGB", "RGBA", "I;16"])
def test_an_image_of_any_mode_is_decoded_like_its_file(tmp_path, mode):
    image = (
        Image.fromarray(noise(5, 7, 3)).convert(mode)
        if mode != "I;16"
        else Image.fromarray(noise(5, 7).astype("u2") * 257)
    )
    image.save(tmp_path / "image.png")
    decode = wb.Executor("vision.decode")
    np.testing.assert_array_equal(decode(image), decode(tmp_path / "image.png"))


@pytest.mark.parametrize("shape", [(5, 7, 3), (1, 5, 7, 3), (1, 5, 7, 1), (5, 7, 4)])
def test_an_image_fits_an_input_of_pixels(shape):
    image = Image.fromarray(noise(5, 7, 3)).convert("P")
    expected = np.reshape(image.convert({1: "L", 3: "RGB", 4: "RGBA"}[shape[-1]]), shape)
    got = wb.load(unary("Identity", "u1", shape)).run({"x": image})["y"]
    np.testing.assert_array_equal(got, expected)


def test_an_image_needs_no_decoding():
    pixels = noise(5, 7, 3)
    flipped = wb.Executor("horizontal_flip")(Image.fromarray(pixels))
    np.testing.assert_array_equal(flipped, pixels[:, ::-1])


def test_a_batch_of_files_in_every_form():
    batch = "decode | resize 64 64 | to_tensor | transforms.stack"
    model = wb.load(DEMO / "shapes.onnx", pre=batch)
    logits = model.run({"image": [STAR, str(STAR), STAR.read_bytes(), Image.open(STAR)]})["logits"]
    alone = model.run({"image": STAR})["logits"]
    np.testing.assert_allclose(logits, alone.repeat(4, 0), atol=1e-4)


def test_text_and_array_files(tmp_path):
    path = tmp_path / "line.txt"
    path.write_text("\ufeffSea gull")
    text = wb.load(unary("Identity", object))
    assert text.run({"x": path})["y"] == "Sea gull"
    assert text.run({"x": str(path)})["y"] == str(path)
    np.save(tmp_path / "x.npy", np.float32([1, 2]))
    assert wb.load(unary("Neg")).run({"x": tmp_path / "x.npy"})["y"].tolist() == [-1, -2]


def test_a_file_that_cannot_be_used_is_named(classifier, tmp_path):
    with pytest.raises(wb.Error, match="missing.jpg.*No such file") as caught:
        classifier.run({"image": tmp_path / "missing.jpg"})
    assert caught.value.code == "io"
    with pytest.raises(wb.Error, match="star.jpg needs transforms"):
        wb.load(DEMO / "shapes.onnx").run({"image": STAR})


@pytest.mark.parametrize("mode", ["I", "F"])
def test_an_image_without_a_set_white_is_refused(classifier, mode):
    with pytest.raises(wb.Error, match=f"mode {mode}"):
        classifier.run({"image": Image.new(mode, (8, 8), 1000)})


def test_a_number_that_does_not_fit_is_an_error():
    with pytest.raises(wb.Error, match="i8 cannot hold 300"):
        wb.load(unary("Identity", "i1")).run({"x": 300})
