""".whim files: what they hold, and what happens to them."""

import json
import os
import random
import resource
import shutil
import signal
import struct
import subprocess
import sys
import time

import flatbuffers
import numpy as np
import onnx
import pytest
import whimbrel as wb
import xxhash
from small_models import DEMO, ROOT
from whimbrel import ops

DATA = ROOT / "tests" / "data"
SHAPES = DEMO / "shapes.onnx"
X = np.random.default_rng(0).standard_normal((3, 40), np.float32)


def product(seed=0, columns=24):
    weights = np.random.default_rng(seed).standard_normal((40, columns), np.float32)
    graph = wb.Graph()
    x = graph.add_input("x", wb.Type("f32", ["n", 40]))
    graph.add_output("y", graph.add(ops.MatMul, x, graph.add_constant(weights, "w")))
    return graph, X @ weights


def assert_gives(model, expected):
    np.testing.assert_allclose(model.run({"x": X})["y"], expected, atol=1e-4)


def sample_for(model):
    rng = np.random.default_rng(1)
    shapes = {p.name: [n if isinstance(n, int) else 1 for n in p.shape] for p in model.inputs}
    return {p.name: rng.random(shapes[p.name]).astype(p.dtype) for p in model.inputs}


def assert_same(a, b):
    assert list(map(repr, a.inputs + a.outputs)) == list(map(repr, b.inputs + b.outputs))
    inputs = sample_for(a)
    np.testing.assert_equal(a.context().run(inputs), b.context().run(inputs))


