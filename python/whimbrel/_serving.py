"""The scheduler and streams, as futures and generators."""

import array
import atexit
import copy
import functools
import sys
import threading
import weakref
from collections.abc import Callable, Generator, Iterable, Mapping
from concurrent.futures import CancelledError, Future
from typing import Any, Literal, Self

import numpy as np

from whimbrel import _core

_PRIORITIES = ("high", "normal", "low")
_Outputs = dict[str, Any]


class Scheduler:
    """Runs requests for any stateless models on `workers` threads, by default one for each
    processor. At most `capacity` requests wait."""

    def __init__(self, workers: int = 0, capacity: int = 256) -> None:
        self._core = _core.Scheduler(workers, capacity)
        # Its threads must end before the interpreter does.
        weakref.finalize(self, self._core.shutdown, False)

    def submit(
        self,
        model: _core.Model,
        inputs: Mapping[str, object],
        *,
        priority: Literal["high", "normal", "low"] = "normal",
        timeout: float | None = None,
        wait: bool = True,
    ) -> Future[_Outputs]:
        """Queues a run on copies of the inputs.

        A request that has not started after `timeout` seconds ends with TimeoutError. If the queue
        is full this waits for room, or with `wait=False` raises an Error.
        """
        if priority not in _PRIORITIES:
            raise ValueError(f"priority must be one of {_PRIORITIES}, but is {priority!r}")
        core = self._core
        future: Future[_Outputs] = Future()
        start = functools.cache(future.set_running_or_notify_cancel)

        def finish(result: Callable[[], _Outputs]) -> None:
            try:
                outputs = result()
            except BaseException as error:
                if isinstance(error, CancelledError):
                    future.cancel()
                if start():
                    future.set_exception(error)
            else:
                future.set_result(outputs)

        level = _PRIORITIES.index(priority)
        request = core.submit(model, inputs, level, timeout, wait, start, finish)
        future.add_done_callback(lambda done: done.cancelled() and core.cancel(request))
        return future

    @property
    def waiting(self) -> int:
        """How many requests have not started."""
        return self._core.waiting()

    def shutdown(self, *, cancel_futures: bool = False) -> None:
        """Takes no more requests, and waits for the others, or cancels those not yet started."""
        self._core.shutdown(cancel_futures)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()


def snapshot(item: Any) -> Any:
    """A source, such as a camera, may fill the same array again for its next item."""
    if isinstance(item, Mapping):
        return {name: snapshot(value) for name, value in item.items()}
    if type(item) in (list, tuple):
        return type(item)(map(snapshot, item))
    if isinstance(item, tuple) and hasattr(item, "_make"):
        return item._make(map(snapshot, item))
    if isinstance(item, memoryview):
        return np.array(item).data
    if hasattr(item, "__dlpack__") and hasattr(item, "clone"):  # PyTorch's copies share memory
        return item.clone()
    pillow = sys.modules.get("PIL.Image")
    if pillow and isinstance(item, pillow.Image):  # an animation's frames are all one object
        return item.copy()
    return copy.copy(item) if isinstance(item, np.ndarray | bytearray | array.array) else item


def stream(
    model: _core.Model,
    items: Iterable[Any],
    prepare: Callable[[Any], Mapping[str, object]] | None,
    workers: int,
    return_errors: bool,
) -> Generator[_Outputs | Exception, None, None]:
    source = iter(items)
    own_threads: set[int] = set()

    def read() -> tuple[Any, ...]:
        own_threads.add(threading.get_ident())
        for item in source:
            return (snapshot(item),)
        return ()

    def to_inputs(item: Any) -> Any:
        own_threads.add(threading.get_ident())
        return prepare(item) if prepare else item

    running = _core.Stream(model, read, to_inputs, workers)
    close = running.close
    atexit.register(close)
    try:
        while True:
            outputs: _Outputs | Exception | None
            try:
                outputs = running.next()
            except Exception as error:
                if not return_errors:
                    raise
                outputs = error
            if outputs is None:
                return
            yield outputs
    finally:
        atexit.unregister(close)
        # The garbage collector may end the generator on a thread that closing would wait for.
        if threading.get_ident() in own_threads:
            threading.Thread(target=close).start()
        else:
            close()
