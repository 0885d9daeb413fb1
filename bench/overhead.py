"""Times a call of a one-node model from Python, beside ONNX Runtime. See also overhead.cpp."""

import statistics
import timeit

import numpy as np
import onnxruntime
import whimbrel as wb
from onnx import TensorProto, helper

CALLS = 5_000
ROUNDS = 21


def main() -> None:
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, 16]) for name in "xy")
    graph = helper.make_graph([helper.make_node("Relu", ["x"], ["y"])], "relu", [x], [y])
    opsets = [helper.make_opsetid("", 17)]
    file = helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString()
    model, session = wb.load(file), onnxruntime.InferenceSession(file)
    inputs = {"x": np.ones((1, 16), np.float32)}

    calls = (lambda: model.run(inputs), lambda: session.run(None, inputs))
    rounds = [[timeit.timeit(call, number=CALLS) for call in calls] for _ in range(ROUNDS)]
    ours, theirs = (1e6 * statistics.median(times) / CALLS for times in zip(*rounds, strict=True))
    print(f"Whimbrel {ours:.2f} us, ONNX Runtime {theirs:.2f} us, ratio {ours / theirs:.2f}")


if __name__ == "__main__":
    main()
