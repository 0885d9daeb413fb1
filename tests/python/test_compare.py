"""Comparing two models by task. The figures are checked against NumPy."""

import json

import numpy as np
import pytest
import whimbrel as wb
from onnx import helper
from onnx_helpers import Net
from PIL import Image
from small_models import DEMO

SAMPLES = np.random.default_rng(0).standard_normal((200, 16), np.float32)
WEIGHTS = np.random.default_rng(1).standard_normal((16, 12), np.float32)
NOISY = WEIGHTS + np.random.default_rng(2).standard_normal((16, 12), np.float32) / 2


def linear(weights, name="y", then="Identity"):
    net = Net()
    net.nodes.append(helper.make_node(then, [net.MatMul(net.input("x", [1, 16]), weights)], [name]))
    return net.model(name).SerializeToString()


def only(comparison):
    (output,) = comparison.report["outputs"]
    return output


def saved(folder, samples):
    folder.mkdir()
    for number, sample in enumerate(samples):
        np.save(folder / f"{number:03} a.npy", sample)
    return folder


@pytest.mark.parametrize("post", [None, "softmax | top_k 5"])
def test_classes(post):
    result = wb.compare(linear(WEIGHTS, "logits"), linear(NOISY, "logits"), SAMPLES, post=post)
    best, ranked = (SAMPLES @ WEIGHTS).argmax(1), np.argsort(-SAMPLES @ NOISY)
    assert not result and only(result)["task"] == "classes"
    assert only(result)["agreement"] == pytest.approx(np.mean(best == ranked[:, 0]))
    assert only(result)["top5"] == pytest.approx((ranked[:, :5] == best[:, None]).any(1).mean())
    worst = [int(entry["name"]) for entry in result.report["worst_inputs"]]
    assert len(worst) == 5 and all(best[worst] != ranked[worst, 0])
    assert wb.compare(linear(WEIGHTS), linear(NOISY), SAMPLES, tolerance=0.7)


def test_a_row_that_may_be_a_regression_must_keep_its_values_too():
    samples, first, second = abs(SAMPLES), WEIGHTS.copy(), NOISY.copy()
    first[:, 0] = second[:, 0] = 5  # always the largest
    result = wb.compare(linear(first), linear(second), samples)
    verdicts = [(output["task"], output["holds"]) for output in result.report["outputs"]]
    assert not result and verdicts == [("classes", True), ("values", False)]
    assert only(wb.compare(linear(first), linear(second), samples, task="classes"))["holds"]


def test_embeddings():
    result = wb.compare(linear(WEIGHTS, "embedding"), linear(NOISY), SAMPLES)
    a, b = (SAMPLES @ w / np.linalg.norm(SAMPLES @ w, axis=1)[:, None] for w in (WEIGHTS, NOISY))
    assert (only(result)["task"], only(result)["tolerance"]) == ("embedding", 0.01)
    assert only(result)["agreement"] == pytest.approx((a * b).sum(1).mean())
    assert result.report["worst_inputs"][0]["name"] == str((a * b).sum(1).argmin())


@pytest.mark.parametrize("threshold", [0.5, 0.9])
def test_decisions(threshold):
    models = [linear(w[:, :1], then="Sigmoid") for w in (WEIGHTS, NOISY)]
    result = only(wb.compare(*models, SAMPLES, threshold=threshold))
    a, b = (1 / (1 + np.exp(-SAMPLES @ w[:, 0])) >= threshold for w in (WEIGHTS, NOISY))
    assert result["task"] == "decisions" and result["agreement"] == pytest.approx(np.mean(a == b))


def test_a_single_score_is_refused_as_classes_since_it_would_always_agree():
    with pytest.raises(wb.Error, match="one number"):
        wb.compare(linear(WEIGHTS[:, :1]), linear(-WEIGHTS[:, :1]), SAMPLES, task="classes")


