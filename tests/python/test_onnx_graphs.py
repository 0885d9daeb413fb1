"""Control flow, the ways in which files lay out a graph, and what is refused."""

import numpy as np
import pytest
import whimbrel as wb
from onnx import TensorProto, helper
from onnx_helpers import BACKENDS, Net, assert_agrees, assert_close, floats, ints, load

X = floats(2, 3)
HALF_PIXEL = {"coordinate_transformation_mode": "half_pixel"}


def refusal(model, code):
    with pytest.raises(wb.Error) as caught:
        load(model)
    assert caught.value.code == code, caught.value
    return str(caught.value)


def branch(prefix, build):
    net = Net(prefix=prefix)
    return net.graph(build(net))


def single(op, *parameters, opset=20, **attributes):
    net = Net(opset)
    net.node(op, net.input("x", [1, 2, 4, 4]), *parameters, **attributes)
    return net.model(net.nodes[0].output[-1])


def test_nested_branches_capture_values_and_constants():
    net = Net()
    x = net.Relu(net.input("x", ["n", 3]))
    outer, inner = net.input("outer", [], bool), net.input("inner", [1], bool)
    axes = net.name_of(ints(0))
    y = net.If(
        outer,
        then_branch=branch("a", lambda b: b.ReduceSum(x, axes)),
        else_branch=branch(
            "b",
            lambda b: b.If(
                inner,
                then_branch=branch("c", lambda c: c.Mul("x", 2.0)),
                else_branch=branch("d", lambda d: d.Concat(x, "x", axis=0)),
            ),
        ),
    )
    feeds = [
        {"x": floats(n, 3), "outer": np.array(a), "inner": np.array([b])}
        for n in (1, 4)
        for a in (True, False)
        for b in (True, False)
    ]
    assert_agrees(net.model(net.Neg(y)), *feeds)


@pytest.mark.parametrize(("declared", "widths"), [(1, [1]), (3, [3]), ("width", [1, 3])])
def test_squeeze_guarded_by_a_shape(declared, widths):
    net = Net()
    x = net.input("x", [2, declared])
    y = net.If(
        net.Equal(net.Shape(x, start=1), ints(1)),
        then_branch=branch("a", lambda b: b.Squeeze(x, ints(1))),
        else_branch=branch("b", lambda b: b.Identity(x)),
    )
    for backend in BACKENDS:
        model = load(net.model(y), backend)
        for width in widths:
            result = model.run({"x": floats(2, width)})[y]
            np.testing.assert_array_equal(result, floats(2, width).squeeze(), strict=True)


def test_sequences():
    net = Net()
    x = net.input("x", ["n", 3])
    sequence = net.SequenceConstruct(x, net.Relu(x), net.Neg(x))
    model = net.model(
        net.SequenceAt(sequence, net.input("i", [], np.int64)),
        net.ConcatFromSequence(sequence, axis=1),
        net.ConcatFromSequence(sequence, axis=-1, new_axis=1),
    )
    assert_agrees(model, {"x": X, "i": np.array(1)}, {"x": X, "i": np.array(-1)})


def test_optionals():
    net = Net()
    tensor = helper.make_tensor_type_proto(TensorProto.FLOAT, [2, 3])
    net.inputs.append(helper.make_value_info("x", helper.make_optional_type_proto(tensor)))
    y = net.If(
        net.OptionalHasElement("x"),
        then_branch=branch("a", lambda b: b.Neg(b.OptionalGetElement("x"))),
        else_branch=branch("b", lambda b: b.OptionalGetElement(b.Optional(X * 2))),
    )
    for backend in BACKENDS:
        model = load(net.model(y), backend)
        np.testing.assert_array_equal(model.run({"x": X})[y], -X)
        np.testing.assert_array_equal(model.run({"x": None})[y], X * 2)


def test_nodes_may_be_out_of_order():
    net = Net()
    x = net.Exp(net.input("x", [2, 3]))
    y = net.If(
        net.input("c", [], bool),
        then_branch=branch("a", lambda b: b.Neg(x)),
        else_branch=branch("b", lambda b: b.Sqrt(x)),
    )
    y = net.Add(y, 1.0)
    net.nodes.reverse()
    result = load(net.model(y)).run({"x": X, "c": np.array(True)})[y]
    np.testing.assert_allclose(result, 1 - np.exp(X), rtol=1e-5)


