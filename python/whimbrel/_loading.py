"""`load` and `read`, which add hf:// addresses to the extension's own."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeGuard, Unpack

from whimbrel import _core

if TYPE_CHECKING:
    from whimbrel._core import _Options, _Source, _Transforms


def _is_address(model: object) -> TypeGuard[str]:
    return isinstance(model, str) and model.startswith("hf://")


def load(
    model: _Source,
    *,
    pre: _Transforms | None = None,
    post: _Transforms | None = None,
    signature: str = "",
    operators: Sequence[_core.Op] = (),
    **options: Unpack[_Options],
) -> _core.Model:
    """Compiles an ONNX, TFLite or .whim model, from a path, from bytes or from Hugging Face.

    >>> load("resnet50.onnx", pre="imagenet", post="softmax | top_k 5", threads=2)
    >>> load("hf://Xenova/all-MiniLM-L6-v2", post="mean_pool | l2_normalize")

    Args:
        model: A path, a file's contents, or "hf://OWNER/NAME[@REVISION][/FILE]".
        pre: Transforms to put before the first input. For a model from Hugging Face the default is
            its repository's tokeniser or preprocessor, and `[]` means none.
        post: Transforms to put after the first output.
        signature: An entry point of a TFLite model.
        operators: Your own operators, which a .whim file names.
        backends: In order of preference, by default ["cpu"].
        threads: By default, as many as the process may use.
        precision: "f32", the default, keeps the model's own.
        shapes: Extents for symbols in the shapes of the inputs.
        constants: Inputs to fix.
        state: For an input, the output of a context's previous run that feeds it.

    The remaining options are those of `Options` in whimbrel/model.h.
    """
    if _is_address(model):
        from whimbrel._hub import Repository

        repository = Repository(model)
        model = repository.fetch_model()
        if pre is None:
            pre = repository.transforms()
    return _core.load(
        model, pre=pre, post=post, signature=signature, operators=operators, **options
    )


def read(model: _Source, *, signature: str = "", operators: Sequence[_core.Op] = ()) -> _core.Graph:
    """Reads a graph, to edit and then `compile`, from whatever `load` takes."""
    if _is_address(model):
        from whimbrel._hub import Repository

        model = Repository(model).fetch_model()
    return _core.read(model, signature=signature, operators=operators)
