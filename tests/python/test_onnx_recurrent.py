"""RNN, GRU and LSTM."""

import numpy as np
import pytest
import whimbrel as wb
from onnx_helpers import BACKENDS, Net, assert_agrees, assert_close, floats, load, onnx_runtime

CELLS = [
    ("RNN", {}),
    ("GRU", {}),
    ("GRU", {"linear_before_reset": 1}),
    ("LSTM", {}),
    ("LSTM", {"input_forget": 1}),
]
GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
DEPTH, WIDTH = 5, 19


def layer(op, complete, **attributes):
    """A complete one has every optional input."""
    net = Net()
    sides = 2 if attributes.get("direction") == "bidirectional" else 1
    rows = GATES[op] * WIDTH
    inputs = [net.input("x", ["a", "b", DEPTH]), net.weights(sides, rows, DEPTH, fan_in=DEPTH)]
    inputs.append(net.weights(sides, rows, WIDTH, fan_in=WIDTH))
    if complete:
        inputs += [net.weights(sides, 2 * rows), net.input("lengths", ["n"], np.int32)]
        inputs.append(net.input("state", ["c", "d", WIDTH]))
    if complete and op == "LSTM":
        inputs += [net.Neg("state"), net.weights(sides, 3 * WIDTH)]
    count = 3 if op == "LSTM" else 2
    return net.model(*net.node(op, *inputs, outputs=count, hidden_size=WIDTH, **attributes))


def complete_feed(sides, lengths):
    state = floats(sides, len(lengths), WIDTH)
    return {"x": floats(6, len(lengths), DEPTH), "lengths": np.int32(lengths), "state": state}


@pytest.mark.parametrize(("op", "attributes"), CELLS)
@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
def test_cells(op, attributes, direction):
    attributes = attributes | {"direction": direction}
    bare = assert_agrees(layer(op, False, **attributes), {"x": floats(7, 1, DEPTH)})
    assert "recurrence" in [step.kernel for step in bare.placement()]
    sides = 2 if direction == "bidirectional" else 1
    feeds = [complete_feed(sides, lengths) for lengths in ([6], [2, 6, 6, 1, 4, 4, 6, 3])]
    assert_agrees(layer(op, True, **attributes), *feeds)
    assert_agrees(layer(op, True, clip=0.7, **attributes), *feeds)


@pytest.mark.parametrize(
    ("op", "activations", "alphas", "betas"),
    [
        ("RNN", ["Relu", "Softsign"], [1.0, 1.0], [1.0, 1.0]),
        ("GRU", ["HardSigmoid", "Elu", "Sigmoid", "LeakyRelu"], [0.3, 0.8, 0.1], [0.4]),
        (
            "LSTM",
            ["Sigmoid", "ScaledTanh", "Affine", "Sigmoid", "ThresholdedRelu", "Softplus"],
            [1.5, 0.5, 0.2],
            [0.7, 0.1],
        ),
    ],
)
def test_activations(op, activations, alphas, betas):
    parameters = {"activations": activations, "activation_alpha": alphas, "activation_beta": betas}
    model = layer(op, True, direction="bidirectional", **parameters)
    assert_agrees(model, complete_feed(2, [6, 3]))


@pytest.mark.parametrize("op", GATES)
def test_batch_first_layout(op):
    feed = complete_feed(2, [6, 2, 5])
    states, *last = onnx_runtime(layer(op, True, direction="bidirectional")).run(None, feed)
    expected = [states.transpose(2, 0, 1, 3), *(state.swapaxes(0, 1) for state in last)]
    feed |= {name: feed[name].swapaxes(0, 1) for name in ["x", "state"]}
    outputs = load(layer(op, True, direction="bidirectional", layout=1), "cpu").run(feed)
    for actual, wanted in zip(outputs.values(), expected, strict=True):
        assert_close(actual, wanted)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("length", [-1, 7])
def test_a_length_beyond_the_steps_is_an_error(backend, length):
    with pytest.raises(wb.Error, match=f"length is {length}, but there are 6 steps"):
        load(layer("GRU", True), backend).run(complete_feed(1, [3, length]))
