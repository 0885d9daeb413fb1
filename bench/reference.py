"""What a model should answer, and the least work that the answer takes when computed directly."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from engines import Feed, LiteRt, Outputs, import_onnxruntime
from models import WEIGHTS_KEY

PRODUCTS = ("Conv", "Gemm", "MatMul")

Shapes = dict[str, list[int]]


@dataclass(frozen=True)
class Reference:
    outputs: list[Outputs]  # for each feed
    multiply_adds: int
    weight_bytes: int
    seeded: bool


@dataclass(frozen=True)
class Limits:
    """What one core can do."""

    gflops: float
    gbytes_per_second: float

    def floor_ms(self, reference: Reference, threads: int) -> float:
        """The time that the direct computation needs if every thread reaches one core's limits."""
        arithmetic = 2 * reference.multiply_adds / self.gflops
        traffic = reference.weight_bytes / self.gbytes_per_second
        return max(arithmetic, traffic) / threads / 1e6


def relative_error(found: Outputs, expected: Outputs) -> float:
    """The worst relative L2 distance; infinite if the shapes differ, NaN if an output holds one."""
    if [array.shape for array in found] != [array.shape for array in expected]:
        return math.inf
    pairs = ((a.astype(float), b.astype(float)) for a, b in zip(found, expected, strict=True))
    return math.sqrt(np.max([np.square(a - b).sum() / np.square(b).sum() for a, b in pairs]))


def multiply_adds(node: Any, shapes: Shapes) -> int:
    left, right = (shapes[name] for name in node.input[:2])
    result = shapes[node.output[0]]
    if node.op_type == "Conv":
        return math.prod(result) * math.prod(right[1:])
    if node.op_type == "Gemm":
        return math.prod(left) * result[1]
    return math.prod(result) * left[-1]


def weight_bytes(graph: Any, shapes: Shapes) -> int:
    """Of a table that is looked up, such as an embedding, only the rows that are read count."""
    looked_up = {
        node.input[0]: math.prod(shapes[node.output[0]])
        for node in graph.node
        if node.op_type == "Gather"
    }
    return sum(
        min(math.prod(weight.dims), looked_up.get(weight.name, math.prod(weight.dims)))
        * onnx.helper.tensor_dtype_to_np_dtype(weight.data_type).itemsize
        for weight in graph.initializer
    )


def add_shape_outputs(graph: Any) -> dict[str, str]:
    """Makes the graph report the shapes that counting needs; maps each value to its new output.

    Static inference gives up on the shape arithmetic in exported transformers; a run does not.
    """
    outputs = {
        value: f"shape of {value}"
        for node in graph.node
        if node.op_type in (*PRODUCTS, "Gather")
        for value in (*node.input[:2], node.output[0])
    }
    for value, output in outputs.items():
        graph.node.append(onnx.helper.make_node("Shape", [value], [output]))
        graph.output.add(name=output)
    return outputs


def settled_inputs(
    path: Path, feeds: list[Feed], reference: Reference, tolerance: float
) -> list[int]:
    """Those on which ONNX Runtime's optimised run agrees with its plain one, to a third of the
    tolerance. On others, a quantised model amplifies one rounding until no answer is right."""
    session = import_onnxruntime().InferenceSession(path, providers=["CPUExecutionProvider"])
    errors = map(relative_error, (session.run(None, feed) for feed in feeds), reference.outputs)
    return [index for index, error in enumerate(errors) if error <= tolerance / 3]


def study(path: Path, feeds: list[Feed]) -> Reference:
    """Runs the file as it is written: in ONNX Runtime, with its optimisations off, or in LiteRT."""
    if path.suffix == ".tflite":
        run = LiteRt().load(path, 1, feeds[0])
        run(feeds[0])  # as loading does, which moves a model's state
        return Reference([run(feed) for feed in feeds], 0, 0, seeded=False)
    model = onnx.load(path)
    answers = [output.name for output in model.graph.output]
    probes = add_shape_outputs(model.graph)

    onnxruntime = import_onnxruntime()
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), options, ["CPUExecutionProvider"]
    )
    probed = session.run(list(probes.values()), feeds[0]) if probes else []
    shapes = {value: shape.tolist() for value, shape in zip(probes, probed, strict=True)}
    products = [node for node in model.graph.node if node.op_type in PRODUCTS]
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    return Reference(
        outputs=[session.run(answers, feed) for feed in feeds],
        multiply_adds=sum(multiply_adds(node, shapes) for node in products),
        weight_bytes=weight_bytes(model.graph, shapes),
        seeded=metadata.get(WEIGHTS_KEY) == "seeded",
    )
