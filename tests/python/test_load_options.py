"""`shapes`, `constants` and `state`."""

import json

import numpy as np
import pytest
import whimbrel as wb
from onnx_helpers import BACKENDS, Net, assert_close, floats, onnx_runtime, source_of


def running_total():
    """Adds x, or subtracts it, and gives the new total and its mean."""
    net, yes, no = Net(), Net(prefix="yes"), Net(prefix="no")
    x, total = net.input("x", ["batch", 3]), net.input("total", ["batch", 3])
    adds = net.Equal(net.input("mode", [], np.int64), np.int64(1))
    then, otherwise = yes.graph(yes.Add(total, x)), no.graph(no.Sub(total, x))
    new = net.If(adds, then_branch=then, else_branch=otherwise)
    return source_of(net.model(net.ReduceMean(new, keepdims=0), new)), new


MODEL, NEW_TOTAL = running_total()
X = floats(2, 3)


def test_shapes_pin_symbols():
    model = wb.load(MODEL, shapes={"batch": 2})
    assert [port.shape for port in model.inputs] == [(2, 3), (2, 3), ()]
    assert_close(model.run({"x": X, "total": X, "mode": 1})[NEW_TOTAL], 2 * X)
    with pytest.raises(wb.Error, match=r"must be f32\[2,3\]"):
        model.run({"x": X[:1], "total": X[:1], "mode": 1})


def test_a_constant_folds_its_branch_and_pins_its_symbols():
    total = X.copy()
    model = wb.load(MODEL, constants={"mode": 0, "total": total})
    total[:] = 0
    assert [(port.name, port.shape) for port in [*model.inputs, model.outputs[1]]] == [
        ("x", (2, 3)),
        (NEW_TOTAL, (2, 3)),
    ]
    assert "If" not in [part.op for part in model.placement()]
    assert_close(model.run({"x": 3 * X})[NEW_TOTAL], -2 * X)


@pytest.mark.parametrize("backend", BACKENDS)
def test_each_context_has_its_own_state(backend):
    model = wb.load(MODEL, backends=[backend], shapes={"batch": 2}, state={"total": NEW_TOTAL})
    first, second = model.context(), model.context()
    for context, times in [(first, 1), (first, 2), (second, 1), (first, 3)]:
        (mean,) = context.run({"x": X, "mode": 1}).values()
        assert_close(mean, times * X.mean())


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"shapes": {"length": 1}}, 'no input has the symbol "length"; they have batch'),
        ({"shapes": {"batch": -1}}, "cannot be -1"),
        ({"constants": {"rate": 1}}, 'no input "rate"; there are x, total, mode'),
        ({"constants": {"mode": 0.5}}, r"must be i64\[\], but is f64"),
        ({"constants": {"x": X}, "shapes": {"batch": 1}}, r"must be f32\[1,3\]"),
        ({"state": {"total": NEW_TOTAL}}, "pin its symbols"),
        ({"state": {"mode": NEW_TOTAL}}, "would be fed"),
        ({"state": {"mode": "sum"}}, 'no output "sum"'),
    ],
)
def test_mistakes_are_explained(options, cause):
    with pytest.raises(wb.Error, match=cause):
        wb.load(MODEL, **options)


def test_silero_streams(corpus):
    path = corpus / "onnx" / "silero_vad.onnx"
    shapes = {"state_1": 1}
    model = wb.load(path, shapes=shapes, constants={"sr": 16000}, state={"state": "stateN"})
    context, oracle, state = model.context(), onnx_runtime(path), np.zeros((2, 1, 128), "f")
    for chunk in floats(5, 1, 576, low=-0.5, high=0.5):
        expected, state = oracle.run(None, {"input": chunk, "state": state, "sr": np.array(16000)})
        assert_close(context.run({"input": chunk})["output"], expected)


def test_accessors_are_kept():
    graph, seen = wb.Graph(), []
    x = graph.add_input("x", wb.Type("f32", ["n"]))
    y = graph.add(wb.ops.Neg, x)
    graph.add_output("y", y)
    x.accessor = lambda array: array.fill(3)
    y.accessor = lambda array: bool(seen.append(array.tolist()))
    wb.compile(graph, shapes={"n": 2}).context().stream()
    assert seen == [[-3, -3]]


def test_on_the_command_line(cli, tmp_path):
    (tmp_path / "m.onnx").write_bytes(MODEL)
    for name in "ab":
        np.save(tmp_path / f"{name}.npy", X)
    flags = ["--shape", "batch=2", "--constant", "mode=1", "--state", f"total={NEW_TOTAL}"]
    cli("run", "m.onnx", "a.npy", "b.npy", *flags, "-o", "out")
    means = [np.load(file) for file in sorted((tmp_path / "out").iterdir())]
    assert_close(np.array(means), X.mean() * np.float32([1, 2]))
    report = json.loads(cli("inspect", "m.onnx", "--constant", "total=a.npy", "--json").stdout)
    assert report["inputs"] == {"x": "f32[2,3]", "mode": "i64[]"}
    assert "type i64" in cli("bench", "m.onnx", "--constant", "mode=0.5", status=1).stderr
    assert 'no input "rate"' in cli("bench", "m.onnx", "--constant", "rate=1", status=1).stderr
