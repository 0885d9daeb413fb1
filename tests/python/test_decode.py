import io
import struct
import zlib

import numpy as np
import onnx
import pytest
import whimbrel as wb
from onnx import helper
from PIL import Image, ImageOps
from small_models import encode, model_of, noise, port
from whimbrel import vision

FORMATS = [("JPEG", {}), ("JPEG", {"progressive": True}), ("PNG", {}), ("WEBP", {}), ("BMP", {})]


@pytest.fixture(scope="module")
def decode():
    return wb.Executor([vision.Decode()])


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


def exif_of(orientation, order="<"):
    tiff = struct.pack(f"{order}HIHHHIHHI", 42, 8, 1, 0x112, 3, 1, orientation, 0, 0)
    return b"Exif\0\0" + (b"II" if order == "<" else b"MM") + tiff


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


@pytest.mark.parametrize("progressive", [False, True])
def test_jpeg_codes_of_every_length(decode, progressive):
    random = np.random.default_rng(0)
    for seed in range(120):
        coarse = Image.fromarray(noise(*random.integers(1, 90, 2), 3, seed=seed))
        picture = np.asarray(coarse.resize(tuple(random.integers(1, 150, 2))))
        file = encode(
            (picture >> 7) * 255 if seed % 4 == 0 else picture,
            "JPEG",
            quality=int(random.choice([1, 20, 50, 75, 90, 97, 100])),
            optimize=seed % 2 == 0,
            progressive=progressive,
            subsampling=seed % 3,
            restart_marker_blocks=int(random.choice([0, 0, 1, 5])),
        )
        assert_like_pillow(decode, file)


def test_a_lost_restart_marker_is_an_error(decode):
    file = encode(noise(64, 64, 3), "JPEG", restart_marker_rows=1)
    with pytest.raises(wb.Error, match="premature end"):
        decode(file[: file.rindex(b"\xff\xd0")] + file[file.rindex(b"\xff\xd1") :])


def test_ycck_jpeg(decode):
    cmyk = encode(Image.frombytes("CMYK", (20, 30), noise(20, 30, 4).tobytes()), "JPEG")
    ycck = bytearray(cmyk)
    ycck[cmyk.index(b"Adobe") + 11] = 2
    assert_like_pillow(decode, bytes(ycck))
    assert not np.array_equal(decode(ycck), decode(cmyk))


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize("order", ["<", ">"])
@pytest.mark.parametrize("orientation", range(10))
def test_pictures_come_upright(decode, format, order, orientation):
    file = encode(noise(70, 131, 3), format, exif=exif_of(orientation, order))
    size = (131, 70) if 5 <= orientation <= 8 else (70, 131)
    assert decode(file).shape[:2] == size == tuple(wb.Executor([vision.PictureSize()])(file))
    assert_like_pillow(decode, file)
    np.testing.assert_array_equal(
        wb.Executor([vision.Decode(), vision.Crop(30, 41, 9, 20)])(file), pillow(file)[30:39, 41:61]
    )
    assert wb.Executor([vision.Decode(upright=False)])(file).shape == (70, 131, 3)


def random_geometry(random, height, width):
    top, left = int(random.integers(height)), int(random.integers(width))
    crop = vision.Crop(
        top, left, *map(int, random.integers(1, [height - top + 1, width - left + 1]))
    )
    resize = vision.Resize(
        [int(n) for n in random.integers(6, 70, 2)],
        str(random.choice(["bilinear", "bicubic", "nearest", "area"])),
        str(random.choice(["pillow", "opencv"])),
    )
    middle = vision.CenterCrop(int(random.integers(1, 50)))
    chains = [[crop], [middle], [crop, resize], [resize, middle], [crop, resize, middle]]
    chains += [
        [resize, vision.Crop(3, 2, 3, 4)],
        [vision.ConvertColor("bgr"), resize, vision.Pad(2)],
    ]
    return chains[random.integers(len(chains))]


