"""Building, validating and editing graphs."""

import gc
import random
import re
import shutil
import subprocess
import xml.etree.ElementTree as ElementTree

import numpy as np
import pytest
import whimbrel as wb
from small_models import ROOT
from whimbrel import ops

BACKENDS = ["cpu", "reference"]


def f32(*shape):
    return wb.Type("f32", shape)


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def run(graph, backend="cpu", **inputs):
    return wb.compile(graph, backends=[backend]).run(inputs)["y"]


@pytest.fixture
def affine():
    """y = relu(x * w + 1)"""
    graph = wb.Graph()
    x = graph.add_input("x", f32(2, 3))
    w = graph.add_constant(np.array([1, 2, 3], "f4"), "w")
    total = graph.add(ops.Add, graph.add(ops.Mul, x, w, name="mul"), 1.0, name="add")
    graph.add_output("y", graph.add(ops.Relu, total, name="relu"))
    return graph


def assert_intact(graph, weights=(1, 2, 3), backend="cpu"):
    x = noise(2, 3)
    expected = np.maximum(x * np.array(weights, "f4") + 1, 0)
    np.testing.assert_allclose(run(graph, backend, x=x), expected, atol=1e-6)


@pytest.mark.parametrize("name", dir(ops))
def test_every_attribute_reads_back_as_it_is_set(name):
    op = getattr(ops, name)
    attributes = {key: value for key, value in op.attributes.items() if value is not None}
    assert repr(op(**attributes)) == repr(op)
    for key, choices in op.choices.items():
        assert [op(**{key: choice}).attributes[key] for choice in choices] == choices


def test_attributes_are_checked():
    conv = ops.Conv(strides=(2, 2), layout="channels_last")
    assert "strides=[2,2]" in repr(conv) and "layout=channels_last" in repr(conv)
    assert ops.Conv.attributes["strides"] == []
    assert ops.Cast(to=np.int64).attributes == {"to": "i64"}
    with pytest.raises(wb.Error, match="one of channels_first, channels_last"):
        ops.Conv(layout="nhwc")
    with pytest.raises(wb.Error, match='no attribute "stride".*strides'):
        ops.Conv(stride=2)
    with pytest.raises(wb.Error, match="like groups=1, but found 'two'"):
        ops.Conv(groups="two")
    with pytest.raises(AttributeError):
        ops.Convolution  # noqa: B018


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("layout", ["channels_first", "channels_last"])
def test_layers_in_either_layout(backend, layout):
    x, w, statistics = noise(1, 3, 8, 8), noise(4, 3, 3, 3), np.abs(noise(4, 4))
    windows = np.lib.stride_tricks.sliding_window_view(x, (3, 3), (2, 3))
    scale, bias, mean, variance = statistics[:, :, None, None]
    normal = (np.einsum("nchwij,ocij->nohw", windows, w) - mean) / np.sqrt(variance + 1e-5)
    expected = (normal * scale + bias).reshape(1, 4, 3, 2, 3, 2).max((3, 5))
    order = (0, 2, 3, 1) if layout == "channels_last" else (0, 1, 2, 3)

    graph = wb.Graph()
    y = graph.add_input("x", f32(*x.transpose(order).shape))
    y = graph.add(
        ops.BatchNorm(layout=layout), graph.add(ops.Conv(layout=layout), y, w), *statistics
    )
    graph.add_output("y", graph.add(ops.Pool(kernel=[2, 2], strides=[2, 2], layout=layout), y))
    actual = run(graph, backend, x=x.transpose(order))
    np.testing.assert_allclose(actual, expected.transpose(order), atol=1e-4)


def test_subgraphs_and_formulas():
    def branch(expression):
        graph = wb.Graph()
        x = graph.add_input("x", f32(3))
        graph.add_output("y", graph.add(ops.Formula(expression=expression), x))
        return graph

    e = wb.Expression.input(0)
    choice = ops.If(then_branch=branch((e > 0).select(2 * e, 1 - e)), else_branch=branch(e.exp()))
    graph = wb.Graph()
    inputs = graph.add_input("c", wb.Type(bool, ())), graph.add_input("x", f32(3))
    graph.add_output("y", graph.add(choice, *inputs))
    x = np.array([-1, 0.5, 2], "f4")
    assert run(graph, c=True, x=x).tolist() == [2, 1, 4]
    np.testing.assert_allclose(run(graph, c=False, x=x), np.exp(x), 1e-6)
    with pytest.raises(wb.Error):
        graph.add(ops.If, *inputs)