def test_outputs_may_be_inputs_constants_or_the_same_value():
    net = Net()
    x = net.input("x", [2, 3])
    y = net.Relu(x)
    assert_agrees(net.model(x, net.name_of(X), y, net.Identity(y)), {"x": X})


def test_initializers_listed_as_inputs_are_constants():
    net = Net()
    y = net.Add(net.input("x", [2, 3]), X)
    net.input("c0", [2, 3])
    assert [port.name for port in assert_agrees(net.model(y), {"x": X}).inputs] == ["x"]
    with pytest.raises(wb.Error, match='"c0".*are constants, unless extra_inputs names them'):
        load(net.model(y)).run({"x": X, "c0": X})


def test_weights_that_are_named_at_load_are_inputs():
    net = Net()
    shared = net.name_of(X)
    y = net.MatMul(net.Add(net.input("x", [2, 3]), shared), net.Transpose(shared))
    model = wb.load(net.model(y).SerializeToString(), extra_inputs=[shared])
    assert [port.name for port in model.inputs] == ["x", shared]
    assert_close(model.run({"x": X, shared: 2 * X})[y], 6 * X @ X.T)


@pytest.mark.parametrize("name", ["c0", "c1", "c2", "c3"])
def test_a_constant_that_may_have_been_copied_cannot_become_an_input(name):
    net = Net()
    bound, shape, scales, weights = map(net.name_of, [1.0, ints(2, 3), np.float32([1, 1]), X])
    x = net.Add(net.Clip(net.input("x", [2, 3]), bound), bound)
    x = net.Add(net.Resize(net.Reshape(x, shape), None, scales), weights)
    body = branch("a", lambda b: b.Mul(x, weights))
    y = net.If(net.input("flag", [], bool), then_branch=body, else_branch=body)
    with pytest.raises(wb.Error, match=f'"{name}" cannot become an input'):
        wb.load(net.model(y).SerializeToString(), extra_inputs=[name])


@pytest.mark.parametrize("unnamed", [None, "?", "None", "", -1])
def test_unnamed_axes_are_independent(unnamed):
    net = Net()
    x, y = net.input("x", [unnamed, unnamed]), net.input("y", [unnamed, "x_0"])
    model = net.model(net.Transpose(x), net.Relu(y))
    assert_agrees(model, {"x": X, "y": floats(4, 5)})


def test_an_input_may_have_no_shape():
    net = Net()
    model = net.model(net.Softmax(net.Add(net.input("x", None), 1.0)))
    assert assert_agrees(model, {"x": X}, {"x": floats(4)}).inputs[0].shape is None


@pytest.mark.parametrize(
    "dtype", ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "?"]
)
@pytest.mark.parametrize("raw", [False, True])
def test_every_element_type_in_both_encodings(dtype, raw):
    values = np.array([[0, 1, -2], [100, -128, 7]]).astype(dtype)
    element = helper.np_dtype_to_tensor_dtype(values.dtype)
    net = Net()
    net.initializers.append(
        helper.make_tensor("c", element, [2, 3], values.tobytes() if raw else values, raw)
    )
    np.testing.assert_array_equal(load(net.model("c")).run({})["c"], values, strict=True)


def test_metadata_and_needless_opsets():
    model = single("Softmax", opset=11)
    model.opset_import.extend([helper.make_opsetid("ai.onnx", 13), helper.make_opsetid("x.y", 99)])
    helper.set_model_props(model, {"author": "Zoë"})
    ours = load(model)
    assert ours.metadata == {"author": "Zoë"}
    (result,) = ours.run({"x": floats(1, 2, 4, 4)}).values()
    np.testing.assert_allclose(result.sum(-1), 1, rtol=1e-5)  # as opset 13 has it


