"""Branches, loops, variables, signatures and extents that vary."""

import numpy as np
import pytest
import whimbrel as wb
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from tflite_helpers import SAME, Net, assert_close, check, options, pack, random, refusal, whimbrel

X = random("float32", [2, 3])


def handle(net, name="total"):
    chosen = options("VarHandle", container="", sharedName=name)
    return net.op("VAR_HANDLE", [], net.tensor("RESOURCE"), chosen)


def initialize(net, first_value):
    setup = Net(net)
    setup.op("ASSIGN_VARIABLE", [handle(setup), first_value(setup)], [])
    net.op("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=setup.finish()))


def accumulate(net, variable, term):
    total = net.op("ADD", [net.op("READ_VARIABLE", [variable]), term])
    net.op("ASSIGN_VARIABLE", [variable, total], [])
    return total


def count_up(net, limit, others, step):
    """A WHILE of `limit` rounds. `others` pairs each further input with its type and shape."""
    parts = Net(net), Net(net)
    types = [("int32", []), ("int32", []), *(kind for _, kind in others)]
    (count, most, *_), (number, same, *given) = ([part.input(*t) for t in types] for part in parts)
    condition, body = parts
    following = body.op("ADD", [number, body.constant(1)], body.tensor("int32"))
    chosen = options(
        "While",
        condSubgraphIndex=condition.finish(
            condition.op("LESS", [count, most], condition.tensor("bool"))
        ),
        bodySubgraphIndex=body.finish(following, same, *step(body, number, *given)),
    )
    inputs = [net.constant(0), limit, *(tensor for tensor, _ in others)]
    return net.op("WHILE", inputs, [net.tensor(*kind) for kind in types], chosen)[2:]


def choose(net, condition, x, yes, no):
    branches = Net(net), Net(net)
    first, second = (
        b.finish(make(b, b.input(shape=X.shape)))
        for b, make in zip(branches, (yes, no), strict=True)
    )
    chosen = options("If", thenSubgraphIndex=first, elseSubgraphIndex=second)
    return net.op("IF", [condition, x], net.tensor(shape=X.shape), chosen)


def test_a_branch():
    net = Net()
    y = choose(
        net,
        net.input("bool", [1]),
        net.input(shape=X.shape),
        lambda inner, x: inner.op("ADD", [x, inner.constant(X)]),
        lambda inner, x: inner.op("SUM", [x, inner.constant([0])]),
    )
    check(net.model(y), [np.array([True]), X], [np.array([False]), X])


def test_a_branch_on_a_constant():
    net = Net()
    x, branches = (
        net.input(shape=X.shape),
        (lambda n, x: n.op("NEG", [x]), lambda n, x: n.op("EXP", [x])),
    )
    check(net.model(choose(net, net.constant([False]), x, *branches)), [X])


def test_a_branch_sees_what_a_layer_leaves_in_its_argument():
    def state_after_a_step(inner, state):
        inner.graph.tensors[state].isVariable = True
        parameters = random("float32", [3, 3], 1), random("float32", [3, 3], 2), X[0]
        inputs = [*map(inner.constant, [X, *parameters]), state]
        inner.op("RNN", inputs, options=options("RNN"))
        return inner.op("NEG", [state])

    net = Net()
    x = net.input(shape=X.shape)
    check(net.model(choose(net, net.constant([True]), x, *[state_after_a_step] * 2)), [X])


def test_a_loop_over_rows_with_constant_weights():
    def step(body, number, state, rows, weights):
        row = body.op("GATHER", [rows, number], options=options("Gather"))
        product = body.op("FULLY_CONNECTED", [state, weights, None])
        return body.op("TANH", [body.op("ADD", [product, row])]), rows, weights

    net = Net()
    limit, shapes = net.input("int32"), ([1, 3], [2, 3], [3, 3])
    tensors = net.constant(X[:1]), net.input(shape=X.shape), net.constant(random("float32", [3, 3]))
    others = [(tensor, ("float32", shape)) for tensor, shape in zip(tensors, shapes, strict=True)]
    model = net.model(count_up(net, limit, others, step)[0])
    check(model, *([np.array(rounds, np.int32), X] for rounds in (2, 0, 1)))


def test_a_loop_whose_tensor_grows():
    def step(body, _, x):
        return [body.op("CONCATENATION", [x, x], options=options("Concatenation", axis=1))]

    net = Net()
    limit, x = net.input("int32"), net.input(shape=X.shape)
    [y] = check(
        net.model(*count_up(net, limit, [(x, ("float32", X.shape))], step)),
        [np.array(3, np.int32), X],
    )
    assert y.shape == (2, 24)


@pytest.mark.parametrize(
    "first_value",
    [
        lambda net: net.constant(X),
        lambda net: net.op("FILL", [net.constant(X.shape), net.constant(0.5)]),
        lambda net: net.op("DEQUANTIZE", [net.constant(random("int8", X.shape), 0.1, 3)]),
    ],
)
def test_a_variable_is_state(first_value):
    net = Net()
    initialize(net, first_value)
    model = net.model(accumulate(net, handle(net), net.input(shape=X.shape, name="x")))
    check(model, [X], [2 * X], [X])
    loaded = wb.load(model)
    assert ([port.name for port in loaded.inputs], len(loaded.outputs)) == (["x"], 1)
    with pytest.raises(wb.Error, match="context"):
        loaded.run({"x": X})


def test_a_variable_tensor_that_is_read_and_then_written_is_state():
    net = Net()
    total = net.tensor(shape=X.shape, isVariable=True)
    y = net.op("ADD", [net.input(shape=X.shape), total])
    net.op("ABS", [y], total)
    check(net.model(y), [X], [2 * X], [X])


def test_the_data_of_a_variable_tensor_is_not_ignored():
    def model(data):
        net = Net()
        variable = net.constant(data, isVariable=True)
        return net.model(net.op("ADD", [net.input(shape=X.shape), variable]))

    assert 'a first value for the variable tensor "t0"' in str(refusal(model(X)))
    assert_close(*whimbrel(model(np.zeros_like(X)))([X]), X)


def test_a_first_value_cannot_fill_the_memory():
    net = Net()
    initialize(net, lambda n: n.op("FILL", [n.constant([1 << 17] * 2), n.constant(0.5)]))
    assert refusal(net.model(net.input())).code == "limit"


def test_a_variable_that_is_only_read_is_a_constant():
    net = Net()
    initialize(net, lambda setup: setup.constant(X))
    y = net.op("ADD", [net.op("READ_VARIABLE", [handle(net)]), net.input(shape=X.shape, name="x")])
    assert_close(*wb.load(net.model(y)).run({"x": X}).values(), 2 * X)


def test_a_variable_in_a_loop_and_in_a_branch():
    def step(body, _, variable, x):
        accumulate(body, variable, x)
        return variable, x

    net = Net()
    initialize(net, lambda setup: setup.constant(X))
    limit, condition, x = net.input("int32"), net.input("bool", [1]), net.input(shape=X.shape)
    variable, _ = count_up(
        net, limit, [(handle(net), ("RESOURCE", [])), (x, ("float32", X.shape))], step
    )
    y = choose(
        net, condition, x, lambda n, x: accumulate(n, handle(n), x), lambda n, x: n.op("NEG", [x])
    )
    model = net.model(y, net.op("READ_VARIABLE", [handle(net)]))
    check(model, *([np.array(n, np.int32), np.array([n != 2]), X] for n in (3, 2, 0, 1)))


def test_a_variable_with_no_first_value_is_named():
    net = Net()
    assert '"/total" is read before' in str(
        refusal(net.model(net.op("READ_VARIABLE", [handle(net)])))
    )


def test_a_subgraph_that_calls_itself_is_refused():
    net = Net()
    chosen = options("If", thenSubgraphIndex=0, elseSubgraphIndex=0)
    condition = net.input("bool", [1])
    error = refusal(net.model(net.op("IF", [condition, condition], net.tensor("bool"), chosen)))
    assert error.code == "limit"
    assert "past the limit nesting=32" in str(error)


def test_subgraphs_that_unfold_to_millions_of_nodes_are_refused():
    levels = [Net()]
    levels += [Net(levels[0]) for _ in range(25)]
    for net in levels[:-1]:
        inner = net.position + 1
        chosen = options("If", thenSubgraphIndex=inner, elseSubgraphIndex=inner)
        net.finish(net.op("IF", [net.input("bool", [1])] * 2, net.tensor("bool"), chosen))
    levels[-1].finish(levels[-1].input("bool", [1]))
    assert "may unfold to at most" in str(refusal(pack(levels[0].file)))


def two_signatures():
    nets = [Net()]
    nets.append(Net(nets[0]))
    nets[0].file.signatureDefs = []
    for net, key, name in zip(nets, ("negate", "grow"), ("NEG", "EXP"), strict=True):
        x = net.input(shape=X.shape, name=f"{key}_x:0")
        y = net.op(name, [x], net.tensor(shape=X.shape, name="Call:0"))
        signature = schema.SignatureDefT()
        signature.signatureKey, signature.subgraphIndex = key, net.finish(y)
        signature.inputs = [schema.TensorMapT(name="x", tensorIndex=x)]
        signature.outputs = [schema.TensorMapT(name="y", tensorIndex=y)]
        net.file.signatureDefs.append(signature)
    return pack(nets[0].file)


@pytest.mark.parametrize("key", ["negate", "grow"])
def test_a_signature_gives_its_subgraph_and_its_names(key):
    model = two_signatures()
    expected = Interpreter(model_content=model).get_signature_runner(key)(x=X)
    assert_close(wb.load(model, signature=key).run({"x": X})["y"], expected["y"])


def test_without_a_signature_tensors_keep_their_names():
    model = two_signatures()
    assert_close(wb.load(model).run({"negate_x:0": X})["Call:0"], -X)
    assert 'no signature "x": the model has negate, grow' in str(refusal(model, signature="x"))


def test_extents_that_vary():
    """As converters write a transposed convolution, with its shape computed from the input's."""
    net = Net()
    x = net.input(shape=[-1, -1, -1, 3], name="x")
    shape = net.op("SHAPE", [x], net.tensor("int32"), options("Shape", outType=2))

    def extent(axis, factor):
        bounds = [net.constant([number]) for number in (axis, axis + 1, 1)]
        chosen = options("StridedSlice", shrinkAxisMask=1)
        entry = net.op("STRIDED_SLICE", [shape, *bounds], net.tensor("int32"), chosen)
        return net.op("MUL", [entry, net.constant(factor)], net.tensor("int32"))

    extents = [extent(0, 1), extent(1, 2), extent(2, 2), net.constant(4)]
    larger = net.op("PACK", extents, net.tensor("int32"), options("Pack", valuesCount=4))
    chosen = options("TransposeConv", padding=SAME, strideH=2, strideW=2)
    y = net.op(
        "TRANSPOSE_CONV", [larger, net.constant(random("float32", [4, 3, 3, 3])), x], None, chosen
    )
    model = net.model(y)
    check(model, *([random("float32", [*shape, 3])] for shape in ([1, 4, 4], [3, 5, 2])))
    loaded = wb.load(model)
    assert loaded.inputs[0].shape == ("x_0", "x_1", "x_2", 3)
    assert loaded.outputs[0].shape == ("x_0", "2*x_1", "2*x_2", 4)
