"""What docs/migrating.md offers in the place of particular passes and calls."""

import numpy as np
import pytest
import whimbrel as wb
from whimbrel import ops


def noise(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def work(model):
    return [part.op for part in model.placement() if part.kernel != "view"]


@pytest.fixture
def layers():
    """y = abs(softmax(x * w))"""
    graph = wb.Graph()
    x = graph.add_input("x", wb.Type("f32", ("n", 6)))
    product = graph.add(ops.Mul, x, graph.add_constant(noise(6), "w"), name="product")
    graph.add_output("y", graph.add(ops.Abs, graph.add(ops.Softmax, product, name="softmax")))
    return graph


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def test_permute_and_batch_to_space_move_each_element_once():
    graph, x = wb.Graph(), noise(1, 3, 5, 4)
    batches = graph.add(
        ops.Transpose(perm=[3, 1, 2, 0]), graph.add_input("x", wb.Type("f32", x.shape))
    )
    graph.add_output(
        "y", graph.add(ops.BatchToSpace(block=[2, 2], layout="channels_last"), batches)
    )
    model = wb.compile(graph)
    assert work(model) == ["Transpose"]
    expected = x.reshape(3, 5, 2, 2).transpose(0, 2, 1, 3).reshape(1, 6, 10, 1)
    np.testing.assert_array_equal(model.run({"x": x})["y"], expected)


@pytest.mark.parametrize("seed", range(60))
def test_chains_of_transposes_and_reshapes(seed):
    rng = np.random.default_rng(seed)

    def grouped():
        cuts = np.sort(rng.integers(6, size=rng.integers(4)))
        factors = [2, 3, 2, 2, 5] if rng.random() < 0.7 else rng.permutation([2, 3, 2, 2, 5])
        return [int(np.prod(part)) for part in np.split(np.array(factors), cuts)]

    graph, x = wb.Graph(), noise(2, *grouped())
    value, expected = (
        graph.add_input("x", wb.Type("f32", ["n" if seed % 2 else 2, *x.shape[1:]])),
        x,
    )
    for _ in range(3):
        perm, shape = rng.permutation(expected.ndim).tolist(), grouped()
        shape.insert(rng.integers(len(shape)), -1)
        value = graph.add(ops.Reshape, graph.add(ops.Transpose(perm=perm), value), shape)
        expected = expected.transpose(perm).reshape(shape)
    graph.add_output("y", value)
    np.testing.assert_array_equal(wb.compile(graph).run({"x": x})["y"], expected)


def test_conversions_between_16_bit_layers_cancel():
    graph = wb.Graph()
    value = graph.add_input("x", wb.Type("f32", (2, 6)))
    for _ in range(2):
        half = graph.add(ops.Cast(to="f16"), value)
        product = graph.add(ops.MatMul, half, graph.add_constant(noise(6, 6).astype("f2")))
        value = graph.add(ops.Cast(to="f32"), product)
    graph.add_output("y", value)
    assert work(wb.compile(graph)) == ["MatMul", "MatMul"]


def test_an_intermediate_value_takes_another_type(layers):
    product, x = layers.find("product"), noise(4, 6)
    number = product.id
    product.type = wb.Type("f64", ("n", 2, 3))
    assert product.id == number
    assert product.type == layers.outputs["y"].type == wb.Type("f64", ("n", 2, 3))
    expected = softmax(np.float64(x * noise(6)).reshape(4, 2, 3))
    np.testing.assert_allclose(wb.compile(layers).run({"x": x})["y"], expected, rtol=1e-12)


def test_a_constant_and_an_output_take_another_type(layers):
    layers.find("w").type = wb.Type("f32", (1, 1, 6))
    assert layers.outputs["y"].type.shape == (1, "n", 6)
    layers.outputs["y"].type = wb.Type("f16", (1, "n", 6))
    y = wb.compile(layers).run({"x": noise(4, 6)})["y"]
    assert y.dtype == np.float16
    np.testing.assert_allclose(y[0], softmax(noise(4, 6) * noise(6)), rtol=1e-3)


@pytest.mark.parametrize(
    ("name", "dtype", "shape", "cause"),
    [
        ("product", "i32", ("n", 6), 'node "softmax"'),
        ("product", "f32", None, "cannot be converted"),
        ("w", "f32", (7,), "7"),
        ("w", "f64", (6,), 'node "product"'),
    ],
)
def test_a_type_that_does_not_fit_changes_nothing(layers, name, dtype, shape, cause):
    before = layers.to_dot()
    with pytest.raises(wb.Error, match=cause):
        layers.find(name).type = wb.Type(dtype, shape)
    assert layers.to_dot() == before


def test_an_intermediate_value_is_computed_into_the_callers_buffer(layers):
    context, x = wb.compile(layers, extra_outputs=["product"]).context(), noise(4, 6)
    y, first, second = np.zeros((3, 4, 6), "f")
    context.bind([x], [y, first])
    context.execute()
    context.output("product").buffer = second
    context.execute()
    for held in first, second, context.output("product").buffer:
        np.testing.assert_array_equal(held, x * noise(6))


def test_an_accessor_may_decline_the_data(layers):
    seen = []
    layers.find("x").type = wb.Type("f32", (4, 6))
    layers.outputs["y"].accessor = sink = wb.Unmapped(seen.append)
    context = wb.compile(layers).context()
    context.input("x").buffer = noise(4, 6)
    assert context.stream() == 1
    assert seen == [wb.Type("f32", (4, 6))]
    assert context.output("y").accessor is sink


@pytest.mark.parametrize(
    ("dtype", "scales", "zero_points", "axis", "cause"),
    [
        ("f32", [1], [0], 0, "must hold integers"),
        ("i8", [0], [0], 0, "not positive"),
        ("i8", [1], [128], 0, "cannot hold"),
        ("u8", [1, 2, 3], [0], 2, "along axis 2"),
        ("u8", [1, 2, 3], [0], 0, "has 3 scales"),
    ],
)
def test_quantisation_is_validated(dtype, scales, zero_points, axis, cause):
    wb.validate_quantization(wb.Type("u8", (2, 3)), [1, 2, 3], [255], -1, "weights")
    with pytest.raises(wb.Error, match=f"weights .*{cause}"):
        wb.validate_quantization(wb.Type(dtype, (2, 3)), scales, zero_points, axis, "weights")


@pytest.mark.parametrize(
    ("scale", "zero", "cause"),
    [
        (0.0, np.uint8(0), "a scale cannot be 0"),
        (1.0, np.int8(0), "a zero point of type u8"),
        (np.ones(5, "f"), None, r"of shape \[6\]"),
    ],
)
def test_a_faulty_quantisation_is_refused_as_it_is_added(layers, scale, zero, cause):
    with pytest.raises(wb.Error, match=cause):
        layers.add(ops.Quantize, layers.find("x"), scale, zero)


def test_made_up_scales_run_a_float_layer_on_integer_kernels():
    def synthetic(graph):
        for edge in graph.edges:
            codes = graph.add(ops.Quantize, edge.value, 1 / 32, np.uint8(128))
            edge.connect(graph.add(ops.Dequantize, codes, np.float32(1 / 32), np.uint8(128)))

    graph, x = wb.Graph(), noise(4, 6)
    product = graph.add(ops.MatMul, graph.add_input("x", wb.Type("f32", x.shape)), noise(6, 5))
    graph.add_output("y", product)
    model = wb.compile(graph, passes=[synthetic])
    assert "IntegerMatMul" in work(model)
    np.testing.assert_allclose(model.run({"x": x})["y"], x @ noise(6, 5), atol=0.1)