@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
def test_fusing_changes_no_pixel(decode, mode):
    random = np.random.default_rng(len(mode))
    for seed in range(100):
        size = tuple(random.integers(1, 200, 2))
        file = encode(
            Image.frombytes(mode, size, noise(*size, len(mode), seed=seed).tobytes()),
            "JPEG",
            exif=exif_of(1 + seed % 8),
            subsampling=seed % 3,
            progressive=seed % 5 == 0,
            restart_marker_blocks=seed % 7 if seed % 2 else 0,
        )
        expected = decode(file)
        chain = random_geometry(random, *expected.shape[:2])
        for step in chain:
            expected = wb.Executor([step], device="reference")(expected)
        result = wb.Executor([vision.Decode(), *chain])(file)
        np.testing.assert_array_equal(result, expected, err_msg=f"{seed}: {chain}")


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("side", [20, 45, 90])
def test_scaled_decoding_stays_close_and_in_place(orientation, side):
    smooth = Image.fromarray(noise(9, 12, 3)).resize((301, 203), Image.Resampling.BICUBIC)
    file = encode(smooth, "JPEG", quality=95, exif=exif_of(orientation))
    geometry = [vision.Resize(side), vision.CenterCrop(side - 4)]
    exact, scaled = (wb.Executor([vision.Decode(s), *geometry])(file) for s in (False, True))
    assert 0 < np.abs(exact.astype(int) - scaled).mean() < 60 / side


def test_scaled_decoding_never_enlarges_and_needs_a_resize(decode):
    file = encode(noise(99, 140, 3), "JPEG")
    np.testing.assert_array_equal(wb.Executor([vision.Decode(scaled=True)])(file), decode(file))
    exact, scaled = (
        wb.Executor([vision.Decode(s), vision.Resize(50)])(file) for s in (False, True)
    )
    np.testing.assert_array_equal(scaled, exact)


@pytest.mark.parametrize("mode", ["RGB", "RGBA"])
@pytest.mark.parametrize("lossless", [False, True])
def test_webp(decode, mode, lossless):
    assert_like_pillow(decode, encode(noise(19, 23, len(mode)), "WEBP", lossless=lossless))


def test_an_animation_is_refused(decode):
    more = [Image.fromarray(noise(8, 8, 3, seed=1))]
    with pytest.raises(wb.Error, match="animation"):
        decode(encode(noise(8, 8, 3), "WEBP", save_all=True, append_images=more))


@pytest.mark.parametrize("mode", ["1", "L", "P", "RGB", "RGBA"])
def test_bmp(decode, mode):
    file = encode(Image.fromarray(noise(9, 13, 3 if mode == "P" else 4)).convert(mode), "BMP")
    assert_like_pillow(decode, file)
    assert_like_pillow(decode, file[:22] + struct.pack("<i", -9) + file[26:])  # from the top down


def bmp_of(bits, header=40, colours=0, masks=(), gap=0):
    """Random pixels, 16 by 16. A header of 12 bytes is that of OS/2."""
    random = np.random.default_rng(bits).bytes
    sizes = struct.pack("<IHHHH" if header == 12 else "<IiiHH", header, 16, 16, 1, bits)
    rest = b"" if header == 12 else struct.pack("<6I", 3 if masks else 0, 0, 0, 0, colours, 0)
    before = (sizes + rest + struct.pack(f"<{len(masks)}I", *masks)).ljust(header, b"\0")
    before += random(colours * (3 if header == 12 else 4)) + bytes(gap)
    return b"BM" + struct.pack("<III", 0, 0, 14 + len(before)) + before + random(64 * bits)


@pytest.mark.parametrize(
    "layout",
    [
        {"bits": 1, "header": 12, "colours": 2},
        {"bits": 4, "header": 12, "colours": 16},
        {"bits": 8, "header": 12, "colours": 256},
        {"bits": 8, "colours": 5},
        {"bits": 8, "colours": 256, "gap": 100},
        {"bits": 16},
        {"bits": 16, "masks": [0xF800, 0x7E0, 0x1F]},
        {"bits": 24, "colours": 3},
        {"bits": 24, "header": 64, "gap": 2},
        {"bits": 32},
        {"bits": 32, "header": 52, "masks": [0xFF0000, 0xFF00, 0xFF]},
        {"bits": 32, "header": 124, "masks": [0xFF000000, 0xFF0000, 0xFF00, 0xFF]},
    ],
    ids=str,
)
def test_bmp_as_other_programs_write_it(decode, layout):
    assert_like_pillow(decode, bmp_of(**layout))


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_png_encoding_loses_nothing(channels):
    picture = noise(17, 23, channels)
    file = wb.Executor([vision.EncodePng()])(picture).tobytes()
    np.testing.assert_array_equal(np.atleast_3d(Image.open(io.BytesIO(file))), picture)


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("quality", [30, 95])
def test_jpeg_encoding_is_pillows(channels, quality):
    picture = noise(150, 203, channels)
    file = wb.Executor([vision.EncodeJpeg(quality)])(picture).tobytes()
    expected = pillow(encode(picture.squeeze(), "JPEG", quality=quality))
    np.testing.assert_array_equal(pillow(file), expected)


