"""Audio features against librosa's, and streams against whole clips."""

import json

import librosa
import numpy as np
import pytest
import whimbrel as wb
from whimbrel import audio

pytestmark = pytest.mark.filterwarnings("ignore:n_fft=.* is too large")


def clip(*shape):
    """A chirp over quiet noise, so that the levels differ widely."""
    time = np.arange(shape[-1]) / 16000
    noise = np.random.default_rng(0).standard_normal(shape)
    return (0.5 * np.sin(2 * np.pi * (200 + 900 * time) * time) + 0.003 * noise).astype("f4")


def noise(*shape):
    return np.random.default_rng(1).standard_normal(shape).astype("f4")


def assert_close(actual, expected, tolerance=1e-4):
    assert actual.shape == expected.shape
    assert actual.dtype == np.float32
    assert np.linalg.norm(actual - expected) <= tolerance * np.linalg.norm(expected)


def first(row):
    return next(iter(row.values()))


def run(transforms, samples, device="cpu", **named):
    return first(wb.Executor(transforms, device).row(samples, **named))


def test_mix_down():
    assert_close(run(audio.MixDown(), noise(3, 100)), noise(3, 100).mean(0), 1e-6)
    assert_close(run(audio.MixDown(), noise(100)), noise(100), 0)
    with pytest.raises(wb.Error, match=r"f32\[channels,n\]"):
        run(audio.MixDown(), noise(160, 2))


RATES = [(44100, 16000), (48000, 16000), (8000, 16000), (16000, 44100), (96000, 8000)]


@pytest.mark.parametrize(("source", "target"), [*RATES, (16000, 16000), (16001, 16000)])
def test_resample(source, target):
    executor = wb.Executor(audio.Resample(target))
    for samples in (noise(2, 9001), noise(4410), noise(1)):
        row = executor.row(samples, sample_rate=source)
        assert row["sample_rate"] == target
        assert_close(row["samples"], librosa.resample(samples, orig_sr=source, target_sr=target))


@pytest.mark.parametrize("device", ["cpu", "reference"])
@pytest.mark.parametrize(
    ("size", "hop", "length", "window", "padding", "power"),
    [
        (2048, 512, 2048, "hann", "zeros", 2),
        (400, 160, 400, "hann", "reflect", 2),
        (512, 160, 401, "hamming", "unpadded", 1),
        (441, 100, 441, "blackman", "reflect", 1.5),
        (1102, 441, 1102, "hann", "zeros", 1),
        (74, 100, 74, "rectangular", "zeros", 2),
    ],
)
def test_spectrogram(device, size, hop, length, window, padding, power):
    for samples in (clip(2, 5003), clip(30 if padding != "unpadded" else size)):
        expected = librosa.stft(
            samples,
            n_fft=size,
            hop_length=hop,
            win_length=length,
            window=window,
            center=padding != "unpadded",
            pad_mode="reflect" if padding == "reflect" else "constant",
        )
        transform = audio.Spectrogram(size, hop, length, window, padding, power)
        assert_close(run(transform, samples, device), abs(expected) ** power)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({}, {}),
        (
            {"bands": 40, "fft_size": 400, "hop": 160, "scale": "htk", "norm": "peak"},
            {"n_mels": 40, "n_fft": 400, "hop_length": 160, "htk": True, "norm": None},
        ),
        ({"low": 300, "high": 3400, "power": 1}, {"fmin": 300, "fmax": 3400, "power": 1}),
    ],
)
def test_mel(ours, theirs):
    expected = librosa.feature.melspectrogram(y=clip(2, 16000), sr=22050, **theirs)
    mel = audio.Mel(sample_rate=22050, **ours)
    assert_close(run(mel, clip(2, 16000)), expected)
    assert_close(run([mel, audio.Decibels()], clip(2, 16000)), librosa.power_to_db(expected))


