import gc
import os
import pickle
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from types import MappingProxyType

import numpy as np
import pytest
import whimbrel as wb
from ml_dtypes import bfloat16
from onnx import TensorProto, helper
from small_models import DEMO, NUMBER_TYPES, add, model_of, unary

SHAPES = DEMO / "shapes.onnx"


def pictures(model, batch, seed=0):
    (port,) = model.inputs
    return {port.name: np.random.default_rng(seed).random((batch, *port.shape[1:]), np.float32)}


def scores(runner, inputs):
    (result,) = runner.run(inputs).values()
    return result


def test_ports_have_names_shapes_and_types():
    model = wb.load(add("i8", ["batch", 3], [1]))
    assert [(port.name, port.shape) for port in model.inputs] == [("a", ("batch", 3)), ("b", (1,))]
    (y,) = model.outputs
    assert (y.name, y.shape, y.dtype, y.type) == ("y", ("batch", 3), np.int64, "i64[batch,3]")
    assert wb.load(unary("Neg")).inputs[0].shape is None


def test_every_way_of_loading_and_running_agrees():
    model = wb.load(SHAPES)
    inputs = pictures(model, 2)
    expected = scores(model, inputs)
    for source in [str(SHAPES), SHAPES.read_bytes(), bytearray(SHAPES.read_bytes())]:
        context = wb.load(source).context()
        gc.collect()
        np.testing.assert_array_equal(scores(context, MappingProxyType(inputs)), expected)
    plain = wb.load(SHAPES, backends=["reference"], threads=1, precision="f32")
    np.testing.assert_allclose(scores(plain, inputs), expected, atol=1e-4, rtol=1e-4)


def test_outputs_come_in_the_models_order():
    model = wb.load(unary("Neg", outputs=["z", "a", "m"]))
    assert list(model.run({"x": np.float32(1)})) == ["z", "a", "m"]


def test_placement_and_profile_name_the_workloads():
    model = wb.load(unary("Relu", shape=[100]), backends=["reference"])
    assert [(part.op, part.backend) for part in model.placement()] == [("Relu", "reference")]
    (timing,) = model.context().profile({"x": np.ones(100, "f4")})
    assert timing.placement.op == "Relu" and "f32[100]" in timing.types and timing.seconds >= 0


@pytest.mark.parametrize("dtype", [*NUMBER_TYPES, bfloat16])
@pytest.mark.parametrize("shape", [(), (0, 3), (2, 3)])
def test_every_type_passes_through(dtype, shape):
    model = wb.load(unary("Identity", dtype))
    x = np.arange(1, 1 + np.prod(shape)).reshape(shape).astype(dtype)
    assert model.inputs[0].dtype == x.dtype
    np.testing.assert_array_equal(model.run({"x": x})["y"], x, strict=True)


@pytest.mark.parametrize("dtype", [object, str])
def test_strings_pass_through(dtype):
    words = [["gull", ""], ["鷸", "a\0b"]]
    model = wb.load(unary("Identity", object))
    assert model.run({"x": np.array(words, dtype)})["y"].tolist() == words


def test_lists_are_sequences_and_none_is_an_empty_optional():
    sequence = helper.make_sequence_type_proto(
        helper.make_tensor_type_proto(TensorProto.FLOAT, None)
    )
    ports = [
        helper.make_value_info(name, helper.make_optional_type_proto(sequence)) for name in "xy"
    ]
    model = wb.load(model_of([helper.make_node("Identity", ["x"], ["y"])], ports[:1], ports[1:]))
    result = model.run({"x": [np.ones(2, "f4"), np.zeros(1, "f4")]})["y"]
    assert [item.tolist() for item in result] == [[1, 1], [0]]
    assert model.run({"x": []})["y"] == []
    assert model.run({"x": None})["y"] is None


