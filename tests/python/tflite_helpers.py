"""Builds TFLite models in a few lines, and compares Whimbrel's results with LiteRT's."""

import flatbuffers
import numpy as np
import pytest
import whimbrel as wb
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

BACKENDS = ["cpu", "reference"]
SAME, VALID = schema.Padding.SAME, schema.Padding.VALID
Activation = schema.ActivationFunctionType


def element_type(dtype):
    """From a NumPy type, or from the name of a type that NumPy lacks, such as "INT4"."""
    name = dtype if isinstance(dtype, str) and dtype.isupper() else np.dtype(dtype).name.upper()
    return getattr(schema.TensorType, name)


def options(kind, **fields):
    """`options("Conv2D", strideW=2)`: LiteRT's table Conv2DOptions, with its names for fields."""
    table = getattr(schema, f"{kind}OptionsT")()
    for name, value in fields.items():
        assert hasattr(table, name), name
        setattr(table, name, value)
    return table


class Net:
    """One subgraph. Tensors are their positions in it, and None is an input that is left out."""

    def __init__(self, parent=None):
        self.file = parent.file if parent else schema.ModelT()
        if not parent:
            self.file.version, self.file.buffers = 3, [schema.BufferT()]
            self.file.subgraphs, self.file.operatorCodes = [], []
        self.graph = schema.SubGraphT()
        self.graph.tensors, self.graph.operators = [], []
        self.graph.inputs, self.graph.outputs = [], []
        self.position = len(self.file.subgraphs)
        self.file.subgraphs.append(self.graph)

    def tensor(self, dtype="float32", shape=(), scale=None, zero_point=0, axis=0, **fields):
        """`fields` are those of LiteRT's Tensor, such as isVariable=True or name="x"."""
        tensor = schema.TensorT()
        tensor.name, tensor.type = f"t{len(self.graph.tensors)}", element_type(dtype)
        tensor.shape = [1 if extent == -1 else extent for extent in shape]
        tensor.shapeSignature = list(shape) if -1 in shape else None
        if scale is not None:
            scales = np.atleast_1d(np.float32(scale))
            zero_points = np.broadcast_to(np.int64(zero_point), scales.shape)
            tensor.quantization = schema.QuantizationParametersT()
            tensor.quantization.scale, tensor.quantization.zeroPoint = scales, zero_points.copy()
            tensor.quantization.quantizedDimension = axis
        for name, value in fields.items():
            assert hasattr(tensor, name), name
            setattr(tensor, name, value)
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def input(self, *arguments, **named):
        self.graph.inputs.append(self.tensor(*arguments, **named))
        return self.graph.inputs[-1]

    def buffer(self, contents):
        self.file.buffers.append(schema.BufferT())
        self.file.buffers[-1].data = np.frombuffer(bytes(contents), np.uint8)
        return len(self.file.buffers) - 1

    def constant(self, array, *quantization, **named):
        """Python's own numbers become int32 and float32."""
        if not isinstance(array, np.ndarray | np.generic):
            array = np.array(array)
            array = array.astype({"i": np.int32, "f": np.float32, "b": bool}[array.dtype.kind])
        buffer = self.buffer(array.tobytes())
        return self.tensor(array.dtype, array.shape, *quantization, buffer=buffer, **named)

    def op(self, name, inputs, outputs=None, options=None, intermediates=None):
        """Gives `outputs`: a tensor, by default a new float one, or a list of them.

        The options of a custom operator are bytes.
        """
        outputs = self.tensor() if outputs is None else outputs
        code, op = schema.OperatorCodeT(), schema.OperatorT()
        code.builtinCode = getattr(schema.BuiltinOperator, name, schema.BuiltinOperator.CUSTOM)
        code.deprecatedBuiltinCode = min(code.builtinCode, 127)
        code.version = 2 if name == "BROADCAST_TO" else 1  # the oldest that LiteRT has
        if code.builtinCode == schema.BuiltinOperator.CUSTOM:
            code.customCode, op.customOptions = name, list(options or b"")
        elif options is not None:
            op.builtinOptionsType = getattr(schema.BuiltinOptions, type(options).__name__[:-1])
            op.builtinOptions = options
        op.opcodeIndex, op.intermediates = len(self.file.operatorCodes), intermediates
        op.inputs = [-1 if tensor is None else tensor for tensor in inputs]
        op.outputs = outputs if isinstance(outputs, list) else [outputs]
        self.file.operatorCodes.append(code)
        self.graph.operators.append(op)
        return outputs

    def finish(self, *outputs):
        """Sets the outputs, and gives the position by which options name this subgraph."""
        self.graph.outputs = list(outputs)
        return self.position

    def model(self, *outputs):
        self.finish(*outputs)
        return pack(self.file)


def pack(file):
    builder = flatbuffers.Builder()
    builder.Finish(file.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def unpack(contents):
    return schema.ModelT.InitFromPackedBuf(bytearray(contents), 0)


def random(dtype, shape, seed=0):
    """Floats are normal, and integers fill their type."""
    generator, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind == "f":
        return generator.standard_normal(shape).astype(dtype)
    if dtype.kind == "b":
        return np.asarray(generator.random(shape) < 0.5)
    limits = np.iinfo(dtype)
    return generator.integers(limits.min, limits.max, shape, dtype, endpoint=True)


def litert(model, kernels="BUILTIN_REF"):
    """A function from a list of arrays to a list of results, which keeps the model's state.

    `kernels` may also be BUILTIN_WITHOUT_DEFAULT_DELEGATES, or AUTO for LiteRT's default path.
    """
    resolver = getattr(OpResolverType, kernels)
    engine = Interpreter(model_content=model, experimental_op_resolver_type=resolver)
    shapes = []

    def run(arrays):
        ports = list(zip(engine.get_input_details(), arrays, strict=True))
        if shapes != [[array.shape for array in arrays]]:
            shapes[:] = [[array.shape for array in arrays]]
            for port, array in ports:
                engine.resize_tensor_input(port["index"], array.shape)
            engine.allocate_tensors()
        for port, array in ports:
            engine.set_tensor(port["index"], array)
        engine.invoke()
        return [engine.get_tensor(port["index"]) for port in engine.get_output_details()]

    return run


def whimbrel(model, backend="cpu", **options):
    """The same for Whimbrel."""
    loaded = wb.load(model, backends=[backend], threads=1, **options)
    context, names = loaded.context(), [port.name for port in loaded.inputs]
    return lambda arrays: list(context.run(dict(zip(names, arrays, strict=True))).values())


def assert_close(got, expected, steps=0, tolerance=1e-5):
    """Integers may be `steps` apart, and floats `tolerance`, relative to their size or to 1."""
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
    if got.dtype.kind == "f":
        np.testing.assert_allclose(got, expected, rtol=tolerance, atol=tolerance)
    elif steps:
        assert np.abs(got.astype(np.int64) - expected).max(initial=0) <= steps
    else:
        np.testing.assert_array_equal(got, expected)


def check(model, *runs, kernels="BUILTIN_REF", **closeness):
    """Compares both back ends with LiteRT on each list of arrays in turn. Gives its last."""
    oracle = litert(model, kernels)
    expected = [oracle(arrays) for arrays in runs]
    for backend in BACKENDS:
        ours = whimbrel(model, backend)
        for arrays, results in zip(runs, expected, strict=True):
            for got, result in zip(ours(arrays), results, strict=True):
                assert_close(got, result, **closeness)
    return expected[-1]


def refusal(model, **options):
    with pytest.raises(wb.Error) as raised:
        wb.load(model, **options)
    return raised.value