def sections(data):
    """The start and size of each, by docs/format.md."""
    start = 64
    for size in struct.unpack_from("<4Q", data, 24):
        yield start, size
        start += -(-size // 64) * 64


def sealed(data):
    """With the checksum of docs/format.md."""
    pieces = [data[start : start + 2**21] for start in range(24, len(data), 2**21)]
    hashes = b"".join(struct.pack("<Q", xxhash.xxh3_64_intdigest(piece)) for piece in pieces)
    return bytes(data[:16] + struct.pack("<Q", xxhash.xxh3_64_intdigest(hashes)) + data[24:])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.whim"


@pytest.mark.parametrize("packed", [True, False])
@pytest.mark.parametrize("source", [SHAPES, SHAPES.read_bytes()], ids=["path", "bytes"])
def test_a_saved_model_gives_the_same_bits(path, source, packed):
    model = wb.load(source)
    model.save(path, packed=packed)
    assert_same(model, wb.load(path))
    assert_same(model, wb.load(path.read_bytes()))
    assert wb.load(path).metadata == model.metadata
    assert_same(wb.load(source, backends=["reference"]), wb.load(path, backends=["reference"]))


def test_saving_what_was_loaded_gives_the_same_file(path):
    wb.load(SHAPES).save(path)
    first = path.read_bytes()
    model = wb.load(path)
    model.save(path)
    assert path.read_bytes() == first
    assert_same(model, wb.load(path))


def test_the_corpus_survives(corpus, path):
    names = ["dtln_1.onnx", "fastestdet.onnx", "squeezenet_fp16.onnx", "blazeface_short_f16.tflite"]
    names += ["shufflenet_v2_int8_qoperator.onnx", "mlperf_vww_96_int8.tflite"]
    for name in [*names, "okay_nabu_streaming_int8.tflite"]:
        model = wb.load(corpus / name.split(".")[1] / name)
        model.save(path)
        assert_same(model, wb.load(path))


def test_transforms_and_options_are_saved(path):
    chain = wb.load(SHAPES).metadata["whimbrel.preprocess"]
    model = wb.load(SHAPES, pre=chain, extra_outputs=[wb.read(SHAPES).nodes[0].name])
    model.save(path)
    picture = {model.inputs[0].name: (DEMO / "star.jpg").read_bytes()}
    np.testing.assert_equal(wb.load(path).run(picture), model.run(picture))


def test_a_version_1_file_opens():
    """The file is kept for good: never write it again."""
    model = wb.load(DATA / "version1.whim")
    assert model.metadata["whimbrel.labels"] == "left\nright"
    assert repr(model.inputs[0]) == "x: f32[n,2]"
    context = model.context()
    # total += relu(x @ [[1, 2], [3, 4]]).sum(0), from [1, 1]; y = 2 * total if flag else -total
    x = np.array([[1, 0], [0, 1], [-1, -1]], "f4")
    assert context.run({"x": x, "flag": True})["y"].tolist() == [10, 14]
    assert context.run({"x": x, "flag": False})["y"].tolist() == [-9, -13]


def test_operators_keep_the_names_that_files_know():
    """An attribute that a file lacks takes its default, so defaults are pinned too."""
    current = set()
    for op in wb._core.operators():
        current.add(op.name)
        for name, value in op.attributes.items():
            current.add(f"{op.name}.{name} = {value!r}")
            current.update(f"{op.name}.{name} takes {one}" for one in op.choices.get(name, []))
    path = DATA / "saved_names.txt"
    pinned = set(path.read_text().splitlines())
    assert sorted(pinned - current) == [], "saved models depend on these"
    if os.environ.get("WHIMBREL_PIN_NAMES"):
        pinned = current
        path.write_text("".join(f"{line}\n" for line in sorted(current)))
    assert sorted(current - pinned) == [], "run this with WHIMBREL_PIN_NAMES=1 to add them"


def test_packed_weights_are_used_only_where_they_fit(path):
    graph, expected = product()
    wb.compile(graph).save(path)
    data = bytearray(path.read_bytes())
    start, size = list(sections(data))[3]
    data[start : start + size] = bytes(size)
    path.write_bytes(sealed(data))
    assert_gives(wb.load(path), 0 * expected)
    assert_gives(wb.compile(wb.read(path), threads=1), 0 * expected)

    assert_gives(wb.load(path, disabled_passes=["merge_views"]), expected)
    assert_gives(wb.load(path, shapes={"n": 3}), expected)
    edited = wb.read(path)
    edited.replace(edited.find("w"), edited.add_constant(2 * edited.find("w").constant, "w"))
    assert_gives(wb.compile(edited), 2 * expected)
    other_build = data.copy()
    start, size = list(sections(data))[2]
    other_build[data.index(b" f32 [", start) - 1] = ord("x")
    assert_gives(wb.load(sealed(other_build)), expected)


def test_packed_weights_are_not_mixed_up_when_fewer_constants_fold(path):
    graph, _ = product()
    x, w = graph.find("x"), graph.find("w")
    graph.add_output("other", graph.add(ops.MatMul, x, graph.add(ops.Expand, 1.0, [40, 24])))
    graph.add_output("last", graph.add(ops.MatMul, x, 3 * w.constant))
    model = wb.compile(graph)
    model.save(path)
    wb.set_limit("folded_bytes", 0)
    for name, result in wb.load(path).run({"x": X}).items():
        np.testing.assert_allclose(result, model.run({"x": X})[name], atol=1e-3)


def test_a_file_replaced_at_the_same_size_gives_each_model_its_own_answer(path):
    models = []
    for seed in range(2):
        graph, expected = product(seed)
        wb.compile(graph).save(path)
        models.append((wb.load(path), expected))
    path.unlink()
    for model, expected in models:
        assert_gives(model, expected)
        model.save(path)
        assert_gives(wb.load(path, backends=["reference"]), expected)


def test_an_overwritten_source_still_runs_but_is_not_saved(tmp_path, path):
    source = shutil.copy(SHAPES, tmp_path / "shapes.onnx")
    os.utime(source, (0, 0))
    model = wb.load(source)
    source.write_bytes(bytes(source.stat().st_size))
    assert_same(model, wb.load(SHAPES))
    with pytest.raises(wb.Error, match="shapes.onnx: the file has changed since it was read"):
        model.save(path)
    assert os.listdir(tmp_path) == ["shapes.onnx"]


def test_external_data_is_saved_from_any_folder(tmp_path, path, monkeypatch):
    onnx.save(onnx.load(SHAPES), tmp_path / "m.onnx", save_as_external_data=True, location="w")
    monkeypatch.chdir(tmp_path)
    model = wb.load("m.onnx")
    monkeypatch.chdir("/")
    model.save(path, packed=False)
    assert_same(wb.load(SHAPES), wb.load(path))


def test_a_custom_operator_is_saved_by_name(path):
    double, triple = (wb.custom_op(f"Times{k}", lambda t: t, lambda a, k=k: k * a) for k in (2, 3))
    wb.compile_workload(triple, [wb.Type("f32", [3, 40])]).save(path)
    model = wb.load(path, operators=[double, triple])
    np.testing.assert_equal(model.run({"input0": X})["output0"], 3 * X)
    with pytest.raises(wb.Error, match='custom operator "Times3" must be listed in `operators`'):
        wb.read(path, operators=[double])


def test_what_cannot_be_saved_is_an_error(path):
    graph, expected = product()
    model = wb.compile(graph, savable=False)
    assert_gives(model, expected)
    with pytest.raises(wb.Error, match="`savable` was false"):
        model.save(path)
    called = wb.Graph()
    called.add_output("y", called.add_input("x", wb.Type("u8", ["n"])))
    called.prepend("x", [lambda x: x])
    with pytest.raises(wb.Error, match="a callback cannot be saved"):
        wb.save(called, path)
    graph.inputs[0].accessor = lambda array: True
    for save in wb.compile(graph).save, lambda to: wb.save(graph, to):
        with pytest.raises(wb.Error, match='"x" has an accessor, and a callback cannot be saved'):
            save(path)
    assert not path.exists()


def test_any_damage_is_detected(path):
    wb.compile(product(columns=2)[0]).save(path)
    data = path.read_bytes()
    for position in range(4, len(data)):
        damaged = bytearray(data)
        damaged[position] ^= 1 << position % 8
        with pytest.raises(wb.Error, match="damaged|truncated|version"):
            wb.load(damaged)
        with pytest.raises(wb.Error, match="truncated"):
            wb.load(data[:position])
    path.write_bytes(data[:8] + struct.pack("<Q", 2) + data[16:])
    with pytest.raises(wb.Error, match="model.whim: the file has version 2") as caught:
        wb.load(path)
    assert caught.value.code == "unsupported"


def test_malformed_tables_with_a_right_checksum_load_or_are_refused():
    data = (DATA / "version1.whim").read_bytes()
    start, size = next(sections(data))
    rng = random.Random(0)
    refused = 0
    for _ in range(3000):
        changed = bytearray(data)
        changed[start + rng.randrange(size)] = rng.choice([0, 1, 4, 255, rng.randrange(256)])
        try:
            wb.load(sealed(changed))
        except wb.Error:
            refused += 1
    assert 500 < refused < 2900


def repeated_axis(padding):
    """The file of a Softmax that has its axis twice, in a list that the padding moves."""
    builder = flatbuffers.Builder()

    def table(*offsets):
        builder.StartObject(len(offsets))
        for slot, offset in enumerate(offsets):
            builder.PrependUOffsetTRelativeSlot(slot, offset, 0)
        return builder.EndObject()

    def listed(*offsets):
        builder.StartVector(4, len(offsets), 4)
        for offset in offsets:
            builder.PrependUOffsetTRelative(offset)
        return builder.EndVector()

    builder.StartVector(8, 1, 4)
    builder.Pad(8)
    axis = builder.EndVector()
    builder.Pad(padding)
    text, none = builder.CreateString, listed()
    op = table(text("Softmax"), listed(*[table(text("axis"), axis)] * 2))
    node = table(text("node"), op, none, listed(text("y")))
    builder.Finish(table(none, none, listed(node), *[none] * 4))
    graph = bytes(builder.Output())
    header = b"WHIM\r\n\x1a\n" + struct.pack("<7Q", 1, 0, len(graph), 0, 0, 0, 0)
    return sealed(header + graph + bytes(-len(graph) % 64))


def test_lists_are_aligned_and_attributes_given_once():
    refusals = []
    for padding in 0, 4:
        with pytest.raises(wb.Error) as caught:
            wb.read(repeated_axis(padding))
        refusals.append(str(caught.value))
    assert any("is not aligned" in refusal for refusal in refusals)
    assert any('"axis" is given twice' in refusal for refusal in refusals)


def test_a_large_file_has_the_documented_checksum(path):
    wb.save(product(columns=40000)[0], path)
    assert sealed(path.read_bytes()) == path.read_bytes()


def test_a_full_disk_leaves_the_old_file(path):
    graph, expected = product()
    wb.save(graph, path)
    larger = wb.compile(product(columns=4000)[0])
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        with pytest.raises(wb.Error, match="model.whim: cannot write the file") as caught:
            larger.save(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert caught.value.code == "io"
    assert os.listdir(path.parent) == [path.name]
    assert_gives(wb.load(path), expected)


def test_a_kill_leaves_a_whole_file(path):
    graph, expected = product(columns=20000)
    wb.save(graph, path)
    code = "import sys, whimbrel\nm = whimbrel.load(sys.argv[1])\nwhile True: m.save(sys.argv[1])"
    environment = os.environ | {"PYTHONPATH": str(ROOT / "build" / "python")}
    with subprocess.Popen([sys.executable, "-c", code, path], env=environment) as child:
        while len(os.listdir(path.parent)) == 1 and child.poll() is None:
            time.sleep(0.0005)
        child.kill()
    assert child.returncode == -signal.SIGKILL
    assert_gives(wb.load(path), expected)


def test_links_and_permissions_stay(tmp_path, path):
    graph, expected = product()
    path.touch(0o600)
    (tmp_path / "link.whim").symlink_to(path)
    wb.save(graph, tmp_path / "link.whim")
    assert (tmp_path / "link.whim").is_symlink() and path.stat().st_mode & 0o777 == 0o600
    assert_gives(wb.load(path), expected)
    for bad in tmp_path, tmp_path / "absent" / "model.whim":
        with pytest.raises(wb.Error, match="cannot write the file"):
            wb.save(graph, bad)


def test_compile_command(cli, tmp_path):
    chain = wb.load(SHAPES).metadata["whimbrel.preprocess"]
    report = cli("compile", SHAPES, "--pre", chain, "--labels", DEMO / "labels.txt", "--json")
    path = tmp_path / "shapes.whim"
    assert json.loads(report.stdout) == {"file": "shapes.whim", "bytes": path.stat().st_size}
    model = wb.load(path)
    scores = model.run({model.inputs[0].name: (DEMO / "star.jpg").read_bytes()})
    labels = model.metadata["whimbrel.labels"].splitlines()
    assert labels[next(iter(scores.values())).argmax()] == "star"

    assert "star" in cli("run", path, DEMO / "star.jpg", "--top", 1).stdout.splitlines()[-1]

    cli("compile", path, "--portable", "-o", "small.whim")
    assert (tmp_path / "small.whim").stat().st_size < path.stat().st_size
    assert "is the model itself" in cli("compile", path, status=1).stderr
    assert "must end in .whim" in cli("compile", SHAPES, "-o", "m.onnx", status=1).stderr


def test_compile_checks_labels_and_saves_them_clean(cli, tmp_path):
    names = (DEMO / "labels.txt").read_text().splitlines()
    text = "\r\n".join(["background", *names])
    (tmp_path / "windows.txt").write_bytes(text.encode("utf-8-sig"))
    (tmp_path / "latin.txt").write_bytes("café\n".encode("latin-1") * len(names))
    assert "not UTF-8" in cli("compile", SHAPES, "--labels", "latin.txt", status=1).stderr
    refusal = cli("compile", SHAPES, "--labels", "windows.txt", status=1).stderr
    assert "10 labels, but the model has 9 classes" in refusal
    cli("compile", SHAPES, "--labels", "windows.txt", "--label-offset", 1)
    assert wb.load(tmp_path / "shapes.whim").metadata["whimbrel.labels"].split("\n")[:-1] == names
