"""Every built-in operator, with its default attributes. Calling one gives a copy with others.

>>> ops.Conv(strides=[2, 2], layout="channels_last")
"""

from whimbrel._core import Op, operators

_TABLE = {op.name: op for op in operators()}


def __getattr__(name: str) -> Op:
    if name not in _TABLE:
        raise AttributeError(f"there is no operator {name!r}")
    return _TABLE[name]


def __dir__() -> list[str]:
    return list(_TABLE)
