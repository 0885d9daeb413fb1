"""Serves the built-in operators of one namespace as the attributes of a module."""

from whimbrel._core import Op, operators


class Topic:
    """The operators whose names begin with `prefix` and have no further dot."""

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        named = {
            op.name.removeprefix(prefix): op for op in operators() if op.name.startswith(prefix)
        }
        self._table = {name: op for name, op in named.items() if "." not in name}

    def find(self, name: str) -> Op:
        if name not in self._table:
            raise AttributeError(f"there is no operator {self._prefix + name!r}")
        return self._table[name]

    def names(self) -> list[str]:
        return list(self._table)
