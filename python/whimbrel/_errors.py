from typing import Literal

from whimbrel._core import Error


def error(code: Literal["invalid", "unsupported", "io", "limit"], message: str) -> Error:
    made = Error(message)
    made.code = code
    return made
