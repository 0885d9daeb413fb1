"""Builds ONNX models in a few lines, and compares Whimbrel's results with an outside engine's."""

import numpy as np
import onnxruntime
import whimbrel as wb
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from PIL import Image

BACKENDS = ["reference", "cpu"]


def floats(*shape, low=-2.0, high=2.0, dtype=np.float32):
    """Uniform, and the same for the same arguments."""
    return (
        np.random.default_rng([*shape, int(abs(high) * 10)]).uniform(low, high, shape).astype(dtype)
    )


def ints(*values):
    return np.array(values, np.int64)


def photograph(corpus, mode, size, white):
    picture = Image.open(corpus / "images/photos/dog-human.jpg").convert(mode).resize(size)
    return np.atleast_3d(np.float32(picture)).transpose(2, 0, 1)[None] * np.float32(white / 255)


class Net:
    """`net.Relu(x)` adds a node. Arrays and numbers among its inputs become initializers."""

    def __init__(self, opset=20, prefix=""):
        self.opset = opset
        self.prefix = prefix
        self.nodes, self.inputs, self.initializers = [], [], []
        self.rng = np.random.default_rng(0)

    def input(self, name, shape, dtype=np.float32):
        element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self.inputs.append(helper.make_tensor_value_info(name, element, shape))
        return name

    def weights(self, *shape, fan_in=1):
        return (self.rng.standard_normal(shape) / np.sqrt(fan_in)).astype(np.float32)

    def name_of(self, value):
        if value is None or isinstance(value, str):
            return value or ""
        array = np.asarray(value, np.float32 if type(value) is float else None)
        name = f"{self.prefix}c{len(self.initializers)}"
        self.initializers.append(numpy_helper.from_array(array, name))
        return name

    def node(self, op, *inputs, outputs=1, **attributes):
        names = [f"{self.prefix}{op}{len(self.nodes)}_{i}" for i in range(outputs)]
        self.nodes.append(helper.make_node(op, [*map(self.name_of, inputs)], names, **attributes))
        return names[0] if outputs == 1 else names

    def __getattr__(self, op):
        if not op[0].isupper():
            raise AttributeError(op)
        return lambda *inputs, **attributes: self.node(op, *inputs, **attributes)

    def graph(self, *outputs):
        ports = [helper.make_empty_tensor_value_info(name) for name in outputs]
        return helper.make_graph(self.nodes, "net", self.inputs, ports, self.initializers)

    def model(self, *outputs):
        opsets = [helper.make_opsetid("", self.opset)]
        opsets += [helper.make_opsetid(name, 1) for name in {n.domain for n in self.nodes} if name]
        return helper.make_model(self.graph(*outputs), opset_imports=opsets, ir_version=10)


def source_of(model):
    return model.SerializeToString() if hasattr(model, "graph") else str(model)


def load(model, backend="reference"):
    return wb.load(source_of(model), backends=[backend])


def onnx_runtime(model):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(source_of(model), options, ["CPUExecutionProvider"])


def specification(model):
    """The onnx package's own evaluator, for what ONNX Runtime does not run."""
    return ReferenceEvaluator(model)


def assert_close(actual, expected, relative=1e-4):
    """Equal types and integers; floats within `relative` in L2, plus 1e-6 an element."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    exact = ~np.isfinite(expected) if expected.dtype.kind == "f" else np.ones(expected.shape, bool)
    np.testing.assert_array_equal(actual[exact], expected[exact])
    if not exact.all():
        got, want = actual[~exact].astype(np.float64), expected[~exact].astype(np.float64)
        error = np.linalg.norm(np.maximum(np.abs(got - want) - 1e-6, 0))
        assert error <= relative * np.linalg.norm(want)


def assert_agrees(model, *feeds, backends=BACKENDS, oracle=onnx_runtime, relative=1e-4):
    """Runs each of the feeds on each back end, and gives the last back end's model."""
    session = oracle(model)
    expected = [session.run(None, feed) for feed in feeds]
    for backend in backends:
        ours = load(model, backend)
        for feed, wanted in zip(feeds, expected, strict=True):
            for actual, want in zip(ours.run(feed).values(), wanted, strict=True):
                assert_close(actual, want, relative)
    return ours