@pytest.mark.parametrize(
    ("op", "types", "message"),
    [
        (ops.Add, [f32(2)], "at least 2 inputs, but found 1"),
        (ops.Relu, [f32(2), f32(2)], "at most 1 inputs, but found 2"),
        (ops.Conv, [f32(1, 3, 8, 8), f32(4, 3, 3)], "rank 4"),
        (ops.Add, [f32(2), wb.Type("i32", (2,))], "f32 and i32"),
        (ops.Add, [f32(2), f32(3)], r"f32\[2\].*f32\[3\]"),
    ],
)
def test_the_faulty_call_is_refused(op, types, message):
    graph = wb.Graph()
    inputs = [graph.add_input(f"x{i}", type) for i, type in enumerate(types)]
    with pytest.raises(wb.Error, match=f'node "bad".*{message}'):
        graph.add(op, *inputs, name="bad")
    assert graph.nodes == [] and all(value.edges == [] for value in inputs)


def infer_pair(x):
    wb.validate_rank(x, 2, "a matrix")
    wb.validate_dtype(x, ["f32", np.float64], "a matrix")
    wb.validate_element_count(x, 12, "a matrix")
    return wb.Type(x.dtype, x.shape[:1]), wb.Type(x.dtype, x.shape[1:])


SUMS = wb.custom_op("Sums", infer_pair, lambda x: (x.sum(1), x.sum(0)), outputs=2)


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_custom_operator(backend):
    model = wb.compile_workload(SUMS, [f32("n", 4)], backends=[backend])
    x = noise(3, 4)
    rows, columns = model.run({"input0": x}).values()
    assert np.array_equal(rows, x.sum(1)) and np.array_equal(columns, x.sum(0))
    with pytest.raises(wb.Error, match=r"12 elements, but found f32\[2,4\]"):
        model.run({"input0": noise(2, 4)})


def test_custom_operators_are_checked():
    for type, message in [(f32(12), "rank 2"), (wb.Type("i32", (3, 4)), "f32 or f64")]:
        with pytest.raises(wb.Error, match=f"node .*Sums: expected a matrix of .*{message}"):
            wb.compile_workload(SUMS, [type])
    with pytest.raises(wb.Error, match="at most 1 outputs, but found 2"):
        wb.compile_workload(wb.custom_op("Sums", infer_pair, sum), [f32(3, 4)])
    model = wb.compile_workload(wb.custom_op("Liar", lambda x: x, lambda x: x[1:]), [f32(3)])
    with pytest.raises(wb.Error, match=r"gave f32\[2\], but `infer` promised f32\[3\]"):
        model.run({"input0": noise(3)})


def test_custom_operators_of_one_name_are_not_merged():
    graph = wb.Graph()
    x = graph.add_input("x", f32(1))
    up, down = (wb.custom_op("Step", lambda t: t, lambda a, d=d: a + d) for d in (1, -1))
    graph.add_output("y", graph.add(ops.Sub, graph.add(up, x), graph.add(down, x)))
    assert run(graph, x=np.zeros(1, "f4")) == 2


@pytest.mark.parametrize("shape", [(1, 3, 1, 4), (3, 4, 1), (1, 1, 12), (12,), (2, 2, 3)])
def test_expanded_dims(shape):
    x = noise(*shape)
    strict, lenient = wb.Graph(), wb.Graph(allow_expanded_dims=True)
    with pytest.raises(wb.Error, match="rank 2"):
        strict.add(SUMS, strict.add_input("x", f32(*shape)))
    value = lenient.add_input("x", f32(*shape))
    if shape in [(12,), (2, 2, 3)]:
        with pytest.raises(wb.Error, match="rank 2"):
            lenient.add(SUMS, value)
        return
    lenient.add_output("y", lenient.add(SUMS, value)[1])
    assert np.array_equal(run(lenient, x=x), np.atleast_2d(x.squeeze()).sum(0))


