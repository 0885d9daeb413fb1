"""One-node models and pictures for the tests of the package and the command line."""

import io
import os
from pathlib import Path

import numpy as np
from onnx import helper, numpy_helper
from PIL import Image

ROOT = Path(__file__).parents[2]
DEMO = ROOT / "examples" / "demo"
# For programs that tests start. The second interpreter has PyTorch and Ray.
WITH_PACKAGE = os.environ | {"PYTHONPATH": str(ROOT / "build" / "python")}
BENCH_PYTHON = ROOT / ".venv-bench" / "bin" / "python"
WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "sea", "gull"]
WORD_VECTORS = np.arange(18, dtype="f4").reshape(6, 3) ** 2
NUMBER_TYPES = ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "?"]


def port(name, dtype="f4", shape=None):
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, element, shape)


def model_of(nodes, inputs, outputs):
    graph = helper.make_graph(nodes, "test", inputs, outputs)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]).SerializeToString()


def unary(op, dtype="f4", shape=None, outputs=("y",)):
    nodes = [helper.make_node(op, ["x"], [name]) for name in outputs]
    return model_of(nodes, [port("x", dtype, shape)], [port(name, dtype) for name in outputs])


def add(dtype, a_shape, b_shape):
    inputs = [port("a", dtype, a_shape), port("b", dtype, b_shape)]
    return model_of([helper.make_node("Add", ["a", "b"], ["y"])], inputs, [port("y", dtype)])


def encoder():
    """Gives the vector of each token."""
    nodes = [
        helper.make_node("Constant", [], ["table"], value=numpy_helper.from_array(WORD_VECTORS)),
        helper.make_node("Gather", ["table", "input_ids"], ["tokens"]),
    ]
    inputs = [port(name, "i8", ["batch", "sequence"]) for name in ["input_ids", "attention_mask"]]
    return model_of(nodes, inputs, [port("tokens")])


def noise(*shape, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


def encode(picture, format, **options):
    if isinstance(picture, np.ndarray):
        picture = Image.fromarray(picture)
    file = io.BytesIO()
    picture.save(file, format, **options)
    return file.getvalue()
