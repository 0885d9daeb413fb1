"""Local functions, sparse tensors and sequences."""

import numpy as np
import pytest
import whimbrel as wb
from onnx import AttributeProto, TensorProto, helper, numpy_helper
from onnx_helpers import BACKENDS, Net, assert_agrees, floats, ints, load

X = floats(2, 3)


def function(name, nodes, inputs=("a",), opset=20, **more):
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("own", 1)]
    return helper.make_function("own", name, inputs, ["b"], nodes, opsets, **more)


def node(op, inputs, output="b", **references):
    made = helper.make_node(op, inputs, [output], domain="own" if op[0] == "F" else "")
    for name, target in references.items():
        made.attribute.add(name=name, type=AttributeProto.FLOAT, ref_attr_name=target)
    return made


def calling(functions, build=lambda net, x: net.F0(x, domain="own")):
    net = Net()
    model = net.model(build(net, net.input("x", [2, 3])))
    model.opset_import.append(helper.make_opsetid("own", 1))
    model.functions.extend(functions)
    return model


def test_attributes_pass_through_calls_and_have_defaults():
    default = [helper.make_attribute("slope", 0.5)]
    inner = function("F1", [node("LeakyRelu", ["a"], alpha="slope")], attribute_protos=default)
    body = [node("F1", ["a"], "x", slope="outer"), node("Add", ["x", "a"])]
    outer = function("F0", body, attributes=["outer"])

    def build(net, x):
        return net.Mul(net.F0(x, domain="own", outer=3.0), net.F1(x, domain="own"))

    assert_agrees(calling([inner, outer], build), {"x": X})


def test_an_input_that_a_call_leaves_out_is_left_out_inside():
    clip = function("F0", [node("Clip", ["a", "low", "high"])], inputs=["a", "low", "high"])
    assert_agrees(calling([clip], lambda net, x: net.F0(x, 0.5, domain="own")), {"x": X})


def test_branches_inside_a_function_read_its_names():
    def branch(op):
        result = helper.make_tensor_value_info("x", TensorProto.FLOAT, None)
        return helper.make_graph([node(op, ["a"], "x")], op, [], [result])

    choice = helper.make_node(
        "If", ["c"], ["b"], then_branch=branch("Neg"), else_branch=branch("Exp")
    )

    def build(net, x):
        return net.F0(net.F0(x, net.input("c", [], bool), domain="own"), False, domain="own")

    model = load(calling([function("F0", [choice], inputs=["a", "c"])], build))
    (result,) = model.run({"x": X, "c": True}).values()
    np.testing.assert_allclose(result, np.exp(-X), rtol=1e-6)


def chain(length, calls):
    def body(callee):
        return [node(callee, ["a"], f"t{i}") for i in range(calls - 1)] + [node(callee, ["a"])]

    return [
        function(f"F{i}", body(f"F{i + 1}" if i < length else "Relu")) for i in range(length + 1)
    ]


@pytest.mark.parametrize(
    ("functions", "cause"),
    [
        (
            [function("F0", [node("F1", ["a"])]), function("F1", [node("F0", ["a"])])],
            "calls itself",
        ),
        (chain(40, 1), "past the limit nesting=32"),
        (chain(29, 2), "expand to is past the limit nodes="),
        (chain(0, 1) * 2, "defined twice"),
        ([function("F0", [node("Relu", ["a"])], opset=99)], "opset 99"),
        ([function("F0", [node("Relu", ["a"])], inputs=[])], "is called with 1"),
        ([function("F0", [], attributes=[f"a{i}" for i in range(257)])], "at most 256 attributes"),
    ],
)
def test_bad_functions_are_refused(functions, cause):
    with pytest.raises(wb.Error, match=cause):
        load(calling(functions))


def with_sparse(indices, shape=(2, 3)):
    net = Net()
    values = numpy_helper.from_array(np.float32([5, 7]), "s")
    sparse = helper.make_sparse_tensor(values, numpy_helper.from_array(indices), shape)
    model = net.model(net.Sum(net.input("x", [2, 3]), "s", net.Constant(sparse_value=sparse)))
    model.graph.sparse_initializer.append(sparse)
    return model


@pytest.mark.parametrize("indices", [ints(1, 5), ints([0, 1], [1, 2])])
def test_sparse_tensors(indices):
    assert_agrees(with_sparse(indices), {"x": X})


def test_bad_sparse_tensors_are_refused():
    with pytest.raises(wb.Error, match="index 6 is out of range"):
        load(with_sparse(ints(1, 6)))
    with pytest.raises(wb.Error, match="may fill at most"):
        load(with_sparse(ints(1, 5), [2**18, 2**18]))


def test_sequences_are_built_and_edited():
    net = Net()
    x = net.input("x", [None, 3])
    grown = net.SequenceInsert(net.SequenceInsert(net.SequenceEmpty(), x), net.Neg(x), np.int64(0))
    rows = net.SequenceErase(net.SplitToSequence(x, keepdims=0))
    pairs = net.SplitToSequence(x, np.int64(2), axis=1)
    model = net.model(
        net.ConcatFromSequence(grown, axis=1),
        net.ConcatFromSequence(rows, axis=1, new_axis=1),
        net.SequenceAt(pairs, np.int64(-1)),
        net.SequenceLength(rows),
    )
    assert_agrees(model, {"x": X}, {"x": floats(5, 3)})


@pytest.mark.parametrize("backend", BACKENDS)
def test_an_empty_optional_is_none(backend):
    net = Net()
    nothing = net.Optional(type=helper.make_tensor_type_proto(TensorProto.INT32, [2]))
    outputs = load(net.model(nothing, net.OptionalHasElement(nothing)), backend).run({})
    assert list(outputs.values()) == [None, False]
