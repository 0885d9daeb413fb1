"""Runs trained networks, from encoded file to answer.

>>> model = whimbrel.load("resnet50.onnx", pre="imagenet")
>>> outputs = model.run({"input": Path("photo.jpg").read_bytes()})
"""

from whimbrel._core import Context, Error, Model, Placement, Port, Timing, __version__, load

__all__ = ["Context", "Error", "Model", "Placement", "Port", "Timing", "__version__", "load"]