def test_decibels():
    levels = noise(5, 40) ** 9
    levels[0, 0] = 0
    for transform, expected in [
        (audio.Decibels(0), librosa.power_to_db(levels**2, top_db=None)),
        (audio.Decibels(30, 0), librosa.power_to_db(levels**2, top_db=30, ref=np.max)),
        (audio.Decibels(0, 7, 1e-3), librosa.power_to_db(levels**2, ref=7, amin=1e-3, top_db=None)),
    ]:
        assert_close(run(transform, levels**2), expected)
    expected = librosa.amplitude_to_db(levels, ref=3)
    assert_close(run(audio.Decibels(reference=3, amplitude=True), levels), expected)


def test_mfcc():
    samples = clip(2, 16000)
    assert_close(run(audio.Mfcc(), samples), librosa.feature.mfcc(y=samples, sr=16000))
    expected = librosa.feature.mfcc(
        y=samples[0], sr=16000, n_mfcc=13, n_mels=40, n_fft=512, hop_length=160, win_length=400
    )
    assert_close(run("mfcc 13 40 fft_size=512 hop=160 window_length=400", samples[0]), expected)
    assert_close(run(audio.Cepstrum(7), noise(7, 3)), librosa.feature.mfcc(S=noise(7, 3), n_mfcc=7))


@pytest.mark.parametrize(("order", "width"), [(1, 9), (2, 9), (1, 3), (2, 5)])
@pytest.mark.parametrize(("ends", "mode"), [("fit", "interp"), ("replicate", "nearest")])
def test_deltas(order, width, ends, mode):
    expected = librosa.feature.delta(noise(2, 3, 20), order=order, width=width, mode=mode)
    assert_close(run(audio.Deltas(order, width, ends), noise(2, 3, 20)), expected)


def test_whisper():
    padded = np.pad(clip(20_000), (0, 460_000))
    mel = librosa.feature.melspectrogram(
        y=padded, sr=16000, n_fft=400, hop_length=160, n_mels=80, pad_mode="reflect"
    )
    expected = librosa.power_to_db(mel[:, :-1]) / 40 + 1
    assert_close(run(audio.WhisperLogMel(), clip(20_000)), expected)

    long = np.concatenate([padded * 100, clip(20_000)])
    with pytest.raises(wb.Error, match="500000 samples, but only 480000 fit"):
        run(audio.WhisperLogMel(), long)
    assert_close(run(audio.WhisperLogMel(truncate=True), long), expected + 1)
    assert_close(run("frame 480000 | whisper_log_mel", long), np.stack([expected + 1, expected]))


def test_frames():
    samples = np.arange(1, 8, dtype="f4")
    assert run(audio.Frame(3, 1), samples).tolist() == [[0, 1, 2, 3], [3, 4, 5, 6], [6, 7, 0, 0]]
    assert run(audio.Frame(8, pad_end=False), samples).shape == (0, 8)
    expected = librosa.util.frame(noise(2, 99), frame_length=10, hop_length=4).swapaxes(1, 2)
    assert_close(run(audio.Frame(10, hop=4, pad_end=False), noise(2, 99)), expected, 0)


@pytest.mark.parametrize(
    "chain", ["mel", "mfcc", "whisper_log_mel", "frame sample_rate=16000", "resample 8000 | mel"]
)
def test_another_rate_is_an_error(chain):
    with pytest.raises(wb.Error, match="expected audio at 16000 Hz, but found 8000 Hz"):
        run(chain, clip(4000), sample_rate=8000)


@pytest.mark.parametrize(
    ("transform", "message"),
    [
        (audio.Resample(0), "sample rate must be from 1"),
        (audio.Frame(0), "length must be from 1"),
        (audio.Spectrogram(400, 0), "hop must be from 1"),
        (audio.Spectrogram(2**40), "fft_size must be from 2"),
        (audio.Spectrogram(400, window_length=512), "window_length must be"),
        (audio.Mel(low=9000), "from 9000 to 8000 Hz"),
        (audio.Mfcc(41, 40), "coefficients must be from 1 to 40"),
        (audio.Decibels(floor=0), "floor"),
        (audio.Deltas(width=4), "width must be odd"),
    ],
)
def test_parameters_are_checked_on_construction(transform, message):
    with pytest.raises(wb.Error, match=message):
        wb.Executor(transform)


