"""The scheduler and streams. tests/runtime/ has the orders and races."""

import collections
import concurrent.futures as futures
import itertools
import os
import subprocess
import sys
import threading

import numpy as np
import pytest
import whimbrel as wb
from PIL import Image
from small_models import ROOT
from whimbrel import ops

NUMBER = wb.Type("f32", [])
NEGATE = wb.compile_workload(ops.Neg, [NUMBER])


def results(all_outputs):
    return [float(outputs["output0"]) for outputs in all_outputs]


@pytest.fixture
def held():
    """A scheduler whose one worker is busy until the event is set."""
    started, released = threading.Event(), threading.Event()

    def wait(x):
        started.set()
        released.wait(30)
        return x

    with wb.Scheduler(workers=1, capacity=2) as scheduler:
        model = wb.compile_workload(wb.custom_op("Wait", lambda t: t, wait), [NUMBER])
        running = scheduler.submit(model, {"input0": 0.0})
        assert started.wait(30) and running.running() and not running.cancel()
        yield scheduler, released
        released.set()


def test_futures_for_several_models_with_one_reused_array():
    models = [NEGATE, wb.compile_workload(ops.Abs, [NUMBER])]
    x = np.zeros((), "f4")
    pending = []
    with wb.Scheduler(workers=3, capacity=4) as scheduler:
        for i in range(200):
            x[()] = i
            pending.append(scheduler.submit(models[i % 2], {"input0": x}))
        bad = scheduler.submit(NEGATE, {"input0": np.zeros(2, "f4")})
    assert not futures.wait(pending, timeout=0).not_done
    assert results(f.result() for f in pending) == [i if i % 2 else -i for i in range(200)]
    assert isinstance(bad.exception(), wb.Error) and "must be f32[]" in str(bad.exception())
    with pytest.raises(wb.Error, match="shut down"):
        scheduler.submit(NEGATE, {"input0": x})


def test_the_queue_is_bounded_and_cancelling_makes_room(held):
    scheduler, released = held
    first, second = (scheduler.submit(NEGATE, {"input0": x}) for x in (1.0, 2.0))
    with pytest.raises(wb.Error, match="the queue is full"):
        scheduler.submit(NEGATE, {"input0": 3.0}, wait=False)
    assert isinstance(
        scheduler.submit(NEGATE, {"input0": 3.0}, timeout=0.01).exception(), TimeoutError
    )
    assert first.cancel() and scheduler.waiting == 1
    assert futures.wait([first], timeout=30).done == {first}
    order = []
    third = scheduler.submit(NEGATE, {"input0": 3.0}, priority="high", wait=False)
    for future in second, third:
        future.add_done_callback(lambda done: order.append(done.result()))
    released.set()
    scheduler.shutdown()
    assert results(order) == [-3, -2]


def test_a_deadline_passes_while_the_worker_is_busy(held):
    late = held[0].submit(NEGATE, {"input0": 1.0}, timeout=0.01)
    assert "before its deadline" in str(late.exception(30))


def test_shutdown_can_cancel(held):
    scheduler, released = held
    waiting = scheduler.submit(NEGATE, {"input0": 1.0})
    waiting.add_done_callback(lambda _: released.set())
    scheduler.shutdown(cancel_futures=True)
    assert waiting.cancelled()


def test_a_stream_keeps_order_although_its_source_reuses_an_array():
    def frames():
        frame = np.zeros((), "f4")
        for i in range(100):
            frame[()] = i
            yield {"input0": frame}

    assert results(NEGATE.stream(frames(), workers=3)) == [-i for i in range(100)]
    assert list(NEGATE.stream([])) == []


class Shared:
    """Like a tensor of PyTorch's."""

    def __init__(self, array):
        self.array, self.__dlpack__ = array, array.__dlpack__

    def clone(self):
        return Shared(self.array.copy())


@pytest.mark.parametrize(
    ("wrap", "first"),
    [
        (memoryview, lambda view: view[0, 0]),
        (Shared, lambda tensor: tensor.array[0, 0]),
        (collections.namedtuple("Frame", "pixels"), lambda frame: frame.pixels[0, 0]),
        (Image.fromarray, lambda image: image.getpixel((0, 0))),
    ],
)
def test_a_source_may_refill_other_things_than_arrays(wrap, first):
    pixels, refilled = np.zeros((2, 2), "u1"), threading.Event()

    def frames():
        for pixels[0, 0] in 1, 2:
            yield wrap(pixels)
        refilled.set()

    def prepare(frame):
        refilled.wait()
        return {"input0": float(first(frame))}

    assert results(NEGATE.stream(frames(), prepare)) == [-1, -2]


def test_a_failure_is_not_the_end_of_a_stream():
    def stream(**options):
        return NEGATE.stream(["1", "oops", "3"], lambda text: {"input0": float(text)}, **options)

    first, second, third = stream(return_errors=True)
    assert results([first, third]) == [-1, -3] and isinstance(second, ValueError)
    strict = stream()
    assert results([next(strict)]) == [-1]
    with pytest.raises(ValueError, match="oops"):
        next(strict)
    with pytest.raises(ZeroDivisionError):
        list(NEGATE.stream({"input0": 1 / x} for x in (1, 0)))


def test_an_endless_source_is_read_only_a_little_ahead():
    count = itertools.count()
    stream = NEGATE.stream({"input0": float(i)} for i in count)
    assert results(itertools.islice(stream, 3)) == [0, -1, -2]
    stream.close()
    assert next(count) <= 3 + 4


def test_the_interpreter_ends_cleanly_with_work_under_way_and_after_a_fork():
    code = """
import itertools, os, sys, whimbrel as wb
model = wb.compile_workload(wb.ops.Neg, [wb.Type("f32", [])])
scheduler = wb.Scheduler()
if os.fork() == 0:
    try:
        scheduler.submit(model, {"input0": 1.0})
    except wb.Error as error:
        print(error, wb.Scheduler().submit(model, {"input0": 1.0}).result()["output0"])
    sys.exit()
assert os.wait()[1] == 0
stream = model.stream(itertools.repeat({"input0": 1.0}))
next(stream)
for _ in range(200):
    last = scheduler.submit(model, {"input0": 1.0})
last.add_done_callback(lambda done: print("done"))
"""
    environment = os.environ | {"PYTHONPATH": str(ROOT / "build" / "python")}
    command = [sys.executable, "-W", "ignore", "-c", code]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.endswith("does not survive a fork: make a new one -1.0\ndone\n")
