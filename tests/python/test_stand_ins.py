"""InferenceSession and Interpreter, beside the classes that they stand in for."""

import numpy as np
import onnx
import onnxruntime as ort
import pytest
import whimbrel as wb
from ai_edge_litert import interpreter as litert
from onnx import TensorProto, helper
from small_models import DEMO, add, model_of
from test_tflite_control import X, two_signatures
from tflite_helpers import Net, assert_close, random

SHAPES = str(DEMO / "shapes.onnx")


def described(ports):
    return [(port.name, port.type, port.shape) for port in ports]


@pytest.mark.parametrize("module", [ort, wb])
@pytest.mark.parametrize("level", ["ORT_ENABLE_ALL", "ORT_DISABLE_ALL"])
def test_a_session_answers_as_onnx_runtimes_does(module, level):
    options = module.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    options.graph_optimization_level = getattr(module.GraphOptimizationLevel, level)
    ours = wb.InferenceSession(SHAPES, sess_options=options, providers=["CPUExecutionProvider"])
    theirs = ort.InferenceSession(SHAPES)
    assert described(ours.get_inputs()) == described(theirs.get_inputs())
    assert described(ours.get_outputs()) == described(theirs.get_outputs())
    assert ours.get_modelmeta().custom_metadata_map == theirs.get_modelmeta().custom_metadata_map
    assert ours.get_providers() == theirs.get_providers() == wb.get_available_providers()[:1]
    assert any(part.op == "Relu" for part in ours.model.placement()) == (level == "ORT_DISABLE_ALL")
    feed = {"image": random("f4", (2, 3, 64, 64))}
    for names in [None, [], ["logits", "logits"]]:
        np.testing.assert_allclose(ours.run(names, feed), theirs.run(names, feed), 1e-4, 1e-4)


@pytest.mark.parametrize("dtype", ["f4", "f8", "f2", "i8", "u1"])
def test_a_session_names_types_and_takes_lists(dtype):
    model = add(dtype, ["n", 2], [None])
    ours, theirs = wb.InferenceSession(model), ort.InferenceSession(for_onnx_runtime(model))
    assert described(ours.get_inputs())[0] == described(theirs.get_inputs())[0]
    (y,) = ours.run(["y"], {"a": [[1, 2]], "b": [3]})
    np.testing.assert_array_equal(y, np.array([[4, 5]], dtype), strict=True)


def for_onnx_runtime(model):
    proto = onnx.load_from_string(model)
    proto.ir_version = 8
    return proto.SerializeToString()


def test_a_list_stays_a_sequence_where_the_input_is_one():
    x, y = (helper.make_tensor_sequence_value_info(name, TensorProto.FLOAT, None) for name in "xy")
    model = model_of([helper.make_node("Identity", ["x"], ["y"])], [x], [y])
    ours, theirs = wb.InferenceSession(model), ort.InferenceSession(for_onnx_runtime(model))
    assert described(ours.get_inputs()) == described(theirs.get_inputs())
    assert len(ours.run(None, {"x": [np.ones(1, "f4"), np.ones(2, "f4")]})[0]) == 2


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("enable_profiling", True),
        ("optimized_model_filepath", "out.onnx"),
        ("enable_cpu_mem_arena", False),
        ("execution_mode", ort.ExecutionMode.ORT_PARALLEL),
    ],
)
def test_a_session_option_that_is_not_honoured_is_an_error(name, value):
    for options in [ort.SessionOptions(), wb.SessionOptions()]:
        setattr(options, name, value)
        with pytest.raises(wb.Error, match=name):
            wb.InferenceSession(SHAPES, options)


@pytest.mark.parametrize(
    ("arguments", "word"),
    [
        ({"providers": ["CUDAExecutionProvider", "CPUExecutionProvider"]}, "CUDA"),
        ({"providers": [("CPUExecutionProvider", {"use_arena": 0})]}, "use_arena"),
        ({"provider_options": [{"use_arena": 0}]}, "use_arena"),
        ({"disabled_optimizers": ["ConstantFolding"]}, "disabled_optimizers"),
    ],
)
def test_a_session_argument_that_is_not_honoured_is_an_error(arguments, word):
    with pytest.raises(wb.Error, match=word):
        wb.InferenceSession(SHAPES, **arguments)


