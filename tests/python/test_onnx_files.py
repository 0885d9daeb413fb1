"""Foreign, truncated and damaged files, and external data."""

import contextlib
import io
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest
import whimbrel as wb
from onnx import TensorProto
from onnx_helpers import BACKENDS, Net, floats, ints

X, WEIGHTS = floats(2, 8), floats(8, 40)


def load(source):
    return wb.load(source, backends=["reference"])


def refusal(source):
    with pytest.raises(wb.Error) as caught:
        load(source)
    assert isinstance(source, bytes) or str(caught.value).startswith(f"{source}: ")
    return caught.value


def field(number, payload):
    """A length-delimited Protobuf field."""
    head = bytearray()
    for value in (number << 3 | 2, len(payload)):
        while value >= 128:
            head.append(value & 127 | 128)
            value >>= 7
        head.append(value)
    return bytes(head) + payload


def model_around(graph):
    return field(7, graph) + field(8, b"\x10\x14")


def linear():
    net = Net()
    return net.model(net.MatMul(net.input("x", ["n", 8]), WEIGHTS))


def assert_is_linear(model):
    np.testing.assert_allclose(*model.run({"x": X}).values(), X @ WEIGHTS, atol=1e-5)


def varied():
    """A small model that has most kinds of field, and none that damage could make huge."""
    net = Net()
    x = net.Slice(net.input("x", ["n", 1, 4, 4]), ints(0), ints(9))
    x = net.Conv(x, floats(2, 1, 2, 2), strides=[2, 2], pads=[1] * 4)
    x = net.MaxPool(net.BatchNormalization(x, *[floats(2, low=1)] * 4), kernel_shape=[2, 2])
    x = net.Reshape(x, net.Concat(net.Shape(x, end=1), net.Constant(value_ints=[-1]), axis=0))
    yes, no = Net(prefix="a"), Net(prefix="b")
    x = net.If(
        net.Less(net.ReduceMax(x, keepdims=0), 1.0),
        then_branch=yes.graph(yes.Gather(x, ints(0, 3), axis=1)),
        else_branch=no.graph(no.LeakyRelu(no.Transpose(x, perm=[1, 0]), alpha=0.1)),
    )
    return net.model(x).SerializeToString()


