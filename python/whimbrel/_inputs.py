"""Turns paths and Pillow images into what an input takes."""

import io
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from whimbrel._errors import error

if TYPE_CHECKING:
    from PIL.Image import Image

Shape = tuple[int | str | None, ...] | None

_MOST_BYTES = 1 << 30
_MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}


def adapt(value: object, dtype: str, shape: Shape, is_sequence: bool) -> object:
    """`dtype` and `shape` describe the input, or each of its items. What is no path and no Pillow
    image stays as it is."""
    if isinstance(value, list):
        return [_adapt_item(item, dtype, shape) for item in value]
    item = _adapt_item(value, dtype, shape)
    is_lone = is_sequence and (item is not value or isinstance(item, str | bytes))
    return [item] if is_lone else item


def _adapt_item(value: object, dtype: str, shape: Shape) -> object:
    takes_files = dtype == "u8" and shape is not None and len(shape) == 1
    if isinstance(value, os.PathLike) or (isinstance(value, str) and takes_files):
        return _read(Path(value), dtype, takes_files)
    pillow = sys.modules.get("PIL.Image")  # whoever has an image has imported it
    if pillow and isinstance(value, pillow.Image):
        return _encoded(value) if takes_files else _pixels(value, dtype, shape)
    return value


def _read(path: Path, dtype: str, takes_files: bool) -> object:
    try:
        if path.suffix == ".npy":
            return np.load(path)
        if not takes_files and dtype != "string":
            raise error("invalid", f'{path} needs transforms, such as pre="imagenet", to decode it')
        with path.open("rb") as file:
            # Reading reserves all that it is asked for. A pipe has no size.
            contents = file.read(min(path.stat().st_size or _MOST_BYTES, _MOST_BYTES) + 1)
        if len(contents) > _MOST_BYTES:
            raise error("limit", f"{path}: the file is past the limit of 1 GiB")
        return contents if takes_files else contents.decode("utf-8-sig")
    except OSError as cause:
        raise error("io", f"{path}: cannot read the file: {cause.strerror}") from cause
    except (ValueError, EOFError) as cause:
        raise error("invalid", f"{path}: {cause}") from cause


def _in_mode(image: "Image", mode: str) -> "Image":
    if image.mode in ("I", "F"):
        raise error(
            "invalid", f"an image of mode {image.mode} has no set white: scale it to 8 bits"
        )
    if image.mode.startswith("I;16"):  # converting would clip it
        image = sys.modules["PIL.Image"].fromarray((np.asarray(image) >> 8).astype(np.uint8))
    return image if image.mode == mode else image.convert(mode)


def _encoded(image: "Image") -> bytes:
    """BMP loses nothing, and costs no more than a copy."""
    file = io.BytesIO()
    _in_mode(image, "RGB").save(file, "BMP")
    return file.getvalue()


def _pixels(image: "Image", dtype: str, shape: Shape) -> object:
    if dtype != "u8":
        return np.asarray(image)
    wanted = shape[-1] if shape and len(shape) > 2 else None
    own = image.mode if image.mode in _MODES.values() else "RGB"
    mode = _MODES.get(wanted, own) if isinstance(wanted, int) else own
    pixels = np.atleast_3d(np.asarray(_in_mode(image, mode)))
    return pixels[None] if shape and len(shape) == 4 else pixels
