"""A model travels as its .whim file, and is compiled again for the machine that receives it."""

import tempfile
from pathlib import Path
from typing import Any

from whimbrel._core import Model, load


def reduce(model: Model, options: dict[str, Any] | None) -> tuple[object, ...]:
    if options is None:
        raise TypeError("cannot pickle a model that has an allocator or a debug callback")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.whim")
        model.save(path, packed=False)
        return restore, (path.read_bytes(), options)


def restore(contents: bytes, options: dict[str, Any]) -> Model:
    return load(contents, **options)