def zipped():
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("data.pkl", "weights")
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (b"", "the file is empty"),
        ((Path(__file__).parents[2] / "examples/demo/star.jpg").read_bytes(), "a JPEG picture"),
        (b"\x1c\0\0\0TFL3", "the TFLite model is damaged"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n", "Git LFS pointer"),
        (zipped(), "a zip archive"),
        (b"<!DOCTYPE html><title>Not found</title>", "an HTML or XML page"),
        (b"tench\ngoldfish\n", "not an ONNX model"),
        (varied()[:400], "truncated"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_files_are_named(tmp_path, contents, cause):
    (tmp_path / "model.onnx").write_bytes(contents)
    assert cause in str(refusal(tmp_path / "model.onnx"))


def test_a_missing_file_and_a_folder(tmp_path):
    assert "No such file" in str(refusal(tmp_path / "model.onnx"))
    assert refusal(tmp_path).code == "io"


def test_every_truncation_is_refused():
    contents = varied()
    load(contents)
    for size in range(len(contents)):
        refusal(contents[:size])


@pytest.mark.parametrize("backend", BACKENDS)
def test_damage_gives_an_error_or_a_result(backend):
    original = np.frombuffer(varied(), np.uint8)
    rng = np.random.default_rng(0)
    results = 0
    for _ in range(4000):
        contents = original.copy()
        places = rng.integers(len(contents), size=rng.integers(1, 3))
        contents[places] = rng.integers(rng.choice([8, 256]), size=len(places))
        with contextlib.suppress(wb.Error):
            model = wb.load(contents.tobytes(), backends=[backend], threads=1)
            model.run({"x": floats(2, 1, 4, 4)})
            results += 1
    assert results > 100


def test_repeated_fields_packed_or_not():
    values = np.array([1.5, -2], np.float32)
    header = field(8, b"c") + b"\x10\x01"
    packed = field(1, b"\x01\x02") + field(4, values.tobytes())
    unpacked = b"\x08\x01\x08\x02" + b"".join(b"\x25" + value.tobytes() for value in values)
    for body in (packed, unpacked):
        model = load(model_around(field(5, header + body) + field(12, field(1, b"c"))))
        np.testing.assert_array_equal(model.run({})["c"], values[None], strict=True)


def test_deep_nesting_is_refused():
    graph = b""
    for _ in range(1000):
        graph = field(1, field(4, b"If") + field(5, field(1, b"then_branch") + field(6, graph)))
    error = refusal(model_around(graph))
    assert error.code == "limit" and "subgraphs is past the limit nesting=32" in str(error)


@pytest.mark.parametrize(
    ("dims", "cause"),
    [([8, 2**30], "but 1280 are stored"), ([2**40, 2**40], "limit"), ([-8, -40], "negative")],
)
def test_a_shape_must_match_its_data(dims, cause):
    model = linear()
    model.graph.initializer[0].dims[:] = dims
    assert cause in str(refusal(model.SerializeToString()))


def test_a_model_does_not_depend_on_its_file(tmp_path):
    onnx.save(linear(), path := tmp_path / "model.onnx")
    model = load(path)
    path.write_bytes(b"")
    assert_is_linear(model)


def save_external(path, location, **properties):
    model = linear()
    tensor = model.graph.initializer[0]
    tensor.ClearField("raw_data")
    tensor.data_location = TensorProto.EXTERNAL
    for key, value in {"location": location, **properties}.items():
        tensor.external_data.add(key=key, value=str(value))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(model.SerializeToString())
    return path


def test_external_data(tmp_path, monkeypatch):
    path = tmp_path / "model.onnx"
    onnx.save(linear(), path, save_as_external_data=True, location="w.bin", size_threshold=0)
    assert_is_linear(load(path))
    assert "load the model by its path" in str(refusal(path.read_bytes()))

    (tmp_path / "data").mkdir()
    (tmp_path / "data/w.bin").write_bytes(b"odd" + WEIGHTS.tobytes() + b"more")
    save_external(path, "data/w.bin", offset=3)
    monkeypatch.chdir(tmp_path)
    assert_is_linear(load("model.onnx"))


def test_external_data_in_a_hub_cache(tmp_path):
    save_external(tmp_path / "blobs/1a", "model.onnx_data")
    (tmp_path / "blobs/2b").write_bytes(WEIGHTS.tobytes())
    (snapshot := tmp_path / "snapshots/main").mkdir(parents=True)
    (snapshot / "model.onnx").symlink_to("../../blobs/1a")
    (snapshot / "model.onnx_data").symlink_to("../../blobs/2b")
    assert_is_linear(load(snapshot / "model.onnx"))


def test_external_data_must_stay_in_the_folder(tmp_path):
    (outside := tmp_path / "model-secret").write_bytes(WEIGHTS.tobytes())
    path = tmp_path / "model/model.onnx"
    for location in (outside, "../model-secret"):
        assert "must be a relative path" in str(refusal(save_external(path, location)))
    (path.parent / "link").symlink_to(outside)
    (path.parent / "up").symlink_to(tmp_path)
    for location in ("link", "up/model-secret"):
        assert "outside the model's folder" in str(refusal(save_external(path, location)))


@pytest.mark.parametrize(
    ("location", "properties", "cause"),
    [
        ("absent.bin", {}, "absent.bin: No such file"),
        ("w.bin", {"offset": 4}, "truncated"),
        ("w.bin", {"offset": 2**64 - 4, "length": 1280}, "truncated"),
        ("w.bin", {"offset": -4}, "not a number of bytes"),
        ("w.bin", {"length": 4}, "needs 1280 bytes, but 4 are stored"),
    ],
)
def test_bad_external_data(tmp_path, location, properties, cause):
    (tmp_path / "w.bin").write_bytes(WEIGHTS.tobytes())
    assert cause in str(refusal(save_external(tmp_path / "model.onnx", location, **properties)))