def test_an_output_that_is_empty_for_the_first_sample_is_judged_by_its_values():
    def rows(weights):
        net = Net()
        y = net.MatMul(net.input("x", ["rows", 16]), weights)
        return net.model(y).SerializeToString()

    result = wb.compare(rows(WEIGHTS), rows(NOISY), [SAMPLES[:0], SAMPLES[:3]])
    assert only(result)["task"] == "values" and not result


def test_an_output_of_unknown_purpose_is_judged_by_its_worst_element():
    def scaled(factors):
        net = Net()
        return net.model(net.Mul(net.input("x", [1, 2, 40, 40]), factors)).SerializeToString()

    one_lost = np.ones((2, 40, 40), "f4")
    one_lost[0, 0, 0] = 0
    result = only(wb.compare(scaled(1.0), scaled(one_lost), np.ones((3, 2, 40, 40))))
    assert result["task"] == "values" and result["distance"] < 0.02 and result["agreement"] == 0


def detector(scores, shift=0.0):
    """A thousand anchors, of which the first three are apart from each other."""
    net = Net()
    boxes = np.tile(np.float32([0, 0, 0.2, 0.2]), (1, 1000, 1))
    boxes[0, :3] += np.float32([[0.25], [0.5], [0.75]]) + shift
    face = np.pad(np.float32(scores), (0, 997))
    zero = net.Mul(net.ReduceSum(net.input("x", [1, 16]), keepdims=0), 0.0)
    for name, array in (("scores", np.stack([1 - face, face], 1)[None]), ("boxes", boxes)):
        net.nodes.append(helper.make_node("Add", [zero, net.name_of(array)], [name]))
    return net.model("scores", "boxes").SerializeToString()


@pytest.mark.parametrize("post", [None, "decode_corners background=0 | threshold | nms"])
def test_boxes(post):
    def compared(*arguments, **options):
        first = detector([0.6, 0.6, 0])
        return only(wb.compare(first, detector(*arguments), SAMPLES[:4], post=post, **options))

    a, b = (
        np.concatenate([x.ravel() for x in wb.load(detector(s)).run({"x": SAMPLES[:1]}).values()])
        for s in ([0.6, 0.6, 0], [0.4, 0.4, 0])
    )
    assert a @ b / np.linalg.norm(a) / np.linalg.norm(b) > 0.999
    lost = compared([0.4, 0.4, 0])
    assert (lost["task"], lost["agreement"], lost["boxes_lost"]) == ("boxes", 0, 8)
    added = compared([0.6, 0.6, 0.6])
    assert added["agreement"] == pytest.approx(2 * 2 / (2 + 3)) and added["boxes_added"] == 4
    assert compared([0.7, 0.7, 0], 0.02)["holds"]  # an intersection over union of 0.68
    assert compared([0.7, 0.7, 0], 0.02, overlap=0.7)["agreement"] == 0
    nothing = wb.compare(detector([0, 0, 0]), detector([0, 0, 0]), SAMPLES[:4], post=post)
    assert not nothing and "nothing is proved" in str(nothing)


def test_answers_that_are_not_numbers_do_not_agree():
    for task in ("classes", "decisions", "embedding", "values"):
        result = wb.compare(linear(WEIGHTS), linear(WEIGHTS * np.nan), SAMPLES[:4], task=task)
        assert only(result)["agreement"] == 0


def test_the_layer_that_was_changed_is_the_worst():
    def network(noise):
        net = Net()
        x = net.input("x", [1, 8, 10, 10])
        for number in range(4):
            weights = net.weights(8, 8, 3, 3, fan_in=72)
            weights += net.weights(8, 8, 3, 3, fan_in=72) * np.float32(noise * (number == 1))
            x = net.Relu(net.Conv(x, weights, pads=[1] * 4, name=f"conv{number}"))
        return net.model(x).SerializeToString()

    samples = np.random.default_rng(0).standard_normal((4, 8, 10, 10))
    worst, *others = wb.compare(network(0), network(0.1), samples).report["worst_layers"]
    assert worst["name"] == "conv1" and 0.07 < worst["added"] < 0.13 and len(others) == 3


