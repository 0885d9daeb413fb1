from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from whimbrel._core import Type


@dataclass(frozen=True)
class Unmapped:
    """An accessor that declines the data. Its function is given the buffer's type instead, so
    nothing is mapped or copied."""

    function: Callable[[Type], bool | None]
    needs_data: ClassVar[bool] = False

    def __call__(self, held: Type) -> bool | None:
        return self.function(held)
