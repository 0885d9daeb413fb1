"""Transforms of text.

>>> Executor(text.Tokenizer("tokenizer.json", max_length=128))
"""

from whimbrel._topics import Topic

_TOPIC = Topic("text.")
__getattr__ = _TOPIC.find
__dir__ = _TOPIC.names
