"""The corpus's TFLite models, on real pictures and sound where they take such."""

import re

import numpy as np
import pytest
import soundfile
import whimbrel as wb
from PIL import Image
from tflite_helpers import assert_close, litert, pack, random, unpack, whimbrel

PHOTOS = ["dog-human.jpg", "chelsea_cat.png", "coffee.jpg"]
# The range in which each model expects its pixels.
PICTURE_MODELS = {
    "blazeface_full_sparse_f16": (-1, 1),
    "blazeface_short_f16": (-1, 1),
    "deeplabv3_mnv2_dm05_uint8": (-1, 1),
    "mlperf_resnet8_cifar10_f32": (0, 255),
    "mlperf_resnet8_cifar10_int8": (0, 255),
    "mlperf_vww_96_int8": (0, 1),
    "mnist_lstm_f32": (0, 1),
    "mnist_lstm_int8": (0, 1),
    "mobilenet_v1_025_224_f32": (-1, 1),
    "mobilenet_v2_224_int8_ptq": (-1, 1),
    "person_detect_int8": (-1, 1),
    "selfie_segmentation_f16": (0, 1),
}
# How many spectra a run takes, and how many bins of each.
SOUND_MODELS = {
    "dtln_fused_lstm_int8": (1, 257),
    "micro_speech_int8": (49, 40),
    "mlperf_kws_dscnn_dynrange": (49, 10),
    "mlperf_kws_dscnn_int8": (49, 10),
    "okay_nabu_streaming_int8": (3, 40),
}
DETECTOR = "ssd_mobilenet_v1_coco_uint8_postprocess"


def contents_of(corpus, name):
    return (corpus / "tflite" / f"{name}.tflite").read_bytes()


def fitted(real, port):
    real = real.reshape([1, *port.shape[1:]])
    if port.quantization is None:
        return np.float32(real)
    steps = np.round(real / port.quantization.scales[0]) + port.quantization.zero_points[0]
    return np.clip(steps, np.iinfo(port.dtype).min, np.iinfo(port.dtype).max).astype(port.dtype)


def picture_for(port, path, low=-1, high=1):
    height, width, channels = (*port.shape[1:], 1)[:3]
    picture = Image.open(path).convert("RGB" if channels == 3 else "L").resize((width, height))
    return fitted(np.asarray(picture) / 255 * (high - low) + low, port)


def spectra_of(corpus):
    samples, _ = soundfile.read(corpus / "audio" / "speech_16k_s16_mono.wav")
    return np.abs(np.fft.rfft(np.lib.stride_tricks.sliding_window_view(samples, 512)[::160]))


def oracle_form(name, contents):
    """LiteRT refuses the biases of this one, which name an axis that they lack."""
    if name != "person_detect_int8":
        return contents
    file = unpack(contents)
    for tensor in file.subgraphs[0].tensors:
        if len(tensor.shape) == 1 and tensor.quantization:
            tensor.quantization.quantizedDimension = 0
    return pack(file)


def distance(runs, expected):
    """For each output, the mean over all the runs."""
    return np.mean(
        [
            [np.abs(np.float64(got) - result).mean() for got, result in zip(*pair, strict=True)]
            for pair in zip(runs, expected, strict=True)
        ],
        axis=0,
    )


def check_model(name, contents, runs):
    """Floats are close. Integers are within a step on average, or 1.5 times LiteRT's own spread."""
    # Only LiteRT's default path has MediaPipe's operator.
    kernels = "AUTO" if name.startswith("selfie") else "BUILTIN_REF"
    oracles = [litert(oracle_form(name, contents), path) for path in (kernels, "AUTO")]
    expected, default = ([oracle(arrays) for arrays in runs] for oracle in oracles)
    ours = whimbrel(contents)
    results = [ours(arrays) for arrays in runs]
    assert any(not np.array_equal(expected[0][0], later[0]) for later in expected)
    if name.endswith(("f32", "f16")):
        for got, result in zip(sum(results, []), sum(expected, []), strict=True):
            assert np.linalg.norm(got - result) <= 1e-4 * np.linalg.norm(result)
        return
    # A step of a probability is 1/256, and class numbers have no steps.
    step = {"f": 1 / 256, "i": 1, "u": 1}[expected[0][0].dtype.kind]
    step = 0 if expected[0][0].dtype == np.int64 else step
    bound = np.maximum(step, 1.5 * distance(default, expected))
    assert (distance(results, expected) <= bound).all()


def test_every_file_has_a_test(corpus):
    others = {DETECTOR, "arm_kws_dscnn_int16x8", "dtln_1_dynrange"}
    names = {path.stem for path in (corpus / "tflite").glob("*.tflite")}
    assert names == {*PICTURE_MODELS, *SOUND_MODELS, *others}