@pytest.mark.parametrize(
    ("line", "header", "encoding"),
    [
        ("{} {}\n", "", "utf-8"),
        ('"{}",{}\r\n', "file,label\r\n", "utf-8-sig"),
        ("data/arrays/{}\tclass {}\n\n", "", "utf-8"),
    ],
)
def test_the_command_with_true_classes(cli, tmp_path, line, header, encoding):
    saved(tmp_path / "arrays", SAMPLES[:50])
    (tmp_path / "arrays/notes.txt").write_text("not a sample")
    (tmp_path / "a.onnx").write_bytes(linear(WEIGHTS))
    (tmp_path / "b.onnx").write_bytes(linear(NOISY))
    (tmp_path / "labels.txt").write_text("".join(f"class {c}\n" for c in range(12)))
    truth = (SAMPLES[:40] @ (WEIGHTS + NOISY)).argmax(1)
    text = header + "".join(line.format(f"{i:03} a.npy", c) for i, c in enumerate(truth))
    (tmp_path / "truth").write_text(text, encoding)
    flags = ["arrays", "--truth", "truth", "--labels", "labels.txt"]
    report = json.loads(cli("compare", "a.onnx", "b.onnx", *flags, "--json", status=1).stdout)
    expected = [np.mean((SAMPLES[:40] @ w).argmax(1) == truth) for w in (WEIGHTS, NOISY)]
    assert [model["accuracy"] for model in report["truth"]] == pytest.approx(expected)
    assert report["samples"] == 50 and report["skipped"][0]["name"] == "notes.txt"
    printed = cli("compare", "a.onnx", "b.onnx", *flags, "--tolerance", 0.8).stdout
    assert all(part in printed for part in ("top-5", "accuracy", "worst inputs", "worst layers"))


def test_true_boxes_and_bad_lines(tmp_path):
    folder, truth = saved(tmp_path / "arrays", SAMPLES[:2]), tmp_path / "truth"
    models = detector([0.6, 0.6, 0]), detector([0.6, 0, 0])
    truth.write_text("000 a.npy 0 0.25 0.25 0.45 0.45\n001 a.npy\n")
    report = wb.compare(*models, folder, truth=truth).report
    assert [model["accuracy"] for model in report["truth"]] == pytest.approx([2 / 5, 2 / 3])
    for text, cause in [
        ("000 a.npy 0 1 2", "truth:1: expected a class, then x0"),
        ("\nother.npy 0 1 2 3 4", "truth:2: .* the name of a sample"),
        ("000 a.npy face 1 2 3 4", "neither a class's number"),
    ]:
        truth.write_text(text)
        with pytest.raises(wb.Error, match=cause):
            wb.compare(*models, folder, truth=truth)


def test_models_that_do_not_fit_are_an_error():
    with pytest.raises(wb.Error, match=r"\[1,12\] in one model, but \[1,5\]"):
        wb.compare(linear(WEIGHTS), linear(WEIGHTS[:, :5]), SAMPLES)
    with pytest.raises(wb.Error, match="takes none of the samples"):
        wb.compare(linear(WEIGHTS), linear(WEIGHTS), SAMPLES[:, :3])
    with pytest.raises(wb.Error, match="not boxes yet"):
        wb.compare(linear(WEIGHTS), linear(WEIGHTS), SAMPLES, task="boxes")


def test_one_model_on_two_back_ends(cli, tmp_path):
    (tmp_path / "pictures").mkdir()
    Image.open(DEMO / "star.jpg").save(tmp_path / "pictures/star.png")
    assert "top-1 100.0%" in cli("compare", DEMO / "shapes.onnx", "pictures").stdout


def test_a_float_tflite_model_and_its_published_int8_form(cli, corpus):
    models = [corpus / f"tflite/mlperf_resnet8_cifar10_{kind}.tflite" for kind in ("f32", "int8")]
    pre = "decode | resize 32 32 | normalize 0 1 channels_last"
    flags = ["--pre", pre, "--tolerance", 0.3, "--json"]
    report = json.loads(cli("compare", *models, corpus / "images/photos", *flags).stdout)
    assert 0 < report["outputs"][0]["distance"] < 0.3 and report["worst_layers"]
