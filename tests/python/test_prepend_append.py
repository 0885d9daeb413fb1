import numpy as np
import pytest
import whimbrel as wb
from onnx import helper
from small_models import DEMO, add, encode, model_of, noise, port, unary
from whimbrel import ops, vision
from whimbrel import transforms as T


def prepared(model, transforms, input="x", **options):
    graph = wb.read(model)
    graph.prepend(input, transforms, **options)
    return graph


def two_inputs(first, second, shape):
    nodes = [helper.make_node("Sub", [first, second], ["y"])]
    return model_of(nodes, [port(first, "i8", shape), port(second, "i8", shape)], [port("y", "i8")])


def test_named_results_feed_the_inputs_of_their_names():
    model = wb.compile(prepared(two_inputs("x", "counts", ["n", "length"]), T.Unique()))
    assert [port.name for port in model.inputs] == ["x"]
    assert model.outputs[0].shape == (1, "length")
    assert model.run({"x": np.array([7, 3, 7])})["y"].tolist() == [[7 - 2, 3 - 1]]


def test_bindings_name_other_inputs():
    network = two_inputs("x", "other", ["n", "length"])
    model = wb.compile(prepared(network, T.Unique(), bindings={"indices": "other"}))
    assert model.run({"x": np.array([7, 3])})["y"].tolist() == [[7, 2]]
    with pytest.raises(wb.Error, match='"length" is 1 in one input, but 2 in another'):
        model.run({"x": np.array([7, 7])})
    for bindings, cause in [
        ({"nothing": "other"}, 'give no "nothing"'),
        ({"counts": "nowhere"}, 'no input "nowhere"'),
        ({"counts": "other", "indices": "other"}, "fed twice"),
    ]:
        with pytest.raises(wb.Error, match=cause):
            prepared(network, T.Unique(), bindings=bindings)


def test_the_new_input_is_as_free_as_the_transforms_allow():
    padded = wb.load(unary("Neg", "i8", [1, 4]), pre="pad_end 4")
    assert padded.run({"x": np.array([1, 2])})["y"].tolist() == [[-1, -2, 0, 0]]
    more = T.Function(lambda x: x + 1, wb.Type("f32", [1, 2]))
    model = wb.load(unary("Neg", shape=[1, 2]), pre=more)
    assert model.run({"x": np.float32([[1, 2]])})["y"].tolist() == [[-2, -3]]
    with pytest.raises(wb.Error, match=r"give f32\[\?,\?\]"):
        wb.load(unary("Neg", shape=[1, 2]), pre=lambda x: x + 1)


def test_a_type_is_never_converted_unasked():
    with pytest.raises(wb.Error, match=r'give i64\[\?\], but input "a" takes i32'):
        prepared(add("i4", ["n", "m"], [1]), "cast i64 | unique", "a")


@pytest.mark.parametrize("batch", ["n", 1])
def test_a_batch_of_files(batch):
    chain = "decode | resize 4 4 | to_tensor"
    model = wb.compile(prepared(unary("Neg", shape=[batch, 3, 4, 4]), chain + " | stack"))
    files = [encode(noise(5 + seed, 6, 3, seed=seed), "PNG") for seed in range(4)]
    expected = -np.stack(wb.Executor(chain).batch(files))
    np.testing.assert_allclose(model.run({"x": files})["y"], expected, atol=1e-6)


@pytest.mark.parametrize("batch", ["n", 1])
def test_boxes_become_an_input_and_give_a_batch(batch):
    chain = [vision.Decode(), vision.CropAndResize(2), vision.ToTensor()]
    model = wb.compile(prepared(unary("Neg", shape=[batch, 3, 2, 2]), chain))
    picture, boxes = noise(9, 9, 3), np.float32([[0, 0, 2, 2], [5, 3, 7, 5]])
    crops = np.stack([picture[:2, :2], picture[3:5, 5:7]]).transpose(0, 3, 1, 2)
    for count in [2, 0, 1]:
        result = model.run({"x": encode(picture, "PNG"), "boxes": boxes[:count]})["y"]
        np.testing.assert_allclose(result, crops[:count] / -255, atol=1e-6)


def test_state_passes_from_item_to_item_and_from_run_to_run():
    graph = wb.Graph()
    x, total = (graph.add_input(name, wb.Type("f32", [1, 2])) for name in ["x", "total"])
    more = graph.add(ops.Add(), x, total)
    graph.add_output("next", more)
    graph.add_output("y", graph.add(ops.Neg(), more))
    graph.add_state("total", "next", np.zeros((1, 2), "f4"))
    graph.prepend("x", T.PadEnd([-1, 2]))
    context, rows = wb.compile(graph).context(), np.arange(10, dtype="f4").reshape(5, 2)
    parts = [context.run({"x": part})["y"] for part in np.split(rows, [2, 2])]
    np.testing.assert_array_equal(np.concatenate(parts), -rows.cumsum(0))


def test_append_replaces_its_outputs_in_their_place():
    graph = wb.read(unary("Neg", shape=[3], outputs=["a", "b", "c"]))
    graph.append(["b"], T.TopK(1))
    graph.append([], ops.Abs())
    outputs = wb.compile(graph).run({"x": np.float32([3, 1, 2])})
    expected = {"a": [3, 1, 2], "scores": [-1], "labels": [1], "c": [-3, -1, -2]}
    assert [(name, array.tolist()) for name, array in outputs.items()] == list(expected.items())


def test_an_append_that_fails_changes_nothing():
    graph = wb.read(unary("Neg", shape=[3], outputs=["a", "labels"]))
    for outputs, chain, cause in [
        (["z"], "abs", 'no output "z".*a, labels'),
        (["a"], "abs | one_hot 3", "OneHot"),
        (["a"], "top_k", '"labels".*already'),
    ]:
        with pytest.raises(wb.Error, match=cause):
            graph.append(outputs, chain)
    assert len(graph.nodes) == 2 and list(graph.outputs) == ["a", "labels"]


def test_geometry_costs_nothing_unless_it_is_read():
    model = wb.load(DEMO / "shapes.onnx", pre="decode | resize 64 | center_crop 64 | to_tensor")
    assert not any("geometry" in part.name for part in model.placement())


def test_a_quantised_model_of_batch_one_on_four_pictures(corpus):
    path, photos = corpus / "tflite/mobilenet_v2_224_int8_ptq.tflite", corpus / "images/photos"
    raw = wb.load(path)
    input, output = raw.inputs[0].name, raw.outputs[0].name
    names = ["burger.jpg", "chelsea_cat.png", "coffee.jpg", "african_elephants.jpg"]
    files = [(photos / name).read_bytes() for name in names]
    chain = "decode | resize 224 224 | normalize 127.5 127.5 channels_last"

    graph = prepared(path, chain + " | stack", input)
    graph.append([], T.TopK(1))
    best = wb.compile(graph).run({input: files})
    assert best["scores"].shape == (4, 1)
    for real, score, label in zip(wb.Executor(chain).batch(files), *best.values(), strict=True):
        integers = np.clip(np.rint(real / np.float32(0.0078431377)) + 127, 0, 255).astype("u1")
        (expected,) = raw.run({input: integers[None]})[output]
        assert (label, score) == (expected.argmax(), expected.max() / 256)
    assert "burger" in raw.metadata["whimbrel.labels"].splitlines()[best["labels"][0, 0]]
