"""Decoding sound files, and refusing wrong ones."""

import io
import struct
import wave

import numpy as np
import pytest
import soundfile
import whimbrel as wb
from whimbrel import audio

STEREO = np.random.default_rng(0).uniform(-0.9, 0.9, (20_000, 2))


def encoded(container="WAV", subtype="PCM_16", samples=STEREO, **options):
    file = io.BytesIO()
    soundfile.write(file, samples, 22050, subtype, format=container, **options)
    return file.getvalue()


def decode(file):
    return wb.Executor(audio.Decode()).row(file)


@pytest.mark.parametrize(
    ("container", "subtype", "options", "step"),
    [
        ("WAV", "PCM_U8", {}, 2**-7),
        ("WAV", "PCM_16", {"endian": "BIG"}, 2**-15),
        ("WAV", "ULAW", {}, 2**-5),
        ("WAV", "FLOAT", {}, 2**-24),
        ("WAVEX", "PCM_24", {}, 2**-22),
        ("RF64", "PCM_32", {}, 2**-24),
        ("FLAC", "PCM_16", {}, 2**-15),
        ("FLAC", "PCM_24", {}, 2**-22),
    ],
)
def test_formats(container, subtype, options, step):
    row = decode(encoded(container, subtype, **options))
    assert row["sample_rate"] == 22050
    assert row["samples"].dtype == np.float32
    np.testing.assert_allclose(row["samples"], STEREO.T, rtol=0, atol=step)


def test_the_exact_scale():
    file = io.BytesIO()
    with wave.open(file, "wb") as writer:
        writer.setparams((1, 2, 8000, 0, "NONE", ""))
        writer.writeframes(struct.pack("<3h", -32768, 16384, 1))
    assert decode(file.getvalue())["samples"].tolist() == [[-1, 0.5, 2**-15]]


def with_flac_length(file, length):
    fields = int.from_bytes(file[18:26], "big") >> 36 << 36 | length
    return file[:18] + fields.to_bytes(8, "big") + file[26:]


def test_files_as_programs_leave_them():
    wav, flac = encoded(), encoded("FLAC")
    assert wav[36:40] == b"data"
    for clean, file in [
        (wav, wav[:4] + b"\xff" * 4 + wav[8:40] + b"\xff" * 4 + wav[44:]),  # written into a pipe
        (wav, wav[:36] + b"note\x03\0\0\0abc\0" + wav[36:] + b"LIST\x04\0\0\0INFO"),
        (flac, with_flac_length(flac, 0)),
        (flac, b"ID3\x04\0\0\0\0\x01\x02" + bytes(130) + flac),
        (flac, flac + b"TAG" + bytes(125)),
    ]:
        np.testing.assert_array_equal(decode(file)["samples"], decode(clean)["samples"])


@pytest.mark.parametrize("container", ["WAV", "RF64", "FLAC"])
def test_a_truncated_file_is_refused(container, capfd):
    file = encoded(container)
    for size in (5, 11, 20, 43, 200, len(file) // 2, len(file) - 1):
        with pytest.raises(wb.Error, match="truncated"):
            decode(file[:size])
    assert capfd.readouterr() == ("", "")


def test_a_damaged_flac_file_is_refused():
    file = bytearray(encoded("FLAC"))
    file[len(file) // 2] ^= 0xFF
    with pytest.raises(wb.Error, match="damaged|truncated"):
        decode(bytes(file))


@pytest.mark.parametrize(
    ("file", "message"),
    [
        (b"", "the file is empty"),
        (b"RIFF\x04\0\0\0WEBPVP8 ", 'begins with "RIFF....WEBP"'),
        (b"ID3\x04\0\0\0\0\0\0\xff\xfb\x90\0", 'begins with "ID3'),
        (encoded("AIFF"), 'begins with "FORM'),
        (encoded(samples=STEREO[:0]), "no samples"),
        (encoded()[:20] + b"\x55" + encoded()[21:], "MP3"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_foreign_file_is_refused(file, message):
    with pytest.raises(wb.Error, match=message):
        decode(file)


def test_limits():
    slow = encoded(samples=np.zeros(40_000))
    slow = slow[:24] + struct.pack("<I", 1) + slow[28:]
    chain = wb.Executor([audio.Decode(), audio.Resample(16000)])
    for file in (with_flac_length(encoded("FLAC"), 2**35), slow):
        with pytest.raises(wb.Error, match="past the limit samples=536870912") as raised:
            chain(file)
        assert raised.value.code == "limit"


def test_recordings(corpus):
    paths = sorted((corpus / "audio").rglob("*.wav"))
    assert paths
    for path in paths:
        expected, rate = soundfile.read(path, dtype="float32", always_2d=True)
        row = decode(path.read_bytes())
        assert row["sample_rate"] == rate
        np.testing.assert_array_equal(row["samples"], expected.T)
