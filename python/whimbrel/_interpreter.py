"""The everyday calls of LiteRT's Interpreter, over a `Model` and one of its contexts."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from whimbrel import _core
from whimbrel._errors import error

_Details = dict[str, Any]


class _Entry:
    """One entry point of a model. Its inputs and outputs are known by their positions."""

    def __init__(self, contents: bytes, signature: _core.Signature, threads: int) -> None:
        self.signature = signature
        self._contents, self._threads = contents, threads
        self.shapes = [tuple(tensor.shape) for tensor in signature.inputs]
        self._use(_core.load(contents, signature=signature.key, threads=threads))
        self.declared = self.model.inputs

    def _use(self, model: _core.Model) -> None:
        self.model, self.context = model, model.context()
        self.ports = model.inputs
        self.names = [port.name for port in self.ports]

    def fit(self) -> None:
        """Compiles the model again if it has fixed extents other than those in `shapes`."""
        if all(map(_admits, self.ports, self.shapes)):
            return
        graph = _core.read(self._contents, signature=self.signature.key)
        for port, shape in zip(self.declared, self.shapes, strict=True):
            if not _admits(port, shape):
                next(x for x in graph.inputs if x.name == port.name).type = _core.Type(
                    port.dtype, shape
                )
        self._use(_core.compile(graph, threads=self._threads))

    def run(self, arrays: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
        return list(self.context.run(dict(zip(self.names, arrays, strict=True))).values())

    def input_details(self) -> list[_Details]:
        return list(map(_details, self.signature.inputs, self.declared, self.shapes))

    def output_shapes(self) -> list[Sequence[int]]:
        """As far as the inputs' shapes settle them. The rest is as the file says."""
        sizes = {
            symbol: size
            for port, shape in zip(self.ports, self.shapes, strict=True)
            for symbol, size in zip(port.shape or (), shape, strict=False)
            if isinstance(symbol, str)
        }
        shapes: list[Sequence[int]] = []
        for port, tensor in zip(self.model.outputs, self.signature.outputs, strict=True):
            known = [sizes.get(x) if isinstance(x, str) else x for x in port.shape or tensor.shape]
            numbers = [size for size in known if size is not None]
            shapes.append(numbers if numbers == known else tensor.shape)
        return shapes

    def output_details(self, shapes: Sequence[Sequence[int]]) -> list[_Details]:
        return list(map(_details, self.signature.outputs, self.model.outputs, shapes))


class SignatureRunner:
    """Calls one signature with arrays by name, and gives its outputs by name."""

    def __init__(self, entry: _Entry) -> None:
        self._entry = entry

    def __call__(self, **inputs: ArrayLike) -> dict[str, NDArray[Any]]:
        entry = self._entry
        if set(inputs) != set(entry.names):
            raise error("invalid", f"expected the inputs {entry.names}, but found {list(inputs)}")
        arrays = [np.asarray(inputs[name]) for name in entry.names]
        entry.shapes = [array.shape for array in arrays]
        entry.fit()
        return {x.alias: y for x, y in zip(entry.signature.outputs, entry.run(arrays), strict=True)}

    def get_input_details(self) -> dict[str, _Details]:
        """By their names in the signature."""
        return dict(zip(self._entry.names, self._entry.input_details(), strict=True))

    def get_output_details(self) -> dict[str, _Details]:
        """By their names in the signature."""
        entry = self._entry
        names = [tensor.alias for tensor in entry.signature.outputs]
        return dict(zip(names, entry.output_details(entry.output_shapes()), strict=True))


