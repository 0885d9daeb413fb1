from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any, Literal, final

import numpy as np

__version__: str

class Error(Exception):
    code: Literal["invalid", "unsupported", "io", "limit"]

@final
class Port:
    @property
    def name(self) -> str: ...
    @property
    def shape(self) -> tuple[int | str | None, ...] | None: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    @property
    def type(self) -> str: ...

@final
class Placement:
    @property
    def name(self) -> str: ...
    @property
    def op(self) -> str: ...
    @property
    def backend(self) -> str: ...
    @property
    def kernel(self) -> str: ...

@final
class Timing:
    @property
    def placement(self) -> Placement: ...
    @property
    def types(self) -> str: ...
    @property
    def seconds(self) -> float: ...

@final
class Context:
    def run(self, inputs: Mapping[str, object]) -> dict[str, Any]: ...
    def profile(self, inputs: Mapping[str, object]) -> list[Timing]: ...

@final
class Model:
    @property
    def inputs(self) -> list[Port]: ...
    @property
    def outputs(self) -> list[Port]: ...
    @property
    def metadata(self) -> dict[str, str]: ...
    def placement(self) -> list[Placement]: ...
    def context(self) -> Context: ...
    def run(self, inputs: Mapping[str, object]) -> dict[str, Any]: ...

def load(
    model: str | PathLike[str] | bytes | bytearray | memoryview,
    *,
    backends: Sequence[str] = ("cpu",),
    threads: int = 0,
    precision: str = "f32",
    pre: str | None = None,
) -> Model: ...
