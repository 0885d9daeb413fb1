import io
import struct
import zlib

import numpy as np
import pytest
import whimbrel as wb
from PIL import Image, ImageOps
from small_models import encode, noise, unary


@pytest.fixture(scope="module")
def decode():
    model = wb.load(unary("Identity", "u1", ["h", "w", 3]), pre="decode")
    return lambda file: model.run({"x": file})["y"]


def pillow(file):
    picture = ImageOps.exif_transpose(Image.open(io.BytesIO(file)))
    if picture.mode == "I;16":  # which Pillow would clip
        picture = Image.fromarray((np.asarray(picture) >> 8).astype("u1"))
    picture.info.pop("transparency", None)
    return np.asarray(picture.convert("RGB"))


def assert_like_pillow(decode, file, levels=0):
    ours, theirs = decode(file), pillow(file)
    assert ours.shape == theirs.shape
    assert np.abs(ours.astype(int) - theirs).max() <= levels


def png_chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize("subsampling", [0, 1, 2])
@pytest.mark.parametrize("size", [(1, 1), (37, 53)])
def test_jpeg(decode, mode, progressive, subsampling, size):
    picture = Image.frombytes(mode, size, noise(*size, len(mode)).tobytes())
    file = encode(picture, "JPEG", progressive=progressive, subsampling=subsampling)
    assert_like_pillow(decode, file)


def test_ycck_jpeg(decode):
    cmyk = encode(Image.frombytes("CMYK", (20, 30), noise(20, 30, 4).tobytes()), "JPEG")
    ycck = bytearray(cmyk)
    ycck[cmyk.index(b"Adobe") + 11] = 2
    assert_like_pillow(decode, bytes(ycck))
    assert not np.array_equal(decode(ycck), decode(cmyk))


@pytest.mark.parametrize("format", ["JPEG", "PNG"])
@pytest.mark.parametrize("order", ["<", ">"])
@pytest.mark.parametrize("orientation", range(10))
def test_pictures_come_upright(decode, format, order, orientation):
    tiff = struct.pack(f"{order}HIHHHIHHI", 42, 8, 1, 0x112, 3, 1, orientation, 0, 0)
    exif = b"Exif\0\0" + (b"II" if order == "<" else b"MM") + tiff
    file = encode(noise(70, 131, 3), format, exif=exif)
    assert decode(file).shape[0] == (131 if 5 <= orientation <= 8 else 70)
    assert_like_pillow(decode, file)


@pytest.mark.parametrize("mode", ["1", "L", "LA", "RGB", "RGBA"])
def test_png(decode, mode):
    assert_like_pillow(decode, encode(Image.fromarray(noise(9, 13, 4)).convert(mode), "PNG"))


@pytest.mark.parametrize("bits", [1, 2, 4, 8])
def test_a_transparent_palette_keeps_its_colours(decode, bits):
    palette, indices = noise(1 << bits, 3), noise(5, 7) >> (8 - bits)
    picture = Image.frombytes("P", (7, 5), indices.tobytes())
    picture.putpalette(palette.tobytes())
    file = encode(picture, "PNG", bits=bits, transparency=0)
    np.testing.assert_array_equal(decode(file), palette[indices])


def test_sixteen_bits_are_scaled(decode):
    file = encode(np.array([[0, 257, 32896, 65535]], "u2"), "PNG")
    assert decode(file)[0].T.tolist() == [[0, 1, 128, 255]] * 3


@pytest.mark.parametrize(
    ("format", "options"), [("JPEG", {}), ("JPEG", {"progressive": True}), ("PNG", {})]
)
def test_truncation_is_an_error_and_nothing_is_printed(decode, capfd, format, options):
    file = encode(noise(24, 24, 3), format, **options)
    for length in range(4, len(file) - 4):  # PNG's last four bytes are a constant
        with pytest.raises(wb.Error, match="truncated"):
            decode(file[:length])
    assert capfd.readouterr() == ("", "")


def test_a_jpeg_with_its_middle_missing_is_an_error(decode):
    file = encode(noise(64, 64, 3), "JPEG")
    with pytest.raises(wb.Error, match="premature end"):
        decode(file[:1000] + b"\xff\xd9")


@pytest.mark.parametrize("format", ["JPEG", "PNG"])
def test_bytes_after_the_end_are_ignored(decode, format):
    assert_like_pillow(decode, encode(noise(8, 8, 3), format) + b"a phone's video")


@pytest.mark.parametrize(("file", "cause"), [(b"", "empty"), (b"GIF89a\1\0", "GIF89a")])
def test_foreign_files_are_refused(decode, file, cause):
    with pytest.raises(wb.Error, match=f"JPEG, PNG, WebP or BMP.*{cause}"):
        decode(file)


def test_files_past_a_limit_are_refused(decode):
    jpeg = encode(noise(8, 8), "JPEG", progressive=True)
    size = jpeg.index(b"\xff\xc2") + 5
    png = encode(noise(8, 8), "PNG")
    header = png_chunk(b"IHDR", struct.pack(">II", 60000, 60000) + png[24:29])
    text = png_chunk(b"zTXt", b"key\0\0" + zlib.compress(b"a" * (70 << 20), 1))
    scans = jpeg.split(b"\xff\xda")
    whole = scans[1][:7] + b"\0" + scans[1][8:]  # with every bit of its coefficients: it may repeat
    for file in [
        jpeg[:size] + struct.pack(">HH", 60000, 60000) + jpeg[size + 4 :],
        b"\xff\xda".join([scans[0], *[whole] * 200]) + b"\xff\xd9",
        png[:8] + header + png[33:],
        png[:33] + text + png[33:],
    ]:
        with pytest.raises(wb.Error, match="past the limit") as caught:
            decode(file)
        assert caught.value.code == "limit"


def test_the_corpus(decode, corpus):
    files = [
        file for name in ("exif", "jpeg", "photos") for file in (corpus / "images" / name).iterdir()
    ]
    assert len(files) >= 20
    for file in files:
        assert_like_pillow(decode, file.read_bytes())


def test_pngsuite(decode, corpus):
    files = list((corpus / "images" / "pngsuite").glob("*.png"))
    assert len(files) >= 150
    for file in files:
        if file.name.startswith("x"):  # damaged on purpose
            with pytest.raises(wb.Error):
                decode(file.read_bytes())
        else:
            assert_like_pillow(decode, file.read_bytes())
