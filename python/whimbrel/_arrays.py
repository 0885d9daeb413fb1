"""The conversions that are not on the quick path, which the extension leaves to NumPy."""

from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from whimbrel._errors import error


def numpy_dtype(name: str) -> np.dtype[Any]:
    """The NumPy type for an element type such as "f32"."""
    if name == "bf16":
        import_module("ml_dtypes")  # which teaches NumPy the name; it is rarely needed
        return np.dtype("bfloat16")
    if name in ("bool", "string"):
        return np.dtype(bool if name == "bool" else object)
    return np.dtype(f"{name[0]}{int(name[1:]) // 8}")


def type_name(dtype: Any) -> str:
    """The element type, such as "f32", for a NumPy type. A string already is one."""
    if isinstance(dtype, str):
        return dtype
    known = np.dtype(dtype)
    special = {"bfloat16": "bf16", "bool": "bool", "object": "string"}
    return special.get(known.name, f"{known.kind}{8 * known.itemsize}")


def require_buffer(array: object) -> None:
    """Refuses what a run could not read and write where it lies."""
    if isinstance(array, np.ndarray) and array.flags.carray and array.dtype.isnative:
        return
    raise error("invalid", "a buffer must be a contiguous, writable NumPy array")


def _from_dlpack(value: Any) -> NDArray[Any]:
    try:
        return np.from_dlpack(value)
    except (BufferError, RuntimeError) as cause:
        raise error("invalid", f"cannot read this {type(value).__name__}: {cause}") from cause


def contiguous(value: object, expected: str) -> NDArray[Any]:
    """The value as a dense, aligned array in the machine's byte order.

    Only a Python number takes the expected type, and only if that does not change its kind.
    """
    if isinstance(value, int | float):
        try:
            return np.asarray(value, np.result_type(value, numpy_dtype(expected)))
        except OverflowError as cause:
            raise error("invalid", f"{expected} cannot hold {value}") from cause
    is_foreign = hasattr(value, "__dlpack__") and not isinstance(value, np.ndarray)
    array = _from_dlpack(value) if is_foreign else np.asarray(value)
    native = array.dtype if array.dtype.isnative else array.dtype.newbyteorder()
    return np.array(array, native, order="C", copy=None if array.flags.aligned else True)
