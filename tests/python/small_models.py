"""One-node models and pictures for the tests of the package and the command line."""

import io
from pathlib import Path

import numpy as np
from onnx import helper
from PIL import Image

ROOT = Path(__file__).parents[2]
DEMO = ROOT / "examples" / "demo"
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


def noise(*shape, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


def encode(picture, format, **options):
    if isinstance(picture, np.ndarray):
        picture = Image.fromarray(picture)
    file = io.BytesIO()
    picture.save(file, format, **options)
    return file.getvalue()
