"""The configuration, put through AIPP's documented arithmetic, must give what the chain gives."""

import re

import numpy as np
import pytest
import whimbrel as wb
from small_models import noise

IMAGENET = "to_tensor | normalize 0.485,0.456,0.406 0.229,0.224,0.225"


def config_of(chain):
    executor = wb.Executor(chain)
    text = executor.aipp_config()
    assert text == executor.aipp_config()
    assert re.fullmatch(r"aipp_op \{\n(    \w+ : \S+\n)+\}\n", text)
    config = dict(re.findall(r"(\w+) : (\S+)", text))
    assert list(config) == sorted(config)
    return config


def aipp(config, buffer):
    def three(prefix):
        return np.array([float(config[f"{prefix}{i}"]) for i in range(3)])

    height, width = int(config["src_image_size_h"]), int(config["src_image_size_w"])
    assert buffer.shape == (height * 3 // 2, width) and height % 2 == 0 and width % 16 == 0
    chroma = buffer[height:].reshape(height // 2, width // 2, 2).repeat(2, 0).repeat(2, 1)
    if config["rbuv_swap_switch"] == "true":
        chroma = chroma[..., ::-1]
    yuv = np.dstack([buffer[:height], chroma])
    if config["crop"] == "true":
        top, left = int(config["load_start_pos_h"]), int(config["load_start_pos_w"])
        yuv = yuv[top:, left:][: int(config["crop_size_h"]), : int(config["crop_size_w"])]
    matrix = np.array([three(f"matrix_r{row}c") for row in range(3)])
    pixels = np.floor((yuv - three("input_bias_")) @ matrix.T / 256).clip(0, 255)
    assert all(config[f"mean_chn_{i}"].isdigit() for i in range(3))
    return (pixels - three("mean_chn_") - three("min_chn_")) * three("var_reci_chn_")


@pytest.mark.parametrize("frame", ["nv12 full", "nv12 limited", "nv21 bt709", "nv12 bt709 full"])
@pytest.mark.parametrize("width", [32, 38])
@pytest.mark.parametrize(
    "steps",
    [
        IMAGENET,
        "convert_color bgr | " + IMAGENET,
        "normalize 1,20,30 1,2,3 channels_last | rescale 2 -3 | hwc_to_chw",
        "to_tensor | normalize 0,0.5,0.2 0.5,1,2 | normalize 0.1 0.3",
        "hwc_to_chw",
    ],
)
def test_aipp_gives_the_chains_result(frame, width, steps):
    stride = -(-width // 16) * 16
    buffer = noise(30, stride).clip(16, 235)  # levels that every range has
    chain = f"from_yuv {frame} size=20,{width} | {steps}"
    config = config_of(chain)
    level = np.array([float(config[f"var_reci_chn_{i}"]) for i in range(3)])
    levels_apart = (aipp(config, buffer) - wb.Executor(chain)(buffer).transpose(1, 2, 0)) / level
    # AIPP rounds down where the chain rounds to nearest, and its matrix has eight bits.
    assert np.abs(levels_apart).max() < 2.01
    np.testing.assert_allclose(levels_apart, levels_apart.round(), atol=0.01)


def test_the_imagenet_preset():
    config = config_of("imagenet")
    matrix = [int(config[f"matrix_r{row}c{column}"]) for row in range(3) for column in range(3)]
    assert len(config) == 29 and matrix == [256, 0, 359, 256, -88, -183, 256, 454, 0]
    assert (config["src_image_size_h"], config["src_image_size_w"]) == ("224", "224")
    assert (config["mean_chn_0"], float(config["min_chn_0"])) == ("123", 0.675)
    assert float(config["var_reci_chn_0"]) == pytest.approx(1 / 58.395)


@pytest.mark.parametrize(
    ("chain", "cause"),
    [
        ("decode | resize 256 | to_tensor", "fixed size"),
        ("to_tensor", "fixed size"),
        ("decode | resize 8 8 | horizontal_flip", "HorizontalFlip"),
        ("decode | resize 8 8 | convert_color gray", "ConvertColor"),
        ("decode | resize 8 8 | rescale 1 5", "mean -5"),
        ("decode | resize 8 5000", "4096"),
        ("from_yuv yuyv 8 8", "NV12"),
    ],
)
def test_what_aipp_cannot_do_is_refused(chain, cause):
    with pytest.raises(wb.Error, match=f"AIPP cannot express.*{cause}"):
        wb.Executor(chain).aipp_config()
