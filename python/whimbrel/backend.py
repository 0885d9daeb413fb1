"""The interface of `onnx.backend`. This module needs the onnx package.

>>> outputs = whimbrel.backend.prepare(onnx.load("model.onnx")).run([array])
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, defs, helper
from onnx.backend import base

from whimbrel._core import Error, Model, load


class Prepared(base.BackendRep):
    """A compiled model with one context, for one thread at a time."""

    def __init__(self, model: Model) -> None:
        self._context = model.context()
        self._inputs = [port.name for port in model.inputs]
        self._outputs = [port.name for port in model.outputs]
        self._result = base.namedtupledict("Outputs", self._outputs)

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes a dict, a list in the model's order, or one array."""
        if not isinstance(inputs, Mapping):
            values = inputs if isinstance(inputs, list | tuple) else [inputs]
            if len(values) != len(self._inputs):
                raise ValueError(f"expected {len(self._inputs)} inputs, but found {len(values)}")
            inputs = dict(zip(self._inputs, values, strict=True))
        outputs = self._context.run(inputs)
        return self._result(*(outputs[name] for name in self._outputs))


class Backend(base.Backend):
    """Keyword arguments are those of `whimbrel.load`."""

    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.split(":")[0] == "CPU"

    @classmethod
    def prepare(cls, model: ModelProto, device: str = "CPU", **kwargs: Any) -> Prepared:
        if not cls.supports_device(device):
            raise ValueError(f"the device must be CPU, but is {device}")
        # onnx's test runner passes its tolerances along.
        options = {key: value for key, value in kwargs.items() if key not in ("rtol", "atol")}
        return Prepared(load(model.SerializeToString(), **options))

    @classmethod
    def is_compatible(cls, model: ModelProto, device: str = "CPU", **kwargs: Any) -> bool:
        try:
            return cls.supports_device(device) and bool(cls.prepare(model, device, **kwargs))
        except Error:
            return False

    @classmethod
    def run_node(
        cls,
        node: NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: object = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """`inputs` has one array for each input that the node names."""
        arrays = dict(zip(filter(None, node.input), map(np.asarray, inputs), strict=True))
        ports = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in arrays.items()
        ]
        results = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
        opset = helper.make_opsetid("", kwargs.pop("opset_version", defs.onnx_opset_version()))
        graph = helper.make_graph([node], node.op_type, ports, results)
        return cls.run_model(
            helper.make_model(graph, opset_imports=[opset]), arrays, device, **kwargs
        )


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
