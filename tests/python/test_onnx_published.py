"""Other projects' trained models, on the pictures, speech and text that they were made for."""

import wave
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx_helpers import BACKENDS, assert_agrees, assert_close, load, onnx_runtime, photograph

# The picture's mode, its width and height, and the value of white.
PICTURE_MODELS = {
    "cifar10_pytorch": ("RGB", (32, 32), 1),
    "fastestdet": ("RGB", (352, 352), 1),
    "mnist_cntk": ("L", (28, 28), 255),
    "super_resolution": ("L", (224, 224), 1),
    "ultraface_rfb_320": ("RGB", (320, 240), 1),
    "yunet_n_dynamic": ("RGB", (224, 160), 255),
}
HUB_MODELS = [
    "xenova_minilm",
    "piper",
    "distilbert",
    "distilgpt2",
    "vit_base",
    "vit_base_torchscript",
    "dinov2",
    "detr",
    "wav2vec2",
    "whisper_encoder",
    "whisper_decoder",
]


def speech(corpus):
    with wave.open(str(corpus / "audio/speech_16k_s16_mono.wav")) as file:
        return np.frombuffer(file.readframes(32_000), np.int16) / np.float32(2**15)


def assert_streams_alike(path, backend, feeds, state_name, state):
    """Each engine carries its own state, so that errors add up. Gives our first outputs."""

    def stream(run):
        results, carried = [], state
        for feed in feeds:
            result, carried = run(feed | {state_name: carried})
            results.append(result)
        return np.array(results), carried

    model, session = load(path, backend), onnx_runtime(path)
    ours = stream(lambda feed: model.run(feed).values())
    for actual, expected in zip(ours, stream(lambda feed: session.run(None, feed)), strict=True):
        assert_close(actual, expected)
    return ours[0]


@pytest.mark.parametrize("name", PICTURE_MODELS)
def test_pictures(corpus, name):
    path = corpus / "onnx" / f"{name}.onnx"
    assert_agrees(path, {load(path).inputs[0].name: photograph(corpus, *PICTURE_MODELS[name])})


def test_half_precision(corpus):
    """Engines differ in which layers' results they round to 11 bits. So the oracle is the same
    network in f32, from which only the rounding of the output may part us."""
    path = corpus / "onnx/squeezenet_fp16.onnx"
    wide = onnx.load(path)
    for tensor in wide.graph.initializer:
        tensor.CopyFrom(
            numpy_helper.from_array(np.float32(numpy_helper.to_array(tensor)), tensor.name)
        )
    for port in [*wide.graph.input, *wide.graph.output, *wide.graph.value_info]:
        port.type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    picture = np.float16(photograph(corpus, "RGB", (224, 224), 255)[:, ::-1] - 120)
    (expected,) = onnx_runtime(wide).run(None, {"data_0": np.float32(picture)})
    (actual,) = load(path, "cpu").run({"data_0": picture}).values()
    assert actual.argmax() in range(151, 269)  # the dogs
    assert_close(np.float32(actual), expected, relative=2**-11)
    assert_agrees(path, {"data_0": picture}, relative=26 * 2**-11)  # a step for each layer


def test_sentence_splitter(corpus):
    text = np.fromfile(Path(__file__).parents[2] / "LICENSE", np.uint8)[500:]
    feeds = [{"input": text[:200].reshape(1, -1)}, {"input": text[:192].reshape(3, -1)}]
    assert_agrees(corpus / "onnx/nnsplit_bidi_lstm.onnx", *feeds)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("rate", [8_000, 16_000])
def test_voice_detector(corpus, backend, rate):
    samples, chunk = speech(corpus)[:: 16_000 // rate], rate * 32 // 1000
    windows = np.lib.stride_tricks.sliding_window_view(samples, chunk + chunk // 8)[::chunk]
    feeds = [{"input": window[None], "sr": np.array(rate)} for window in windows]
    state = np.zeros((2, 1, 128), np.float32)
    path = corpus / "onnx/silero_vad.onnx"
    assert assert_streams_alike(path, backend, feeds, "state", state).max() > 0.9


@pytest.mark.parametrize("backend", BACKENDS)
def test_noise_suppressor(corpus, backend):
    windows = np.lib.stride_tricks.sliding_window_view(speech(corpus), 512)[8192:12288:128]
    feeds = [{"input_2": np.float32(abs(np.fft.rfft(window)))[None, None]} for window in windows]
    state = np.zeros((1, 2, 128, 2), np.float32)
    assert_streams_alike(corpus / "onnx/dtln_1.onnx", backend, feeds, "input_3", state)


@pytest.mark.full
@pytest.mark.parametrize("name", HUB_MODELS)
def test_hub_models(models, name):
    """Those that bench/export_hub_models.py writes."""
    path = models / "hub" / f"{name}.onnx"
    feed = dict(np.load(path.with_suffix(".npz")))
    # Piper has random operators, whose state only a context holds.
    ours = load(path, "cpu").context().run(feed).values()
    for actual, expected in zip(ours, onnx_runtime(path).run(None, feed), strict=True):
        assert_close(actual, expected)