def test_all_unsupported_operators_are_listed_at_once():
    net = Net()
    x = net.Frobnicate(net.Frobnicate(net.input("x", [2])))
    x = net.Relu(net.Own(x, domain="local"), domain="com.example")
    inner = branch("a", lambda b: b.Hidden(x))
    model = net.model(net.If(True, then_branch=inner, else_branch=inner))
    body = [helper.make_node("Inner", ["a"], ["b"])]
    model.functions.append(helper.make_function("local", "Own", ["a"], ["b"], body, []))
    assert refusal(model, "unsupported") == (
        'unsupported operators: Frobnicate (2 nodes: "Frobnicate0_0", "Frobnicate1_0"), '
        'Hidden (2 nodes: "aHidden0_0", "aHidden0_0"), Inner (1 node: "Own#0/b"), '
        'com.example.Relu (1 node: "Relu3_0")'
    )


def test_every_other_fault_is_listed_with_its_node():
    net = Net()
    x = net.input("x", [1, 2, 4, 4])
    net.input("complex", [1], np.complex64)
    chain = net.Relu(net.Frobnicate(x), flavour=1, name="behind")
    chain = net.Add(chain, floats(7, 7, 7, 7, 7), name="valid after all")
    chain = net.Cast(chain, to=17, name="small")
    apart = net.MatMul(x, floats(3, 3), name="misfit")
    inner = branch("a", lambda b: b.Neg(x, flavour=2, name="inside"))
    choice = net.If(net.input("c", [], bool), then_branch=inner, else_branch=inner, name="choice")
    blockers = refusal(net.model(chain, apart, choice), "unsupported")
    for name in ["Frobnicate0_0", "complex", "behind", "small", "misfit", "choice", "inside"]:
        assert f'"{name}"' in blockers
    assert "valid after all" not in blockers


def test_layers_behind_an_unknown_rank():
    net = Net()
    x = net.input("x", None)
    means = net.GlobalAveragePool(x)
    scores = net.Gemm(net.Flatten(means), floats(5, 3), transB=1)
    normalized = net.InstanceNormalization(x, floats(3), floats(3, high=3))
    model = net.model(means, net.GlobalMaxPool(x), net.GlobalLpPool(x), scores, normalized)
    assert_agrees(model, *({"x": floats(2, 3, *space)} for space in [[4], [4, 5], [2, 3, 4]]))


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (single("Relu", opset=6), "opset 6, but only 7 to 29"),
        (single("Relu", opset=30), "opset 30, but only 7 to 29"),
        (single("Relu", slope=2), '(Relu): the attribute "slope" in opset 20'),
        (single("Squeeze", axes=[0]), 'the attribute "axes" in opset 20'),
        (single("Squeeze", ints(0), opset=11), "input 1 in opset 11"),
        (
            single("RoiAlign", floats(1, 4), ints(0), opset=10, **HALF_PIXEL),
            '"coordinate_transformation_mode" in opset 10',
        ),
        (single("Dropout", 0.5, True), "training mode"),
        (single("BatchNormalization", *[floats(2)] * 4, opset=9, outputs=5), "training mode"),
        (single("Cast", to=TensorProto.FLOAT8E5M2), "float8e5m2"),
        (single("Cast", to=TensorProto.STRING), "casting strings"),
    ],
)
def test_partial_support_is_refused_by_name(model, cause):
    assert cause in refusal(model, "unsupported")


def test_an_unused_extra_output_is_harmless():
    net = Net()
    y, _ = net.MaxPool(net.input("x", [1, 2, 3]), kernel_shape=[2], outputs=2)
    assert_agrees(net.model(y), {"x": X[None]})


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (single("Add", "nowhere"), '"nowhere" is not an input'),
        (single("Add", "Add0_0"), "depends on a cycle"),
        (single("Concat"), 'the attribute "axis" is missing'),
        (single("Split", axis=0, outputs=2, opset=13), "does not divide into 2 equal parts"),
        (single("Flatten", axis=1.0), 'the attribute "axis" has the wrong type'),
        (single("Gelu", approximate="fast"), "must be one of none, tanh"),
        (single("Conv", floats(1, 2, 3, 3), kernel_shape=[2, 2]), '"kernel_shape" is [2,2]'),
        (single("Conv", floats(1, 3, 3, 3)), 'node "Conv0_0" (Conv): '),
    ],
)
def test_invalid_nodes_are_explained(model, cause):
    assert cause in refusal(model, "invalid")