@pytest.mark.parametrize(
    ("shape", "cause"), [((4, 4, 4), "one channel or three"), ((1, 70000, 3), "65500 pixels")]
)
def test_what_a_jpeg_cannot_hold_is_refused(shape, cause):
    with pytest.raises(wb.Error, match=cause):
        wb.Executor([vision.EncodeJpeg()])(noise(*shape))


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "BMP"])
def test_onnx_image_decoder(format):
    file = encode(noise(9, 13, 3), format)
    rgb = pillow(file)
    grey = np.atleast_3d(Image.fromarray(rgb).convert("L"))
    for pixel_format, expected in {"RGB": rgb, "BGR": rgb[..., ::-1], "Grayscale": grey}.items():
        node = helper.make_node("ImageDecoder", ["x"], ["y"], pixel_format=pixel_format)
        model = onnx.load_from_string(model_of([node], [port("x", "u1", ["n"])], [port("y", "u1")]))
        model.opset_import[0].version = 20
        result = wb.load(model.SerializeToString()).run({"x": file})["y"]
        np.testing.assert_array_equal(result, expected)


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


@pytest.mark.parametrize(("format", "options"), FORMATS)
def test_truncation_is_an_error_and_nothing_is_printed(decode, capfd, format, options):
    file = encode(noise(24, 24, 3), format, **options)
    corner = wb.Executor([vision.Decode(), vision.Crop(0, 0, 2, 2)])
    first = 12 if format == "WEBP" else 4  # with less, it could be any file
    for length in range(first, len(file) - 4):  # PNG's last four bytes are a constant
        for executor in (decode, corner):
            with pytest.raises(wb.Error, match="truncated"):
                executor(file[:length])
    assert capfd.readouterr() == ("", "")


def test_a_jpeg_with_its_middle_missing_is_an_error(decode):
    file = encode(noise(64, 64, 3), "JPEG")
    with pytest.raises(wb.Error, match="premature end"):
        decode(file[:1000] + b"\xff\xd9")


@pytest.mark.parametrize(("format", "options"), FORMATS)
def test_damage_gives_a_picture_or_an_error(decode, capfd, format, options):
    random = np.random.default_rng(0)
    file = np.frombuffer(encode(noise(24, 24, 3), format, **options), "u1")
    refused = 0
    for _ in range(300):
        damaged = file.copy()
        damaged[random.integers(0, random.choice([60, file.size]), 2)] = random.integers(0, 256, 2)
        try:
            assert decode(damaged).shape[2] == 3
        except wb.Error:
            refused += 1
    assert refused > 0 and capfd.readouterr() == ("", "")


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "BMP"])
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
    bmp = encode(noise(8, 8), "BMP")
    scans = jpeg.split(b"\xff\xda")
    whole = scans[1][:7] + b"\0" + scans[1][8:]  # with every bit of its coefficients: it may repeat
    for file in [
        jpeg[:size] + struct.pack(">HH", 60000, 60000) + jpeg[size + 4 :],
        b"\xff\xda".join([scans[0], *[whole] * 200]) + b"\xff\xd9",
        png[:8] + header + png[33:],
        png[:33] + text + png[33:],
        bmp[:18] + struct.pack("<ii", 60000, 60000) + bmp[26:],
    ]:
        with pytest.raises(wb.Error, match="past the limit") as caught:
            decode(file)
        assert caught.value.code == "limit"


def test_the_corpus(decode, corpus):
    files = [
        file
        for name in ("exif", "jpeg", "photos", "webp", "bmp")
        for file in (corpus / "images" / name).iterdir()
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