class Interpreter:
    """Stands in for `ai_edge_litert.interpreter.Interpreter` and `tf.lite.Interpreter`. An option
    that it cannot honour is an Error. Only inputs and outputs can be read and written.

    >>> interpreter = whimbrel.Interpreter("model.tflite")
    >>> interpreter.allocate_tensors()
    >>> interpreter.set_tensor(interpreter.get_input_details()[0]["index"], batch)
    >>> interpreter.invoke()
    >>> scores = interpreter.get_tensor(interpreter.get_output_details()[0]["index"])
    """

    def __init__(
        self,
        model_path: str | os.PathLike[str] | None = None,
        model_content: bytes | None = None,
        experimental_delegates: Sequence[object] | None = None,
        num_threads: int | None = None,
        **others: Any,
    ) -> None:
        for name, value in {"experimental_delegates": experimental_delegates, **others}.items():
            if getattr(value, "value", value) or not name.startswith("experimental_"):
                raise error("unsupported", f"Interpreter cannot honour {name}={value!r}")
        self._contents = _contents_of(model_path, model_content)
        self._threads = 0 if num_threads in (None, -1) else num_threads or 1
        main, *named = _core.read_signatures(self._contents)
        self._signatures = {signature.key: signature for signature in named}
        self._entries: dict[str, _Entry] = {}
        self._main = _Entry(self._contents, main, self._threads)
        self._inputs = {tensor.index: i for i, tensor in enumerate(main.inputs)}
        self._outputs = [tensor.index for tensor in main.outputs]
        self._fed: list[NDArray[Any]] | None = None
        self._results: list[NDArray[Any]] = []

    @property
    def model(self) -> _core.Model:
        """The `Model` that `invoke` runs."""
        return self._main.model

    def allocate_tensors(self) -> None:
        """Needed before the first run, and after `resize_tensor_input`."""
        if self._fed is not None:
            return
        main = self._main
        main.fit()
        self._fed = list(map(_zeros, main.shapes, main.ports))
        self._results = list(map(_zeros, main.output_shapes(), main.model.outputs))

    def resize_tensor_input(
        self, input_index: int, tensor_size: Sequence[int], strict: bool = False
    ) -> None:
        """With `strict`, only the extents that the file marks as varying may change."""
        position, shape = self._input_at(input_index), tuple(map(int, tensor_size))
        port = self._main.declared[position]
        if min(shape, default=0) < 0 or (strict and not _admits(port, shape)):
            raise error("invalid", f"cannot resize {port} to {list(shape)}")
        if shape != self._main.shapes[position]:
            self._main.shapes[position] = shape
            self._fed, self._results = None, []

    def get_input_details(self) -> list[_Details]:
        """Each has a name, index, shape, shape_signature, dtype and quantization."""
        return self._main.input_details()

    def get_output_details(self) -> list[_Details]:
        """Like `get_input_details`."""
        shapes = [result.shape for result in self._results]
        return self._main.output_details(shapes or self._main.output_shapes())

    def set_tensor(self, tensor_index: int, value: ArrayLike) -> None:
        """Copies an array of the input's own type and shape into it."""
        position, array = self._input_at(tensor_index), np.asarray(value)
        held = self._allocated()[position]
        is_text = held.dtype == object and array.dtype.kind in "SU"
        if array.shape != held.shape or not (array.dtype == held.dtype or is_text):
            raise error(
                "invalid",
                f'input "{self._main.names[position]}" must be {held.dtype}{list(held.shape)}, '
                f"but is {array.dtype}{list(array.shape)}",
            )
        held[...] = array

    def invoke(self) -> None:
        """Runs the model on the inputs as they are set."""
        self._results = self._main.run(self._allocated())

    def tensor(self, tensor_index: int) -> Callable[[], NDArray[Any]]:
        """A function that gives an input's or output's current array, without a copy."""

        def current() -> NDArray[Any]:
            fed = self._allocated()
            if tensor_index in self._inputs:
                return fed[self._inputs[tensor_index]]
            if tensor_index in self._outputs:
                return self._results[self._outputs.index(tensor_index)]
            raise error("unsupported", f"tensor {tensor_index} is neither an input nor an output")

        return current

    def get_tensor(self, tensor_index: int) -> NDArray[Any]:
        """A copy of an input or output."""
        return self.tensor(tensor_index)().copy()

    def reset_all_variables(self) -> None:
        """Back to the state before the first run."""
        for entry in [self._main, *self._entries.values()]:
            entry.context.reset_state()

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        """The names of each signature's inputs and outputs."""
        return {
            key: {"inputs": _aliases(signature.inputs), "outputs": _aliases(signature.outputs)}
            for key, signature in self._signatures.items()
        }

    def get_signature_runner(self, signature_key: str | None = None) -> SignatureRunner:
        """The key may be left out if the model has just one signature."""
        keys = list(self._signatures)
        key = keys[0] if signature_key is None and len(keys) == 1 else signature_key
        if key is None or key not in keys:
            raise error("invalid", f"expected one of the signatures {keys}, but found {key!r}")
        if key not in self._entries:
            entry = _Entry(self._contents, self._signatures[key], self._threads)
            if entry.model.states and len(keys) > 1:
                raise error("unsupported", "signatures cannot share the model's variables")
            self._entries[key] = entry
        return SignatureRunner(self._entries[key])

    def _input_at(self, index: int) -> int:
        if index not in self._inputs:
            raise error(
                "invalid", f"tensor {index} is no input; the inputs are {list(self._inputs)}"
            )
        return self._inputs[index]

    def _allocated(self) -> list[NDArray[Any]]:
        if self._fed is None:
            raise error("invalid", "call allocate_tensors() first")
        return self._fed


def _contents_of(path: str | os.PathLike[str] | None, contents: bytes | None) -> bytes:
    if contents is not None and path is None:
        return bytes(contents)
    if contents is not None or path is None:
        raise error("invalid", "expected either model_path or model_content")
    try:
        return Path(path).read_bytes()
    except OSError as cause:
        raise error("io", f"{path}: cannot read the file: {cause.strerror}") from cause


def _admits(port: _core.Port, shape: tuple[int, ...]) -> bool:
    return port.shape is None or (
        len(port.shape) == len(shape)
        and all(
            own == size for own, size in zip(port.shape, shape, strict=True) if isinstance(own, int)
        )
    )


def _zeros(shape: Sequence[int], port: _core.Port) -> NDArray[Any]:
    return np.full(shape, "" if port.dtype == object else 0, port.dtype)


def _aliases(tensors: list[_core.SignatureTensor]) -> list[str]:
    return sorted(tensor.alias for tensor in tensors if tensor.alias)


def _details(tensor: _core.SignatureTensor, port: _core.Port, shape: Sequence[int]) -> _Details:
    known = port.quantization
    scales, zero_points = (known.scales, known.zero_points) if known else ([], [])
    varying = [size if isinstance(size, int) else -1 for size in port.shape or shape]
    return {
        "name": tensor.name,
        "index": tensor.index,
        "shape": np.array(shape, np.int32),
        "shape_signature": np.array(varying, np.int32),
        "dtype": port.dtype.type,
        "quantization": (scales[0], zero_points[0]) if len(scales) == 1 else (0.0, 0),
        "quantization_parameters": {
            "scales": np.array(scales, np.float32),
            "zero_points": np.array(zero_points, np.int32),
            "quantized_dimension": known.axis if known else 0,
            "block_size": 0,
        },
        "sparsity_parameters": {},
    }
