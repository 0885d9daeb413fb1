"""Transforms of any array, and those that follow a model.

>>> graph.append(["logits"], [transforms.Softmax(), transforms.TopK(5)])
"""

from whimbrel import _core, ops
from whimbrel._topics import Topic

_TOPIC = Topic("transforms.")
__getattr__ = _TOPIC.find
__dir__ = _TOPIC.names

Cast = ops.Cast
Softmax = ops.Softmax
Compose = _core.Compose
Function = _core.Function
