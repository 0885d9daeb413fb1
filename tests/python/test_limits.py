"""What is past a limit is refused at once, by name, and passes once the limit is raised."""

import resource
import signal
import struct
import subprocess
import zlib

import numpy as np
import pytest
import tflite_helpers as tflite
import whimbrel as wb
from onnx_helpers import Net, ints
from small_models import DEMO, ROOT, encode, noise, unary
from test_audio_files import encoded, with_flac_length
from test_onnx_files import field, model_around


def capped(folder, *arguments, **caps):
    """The command line's complaint. The system ends it after a second of work."""

    def cap():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)  # so that a write fails, as on a full disk
        for name, most in ({"AS": 1 << 30, "CPU": 1} | caps).items():
            resource.setrlimit(getattr(resource, f"RLIMIT_{name}"), (most, most))

    command = [ROOT / "build/bin/whimbrel", *arguments, "--threads", "1"]
    done = subprocess.run(command, cwd=folder, preexec_fn=cap, capture_output=True, text=True)
    assert done.returncode == 1, done.stderr
    return done.stderr


def filled(*shape, outputs=1):
    net = Net()
    x = net.input("x", [])
    results = [net.Expand(net.Add(x, float(i)), ints(*shape)) for i in range(outputs)]
    return net.model(*results).SerializeToString()


def constant_of_gigabytes():
    net = Net()
    return net.model(net.ConstantOfShape(ints(1 << 16, 1 << 16))).SerializeToString()


def nested(depth):
    def branch(level):
        net = Net(prefix=f"{level}/")
        if level == depth:
            return net.graph(net.Neg("x"))
        other = Net(prefix=f"{level}+")
        return net.graph(
            net.If("c", then_branch=branch(level + 1), else_branch=other.graph(other.Abs("x")))
        )

    net = Net()
    net.input("x", [])
    net.input("c", [], bool)
    model = net.model()
    model.graph.node.extend((top := branch(0)).node)
    model.graph.output.extend(top.output)
    return model.SerializeToString()


def endless_loop():
    net, body = Net(), Net(prefix="body/")
    ports = [("i", np.int64), ("go", bool), ("sum", np.float32)]
    _, go, total = (body.input(name, [], dtype) for name, dtype in ports)
    graph = body.graph(body.Identity(go), body.Add(total, 1.0))
    return net.model(net.Loop(None, np.True_, net.input("x", []), body=graph)).SerializeToString()


def huge_png():
    png = encode(noise(8, 8), "PNG")
    header = b"IHDR" + struct.pack(">II", 20000, 20000) + png[24:29]
    return png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]


def deep_graph():
    graph = b""
    for _ in range(1000):
        graph = field(1, field(4, b"If") + field(5, field(1, b"then_branch") + field(6, graph)))
    return model_around(graph)


RAISE = "(set_limit or --limit raises it)"
BENCH = ["bench", "file"]


@pytest.mark.parametrize(
    ("make", "arguments", "message"),
    [
        (deep_graph, BENCH, f"nesting=32 {RAISE}"),
        (lambda: model_around(field(1, b"") * 5_000_000), BENCH, f"nodes=1048576 {RAISE}"),
        (lambda: filled(*9 * [1]), BENCH, "at most 8 axes"),
        (lambda: filled(1 << 20, 1 << 20), BENCH, "tensor_bytes=1099511627776 (it goes no higher)"),
        (lambda: filled(300), [*BENCH, "--limit", "tensor_bytes=999"], f"tensor_bytes=999 {RAISE}"),
        (lambda: filled(1 << 32), BENCH, f"memory_bytes=966367638 {RAISE}"),
        (constant_of_gigabytes, BENCH, f"memory_bytes=966367638 {RAISE}"),
        (lambda: filled(1 << 26, outputs=40), BENCH, f"memory_bytes=966367638 {RAISE}"),
        (huge_png, ["transform", "vision.decode", "file"], f"pixels=268435456 {RAISE}"),
        (
            lambda: with_flac_length(encoded("FLAC"), 2**30),
            ["transform", "audio.decode", "file"],
            f"samples=536870912 {RAISE}",
        ),
        (endless_loop, [*BENCH, "--limit", "milliseconds=50"], f"milliseconds=50 {RAISE}"),
    ],
)
def test_a_refusal_takes_under_a_second_and_a_gigabyte(tmp_path, make, arguments, message):
    (tmp_path / "file").write_bytes(make())
    assert message in capped(tmp_path, *arguments)