LAYOUTS = {
    "transposed": lambda x: x.T,
    "sliced": lambda x: x[1:, ::2],
    "reversed": lambda x: x[::-1],
    "broadcast": lambda x: np.broadcast_to(x[0], (3, 6)),
    "read-only": lambda x: np.frombuffer(x.tobytes(), x.dtype),
    "unaligned": lambda x: np.frombuffer(b"\0" + x.tobytes(), x.dtype, offset=1),
    "byte-swapped": lambda x: x.astype(x.dtype.newbyteorder()),
    "byte-swapped and transposed": lambda x: x.astype(x.dtype.newbyteorder()).T,
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", ["f4", "i8"])
def test_any_layout_gives_the_result_of_its_contiguous_copy(layout, dtype):
    x = LAYOUTS[layout](np.arange(24, dtype=dtype).reshape(4, 6))
    np.testing.assert_array_equal(wb.load(unary("Neg", dtype)).run({"x": x})["y"], -x)


def test_a_python_number_takes_the_inputs_type_but_keeps_its_kind():
    model = wb.load(unary("Neg", "i4"))
    assert model.run({"x": 16000})["y"] == -16000
    assert wb.load(unary("Neg", "f4")).run({"x": 0.5})["y"] == -0.5
    with pytest.raises(wb.Error, match="f64"):
        model.run({"x": 0.5})
    with pytest.raises(wb.Error, match="i32 cannot hold 1099511627776"):
        model.run({"x": 2**40})


def test_numpy_copies_nothing_in_or_out():
    model = wb.load(unary("Neg"))
    x = np.ones(1 << 20, "f4")
    references = sys.getrefcount(x)
    tracemalloc.start()
    y = model.run({"x": x})["y"]
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < x.nbytes / 10 and not y.flags.owndata
    assert sys.getrefcount(x) == references


@pytest.mark.parametrize("op", ["Identity", "Relu"])
def test_outputs_belong_to_the_caller(op):
    context = wb.load(unary(op)).context()
    x = np.ones(1000, "f4")
    y = context.run({"x": x})["y"]
    y += 1
    context.run({"x": np.zeros(1000, "f4")})
    del context
    assert (y == 2).all() and (x == 1).all()


@pytest.mark.parametrize(
    ("inputs", "words"),
    [
        ({"x": np.ones(3)}, ['"x"', "f32", "f64"]),
        ({"x": np.ones(3, "c8")}, ['"x"', "f32", "complex64"]),
        ({"x": np.ones(3, "M8[s]")}, ['"x"', "datetime64"]),
        ({"x": object()}, ['"x"', "object"]),
        ({"x": np.ones(4, "f4")}, ['"x"', "[3]", "[4]"]),
        ({"x": np.ones([1] * 9, "f4")}, ['"x"', "8"]),
        ({"x": None}, ['"x"']),
        ({"z": np.ones(3, "f4")}, ['"z"', "x"]),
        ({}, ['"x"']),
        (np.ones(3, "f4"), ["dict", "ndarray"]),
    ],
)
def test_a_wrong_input_is_named(inputs, words):
    model = wb.load(unary("Neg", shape=[3]))
    with pytest.raises(wb.Error) as caught:
        model.run(inputs)
    assert all(word in str(caught.value) for word in words), caught.value
    assert model.run({"x": np.ones(3, "f4")})["y"].tolist() == [-1] * 3


@pytest.mark.parametrize(
    ("source", "code"),
    [("missing.onnx", "io"), (b"not a model", "invalid"), (unary("Unheard"), "unsupported")],
)
def test_errors_have_codes_that_survive_pickling(source, code):
    with pytest.raises(wb.Error) as caught:
        wb.load(source)
    assert pickle.loads(pickle.dumps(caught.value)).code == code


def test_threads_share_a_model():
    model = wb.load(SHAPES, threads=2)
    batches = [pictures(model, 1 + i, seed=i) for i in range(8)]
    start = threading.Barrier(8)

    def work(inputs):
        start.wait()
        return [scores(model, inputs) for _ in range(3)]

    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(work, batches))
    for inputs, runs in zip(batches, results, strict=True):
        np.testing.assert_array_equal(runs, [scores(model, inputs)] * 3)


@pytest.mark.parametrize("call", ["load", "run"])
def test_other_threads_go_on_meanwhile(call):
    contents = SHAPES.read_bytes()
    model = wb.load(contents, threads=1)
    inputs = pictures(model, 4)
    work = {"load": lambda: wb.load(contents), "run": lambda: model.run(inputs)}[call]
    go, went = threading.Event(), threading.Event()
    other = threading.Thread(target=lambda: go.wait() and went.set())
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # the other thread runs only if this one lets go of the GIL
    try:
        other.start()
        go.set()
        assert any(work() and went.is_set() for _ in range(1000))
    finally:
        sys.setswitchinterval(interval)
        other.join()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_gets_the_same_answer():
    model = wb.load(SHAPES, threads=2)
    inputs = pictures(model, 8)
    expected = scores(model, inputs)
    child = os.fork()
    if child == 0:
        same = False
        try:
            same = np.array_equal(scores(model, inputs), expected)
        finally:
            os._exit(0 if same else 1)
    assert os.waitpid(child, 0)[1] == 0
    np.testing.assert_array_equal(scores(model, inputs), expected)
