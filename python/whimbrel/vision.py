"""Transforms of pictures.

>>> Executor([vision.Decode(), vision.Resize(256, "bicubic"), vision.CenterCrop(224)])
"""

from whimbrel._topics import Topic

_TOPIC = Topic("vision.")
__getattr__ = _TOPIC.find
__dir__ = _TOPIC.names
