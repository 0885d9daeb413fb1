"""The sample plug-in, built outside the tree, and placement among several back ends."""

import ctypes
import itertools
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import whimbrel as wb
from small_models import DEMO, ROOT
from whimbrel import ops, vision

SAMPLE = ROOT / "examples" / "plugin"


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    """Built with its one header."""
    folder = tmp_path_factory.mktemp("plugin")
    shutil.copytree(SAMPLE, folder, dirs_exist_ok=True)
    (folder / "whimbrel").mkdir()
    shutil.copy(ROOT / "include" / "whimbrel" / "plugin.h", folder / "whimbrel")
    flags = [f"-DWHIMBREL_INCLUDE_DIR={folder}", "-DCMAKE_C_FLAGS=-Wall -Wpedantic -Werror"]
    for arguments in ["-B", "build", "-G", "Ninja", *flags], ["--build", "build"]:
        subprocess.run(["cmake", *arguments], cwd=folder, check=True)
    return folder / "build" / "libsample.so"


@pytest.fixture
def mixed(plugin):
    return {"plugins": [plugin], "backends": ["sample", "cpu"]}


def variant(folder, changes):
    source = (SAMPLE / "sample.c").read_text()
    for old, new in changes.items():
        assert old in source
        source = source.replace(old, new)
    command = ["cc", "-shared", "-fPIC", "-I", ROOT / "include", "-xc", "-", "-o", folder / "v.so"]
    subprocess.run(command, input=source, text=True, check=True)
    return folder / "v.so"


def chain(*steps):
    graph = wb.Graph()
    value = graph.add_input("x", wb.Type("f32", ["n", 6]))
    for i, op in enumerate(steps):
        operands = [noise(6, 6, seed=i)] if op.name == "MatMul" else []
        value = graph.add(op, value, *operands, name=f"step{i}")
    graph.add_output("y", value)
    return graph


def places(model):
    return [(part.name, part.backend) for part in model.placement() if part.op != "Transfer"]


def assert_like_reference(model, graph, rows=(3, 1, 50)):
    for x in (noise(count, 6) for count in rows):
        expected = wb.compile(graph, backends=["reference"]).run({"x": x})
        for name, actual in model.run({"x": x}).items():
            np.testing.assert_allclose(np.asarray(actual), expected[name], atol=1e-4, strict=True)


def test_it_runs_part_of_a_real_model(mixed, cli):
    path = DEMO / "shapes.onnx"
    pre = wb.load(path).metadata["whimbrel.preprocess"]
    model = wb.load(path, pre=pre, **mixed)
    assert any("MatMul" in p.kernel for p in model.placement() if p.backend == "sample")
    conv = next(part for part in model.placement() if part.op == "Conv")
    assert (conv.backend, conv.reason) == ("cpu", "refused by sample: it has no such kernel")
    inputs = {model.inputs[0].name: (DEMO / "star.jpg").read_bytes()}
    (expected,) = wb.load(path, pre=pre).run(inputs).values()
    with ThreadPoolExecutor(4) as pool:
        for outputs in pool.map(model.run, 16 * [inputs]):
            np.testing.assert_allclose(*outputs.values(), expected, atol=1e-4)
    flags = ["--plugin", *mixed["plugins"], "--backend", "sample,cpu"]
    assert (
        "star"
        in cli(
            "run", path, DEMO / "star.jpg", "--labels", DEMO / "labels.txt", "--top", 1, *flags
        ).stdout
    )


def test_connected_nodes_are_one_workload(plugin):
    graph = chain(ops.MatMul, ops.Relu, ops.MatMul)
    graph.add_output("hidden", graph.find("step1"))
    model = wb.compile(graph, plugins=[plugin], backends=["sample"])
    assert [p.kernel for p in model.placement()] == ["copy", "MatMul+Relu+MatMul", "copy", "copy"]
    assert_like_reference(model, graph, rows=(3, 0, 50))
    with pytest.raises(wb.Error, match=r"\(Softmax\) \(sample: it has no such kernel\)"):
        wb.compile(chain(ops.Softmax), plugins=[plugin], backends=["sample"])


