"""One engine and one model in a process of their own.

The process is suspended between requests, so that its threads cannot spin while another engine is
timed. `Worker` is the caller's end; run as a script, this file is the other.
"""

import itertools
import os
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Any

from engines import ENGINES, TITLES, Feed, Outputs

LONG_SECONDS = 0.2  # a round that has taken this long needs no more runs to be steady


class EngineError(Exception):
    """An engine failed, or gave a wrong answer."""


class Worker:
    def __init__(self, engine: str) -> None:
        self.engine = engine
        self.connection, theirs = Pipe()
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, __file__, engine, str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                stdout=sys.stderr,
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # NumPy's own pool spins too
                process_group=0,  # the kernel ends a suspended group when its parent dies
            )

    def ask(self, method: str, *arguments: object) -> Any:
        """Calls a method of `Subject` in the other process."""
        self.process.send_signal(signal.SIGCONT)
        try:
            self.connection.send((method, arguments))
            answer = self.connection.recv()
        except (EOFError, ConnectionError):
            status = self.process.wait()
            raise EngineError(f"{TITLES[self.engine]} ended with status {status}") from None
        self.process.send_signal(signal.SIGSTOP)
        return answer

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        self.connection.close()


def memory_mib(field: str) -> float:
    lines = Path("/proc/self/status").read_text(encoding="utf-8").splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(f"{field}:")) / 1024


def rate_of(call: Callable[[], object], seconds: float) -> float:
    """Calls a second."""
    start, calls = time.perf_counter(), 0
    while time.perf_counter() < start + seconds:
        call()
        calls += 1
    return calls / (time.perf_counter() - start)


class Subject:
    """What is measured, inside the worker's process."""

    def __init__(self, engine: str) -> None:
        self.engine = ENGINES[engine]()

    def version(self) -> str:
        return self.engine.version

    def load(self, path: Path, threads: int, feeds: list[Feed], precision: str = "f32") -> float:
        """Returns the milliseconds from the file to the first result."""
        self.feeds = feeds
        self.rotation = itertools.cycle(feeds)
        Path("/proc/self/clear_refs").write_text("5", encoding="ascii")  # forgets the peak so far
        self.idle_mib = memory_mib("VmRSS")
        start = time.perf_counter()
        self.run = self.engine.load(path, threads, feeds[0], precision)
        self.run(feeds[0])
        return (time.perf_counter() - start) * 1000

    def outputs(self, feed_index: int) -> Outputs:
        return self.run(self.feeds[feed_index])

    def time_round(self, seconds: float) -> float:
        """Returns the median milliseconds of a run."""
        times: list[float] = []
        deadline = time.perf_counter() + seconds
        while time.perf_counter() < deadline or (len(times) < 4 and sum(times) < LONG_SECONDS):
            feed = next(self.rotation)
            start = time.perf_counter()
            self.run(feed)
            times.append(time.perf_counter() - start)
        # The first takes the caches back from the engine before, unless it is too long to care.
        return statistics.median(times[1:] or times) * 1000

    def rate(self, seconds: float) -> float:
        return rate_of(lambda: self.run(self.feeds[0]), seconds)

    def peak_mib(self) -> float:
        """The most memory used so far, above that of the idle engine and the inputs."""
        return memory_mib("VmHWM") - self.idle_mib


def serve(engine: str, connection: Connection) -> None:
    subject = Subject(engine)
    while True:
        method, arguments = connection.recv()
        connection.send(getattr(subject, method)(*arguments))


if __name__ == "__main__":
    serve(sys.argv[1], Connection(int(sys.argv[2])))
