"""Chain text, and Hugging Face's files as chains."""

import itertools
import json

import numpy as np
import pytest
import whimbrel as wb
from PIL import Image
from small_models import encode, noise
from tokenizers import Tokenizer, models, pre_tokenizers
from whimbrel import audio, ops, text, vision
from whimbrel import transforms as T

MEAN, STD = [0.4, 0.5, 0.6], [0.2, 0.3, 0.4]
STATISTICS = {"image_mean": MEAN, "image_std": STD}


def described(chain):
    return [repr(op) for op in T.Compose(chain)]


@pytest.fixture
def save(tmp_path):
    def write(config, start="", newline="\n", encoding="utf-8"):
        path = tmp_path / "my model" / "preprocessor_config.json"
        path.parent.mkdir(exist_ok=True)
        path.write_text(start + json.dumps(config, indent=2), encoding, newline=newline)
        return path

    return write


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ("resize 4 5 bicubic", vision.Resize([4, 5], "bicubic")),
        ("resize opencv size=4,5", vision.Resize((4, 5), convention="opencv")),
        ("decode upright=false scaled", vision.Decode(True, False)),
        ("decode|mix_down", [audio.Decode(), audio.MixDown()]),
        ("decode | pad 3", [vision.Decode(), vision.Pad(3)]),
        ("audio.decode |\r\n pad 3", [audio.Decode(), audio.Pad(3)]),
        ("replace 'a|b =' \"\"", text.Replace("a|b =", "")),
        ("cast u8 | transpose 1,0", [T.Cast("u8"), ops.Transpose([1, 0])]),
        ("top_k | l2_normalize", [T.TopK(), T.L2Normalize()]),
    ],
)
def test_chain_text(spec, expected):
    assert described(spec) == described(expected)


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("top_k n=3", 'no attribute "n"; it takes k'),
        ("top_k 3 4", "too many"),
        ("top_k 3 k=4", "twice"),
        ("cast float", "such as f32"),
        ("resize 4 cubic", "one of bilinear, bicubic"),
        ("replace 'a", "not closed"),
        ("imagenet 3", "no arguments"),
        ("missing.json", "missing.json.*No such file"),
    ],
)
def test_wrong_chain_text(spec, cause):
    with pytest.raises(wb.Error, match=cause):
        T.Compose(spec)


