"""Inputs for the models: photographs, seeded stand-ins for them, and tokenised text."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from engines import Feed
from models import PICTURE_SIDE, TOKENS_FILE, Model
from numpy.typing import NDArray
from PIL import Image, ImageOps

SAMPLE_COUNT = 8
ENGLISH_TEXT = Path(__file__).parent.parent / "LICENSE"
IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STDDEV = (0.229, 0.224, 0.225)


def normalised(pixels: NDArray[Any]) -> NDArray[np.float32]:
    """Turns [n, h, w, 3] in 0..255 into the [n, 3, h, w] that ImageNet models read."""
    scaled = (pixels / 255 - IMAGENET_MEAN) / IMAGENET_STDDEV
    return np.ascontiguousarray(scaled.transpose(0, 3, 1, 2), dtype=np.float32)


def seeded_pictures(count: int, seed: int) -> NDArray[np.float32]:
    """Noise at every scale, with a photograph's range of colour, contrast and sharpness."""
    random = np.random.default_rng(seed)
    pictures = np.empty((count, PICTURE_SIDE, PICTURE_SIDE, 3))
    for picture in pictures:
        picture[:] = random.normal(115, 30) + random.normal(0, 25, 3)
        contrast, falloff = random.uniform(20, 60), random.uniform(0.05, 0.5)
        for cells in (2, 4, 7, 14, 28, 56, 112, 224):
            noise = random.normal(size=(cells, cells, 1)) + random.normal(0, 0.4, (cells, cells, 3))
            cell = PICTURE_SIDE // cells
            picture += noise.repeat(cell, 0).repeat(cell, 1) * contrast * cells**-falloff
    return normalised(pictures.clip(0, 255))


def photo_folder() -> Path | None:
    corpus = os.environ.get("WHIMBREL_CORPUS")
    return Path(corpus) / "images" / "photos" if corpus else None


def picture_feeds(batch: int) -> list[Feed]:
    if folder := photo_folder():
        files = sorted([*folder.glob("*.jpg"), *folder.glob("*.png")])[:SAMPLE_COUNT]
        if not files:
            raise SystemExit(f"WHIMBREL_CORPUS is set, but {folder} holds no photographs")
        size = (PICTURE_SIDE, PICTURE_SIDE)
        photos = [ImageOps.fit(Image.open(file).convert("RGB"), size) for file in files]
        pictures = normalised(np.array(photos))
    else:
        pictures = seeded_pictures(SAMPLE_COUNT, seed=1)
    return [
        {"input": pictures.take(range(first, first + batch), axis=0, mode="wrap")}
        for first in range(len(pictures))
    ]


def text_feeds(folder: Path, batch: int, tokens: int) -> list[Feed]:
    """Successive passages of one text, each between the tokeniser's start and end marks."""
    text = np.load(folder / TOKENS_FILE)
    passages = np.resize(text[1:-1], (SAMPLE_COUNT, batch, tokens))
    passages[..., 0], passages[..., -1] = text[0], text[-1]
    return [
        {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        for ids in passages
    ]


def sample_for(port: Any, photo: Path) -> NDArray[Any]:
    """A photograph for a picture and seeded numbers otherwise, over the range of the type."""
    shape = [extent if isinstance(extent, int) else 1 for extent in port.shape]
    if len(shape) == 4 and shape[1] == shape[2]:
        picture = Image.open(photo).convert("RGB" if shape[3] == 3 else "L")
        fractions = np.asarray(picture.resize((shape[2], shape[1]))).reshape(shape) / 255
    else:
        fractions = np.random.default_rng(0).random(shape)
    if port.dtype.kind == "f":
        return np.asarray(2 * fractions - 1, port.dtype)
    limits = np.iinfo(port.dtype)
    return np.asarray(limits.min + fractions * (limits.max - limits.min), port.dtype)


def feeds_of(model: Model, folder: Path, batch: int = 1, tokens: int = 128) -> list[Feed]:
    if model.inputs == "stored":
        return [dict(np.load(model.path(folder).with_suffix(".npz")))]
    return text_feeds(folder, batch, tokens) if model.inputs == "text" else picture_feeds(batch)