@pytest.mark.parametrize("seed", range(40))
def test_random_graphs_across_the_border(mixed, seed):
    rng = np.random.default_rng(seed)
    graph = wb.Graph()
    values = [graph.add_input("x", wb.Type("f32", ["n", 6]))]
    for i in range(12):
        a, b = (values[rng.integers(len(values))] for _ in "ab")
        view = graph.add(ops.Unsqueeze(axes=[0]), a)
        options = [(ops.Add, a, b), (ops.Relu, a), (ops.Tanh, a), (ops.Softmax, a)]
        options += [(ops.MatMul, a, noise(6, 6, seed=i) / 3), (ops.Squeeze(axes=[0]), view)]
        values.append(graph.add(*options[rng.integers(len(options))]))
    for i in rng.choice(len(values), 4):
        graph.add_output(f"y{len(graph.outputs)}", values[i])
    assert_like_reference(wb.compile(graph, **mixed), graph)
    assert_like_reference(wb.compile(graph, keep_on_device=True, **mixed), graph)


def test_a_small_island_joins_its_neighbours(mixed):
    graph = chain(ops.Softmax, ops.Relu, ops.Softmax)
    model = wb.compile(graph, **mixed)
    assert [part.backend for part in model.placement()] == 3 * ["cpu"]
    assert "to save the copies to and from sample" in model.placement()[1].reason
    assert_like_reference(model, graph)
    for steps in [ops.MatMul], 3 * [ops.Relu, ops.MatMul]:
        assert ("step1", "sample") in places(
            wb.compile(chain(ops.Softmax, *steps, ops.Softmax), **mixed)
        )


def test_a_hint_comes_first_and_is_saved(mixed, tmp_path):
    graph = chain(ops.Softmax, ops.Relu, ops.Softmax, ops.MatMul)
    hints = {"step0": "sample", "step1": "sample", "step3": "cpu"}
    model = wb.compile(graph, hints=hints, **mixed)
    reasons = {part.name: part.reason for part in model.placement() if part.op != "Transfer"}
    assert [backend for _, backend in places(model)] == ["cpu", "sample", "cpu", "cpu"]
    assert reasons["step0"] == "refused by sample, the hint: it has no such kernel"
    assert reasons["step1"] == reasons["step3"] == "it is hinted there"
    assert_like_reference(model, graph)
    model.save(tmp_path / "m.whim")
    assert places(wb.load(tmp_path / "m.whim", **mixed)) == places(model)
    assert "it is not listed" in wb.load(tmp_path / "m.whim").placement()[1].reason
    for bad, message in [({"step9": "cpu"}, "no such node"), ({"step0": "reference"}, "listed")]:
        with pytest.raises(wb.Error, match=message):
            wb.compile(graph, hints=bad, **mixed)


def test_results_stay_on_the_device_and_feed_any_model(mixed):
    graph = chain(ops.MatMul)
    model, plain = wb.compile(graph, keep_on_device=True, **mixed), wb.compile(graph)
    x = noise(3, 6)
    once = model.run({"x": x})["y"]
    assert isinstance(once, wb.DeviceTensor) and (once.shape, once.dtype) == ((3, 6), "f4")
    expected = plain.run({"x": plain.run({"x": x})["y"]})["y"]
    for taker in model, plain, wb.compile(graph, **mixed):
        np.testing.assert_allclose(np.asarray(taker.run({"x": once})["y"]), expected, atol=1e-4)
        context = taker.context()
        for target in model.run({"x": x})["y"], np.zeros((3, 6), "f4"):
            context.bind([once], [target])
            context.execute()
            np.testing.assert_allclose(np.asarray(target), expected, atol=1e-4)
    del model, taker, context
    np.testing.assert_allclose(once.numpy(), plain.run({"x": x})["y"], atol=1e-4)


def test_it_serves_as_an_executors_device(plugin):
    steps = [vision.Normalize([0.1, 0.2, 0.3], [0.5, 0.6, 0.7])]
    x = noise(3, 5, 7)
    result = wb.Executor(steps, "sample", plugins=[plugin], keep_on_device=True)(x)
    assert isinstance(result, wb.DeviceTensor)
    np.testing.assert_allclose(result.numpy(), wb.Executor(steps)(x), atol=1e-5)


def test_an_optimized_graph_keeps_its_groups_apart(mixed):
    graph = chain(ops.MatMul)
    graph.add_output("z", graph.add(ops.MatMul, graph.inputs[0], noise(6, 6, seed=9)))
    assert_like_reference(wb.compile(wb.optimize(graph, **mixed), **mixed), graph)


