"""The quantiser. Its clock is replaced by a table of costs wherever the outcome is asserted."""

import contextlib
import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
import whimbrel as wb
from onnx import helper
from onnx_helpers import Net, onnx_runtime
from PIL import Image, ImageDraw
from small_models import DEMO, ROOT
from whimbrel import ops

SHAPES = DEMO / "shapes.onnx"


def lower_is_faster(layer, precision):
    return {"f32": 4, "bf16": 2, "int8": 1}[precision]


def quantize(model, samples, **options):
    source = model.SerializeToString() if hasattr(model, "graph") else model
    options = {"cost": lower_is_faster, "precisions": ["int8"], "threads": 1} | options
    return wb.quantize(source, samples, **options)


def precisions(result):
    return [layer["precision"] for layer in result.report["layers"]]


def normal(count, *shape, seed=0):
    return np.random.default_rng(seed).standard_normal((count, *shape), np.float32)


def error_on(result, model, samples):
    """Relative L2, against ONNX Runtime on the float model."""
    session = onnx_runtime(model)
    expected = np.array([session.run(None, {"x": x[None]})[0] for x in samples])
    actual = np.array([next(iter(result.model.run({"x": x[None]}).values())) for x in samples])
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


def conv(net, x, inputs, outputs, side=3, group=1, gains=1, **attributes):
    weights = net.weights(outputs, inputs // group, side, side, fan_in=inputs // group * side**2)
    weights = np.float32(weights * gains)
    return net.Conv(
        x, weights, net.weights(outputs) / 4, pads=[side // 2] * 4, group=group, **attributes
    )


def small_cnn():
    net = Net()
    x = net.Relu(conv(net, net.input("x", [1, 3, 12, 12]), 3, 16))
    return net.model(conv(net, net.Relu(conv(net, x, 16, 16)), 16, 8))


def drawings(folder, count, seed=0):
    random = np.random.default_rng(seed)
    folder.mkdir()
    for number in range(count):
        picture = Image.new("RGB", (64, 64), tuple(random.integers(0, 90, 3).tolist()))
        circle = (*random.integers(28, 36, 2).tolist(), int(random.integers(18, 26)))
        colour = tuple(random.integers(160, 256, 3).tolist())
        sides, turn = int(random.choice([3, 4, 40])), int(random.integers(360))
        ImageDraw.Draw(picture).regular_polygon(circle, sides, turn, colour)
        picture.save(folder / f"{number}.png")
    return folder


def test_a_folder_of_pictures_gives_a_file_that_takes_pictures(tmp_path):
    folder = drawings(tmp_path / "seen", 40)
    (folder / "README").write_text("Drawings")
    (folder / "copy.png").write_bytes((folder / "0.png").read_bytes())
    result = quantize(SHAPES, folder, output=tmp_path / "small.whim")
    report = result.report
    assert (report["calibration_samples"], report["held_out_samples"]) == (20, 20)
    assert report["repeated_samples"] == 1 and [s["name"] for s in report["skipped"]] == ["README"]
    assert precisions(result).count("int8") > len(report["layers"]) / 2
    assert (tmp_path / "small.whim").stat().st_size < SHAPES.stat().st_size * 0.6
    assert all(word in str(result) for word in ("size", "time", "agreement", "top-1", "layers"))

    small, original = wb.load(tmp_path / "small.whim"), wb.load(SHAPES)
    original = wb.load(SHAPES, pre=original.metadata["whimbrel.preprocess"])
    assert any(part.kernel.startswith("integer") for part in small.placement())
    for file in drawings(tmp_path / "unseen", 20, seed=1).iterdir():
        feed = {small.inputs[0].name: file.read_bytes()}
        (a,), (b,) = original.run(feed).values(), small.run(feed).values()
        assert a.argmax() == b.argmax()
    assert wb.compare(SHAPES, tmp_path / "small.whim", tmp_path / "unseen")


@pytest.mark.parametrize("seed", range(12))
def test_random_networks_stay_close_in_any_mix(seed):
    random = np.random.default_rng(seed)
    net, width = Net(), 8
    x = conv(net, net.input("x", [1, 3, 12, 12]), 3, width)
    for step in random.permutation(8)[:5]:
        match step:
            case 0:
                x = net.Clip(conv(net, net.Clip(x, 0.0, 6.0), width, width, group=width), 0.0, 1.5)
            case 1:
                x = net.Relu(net.Add(x, conv(net, net.Relu(conv(net, x, width, 12, 1)), 12, width)))
            case 2:
                parts = [net.Relu(conv(net, x, width, 4, side)) for side in (1, 3)]
                x = conv(net, net.Concat(*parts, axis=1), 8, width)
            case 3:
                x = net.MaxPool(net.Relu(conv(net, x, width, width)), kernel_shape=[2, 2])
            case 4:
                x = conv(net, net.HardSwish(x), width, width, group=2)
            case 5:
                x = net.Concat(net.Relu(conv(net, x, width, 4)), conv(net, x, width, 4), axis=1)
            case 6:
                x = conv(net, net.Clip(conv(net, x, width, width), -1.0, 1.0), width, width)
            case _:
                x = net.AveragePool(conv(net, x, width, width), kernel_shape=[2, 2])
    x = net.Reshape(
        net.Transpose(conv(net, x, width, 16), perm=[0, 2, 3, 1]), np.array([1, -1, 16])
    )
    model = net.model(net.Add(net.weights(10), net.MatMul(x, net.weights(16, 10, fan_in=16))))
    slow = {}

    def cost(layer, precision):
        is_slow = slow.setdefault(layer, seed % 2 == 1 and len(slow) > 0 and random.random() < 0.3)
        return 5 if is_slow and precision == "int8" else lower_is_faster(layer, precision)

    result = quantize(model, normal(32, 3, 12, 12), cost=cost, tolerance=0.5)
    assert {
        layer["name"]: layer["precision"] != "int8" for layer in result.report["layers"]
    } == slow
    assert 0 < error_on(result, model, normal(8, 3, 12, 12, seed=1)) < 0.04


def test_channels_of_very_different_sizes_are_equalised():
    sizes = np.geomspace(0.05, 5, 16)
    net = Net()
    x = net.Relu(conv(net, net.input("x", [1, 3, 12, 12]), 3, 16))
    x = net.Relu(net.Mul(conv(net, x, 16, 16), np.float32(sizes[:, None, None])))
    model = net.model(conv(net, x, 16, 8, gains=1 / sizes[:, None, None]))
    result = quantize(model, normal(32, 3, 12, 12), tolerance=0.5)
    assert precisions(result) == ["int8"] * 3
    assert error_on(result, model, normal(8, 3, 12, 12, seed=1)) < 0.035


def test_the_bias_makes_up_for_the_rounding_of_weights():
    net = Net()
    weights = np.full((1, 64, 1, 1), 0.0035, np.float32)  # under half a step of the one below
    weights[0, 0] = 1
    model = net.model(net.Conv(net.input("x", [1, 64, 8, 8]), weights))
    samples = 1 + normal(32, 64, 8, 8) / 50
    result = quantize(model, samples, tolerance=0.5)
    (y,) = result.model.run({"x": samples[:1]}).values()
    assert abs(y.mean() - (weights * samples[:1]).sum(1).mean()) < 0.005  # and else 0.22


@pytest.mark.parametrize(
    ("means", "padding"),
    [([124, 116, 104], {"pads": [2, 1, 0, 2]}), ([127, 127, 127], {"auto_pad": "SAME_UPPER"})],
)
def test_a_picture_loses_nothing_on_its_way_back_to_bytes(means, padding):
    random, deviations = np.random.default_rng(0), np.float32([58, 57, 61])[:, None, None]
    pixels = random.integers(0, 256, (36, 3, 12, 12))
    samples = np.float32((pixels - np.reshape(means, (3, 1, 1))) / deviations)
    net, weights = Net(), np.float32(random.integers(-1, 2, (8, 3, 3, 3)) * deviations)  # as exact
    model = net.model(net.Conv(net.input("x", [1, 3, 12, 12]), weights, **padding))
    assert error_on(quantize(model, samples[:32], tolerance=0.5), model, samples[32:]) < 1e-5


@pytest.mark.parametrize("side", [1, 3])
def test_lopsided_filters_get_all_eight_bits(side):
    random, net = np.random.default_rng(0), Net()
    samples = np.float32(random.integers(0, 256, (36, 4, 12, 12)))  # bytes, which lose nothing
    weights = np.float32(random.integers(-20, 235, (8, 4, side, side)))
    weights[:, :2, 0, 0] = [-20, 234]
    weights[::2] *= -1
    model = net.model(net.Conv(net.input("x", [1, 4, 12, 12]), weights, pads=[side // 2] * 4))
    assert error_on(quantize(model, samples[:32], tolerance=0.5), model, samples[32:]) < 1e-5


@pytest.mark.parametrize("alike", ["channels", "pixels"])
def test_the_errors_of_weights_cancel_on_data_that_varies_together(alike):
    random, (channels, side) = np.random.default_rng(0), (48, 1) if alike == "channels" else (1, 7)
    shared = random.integers(0, 256, (32, 1, 32, 32) if alike == "channels" else (32, 1, 1, 1))
    shared[2] = 254  # so that calibration sees the whole range
    levels = shared + random.integers(-2, 3, (32, channels, 32, 32))
    samples = np.float32(levels.clip(0, 255))  # bytes, so that only the weights are rounded
    net = Net()
    weights = net.weights(32, channels, side, side)
    model = net.model(net.Conv(net.input("x", [1, channels, 32, 32]), weights))
    steps = np.abs(weights).max((1, 2, 3)) / 127
    if_each_erred_alone = np.sqrt((steps**2 / 12 * weights[0].size).mean()) * samples.std()
    result, session = quantize(model, samples, tolerance=0.5), onnx_runtime(model)
    errors = [
        next(iter(result.model.run({"x": x}).values())) - session.run(None, {"x": x})[0]
        for x in samples[1::2, None]
    ]
    assert np.sqrt(np.square(errors).mean()) < if_each_erred_alone / 3


def test_rows_that_are_mostly_zero_keep_their_zeros():
    net = Net()
    model = net.model(net.MatMul(net.input("x", [1, 50, 256]), np.ones((256, 4), "f4")))
    samples = np.maximum(normal(36, 50, 256) - 2, 0)
    result = quantize(model, samples[:32], task="values", tolerance=0.5)
    assert error_on(result, model, samples[32:]) < 0.005


def test_one_wild_number_does_not_decide_a_range():
    net = Net()
    model = net.model(conv(net, net.input("x", [1, 1, 128, 128]), 1, 4))
    samples = normal(32, 1, 128, 128)
    samples[0, 0, 0, 0] = 200
    result = quantize(model, samples, tolerance=0.5)
    assert error_on(result, model, samples[1:3]) < 0.03  # and 0.23 in steps of 200 / 255


def test_ranges_are_widened_if_the_samples_held_apart_reach_further():
    model, larger = small_cnn(), 2.5 * normal(20, 3, 12, 12, seed=1)
    result = quantize(model, normal(16, 3, 12, 12), held_out=larger[:16], tolerance=0.5)
    assert precisions(result) == ["int8"] * 3 and error_on(result, model, larger[16:]) < 0.04


def test_scores_that_move_far_count_against_a_detector_that_lost_no_box():
    net = Net()
    x = net.Conv(net.input("x", [1, 8, 4, 1]), net.weights(1, 8, 1, 1) / 8, np.float32([5]))
    scores = net.Sigmoid(net.Reshape(x, np.array([1, 4, 1])))
    corners = np.float32([[[left, 0, left + 1, 1] for left in range(4)]])
    model = net.model(net.Add(net.Mul(scores, 0.0), corners), scores)
    (output,) = quantize(model, normal(32, 8, 4, 1)).report["outputs"]
    assert (output["task"], output["agreement"]) == ("boxes", 1)
    with pytest.raises(wb.Error, match="keeps the tolerance") as raised:
        quantize(model, normal(32, 8, 4, 1), tolerance=1e-5)
    assert raised.value.report["outputs"][0]["agreement"] == 1


@pytest.mark.parametrize("last", ["Identity", "Softmax"])
def test_close_choices_count_against_a_classifier_that_lost_none(last):
    net, weights = Net(), normal(64, 8, seed=1) / 8
    model = net.model(getattr(net, last)(net.MatMul(net.input("x", [1, 64]), weights)))
    samples = normal(4000, 64)
    gaps = np.diff(np.sort(samples @ weights)[:, -2:])[:, 0]
    assert quantize(model, samples[gaps > 0.5][:64]).report["outputs"][0]["agreement"] == 1
    with pytest.raises(wb.Error, match="keeps the tolerance") as raised:
        quantize(model, samples[(gaps > 0.03) & (gaps < 0.04)][:64])
    assert raised.value.report["outputs"][0]["agreement"] == 1


def test_products_quantise_each_row_as_it_comes():
    net = Net()
    model = net.model(net.MatMul(net.input("x", [1, "rows", 64]), net.weights(64, 32, fan_in=64)))
    result = quantize(model, normal(32, 20, 64), task="embedding")
    assert "DynamicQuantize" in [node.op.name for node in result.graph.nodes]
    assert error_on(result, model, 1000 * normal(4, 7, 64, seed=1)) < 0.02


@pytest.mark.parametrize("sides", [(12, 11), ("height", "width")])
def test_1x1_convolutions_get_a_range_for_each_pixel_only_if_fixed_ones_are_too_coarse(sides):
    net = Net()
    x = net.Relu(net.input("x", [1, 24, *sides]))
    shapes = [(40, 24, 1, 1)] * 2 + [(40, 40, 1, 1)]
    first, second, third = (net.weights(*shape, fan_in=shape[1]) for shape in shapes)
    branch = net.Conv(net.Relu(net.Conv(x, second)), third, strides=[2, 3])
    model = net.model(net.Add(net.Conv(x, first, strides=[2, 3]), branch))
    loudness = np.float32(10 ** np.random.default_rng(1).uniform(-2, 0, (36, 1, 12, 11)))
    samples = normal(36, 24, 12, 11) * loudness

    def quantized(tolerance):
        result = quantize(model, samples[:32], task="embedding", tolerance=tolerance)
        assert precisions(result) == ["int8"] * 3
        return result, [node.op.name for node in result.graph.nodes]

    assert quantized(0.5)[1].count("IntegerConv") == 3
    result, operators = quantized(0.001)
    assert operators.count("DynamicQuantize") == 3
    for factor in (1, 1000):
        assert error_on(result, model, factor * samples[32:]) < 0.02
    (expected,) = wb.compile(result.graph, backends=["reference"]).run({"x": samples[:1]}).values()
    (actual,) = result.model.run({"x": samples[:1]}).values()
    assert np.linalg.norm(actual - expected) < 1e-3 * np.linalg.norm(expected)
    layers = wb.compare(model.SerializeToString(), result.graph, samples).report["worst_layers"]
    assert len(layers) == 3 and all(layer["error"] < 0.03 for layer in layers)


@pytest.mark.parametrize("length", [1, 7, 64, 131])
@pytest.mark.parametrize("is_centred", [False, True])
def test_equalising_while_quantising_gives_the_same_bits(length, is_centred):
    rows, (offsets, factors) = normal(900, length), normal(2, length, seed=1)
    rows[0], rows[1, -1], rows[2, 0] = offsets * is_centred, np.nan, np.inf
    graph = wb.Graph()
    x = graph.add_input("x", wb.Type("f32", rows.shape))
    x = graph.add(ops.Sub, x, graph.add_constant(offsets)) if is_centred else x
    x = graph.add(ops.Mul, x, graph.add_constant(factors))
    for number, result in enumerate(graph.add(ops.DynamicQuantize(by_row=True), x)):
        graph.add_output(f"y{number}", result)
    fused = wb.compile(graph, threads=3)
    assert [part.kernel for part in fused.placement()] == ["quantize"]
    expected = wb.compile(graph, backends=["reference"]).run({"x": rows})
    for name, actual in fused.run({"x": rows}).items():
        np.testing.assert_array_equal(actual, expected[name])


def test_a_sensitive_layer_stays_float_and_the_report_says_why():
    net = Net()
    x = net.Relu(conv(net, net.input("x", [1, 3, 12, 12]), 3, 16))
    x = conv(net, net.Relu(conv(net, x, 16, 16)), 16, 8)
    swamped = net.Add(x, np.float32(np.indices((12, 12))[0] * 30))
    undone = net.Conv(swamped, np.eye(8, dtype="f4")[..., None, None], name="fragile")
    model = net.model(net.Sub(undone, np.float32(np.indices((12, 12))[0] * 30)))
    result = quantize(model, normal(32, 3, 12, 12), tolerance=0.05)
    assert precisions(result) == ["int8"] * 3 + ["f32"]
    assert result.report["layers"][3]["reason"].startswith("sensitive")
    assert result.report["float_operators"] == {"Add": 1, "Relu": 2, "Sub": 1}
    assert error_on(result, model, normal(4, 3, 12, 12, seed=1)) < 0.04


def test_bf16_is_chosen_where_int8_is_too_coarse_if_the_processor_has_it():
    model, samples = small_cnn(), normal(32, 3, 12, 12)
    if "avx512_bf16" not in Path("/proc/cpuinfo").read_text():
        with pytest.raises(wb.Error, match="no lower precision"):
            quantize(model, samples, precisions=["bf16"])
        return
    result = quantize(model, samples, precisions=["bf16", "int8"], tolerance=0.005)
    assert "bf16" in precisions(result) and error_on(result, model, samples[:4]) < 0.01
    result = quantize(model, samples, precisions=["bf16"])
    assert precisions(result) == ["f32", "bf16", "f32"]  # the others are too narrow for its kernels
    assert result.report["bytes"] == result.report["float_bytes"] - 2 * 16 * 16 * 9


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"tolerance": 1e-6}, "keeps the tolerance"),
        ({"cost": lambda layer, precision: 1, "tolerance": 0.5}, "makes the model faster"),
    ],
)
def test_no_model_is_returned_that_is_slower_or_wrong(tmp_path, options, cause):
    with pytest.raises(wb.Error, match=cause) as raised:
        quantize(small_cnn(), normal(32, 3, 12, 12), output=tmp_path / "m.whim", **options)
    assert cause in raised.value.report["refusal"] and list(tmp_path.iterdir()) == []


def test_the_samples_held_apart_do_not_calibrate():
    with pytest.raises(wb.Error, match="keeps the tolerance"):
        quantize(
            small_cnn(), normal(16, 3, 12, 12), held_out=50 * normal(16, 3, 12, 12), tolerance=0.1
        )


def test_layers_in_branches_are_calibrated_if_a_sample_takes_them():
    net, taken, other = Net(), Net(prefix="a"), Net(prefix="b")
    x = net.input("x", [1, 4, 8, 8])
    branches = [n.graph(conv(n, n.Relu(conv(n, x, 4, 8)), 8, 4)) for n in (taken, other)]
    condition = net.Less(net.ReduceMax(x, keepdims=0), 100.0)
    model = net.model(net.If(condition, then_branch=branches[0], else_branch=branches[1]))
    result = quantize(model, normal(32, 4, 8, 8), tolerance=0.2)
    reasons = sorted(layer["reason"] for layer in result.report["layers"])
    assert reasons == ["", "", "no sample ran it", "no sample ran it"]
    assert 0 < error_on(result, model, normal(4, 4, 8, 8, seed=1)) < 0.03
    assert error_on(result, model, 200 + normal(4, 4, 8, 8)) < 1e-5


def test_too_few_samples_are_an_error_that_names_the_cause(tmp_path):
    with pytest.raises(wb.Error, match=r"too few samples: 16 to calibrate and 15 .* at least 16"):
        quantize(small_cnn(), normal(31, 3, 12, 12))
    with pytest.raises(wb.Error, match=r"too few samples.*39 more are copies"):
        quantize(small_cnn(), np.ones((40, 3, 12, 12), "f4"))
    with pytest.raises(wb.Error, match=r"too few samples.*40 cannot be used, such as 0: .*\[1,3,9"):
        quantize(small_cnn(), normal(40, 3, 9, 9))
    with pytest.raises(wb.Error, match="too few samples: 0"):
        quantize(small_cnn(), [])
    with pytest.raises(wb.Error, match="does not say how to prepare"):
        quantize(small_cnn(), drawings(tmp_path / "pictures", 2))


def test_models_that_cannot_gain_are_told_so():
    samples = normal(32, 3, 12, 12)
    with pytest.raises(wb.Error, match="quantised already"):
        quantize(quantize(small_cnn(), samples, tolerance=0.5).graph, samples)
    net = Net()
    with pytest.raises(wb.Error, match="no convolution or product"):
        quantize(net.model(net.Relu(net.input("x", [1, 3, 12, 12]))), samples)
    samples[0, 0, 0, 0] = np.inf
    with pytest.raises(wb.Error, match="its numbers are not finite"):
        quantize(small_cnn(), samples)


def test_progress_is_told_and_can_stop_the_work():
    calls = []
    quantize(small_cnn(), normal(32, 3, 12, 12), tolerance=0.5, progress=lambda *c: calls.append(c))
    assert [c[1:] for c in calls if c[0] == "calibrating"] == [(done, 16) for done in range(17)]
    with pytest.raises(ZeroDivisionError):
        quantize(small_cnn(), normal(32, 3, 12, 12), progress=lambda _, done, total: 1 / (5 - done))


def test_memory_does_not_grow_with_the_samples(tmp_path):
    net = Net()
    x = net.Relu(conv(net, net.input("x", [1, 16, 64, 64]), 16, 16, 1))
    (tmp_path / "m.onnx").write_bytes(net.model(conv(net, x, 16, 16, 1)).SerializeToString())
    script = """if True:
        import sys, numpy as np, whimbrel as wb
        class Samples:
            def __len__(self): return int(sys.argv[1])
            def __getitem__(self, i): return np.random.default_rng(i).random((16, 64, 64), "f4")
        wb.quantize("m.onnx", Samples(), tolerance=0.5, threads=1, precisions=["int8"],
                    cost=lambda layer, precision: 1 + (precision == "f32"))
        print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])"""
    variables = os.environ | {"PYTHONPATH": str(ROOT / "build/python")}
    few, many = (
        int(subprocess.check_output([sys.executable, "-c", script, n], cwd=tmp_path, env=variables))
        for n in ("80", "480")
    )
    assert many - few < 8 * 1024  # KiB; the further samples hold 100 MiB, and so do their answers


def test_the_command_writes_a_file_only_if_it_reports_success(tmp_path):
    folder = drawings(tmp_path / "pictures", 32)
    command = [ROOT / "build/bin/whimbrel", "quantize", SHAPES, folder, "-o", tmp_path / "m.whim"]
    terminal, errors = pty.openpty()
    with subprocess.Popen([*command, "--json"], stdout=subprocess.PIPE, stderr=errors) as process:
        os.close(errors)
        shown = b""
        with contextlib.suppress(OSError):  # the end of a terminal
            while part := os.read(terminal, 4096):
                shown += part
        report = json.load(process.stdout)
    os.close(terminal)
    assert b"calibrating [###" in shown
    is_refused = report["refusal"] is not None
    assert process.returncode == is_refused and (tmp_path / "m.whim").exists() != is_refused
    assert is_refused or (
        report["seconds"] < report["float_seconds"] and report["outputs"][0]["holds"]
    )


def test_the_command_refuses_and_keeps_an_earlier_file(cli, tmp_path):
    folder = drawings(tmp_path / "pictures", 32)
    (tmp_path / "m.whim").write_text("earlier")
    strict = ["--task", "values", "--tolerance", 0]
    done = cli("quantize", SHAPES, folder, "-o", "m.whim", *strict, status=1)
    assert "no model" in done.stdout and "m.whim was not written" in done.stderr
    assert (tmp_path / "m.whim").read_text() == "earlier"
    few = drawings(tmp_path / "few", 3)
    assert "too few" in cli("quantize", SHAPES, few, "-o", "m.whim", status=1).stderr
    assert "cannot list" in cli("quantize", SHAPES, "absent", "-o", "m.whim", status=1).stderr
    assert "its folder" in cli("quantize", SHAPES, folder, "-o", "no/m.whim", status=1).stderr
    cli("quantize", SHAPES, folder, status=2)


def crops(source, folder, count):
    picture, random = Image.open(source), np.random.default_rng(0)
    folder.mkdir()
    for number in range(count):
        margins = random.uniform(0, 0.1, 4) * np.tile(picture.size, 2) * [1, 1, -1, -1]
        picture.crop(tuple(margins + (0, 0, *picture.size))).save(folder / f"{number}.jpg")
    return folder


def test_a_detector_keeps_its_faces_and_can_be_decoded_later(corpus, tmp_path):
    Image.open(corpus / "images/photos/dog-human.jpg").crop((60, 100, 280, 290)).save(
        tmp_path / "face.png"
    )
    path, folder = corpus / "onnx/ultraface_rfb_320.onnx", tmp_path / "faces"
    pre = "decode | resize 240 320 | hwc_to_chw | rescale 0.0078125 -0.9921875"
    result = quantize(path, crops(tmp_path / "face.png", folder, 40), pre=pre, tolerance=0.1)
    assert result.report["outputs"][0]["task"] == "boxes" and "int8" in precisions(result)
    assert "Exp" in result.report["float_operators"]
    result.save(tmp_path / "m.whim")
    post = "decode_corners background=0 | threshold 0.7 | nms 0.3"
    face = (tmp_path / "face.png").read_bytes()
    found = wb.load(tmp_path / "m.whim", post=post).run({"input": face})
    np.testing.assert_allclose(found["boxes"], [[103, 57, 168, 126]], atol=15)
    with pytest.raises(wb.Error, match="too few samples: the float model gives 0 boxes"):
        quantize(path, folder, pre=pre, post="decode_corners background=0 | threshold 2")


def test_a_tflite_model_keeps_its_classes(corpus, tmp_path):
    folder = crops(corpus / "images/photos/chelsea_cat.png", tmp_path / "cats", 32)
    result = quantize(corpus / "tflite/mobilenet_v1_025_224_f32.tflite", folder, tolerance=0.2)
    assert "int8" in precisions(result) and result.report["bytes"] < result.report["float_bytes"]
    assert "integer depthwise" in {part.kernel for part in result.model.placement()}


def test_sound_calibrates_the_layers_in_a_loop_with_state(corpus, tmp_path):
    speech, rate = soundfile.read(corpus / "audio/speech_16k_s16_mono.wav")
    for number in range(32):
        soundfile.write(tmp_path / f"{number}.wav", speech[1500 * number :][:16000], rate)
    result = quantize(
        corpus / "onnx/silero_vad.onnx",
        tmp_path,
        pre="decode | mix_down | resample 16000 | frame 512 context=64",
        shapes={"state_1": 1},
        constants={"sr": 16000},
        state={"state": "stateN"},
    )
    (output,) = result.report["outputs"]
    assert (
        output["task"] == "decisions" and output["answers"] > 400 and "int8" in precisions(result)
    )
    assert "Recurrence" in {layer["op"] for layer in result.report["layers"] if layer["reason"]}


def test_sentences_calibrate_through_a_tokeniser(tmp_path):
    words = [f"w{number}" for number in range(50)]
    (tmp_path / "vocab.txt").write_text("\n".join(["[UNK]", "[CLS]", "[SEP]", "[PAD]", *words]))
    random = np.random.default_rng(0)
    lines = [" ".join(random.choice(words, random.integers(3, 9))) for _ in range(40)]
    (tmp_path / "lines.txt").write_text("\r\n\r\n".join(lines), "utf-8-sig")
    net = Net()
    vectors = net.Gather(net.weights(54, 32), net.input("input_ids", [1, "tokens"], np.int64))
    net.nodes.append(
        helper.make_node("MatMul", [vectors, net.name_of(net.weights(32, 32))], ["hidden"])
    )
    pre = wb.text.Tokenizer(tmp_path / "vocab.txt")
    reports = [
        quantize(net.model("hidden"), s, pre=pre).report for s in (tmp_path / "lines.txt", lines)
    ]
    assert reports[0] == reports[1] and reports[0]["outputs"][0]["task"] == "embedding"