def run(model):
    return wb.load(model).run({"x": np.float32(1)})


def tflite_negations(count):
    net = tflite.Net()
    value = net.input()
    for _ in range(count):
        value = net.op("NEG", [value])
    return net.model(value)


@pytest.mark.parametrize(
    ("name", "needed", "use"),
    [
        ("nesting", 20, lambda: wb.load(nested(20))),
        ("nodes", 3, lambda: wb.load(unary("Neg", outputs="abc"))),
        ("nodes", 5, lambda: wb.load(tflite_negations(5))),
        ("tensor_bytes", 4000, lambda: run(filled(1000))),
        ("pixels", 600, lambda: wb.Executor("vision.decode")(encode(noise(20, 30), "JPEG"))),
        ("samples", 700, lambda: wb.Executor("audio.decode")(encoded(samples=np.zeros(700)))),
    ],
)
def test_a_limit_holds_exactly(name, needed, use):
    wb.set_limit(name, needed - 1)
    with pytest.raises(wb.Error, match=f"past the limit {name}={needed - 1} ") as caught:
        use()
    assert caught.value.code == "limit"
    wb.set_limit(name, needed)
    use()


def test_a_constant_past_its_limit_is_left_to_the_runs():
    net = Net()
    ramp = net.Range(0.0, 1e6, 1.0)
    model = net.model(net.Add(net.input("x", []), ramp)).SerializeToString()
    for most, is_folded in (wb.limits()["folded_bytes"], False), (4_000_000, True):
        wb.set_limit("folded_bytes", most)
        assert ("Range" in [part.op for part in wb.load(model).placement()]) != is_folded
        np.testing.assert_array_equal(*run(model).values(), np.arange(1, 1e6 + 1))


def test_small_models_count_for_what_they_use_and_not_for_what_they_reserve():
    wb.set_limit("memory_bytes", 1 << 29)
    net = Net()
    model = net.model(net.MatMul(net.input("x", [1, 300]), net.weights(300, 300)))
    graphs = [wb.read(model.SerializeToString()) for _ in range(40)]
    for loaded in [wb.compile(graph, threads=1) for graph in graphs]:
        loaded.run({"x": np.ones((1, 300), "f4")})


def test_a_deadline_ends_each_run_and_spares_the_model():
    model, quick = wb.load(endless_loop()), wb.load(filled(2))
    wb.set_limit("milliseconds", 30)
    for _ in range(2):
        with pytest.raises(wb.Error, match="milliseconds=30"):
            model.run({"x": np.float32(0)})
    wb.set_limit("milliseconds", 60_000)
    assert next(iter(quick.run({"x": np.float32(3)}).values())).tolist() == [3, 3]


def test_a_deadline_ends_the_folding_of_constants():
    net = Net()
    value = weights = net.name_of(net.weights(200, 200, fan_in=200))
    for _ in range(3000):
        value = net.MatMul(value, weights)
    wb.set_limit("milliseconds", 30)
    with pytest.raises(wb.Error, match="milliseconds=30"):
        wb.load(net.model(value).SerializeToString())


def test_a_wrong_limit_is_named(cli):
    with pytest.raises(wb.Error, match='no limit "pixel" .did you mean "pixels"'):
        wb.set_limit("pixel", 1)
    with pytest.raises(wb.Error, match="nesting must be from 0 to 256, but is -1"):
        wb.set_limit("nesting", -1)
    assert "NAME=NUMBER" in cli("bench", "m", "--limit", "pixels", status=2).stderr
    assert 'no limit "x"' in cli("bench", "m", "--limit=nodes=1", "--limit=x=1", status=2).stderr


def test_the_docs_state_the_defaults():
    text = (ROOT / "docs/reliability.md").read_text()
    for name, value in wb.limits().items():
        written = f"2^{value.bit_length() - 1}" if value > 100 else value
        assert f"| `{name}` | {'90%' if name == 'memory_bytes' else written}" in text


@pytest.mark.parametrize("chain", ["decode | to_tensor", "decode | encode_png"])
def test_a_full_disk_leaves_no_part_of_a_result(tmp_path, chain):
    complaint = capped(tmp_path, "transform", chain, DEMO / "star.jpg", "-o", "out", FSIZE=500)
    assert "cannot write the file" in complaint
    assert list((tmp_path / "out").iterdir()) == []
