"""The everyday calls of ONNX Runtime's InferenceSession, over a `Model`."""

from __future__ import annotations

import enum
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

import numpy as np

from whimbrel import _core
from whimbrel._errors import error

if TYPE_CHECKING:
    from whimbrel._core import _Source

_Providers = Sequence[str | tuple[str, Mapping[str, object]]]
_BACKENDS = {"CPUExecutionProvider": "cpu", "OpenCLExecutionProvider": "opencl"}
_ELEMENTS = {"float32": "float", "float64": "double", "object": "string"}


class GraphOptimizationLevel(enum.IntEnum):
    """All but ORT_DISABLE_ALL give every rewrite."""

    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    """Only ORT_SEQUENTIAL is honoured."""

    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


@dataclass(slots=True)
class SessionOptions:
    """ONNX Runtime's own may stand in its place."""

    intra_op_num_threads: int = 0
    graph_optimization_level: int = GraphOptimizationLevel.ORT_ENABLE_ALL
    # Any value of these holds: Whimbrel logs nothing, runs one operator at a time, and always gives
    # the same bits.
    inter_op_num_threads: int = 0
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    use_deterministic_compute: bool = False
    # These must stay as they are.
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    enable_profiling: bool = False
    execution_mode: int = ExecutionMode.ORT_SEQUENTIAL
    execution_order: int = 0
    optimized_model_filepath: str = ""
    use_per_session_threads: bool = True


@dataclass(frozen=True)
class NodeArg:
    """An input or output, with a type such as "tensor(float)"."""

    name: str
    type: str
    shape: list[int | str | None]


@dataclass(frozen=True)
class ModelMetadata:
    """The model's metadata entries."""

    custom_metadata_map: dict[str, str]


def get_available_providers() -> list[str]:
    """The providers whose back ends can start here, the default first."""
    backends = _core.available_backends()
    return [provider for provider, backend in _BACKENDS.items() if backend in backends]


class InferenceSession:
    """Stands in for `onnxruntime.InferenceSession`. An option that it cannot honour is an Error.

    >>> session = whimbrel.InferenceSession("model.onnx")
    >>> (logits,) = session.run(None, {session.get_inputs()[0].name: batch})

    `model` is the `Model` behind it.
    """

    def __init__(
        self,
        path_or_bytes: _Source,
        sess_options: Any = None,
        providers: _Providers | None = None,
        provider_options: Sequence[Mapping[str, object]] | None = None,
        **others: object,
    ) -> None:
        if others:
            raise error("unsupported", f"InferenceSession cannot honour {', '.join(others)}")
        self._source = path_or_bytes
        self._options = _honoured(sess_options or SessionOptions())
        self.set_providers(providers, provider_options)

    def set_providers(
        self,
        providers: _Providers | None = None,
        provider_options: Sequence[Mapping[str, object]] | None = None,
    ) -> None:
        """Compiles the model for these, in order of preference."""
        names = _provider_names(providers or ["CPUExecutionProvider"], provider_options or [])
        backends = [_BACKENDS[name] for name in names]
        is_plain = self._options.graph_optimization_level == GraphOptimizationLevel.ORT_DISABLE_ALL
        self.model = _core.load(
            self._source,
            backends=backends,
            threads=self._options.intra_op_num_threads,
            disabled_passes=_core.pass_names(backends) if is_plain else [],
        )
        self._providers = names
        self._outputs = [port.name for port in self.model.outputs]  # a file may list one twice
        self._dtypes = {
            port.name: port.dtype for port in self.model.inputs if "sequence<" not in port.type
        }

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, object],
        run_options: Any = None,
    ) -> list[Any]:
        """The named outputs, or all of them in the model's order."""
        if run_options is not None and run_options.terminate:
            raise error("unsupported", "InferenceSession cannot honour RunOptions.terminate")
        outputs = self.model.run({name: self._array(name, x) for name, x in input_feed.items()})
        for name in output_names or ():
            if name not in outputs:
                raise error(
                    "invalid", f'there is no output "{name}"; there are {", ".join(outputs)}'
                )
        return [outputs[name] for name in output_names or self._outputs]

    def _array(self, name: str, value: object) -> object:
        is_listed = isinstance(value, list) and name in self._dtypes
        return np.array(value, self._dtypes[name]) if is_listed else value

    def get_inputs(self) -> list[NodeArg]:
        """The model's inputs."""
        return [_describe(port) for port in self.model.inputs]

    def get_outputs(self) -> list[NodeArg]:
        """The model's outputs, with the shapes that Whimbrel infers."""
        return [_describe(port) for port in self.model.outputs]

    def get_overridable_initializers(self) -> list[NodeArg]:
        """There are none: weights are constants."""
        return []

    def get_modelmeta(self) -> ModelMetadata:
        """The model's metadata."""
        return ModelMetadata(self.model.metadata)

    def get_providers(self) -> list[str]:
        """In order of preference."""
        return list(self._providers)

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        """No provider has any."""
        return {name: {} for name in self._providers}

    def get_session_options(self) -> SessionOptions:
        """The options that it was made with."""
        return self._options


def _honoured(given: Any) -> SessionOptions:
    """A copy in our own class, whose enumerations, unlike ONNX Runtime's, are numbers."""
    values: dict[str, Any] = {
        field.name: getattr(given, field.name, field.default) for field in fields(SessionOptions)
    }
    values = {name: getattr(value, "value", value) for name, value in values.items()}
    defaults = SessionOptions()
    for name, value in values.items():
        is_fixed = name.startswith(("enable_", "execution_", "optimized_", "use_per_"))
        if is_fixed and value != getattr(defaults, name):
            raise error(
                "unsupported", f"InferenceSession cannot honour {name}={getattr(given, name)!r}"
            )
    if hasattr(given, "has_providers") and given.has_providers():
        raise error("unsupported", "InferenceSession cannot honour SessionOptions.add_provider")
    return SessionOptions(**values)


def _provider_names(providers: _Providers, options: Sequence[Mapping[str, object]]) -> list[str]:
    """Ends with the CPU, which takes what the others leave, as in ONNX Runtime."""
    pairs = [(one, {}) if isinstance(one, str) else one for one in providers]
    names = [name for name, _ in pairs]
    for name in names:
        if name not in _BACKENDS:
            raise error(
                "unsupported", f"there is no provider {name}; there are {', '.join(_BACKENDS)}"
            )
    for settings in [*options, *(own for _, own in pairs)]:
        if settings:
            raise error(
                "unsupported", f"InferenceSession cannot honour the provider options {settings}"
            )
    return list(dict.fromkeys([*names, "CPUExecutionProvider"]))


def _describe(port: _core.Port) -> NodeArg:
    text = f"tensor({_ELEMENTS.get(port.dtype.name, port.dtype.name)})"
    if "sequence<" in port.type:
        text = f"seq({text})"
    shape = list(port.shape or ()) if text.startswith("tensor") else []
    return NodeArg(port.name, f"optional({text})" if "optional<" in port.type else text, shape)
