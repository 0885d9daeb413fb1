"""Every built-in operator, with its default attributes. Calling one gives a copy with others.

>>> ops.Conv(strides=[2, 2], layout="channels_last")
"""

from whimbrel._topics import Topic

_TOPIC = Topic("")
__getattr__ = _TOPIC.find
__dir__ = _TOPIC.names