def assert_same_details(ours, theirs):
    np.testing.assert_equal(ours.get_input_details(), theirs.get_input_details())
    np.testing.assert_equal(ours.get_output_details(), theirs.get_output_details())


def invoked(interpreter, seed=0):
    for details in interpreter.get_input_details():
        interpreter.set_tensor(details["index"], random(details["dtype"], details["shape"], seed))
    interpreter.invoke()
    return interpreter.get_tensor(interpreter.get_output_details()[0]["index"])


def both(**source):
    pair = wb.Interpreter(**source, num_threads=1), litert.Interpreter(**source)
    assert_same_details(*pair)
    for interpreter in pair:
        interpreter.allocate_tensors()
    return pair


@pytest.mark.parametrize(
    "name",
    [
        "mlperf_resnet8_cifar10_f32",
        "mlperf_kws_dscnn_int8",
        "mnist_lstm_f32",
        "blazeface_short_f16",
    ],
)
def test_an_interpreter_answers_as_literts_does(corpus, name):
    ours, theirs = both(model_path=str(corpus / "tflite" / f"{name}.tflite"))
    assert ours.get_signature_list() == theirs.get_signature_list()
    first = invoked(ours)
    assert_close(first, invoked(theirs), steps=2, tolerance=1e-3)
    assert_close(invoked(ours, 1), invoked(theirs, 1), steps=2, tolerance=1e-3)
    ours.reset_all_variables()
    np.testing.assert_array_equal(invoked(ours), first)


def negation(shape):
    net = Net()
    x = net.input(shape=shape)
    return net.model(net.op("NEG", [x], net.tensor(shape=shape)))


@pytest.mark.parametrize("shape", [[-1, 3], [1, 3]])
def test_resizing_an_input(shape):
    ours, theirs = both(model_content=negation(shape))
    for size in [[4, 3], [2, 5], [1, 3]]:
        for interpreter in (ours, theirs):
            interpreter.resize_tensor_input(0, size)
            interpreter.allocate_tensors()
        assert ours.get_output_details()[0]["shape"].tolist() == size
        assert_close(invoked(ours), invoked(theirs))
    with pytest.raises(wb.Error, match="cannot resize"):
        ours.resize_tensor_input(0, [1, 4], strict=True)


def test_tensors_are_copied_unless_asked_for_in_place():
    interpreter, _ = both(model_content=negation([2]))
    x = np.float32([1, 2])
    interpreter.set_tensor(0, x)
    x[:] = 0
    interpreter.tensor(0)()[1] = 5
    interpreter.invoke()
    interpreter.get_tensor(1)[:] = 0
    assert interpreter.tensor(1)().tolist() == [-1, -5]


def test_signature_runners():
    ours, theirs = both(model_content=two_signatures())
    assert ours.get_signature_list() == theirs.get_signature_list()
    for key in ["negate", "grow"]:
        runners = ours.get_signature_runner(key), theirs.get_signature_runner(key)
        np.testing.assert_equal(*(runner.get_input_details() for runner in runners))
        for x in [X, X[:1]]:
            assert_close(*(runner(x=x)["y"] for runner in runners))
    with pytest.raises(wb.Error, match="negate"):
        ours.get_signature_runner()


@pytest.mark.parametrize(
    ("misuse", "words"),
    [
        (lambda it: it.set_tensor(0, np.ones(2)), "must be float32"),
        (lambda it: it.set_tensor(0, np.ones(1, "f4")), r"must be float32\[2\]"),
        (lambda it: it.set_tensor(1, np.ones(2, "f4")), "no input"),
        (lambda it: it.get_tensor(7), "neither an input nor an output"),
        (lambda it: (it.resize_tensor_input(0, [3]), it.invoke()), "allocate_tensors"),
        (lambda _: wb.Interpreter(SHAPES), "expected a TFLite model"),
        (lambda _: wb.Interpreter("a.tflite", experimental_delegates=[1]), "delegates"),
        (lambda _: wb.Interpreter("a.tflite", experimental_preserve_all_tensors=True), "preserve"),
    ],
)
def test_what_an_interpreter_cannot_do_is_an_error(misuse, words):
    interpreter, _ = both(model_content=negation([2]))
    with pytest.raises(wb.Error, match=words):
        misuse(interpreter)