@pytest.mark.parametrize(
    ("config", "resized", "crop", "filter"),
    [
        ({"size": 20}, (20, 20), None, 2),
        (
            {"image_processor_type": "ViTImageProcessorFast", "size": {"height": 9, "width": 20}},
            (9, 20),
            None,
            2,
        ),
        (
            {"feature_extractor_type": "CLIPFeatureExtractor", "size": 20, "crop_size": 17},
            (20, 30),
            17,
            3,
        ),
        (
            {"feature_extractor_type": "ConvNextFeatureExtractor", "size": 21, "crop_pct": 0.875},
            (24, 36),
            21,
            3,
        ),
        (
            {
                "image_processor_type": "DetrImageProcessor",
                "size": {"shortest_edge": 30, "longest_edge": 36},
            },
            (24, 36),
            None,
            2,
        ),
    ],
)
def test_a_pictures_configuration(save, config, resized, crop, filter):
    picture = noise(40, 60, 3)
    expected = np.asarray(Image.fromarray(picture).resize(resized[::-1], filter))
    if crop:
        top, left = ((side - crop) // 2 for side in resized)
        expected = expected[top : top + crop, left : left + crop]
    result = wb.Executor(save(config | STATISTICS))(encode(picture, "PNG"))
    np.testing.assert_allclose((result.transpose(1, 2, 0) * STD + MEAN) * 255, expected, atol=1.001)


@pytest.mark.full
def test_transformers_processors(models, save):
    """bench/export_signals.py has stored their answers, as grey levels."""
    cases = json.loads((models / "signals" / "processors.json").read_text())
    arrays = np.load(models / "signals" / "processors.npz")
    assert len(cases) >= 24
    for i, (config, mean, deviation) in enumerate(cases):
        chains = [save(config)] + ["clip"] * (
            config == {"image_processor_type": "CLIPImageProcessor"}
        )
        for chain, name in itertools.product(chains, ["wide", "tall"]):
            result = wb.Executor(chain)(encode(arrays[name], "PNG")).transpose(1, 2, 0)
            levels = (result * deviation + mean) * 255
            np.testing.assert_allclose(
                levels, arrays[f"{name}{i}"], atol=1.001, err_msg=str(config)
            )


@pytest.mark.parametrize(
    ("family", "shape"),
    [("ViT", (224, 224)), ("Blip", (384, 384)), ("CLIP", (224, 224)), ("Detr", (750, 1333))],
)
def test_a_configuration_may_leave_out_all_but_its_class(save, family, shape):
    prepare = wb.Executor(save({"image_processor_type": f"{family}ImageProcessor"}))
    assert prepare(encode(noise(27, 48, 3), "PNG")).shape[1:] == shape


def test_steps_that_a_configuration_switches_off(save):
    off = dict.fromkeys(["do_resize", "do_rescale", "do_normalize"], False)
    result = wb.Executor(save(off | STATISTICS))(encode(noise(4, 6, 3), "PNG"))
    np.testing.assert_array_equal(result, noise(4, 6, 3).transpose(2, 0, 1))


def test_configurations_of_speech_models(save, corpus):
    whisper = {"feature_extractor_type": "WhisperFeatureExtractor", "feature_size": 128}
    clip = (corpus / "audio/arm_sample_44k1_s16_mono.wav").read_bytes()
    assert wb.Executor(save(whisper))(clip).shape == (128, 3000)
    samples = wb.Executor("decode | mix_down | resample 8000")(clip)
    result = wb.Executor(save({"feature_size": 1, "sampling_rate": 8000}))(clip)
    expected = (samples - samples.mean()) / np.sqrt(samples.var() + 1e-7)
    np.testing.assert_allclose(result, expected, atol=1e-4)


@pytest.mark.parametrize("start", ["", "\ufeff"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_configuration_as_editors_save_it(save, start, newline):
    config = {"size": 8} | STATISTICS
    path = save(config, start, newline)
    assert described(path.rename(path.with_suffix(".JSON"))) == described(save(config))


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ([], "JSON object"),
        ({"architectures": []}, "expected a preprocessor_config.json"),
        ({"image_processor_type": "NewImageProcessor"}, '"New" is not known'),
        (STATISTICS | {"size": {"height": 8}}, '"width" is missing'),
        (STATISTICS | {"size": "big"}, '"size" cannot be "big"'),
        (STATISTICS | {"size": 8, "resample": 1}, "filter 1"),
        (STATISTICS | {"size": [8, 1e300]}, '"size" cannot be 1e'),
        (STATISTICS | {"size": 8, "resample": 2**32 + 2}, '"resample" cannot be'),
        ({"image_processor_type": "ConvNextImageProcessor", "size": 8, "crop_pct": 0}, "crop_pct"),
        (STATISTICS | {"size": 8, "do_thumbnail": True}, "do_thumbnail"),
        ({"feature_extractor_type": "WhisperFeatureExtractor", "n_fft": 512}, "n_fft"),
    ],
)
def test_a_configuration_is_followed_or_refused(save, config, cause):
    with pytest.raises(wb.Error, match=f"preprocessor_config.json.*{cause}"):
        wb.Executor(save(config))


@pytest.mark.parametrize(
    "size", ["[" * 200_000 + "]" * 200_000, "[" + "{}," * 1_000_000 + "{}]"], ids=["deep", "long"]
)
def test_a_large_configuration_is_refused_in_passing(save, size):
    path = save(STATISTICS | {"size": "?"})
    path.write_text(path.read_text().replace('"?"', size))
    with pytest.raises(wb.Error, match='"size" cannot be this array'):
        wb.Executor(path)


def test_a_configuration_in_another_encoding_is_refused(save):
    with pytest.raises(wb.Error, match="UTF-8"):
        wb.Executor(save(STATISTICS, encoding="utf-16"))


def test_a_tokenizers_file_is_a_step(tmp_path):
    tokenizer = Tokenizer(models.WordPiece({"[UNK]": 0, "sea": 1, "gull": 2, "##s": 3}))
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    path = tmp_path / "tokenizer.json"
    tokenizer.save(str(path))
    assert wb.Executor(path).row("sea gulls!")["input_ids"].tolist() == [1, 2, 3, 0]
    batch = wb.Executor(f"'{path}' max_length=3 | pad_batch").row(["sea gulls!", "gull"])
    assert batch["input_ids"].tolist() == [[1, 2, 3], [2, 0, 0]]
    assert batch["attention_mask"].tolist() == [[1, 1, 1], [1, 0, 0]]
    assert wb.Executor(f"'{path}' | pad_batch").row("gull")["attention_mask"].tolist() == [[1]]


def test_a_vocabulary_is_a_step(tmp_path):
    path = tmp_path / "my vocab.txt"
    path.write_text("[UNK]\n[CLS]\n[SEP]\nsea\ngull\n")
    rows = wb.Executor(path).batch(["sea gull", "gull"])
    assert [row["input_ids"].tolist() for row in rows] == [[1, 3, 4, 2], [1, 4, 2]]


@pytest.mark.parametrize("step", ["resize", "center_crop", "letterbox", "crop 2 2", "one_hot"])
def test_a_size_has_no_default(step):
    with pytest.raises(wb.Error, match="positive|at least|from 1"):
        wb.Executor(step)
