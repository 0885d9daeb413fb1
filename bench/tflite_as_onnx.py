"""A plain convolutional TFLite network as ONNX, which alone ONNX Runtime's quantiser reads."""

from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper


def as_onnx(graph: Any) -> Any:
    """From a Whimbrel graph of convolutions, clips and means, which ends in a softmax."""
    (source,) = graph.inputs
    nodes = [helper.make_node("Transpose", [source.name], [str(source.id)], perm=[0, 3, 1, 2])]
    constants: list[Any] = []

    def constant(array: Any) -> str:
        constants.append(numpy_helper.from_array(np.asarray(array), f"c{len(constants)}"))
        return str(constants[-1].name)

    turned: dict[int, Any] = {}  # weights in the layout of ONNX, by the ids of their values
    for node in graph.nodes:
        data, *rest = node.inputs
        own, inputs, attributes = node.op.attributes, [str(data.id)], {}
        match node.op.name:
            case "Transpose" if data.constant is not None:
                turned[node.outputs[0].id] = np.transpose(data.constant, own["perm"])
                continue
            case "Conv":
                op = "Conv"
                inputs += [constant(turned.get(value.id, value.constant)) for value in rest]
                attributes = {"strides": own["strides"], "group": own["groups"]}
                attributes["auto_pad"] = "VALID" if own["padding"] == "as_given" else "SAME_UPPER"
            case "Clip":
                op = "Clip"
                inputs += [constant(np.float32(own[end])) for end in ("low", "high")]
            case "Pool" if node.outputs[0].type.shape[1:3] == (1, 1):
                op = "GlobalAveragePool" if own["pooling"] == "average" else "GlobalMaxPool"
            case "Squeeze" | "Reshape":
                op = "Flatten"
            case "Softmax":
                op = "Softmax"
            case other:
                raise NotImplementedError(other)
        nodes.append(helper.make_node(op, inputs, [str(node.outputs[0].id)], **attributes))

    (result,) = graph.outputs.values()
    ports = [
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, value.type.shape)]
        for name, value in ((source.name, source), (str(result.id), result))
    ]
    network = helper.make_graph(nodes, "network", ports[0], ports[1], constants)
    return helper.make_model(network, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
