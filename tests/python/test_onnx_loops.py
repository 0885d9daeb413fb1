"""Loop, Scan and SequenceMap."""

import numpy as np
import pytest
import whimbrel as wb
from onnx import TensorProto, helper
from onnx_helpers import BACKENDS, Net, assert_agrees, floats, load


def loop_body(prefix="b"):
    body = Net(prefix=prefix)
    return body, body.input(f"{prefix}i", [], np.int64), body.input(f"{prefix}go", [], np.bool_)


def rounds(count):
    return {"n": np.array(count, np.int64)}


def test_a_carried_value_grows_and_its_shape_is_not_folded():
    net = Net()
    body, _, go = loop_body()
    grown = body.Concat(body.input("row", None), body.Mul(net.input("x", ["w"]), 2.0), axis=0)
    graph = body.graph(body.Identity(go), grown, body.Shape(grown))
    outputs = net.Loop(net.input("n", [], np.int64), True, floats(2), body=graph, outputs=2)
    feeds = [rounds(n) | {"x": floats(w)} for n, w in [(3, 2), (1, 5), (12, 1)]]
    assert_agrees(net.model(*outputs), *feeds)


@pytest.mark.parametrize("backend", BACKENDS)
def test_each_round_draws_other_random_numbers(backend):
    net, (outer, _, go), (inner, _, go_on) = Net(), loop_body(), loop_body("i")
    draws = inner.graph(inner.Identity(go_on), inner.RandomUniform(shape=[2]))
    rows = outer.graph(outer.Identity(go), outer.Loop(np.int64(3), True, body=draws))
    step = Net(prefix="s")
    scanned = step.graph(step.RandomNormalLike(step.input("item", [2])))
    model = net.model(
        net.Loop(net.input("n", [], np.int64), True, body=rows),
        net.Scan(np.zeros((5, 2), "f"), body=scanned, num_scan_inputs=1),
    )

    def two_runs():
        context = load(model, backend).context()
        return [x for _ in range(2) for y in context.run(rounds(4)).values() for x in y.flat]

    numbers = two_runs()
    assert len(set(numbers)) == len(numbers) == 2 * (4 * 3 * 2 + 5 * 2)
    assert two_runs() == numbers


def test_the_condition_ends_a_loop_without_a_limit():
    net = Net()
    body, number, _ = loop_body()
    doubled = body.Mul(body.input("value", []), 2.0)
    graph = body.graph(body.Less(doubled, 100.0), doubled, body.Identity(number))
    outputs = net.Loop(None, True, net.input("x", []), body=graph, outputs=2)
    assert_agrees(net.model(*outputs), *({"x": np.array(x, np.float32)} for x in [1, 30, 500]))


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("count", [0, -1, 2])
def test_results_share_nothing_with_inputs_or_later_runs(backend, count):
    net = Net()
    body, _, go = loop_body()
    value = body.input("value", [3])
    graph = body.graph(body.Identity(go), body.Identity(value), body.Neg(value))
    n, x = net.input("n", [], np.int64), net.input("x", [3])
    context = load(net.model(*net.Loop(n, True, x, body=graph, outputs=2)), backend).context()
    given = floats(3)
    last, collected = context.run(rounds(count) | {"x": given}).values()
    given += 1
    context.run(rounds(3) | {"x": given})
    np.testing.assert_array_equal(last, floats(3))
    np.testing.assert_array_equal(collected, np.tile(-floats(3), (max(count, 0), 1)))


def nested(depth, name="x"):
    net = Net()
    graph = None
    for level in range(depth):
        body, number, go = loop_body(f"l{level}")
        value = body.input(f"v{level}", None)
        if graph is None:
            value = body.Add(value, body.Mul(name, body.Cast(number, to=TensorProto.FLOAT)))
        else:
            value = body.Loop(np.int64(3), True, value, body=graph)
        graph = body.graph(body.Identity(go), value)
    return net.model(net.Loop(np.int64(2), True, net.input(name, [4]), body=graph))


def test_nested_loops_read_the_outermost_graph():
    assert_agrees(nested(3), {"x": floats(4)})


def test_loops_nested_too_deeply_are_refused():
    with pytest.raises(wb.Error, match="at most 5 deep"):
        load(nested(6))


def test_rounds_of_different_shapes_cannot_be_stacked():
    net = Net()
    body, number, go = loop_body()
    graph = body.graph(body.Identity(go), body.Range(np.int64(0), number, np.int64(1)))
    model = load(net.model(net.Loop(net.input("n", [], np.int64), True, body=graph)))
    with pytest.raises(wb.Error, match=r"cannot stack the results \[0\] and \[1\]"):
        model.run(rounds(2))


def running_product(**attributes):
    net = Net()
    body = Net(prefix="b")
    state, first, second = (body.input(name, [2, 3]) for name in ["state", "first", "second"])
    state = body.Tanh(body.Add(body.MatMul(state, net.name_of(net.weights(3, 3))), first))
    graph = body.graph(state, body.Mul(state, second))
    a, b = net.input("a", ["p", "q", "r"]), net.input("b", ["s", "t", "u"])
    outputs = net.Scan(floats(2, 3), a, b, body=graph, num_scan_inputs=2, outputs=2, **attributes)
    return net.model(*outputs)


@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("backwards", [0, 1])
def test_scan_axes_and_directions(axis, backwards):
    model = running_product(
        scan_input_axes=[axis, 0],
        scan_input_directions=[backwards, 1],
        scan_output_axes=[axis],
        scan_output_directions=[backwards],
    )
    feeds = [{"a": np.moveaxis(floats(n, 2, 3), 0, axis), "b": floats(n, 2, 3)} for n in [5, 1]]
    assert_agrees(model, *feeds)


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_scan_of_no_rounds_keeps_the_extents_of_its_inputs(backend):
    body = Net(prefix="b")
    graph = body.graph(body.Concat(body.input("row", None), "row", axis=0))
    net = Net()
    model = net.model(net.Scan(net.input("x", ["rounds", "width"]), body=graph, num_scan_inputs=1))
    (result,) = load(model, backend).run({"x": floats(0, 3)}).values()
    assert result.shape == (0, 6)


@pytest.mark.parametrize("other", [1, 6])
def test_scanned_inputs_must_have_one_length(other):
    with pytest.raises(wb.Error, match="Scan"):
        load(running_product()).run({"a": floats(5, 2, 3), "b": floats(other, 2, 3)})


def pairwise_sums():
    net = Net()
    body = Net(prefix="b")
    total = body.Add(body.input("left", ["m"]), body.input("right", ["m"]))
    for name in "ab":
        net.inputs.append(helper.make_tensor_sequence_value_info(name, TensorProto.FLOAT, ["n"]))
    graph = body.graph(body.Mul(total, net.input("factor", [])))
    return load(net.model(net.SequenceMap("a", "b", body=graph)), "cpu")


def test_sequence_map_keeps_each_result():
    items = [floats(n) for n in [3, 3, 3, 1, 40]]
    (sums,) = pairwise_sums().run({"a": items, "b": items, "factor": np.float32(4)}).values()
    assert [total.tolist() for total in sums] == [(8 * item).tolist() for item in items]


def test_mapped_sequences_must_have_one_length():
    with pytest.raises(wb.Error, match="SequenceMap"):
        pairwise_sums().run({"a": [floats(2)], "b": [floats(2)] * 2, "factor": np.float32(1)})