def test_expanded_dims_with_built_in_operators():
    x, w = noise(1, 3, 1, 5, 5), noise(4, 3, 1, 1)
    graph = wb.Graph(allow_expanded_dims=True)
    y = graph.add(ops.Conv, graph.add_input("x", f32(*x.shape)), w)
    graph.add_output("y", y, declared=f32(4, 5, 1, 5))
    expected = np.einsum("chw,oc->ohw", x.squeeze(), w.squeeze())
    np.testing.assert_allclose(run(graph, x=x), expected[:, :, None], atol=1e-5)
    with pytest.raises(wb.Error, match=r"declared as f32\[5,4,5\]"):
        graph.add_output("z", y, declared=f32(5, 4, 5))
    with pytest.raises(wb.Error):  # no rank is at fault here
        graph.add(ops.Add, graph.add_input("a", f32(3, 1)), noise(4, 3))
    strict = wb.Graph()
    with pytest.raises(wb.Error, match="declared"):
        strict.add_output("y", strict.add_input("x", f32(1, 3)), declared=f32(3))


def test_setting_a_type_infers_again(affine):
    x, y = affine.find("x"), affine.outputs["y"]
    with pytest.raises(wb.Error, match='node "mul"'):
        x.type = f32(2, 4)
    with pytest.raises(wb.Error, match="Reshape"):
        y.type = f32(7)
    assert x.type == y.type == f32(2, 3)
    x.type = f32("n", 1)
    assert y.type.shape == ("n", 3) and run(affine, x=noise(5, 1)).shape == (5, 3)


def test_edges(affine):
    assert [(edge.node.name, edge.input) for edge in affine.edges] == [
        *[("mul", 0), ("mul", 1), ("add", 0), ("add", 1), ("relu", 0)]
    ]
    assert len({edge.id for edge in affine.edges}) == 5
    w = affine.find("w")
    (edge,) = w.edges
    identity = edge.id
    edge.disconnect()
    assert edge.value is None and w.edges == [] and edge not in affine.edges
    with pytest.raises(wb.Error, match='input 1 of node "mul".*disconnected'):
        wb.compile(affine)
    with pytest.raises(wb.Error, match='node "mul"'):
        edge.connect(affine.add_constant(noise(4)))
    with pytest.raises(wb.Error, match="disconnected"):
        affine.validate()
    edge.connect(w)
    assert w.edges == [edge] and edge.id == identity
    assert_intact(affine)


def test_cycles_and_strangers_are_refused(affine):
    edge, y = affine.edges[0], affine.outputs["y"]
    with pytest.raises(wb.Error, match="depend on itself"):
        edge.connect(y)
    with pytest.raises(wb.Error, match="depend on itself"):
        affine.replace(affine.find("mul"), y)
    stranger = affine.copy().inputs[0]
    for misuse in (lambda: edge.connect(stranger), lambda: affine.replace(y, stranger)):
        with pytest.raises(wb.Error, match="not belong"):
            misuse()
    unused = affine.add(ops.Neg, y)
    affine.remove_unused()
    with pytest.raises(wb.Error, match="was removed"):
        affine.add(ops.Neg, unused)
    assert_intact(affine)


@pytest.mark.parametrize("seed", range(5))
def test_random_edits_refuse_exactly_the_cycles(seed):
    def ancestry(value):
        inputs = value.producer.inputs if value.producer else []
        return {value}.union(*map(ancestry, set(inputs)))

    def evaluate(value):
        return sum(map(evaluate, value.producer.inputs)) if value.producer else 1

    rng, graph = random.Random(seed), wb.Graph()
    values = [graph.add_input("x", wb.Type("i64", ()))]
    for i in range(10):
        values.append(graph.add(ops.Add, rng.choice(values), rng.choice(values)))
        graph.add_output(f"y{i}", values[-1])
    for _ in range(100):
        edge, value = rng.choice(graph.edges), rng.choice(values)
        if edge.node.outputs[0] in ancestry(value):
            with pytest.raises(wb.Error, match="depend on itself"):
                edge.connect(value)
        else:
            edge.connect(value)
    assert list(wb.compile(graph).run({"x": 1}).values()) == list(map(evaluate, values[1:]))


def test_a_constant_can_be_read_replaced_and_mapped(affine):
    w, copy = affine.find("w"), affine.copy()
    w.constant[:] = 0
    assert w.constant.tolist() == [1, 2, 3] and affine.inputs[0].constant is None
    with pytest.raises(wb.Error, match="needs a buffer of 12 bytes, but this has 8"):
        w.set_buffer(bytes(8))
    with pytest.raises(wb.Error, match="not mapped"):
        w.unmap()
    w.set_buffer(np.array([4, 5, 6], "f4").tobytes())
    mapped = w.map()
    mapped[0] = 7
    with pytest.raises(wb.Error, match="still mapped"):
        wb.compile(affine)
    w.unmap()
    mapped[1] = 0
    assert_intact(affine, [7, 5, 6])
    assert_intact(copy)
    w.constant = 2.0
    assert_intact(affine, 2)