@pytest.mark.parametrize("name", PICTURE_MODELS)
def test_picture_models(corpus, name):
    contents = contents_of(corpus, name)
    [port] = wb.load(contents).inputs
    paths = [corpus / "images" / "photos" / photo for photo in PHOTOS]
    check_model(
        name, contents, [[picture_for(port, path, *PICTURE_MODELS[name])] for path in paths]
    )


@pytest.mark.parametrize("name", SOUND_MODELS)
def test_sound_models(corpus, name):
    contents, (count, bins) = contents_of(corpus, name), SOUND_MODELS[name]
    [port] = wb.load(contents).inputs
    features = spectra_of(corpus)[:, :bins]
    features = features if name.startswith("dtln") else 8 * np.log1p(10 * features)
    starts = range(0, len(features) - count, min(count, 25))
    check_model(name, contents, [[fitted(features[i : i + count], port)] for i in starts])


def test_a_model_whose_state_the_caller_carries(corpus):
    contents, masks = contents_of(corpus, "dtln_1_dynrange"), []
    for engine in (litert(contents), litert(contents, "AUTO"), whimbrel(contents)):
        state = np.zeros([1, 2, 128, 2], np.float32)
        masks.append([])
        for spectrum in np.float32(spectra_of(corpus)[:200]):
            mask, state = engine([spectrum[None, None], state])
            masks[-1].append([mask])
    expected, default, ours = masks
    assert distance(ours, expected) <= max(1 / 256, 1.5 * distance(default, expected))


def test_a_batch_that_varies(corpus):
    contents = contents_of(corpus, "mlperf_vww_96_int8")
    [port], run = wb.load(contents).inputs, whimbrel(contents)
    pictures = [picture_for(port, corpus / "images" / "photos" / name, 0, 1) for name in PHOTOS]
    singly = np.concatenate([run([picture])[0] for picture in pictures])
    assert_close(run([np.concatenate(pictures)])[0], singly)


@pytest.mark.parametrize("name", [DETECTOR, "okay_nabu_streaming_int8", "blazeface_short_f16"])
def test_a_saved_model_is_the_same(corpus, tmp_path, name):
    path = corpus / "tflite" / f"{name}.tflite"
    model = wb.load(path)
    model.save(tmp_path / "saved.whim")
    saved = wb.load(tmp_path / "saved.whim")
    assert saved.metadata == model.metadata
    assert repr(saved.inputs[0].quantization) == repr(model.inputs[0].quantization)
    runs = whimbrel(path), whimbrel(tmp_path / "saved.whim")
    for seed in range(3):
        arrays = [random(port.dtype, port.shape, seed) for port in model.inputs]
        for got, expected in zip(*(run(arrays) for run in runs), strict=True):
            assert_close(got, expected, tolerance=0)


def test_arms_expected_output(corpus):
    path = corpus / "tflite" / "arm_kws_dscnn_int16x8.tflite"
    [got] = whimbrel(path)([np.load(path.with_suffix(".input.npy"))])
    assert_close(got, np.load(path.with_suffix(".output.npy")))


def test_a_person_is_told_from_none(corpus):
    """The bytes of these pictures are the model's signed integers."""
    run = whimbrel(contents_of(corpus, "person_detect_int8"))
    for name, answer in (("tflm_no_person.bmp", 0), ("tflm_person.bmp", 1)):
        pixels = np.asarray(Image.open(corpus / "images" / "bmp" / name))
        assert run([pixels.view(np.int8)[None, ..., None]])[0].argmax() == answer


def test_the_detector_finds_what_litert_does(corpus):
    contents = contents_of(corpus, DETECTOR)
    model = wb.load(contents)
    assert [port.shape for port in model.outputs] == [(1, 10, 4), (1, 10), (1, 10), (1,)]
    arrays = [picture_for(model.inputs[0], corpus / "images" / "photos" / "dog-human.jpg")]
    boxes, classes, scores, count = whimbrel(contents)(arrays)
    expected = litert(contents)(arrays)
    assert count == expected[3]
    sure = int((expected[2] > 0.6).sum())
    assert sure >= 2
    assert_close(classes[0, :sure], expected[1][0, :sure])
    assert_close(boxes[0, :sure], expected[0][0, :sure], tolerance=0.02)
    assert_close(scores[0, :sure], expected[2][0, :sure], tolerance=0.02)


@pytest.mark.parametrize("name", ["mobilenet_v2_224_int8_ptq", "mobilenet_v1_025_224_f32"])
def test_metadata_is_all_that_the_command_line_needs(cli, corpus, name):
    photos = [corpus / "images" / "photos" / f for f in ("chelsea_cat.png", "coffee.jpg")]
    printed = cli("run", corpus / "tflite" / f"{name}.tflite", *photos, *photos, "--top", 1).stdout
    assert re.findall(r"\d\d\.\d% +(.+)", printed) == ["Egyptian cat", "espresso"] * 2
