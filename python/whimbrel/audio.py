"""Transforms of sound.

>>> Executor([audio.Decode(), audio.MixDown(), audio.Resample(16000)])
"""

from whimbrel._topics import Topic

_TOPIC = Topic("audio.")
__getattr__ = _TOPIC.find
__dir__ = _TOPIC.names