@pytest.mark.parametrize("backend", BACKENDS)
def test_an_accessor_fills_a_constant_once(affine, backend):
    calls = []

    def load(array):
        calls.append(array.tolist())
        array *= 10

    w = affine.find("w")
    assert w.accessor is None and not w.call_accessor()
    w.accessor = load
    assert_intact(affine, [10, 20, 30], backend)
    assert calls == [[1, 2, 3]] and w.accessor is load
    assert w.call_accessor() and w.constant.tolist() == [10, 20, 30]
    assert w.extract_accessor() is load and w.accessor is None
    with pytest.raises(wb.Error, match="an input, an output or a constant"):
        affine.find("mul").accessor = load


def test_a_constant_is_filled_before_it_is_folded():
    graph = wb.Graph()
    w = graph.add_constant(np.zeros(2, "i8"))
    graph.add_output("y", graph.add(ops.Neg, w))
    w.accessor = lambda array: array.fill(3)
    assert run(graph).tolist() == [-3, -3]


def test_a_pass_of_the_users(affine):
    def soften(graph):
        for node in graph.nodes:
            if node.op.name == "Relu":
                softer = graph.add(ops.Softplus, *node.inputs, replacing=node)
                graph.replace(node.outputs[0], softer)
                assert node.is_removed and softer.producer.name == "relu"

    x = noise(2, 3)
    actual = wb.compile(affine, passes=[soften]).run({"x": x})["y"]
    np.testing.assert_allclose(actual, np.logaddexp(x * [1, 2, 3] + 1, 0), atol=1e-6)
    assert_intact(affine)


def test_handles_keep_their_graph():
    value = wb.Graph().add_input("x", f32(2))
    gc.collect()
    assert (value.id, value.name, value.type) == (0, "x", f32(2))


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
def test_names_stay_text_in_a_drawing():
    names = ['a"]; evil [label="', "b\\N\\", "<c>&amp;{|}", "größe"]
    graph = wb.Graph()
    value = graph.add_input(names[0], f32(names[1]))
    for name in names:
        value = graph.add(ops.Neg, value, name=name)
    graph.add_output(names[2], value)
    svg = subprocess.run(["dot", "-Tsvg"], input=graph.to_dot().encode(), capture_output=True)
    drawing = ElementTree.fromstring(svg.stdout)
    assert set(names) <= {text.text for text in drawing.iterfind(".//{*}text")}
    assert len(drawing.findall(".//{*}g[@class='node']")) == len(names) + 2


def test_the_examples_in_the_manual():
    manual = (ROOT / "docs" / "graphs.md").read_text()
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", manual, re.DOTALL)), names)
    assert names["part"].tolist() == [[1] * 3] * 2


def test_python_takes_no_formula_for_true_or_false():
    e = wb.Expression.input(0)
    with pytest.raises(TypeError, match="neither true nor false"):
        max(e, 0)
    formula = ops.Formula(expression=(e == 1).select(e * 10, (e != 2).cast("f32")))
    result = wb.compile_workload(formula, [f32(3)]).run({"input0": np.float32([1, 2, 3])})
    assert result["output0"].tolist() == [10, 0, 1]


def test_a_name_is_free_once_its_input_has_another():
    graph = wb.Graph()
    first, _ = (graph.add_input(name, f32(1)) for name in "ab")
    first.name = "c"
    graph.add_output("y", graph.add_input("a", f32(1)))
    with pytest.raises(wb.Error, match='already an input "c"'):
        graph.add_input("c", f32(1))
    with pytest.raises(wb.Error, match='already an output "y"'):
        graph.add_output("y", first)


def test_a_loop_collects_strings_only_as_a_sequence():
    text = wb.Type("string", ())
    body, graph = wb.Graph(), wb.Graph()
    body.add_input("round", wb.Type("i64", ()))
    body.add_output("go", body.add_constant(np.True_))
    body.add_output("text", body.add_input("text", text))
    arguments = np.int64(2), np.True_, graph.add_input("text", text)
    with pytest.raises(wb.Error, match="only as a sequence"):
        graph.add(ops.Loop(body), *arguments)
    graph.add_output("texts", graph.add(ops.Loop(body, stacks=False), *arguments))
    assert wb.compile(graph).run({"text": "gull" * 9})["texts"] == ["gull" * 9] * 2