def streamed(stream, samples, rate, largest, axis):
    chance = np.random.default_rng(largest)
    parts, done = [], 0
    while done < samples.shape[-1]:
        size = chance.integers(largest + 1)
        parts.append(first(stream.row(samples[..., done : done + size], sample_rate=rate)))
        done += size
    return np.concatenate([*parts, first(stream.flush())], axis)


@pytest.mark.parametrize("method", ["soxr_hq", "sinc_hann"])
@pytest.mark.parametrize(("source", "target"), [*RATES, (16000, 16000)])
def test_resampling_streams(source, target, method):
    stream = wb.Executor(audio.Resample(target, method, stream=True)).stream()
    for samples, largest in ((noise(2, 6001), 700), (noise(2, 500), 20), (noise(2, 3), 5)):
        whole = run(audio.Resample(target, method), samples, sample_rate=source)
        assert_close(streamed(stream, samples, source, largest, -1), whole, 1e-6)


@pytest.mark.parametrize(
    "transform",
    [
        audio.Frame(16, 5),
        audio.Frame(16, hop=3, pad_end=False),
        audio.Frame(4, 2, hop=23),
        audio.Spectrogram(32, 8),
        audio.Spectrogram(32, 16, padding="reflect"),
        audio.Spectrogram(15, 4, padding="reflect"),
        audio.Spectrogram(16, 40, padding="reflect"),
        audio.Mel(4, fft_size=64, hop=10, padding="unpadded"),
    ],
    ids=repr,
)
def test_frames_and_spectra_stream(transform):
    stream = wb.Executor(transform(stream=True)).stream()
    axis = -2 if transform.name == "audio.Frame" else -1
    for length in (1, 7, 16, 17, 160, 203):
        whole = run(transform, noise(2, length))
        for largest in (1, 9, 100):
            np.testing.assert_array_equal(
                streamed(stream, noise(2, length), 16000, largest, axis), whole
            )


def test_a_chain_streams():
    chain = "mix_down | resample 16000 {0} | mel 40 {0} | decibels range=0 | cepstrum 13"
    whole = run(chain.format(""), noise(2, 30_000), sample_rate=44100)
    stream = wb.Executor(chain.format("stream")).stream()
    assert_close(streamed(stream, noise(2, 30_000), 44100, 2000, -1), whole, 1e-5)


@pytest.mark.parametrize(
    "chain",
    [
        "mel stream | decibels",
        "mel stream | deltas",
        "resample stream | frame",
        "resample stream | mel",
        "resample stream | mfcc",
        "resample stream | whisper_log_mel",
    ],
)
def test_what_needs_the_whole_clip_cannot_follow_a_stream(chain):
    with pytest.raises(wb.Error, match="needs the whole clip"):
        wb.Executor(chain).stream().row(noise(100), sample_rate=16000)


def test_a_stream_keeps_its_rate_and_channels():
    stream = wb.Executor(audio.Resample(stream=True)).stream()
    stream.row(noise(2, 50), sample_rate=8000)
    with pytest.raises(wb.Error, match="stream is at 8000 Hz, but this chunk at 44100"):
        stream.row(noise(2, 50), sample_rate=44100)
    with pytest.raises(wb.Error, match="stream has 2 channels, but this chunk has 1"):
        stream.row(noise(1, 50), sample_rate=8000)
    assert first(stream.flush()).shape == (2, 100)


@pytest.mark.full
def test_torchaudio_and_transformers(models):
    """bench/export_signals.py has stored their answers."""
    chains = json.loads((models / "signals" / "chains.json").read_text())
    answers = np.load(models / "signals" / "answers.npz")
    assert len(chains) >= 8
    for i, (chain, rate) in enumerate(chains):
        assert_close(run(chain, answers["samples"], sample_rate=rate), answers[f"arr_{i}"])
