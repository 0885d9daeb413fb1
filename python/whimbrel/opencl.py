"""OpenCL devices, and arrays in their memory.

>>> x = whimbrel.opencl.to_device(array)
>>> outputs = whimbrel.load("model.onnx", backends=["opencl"]).run({"x": x})
"""

from whimbrel._core import DeviceInfo, allocated_bytes, devices, to_device

__all__ = ["DeviceInfo", "allocated_bytes", "devices", "to_device"]