def test_a_plugin_may_work_on_the_hosts_memory_and_have_a_device_to_open(tmp_path, capfd):
    changes = {
        "((Memory*)place.memory)->cells": "(char*)place.memory",
        "*handle = memory;": "*handle = cells, free(memory);",
        "free(((Memory*)handle)->cells)": "",
        ".allocate = allocate,": ".open = start,",
        ".release_memory = release_memory,": ".close = stop,",
        ".read = read_memory,": "",
        ".write = write_memory,": "",
        "/* Running */": """static int start(void** device, char* m) { *device = "shut"; return 0; }
                            static void stop(void* device) { fputs(device, stderr); }""",
    }
    graph = chain(ops.MatMul, ops.Softmax, ops.Relu)
    model = wb.compile(graph, plugins=[variant(tmp_path, changes)], backends=["sample", "cpu"])
    assert [part.backend for part in model.placement()] == ["sample", "cpu", "sample"]
    assert_like_reference(model, graph)
    assert capfd.readouterr().err == ""
    del model
    assert capfd.readouterr().err == "shut"


def test_a_plugin_is_loaded_only_where_it_is_named(plugin, monkeypatch):
    assert wb.available_backends([plugin]) == [*wb.available_backends(), "sample"]
    with pytest.raises(wb.Error, match='there is no back end "sample"'):
        wb.compile(chain(), backends=["sample"])
    with pytest.raises(wb.Error, match='there is no back end "simple".*there are .*, sample'):
        wb.compile(chain(), plugins=[plugin], backends=["simple"])
    with pytest.raises(wb.Error, match="libm.so.6: cannot load the plug-in"):
        wb.available_backends(["libm.so.6"])
    with pytest.raises(wb.Error, match='libsample.so: there is already a back end "sample"'):
        wb.available_backends([plugin, plugin])
    monkeypatch.chdir(plugin.parent)
    assert "sample" in wb.available_backends([plugin.name])


@pytest.mark.parametrize(
    "old, new, message",
    [
        ("return WHIMBREL_PLUGIN_VERSION", "return 2", "v.so: .* version 2 .* this is version 1"),
        ("whimbrel_plugin_backend", "other", "v.so: .* lacks the symbol whimbrel_plugin_backend"),
        ('"sample"', '"cpu"', 'v.so: there is already a back end "cpu"'),
        (".run = run,", "", "v.so: the plug-in must have `supports`, `plan` and `run`"),
        (".read = read_memory,", "", "v.so: the plug-in must have all of"),
        (
            "malloc(bytes)",
            "bytes > 1 ? NULL : malloc(1)",
            "sample: could not get .* device is full",
        ),
        (
            "const Plan* plan = handle;",
            'const Plan* plan; return refuse(message, "hot");',
            "sample: hot",
        ),
    ],
)
def test_a_faulty_plugin_is_a_clear_error(tmp_path, old, new, message):
    options = {"plugins": [variant(tmp_path, {old: new})], "backends": ["sample"]}
    with pytest.raises(wb.Error, match=message):
        wb.compile(chain(ops.Relu), **options).run({"x": noise(1, 6)})


def test_a_failure_in_any_call_leaks_nothing_and_spares_the_model(tmp_path):
    counting = """int calls_left, blocks;
        #define FAILS (--calls_left == 0)
        #define malloc(bytes) (FAILS ? NULL : (++blocks, malloc(bytes)))
        #define free(block) (blocks -= (block) != NULL, free(block))
    """
    calls = ["const Plan* plan = handle;", "memcpy(to, ", "memcpy(address_of(to), "]
    changes = {call: f'if (FAILS) return refuse(message, "hot"); {call}' for call in calls}
    copy = "write_memory(device, value->constant, place, bytes_of(value), message)"
    changes[copy] = f"if ({copy}) return release_memory(device, *program), 1"
    library = variant(tmp_path, changes | {"/* Memory */": counting})
    left, blocks = (ctypes.c_int.in_dll(ctypes.CDLL(library), n) for n in ["calls_left", "blocks"])
    graph = chain(ops.MatMul, ops.Softmax, ops.MatMul)
    for call in itertools.count(1):
        left.value, model = call, None
        try:
            model = wb.compile(graph, plugins=[library], backends=["sample", "cpu"])
            model.run({"x": noise(3, 6)})
            break
        except wb.Error as error:
            assert "sample: " in str(error)
        if model:
            assert_like_reference(model, graph)
        del model
        assert blocks.value == 0
    assert left.value > 0 and call > 15
