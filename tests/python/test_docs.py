"""Runs every snippet of the manual as it stands, beside small files of the names that it uses."""

import functools
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pytest
import soundfile
import whimbrel as wb
from onnx import helper, numpy_helper
from small_models import DEMO, ROOT, WORDS, encoder, model_of, port, unary
from test_quantize import drawings, lower_is_faster

PAGES = {path.name: path for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}
FROM_CORPUS = {
    "blazeface.tflite": "tflite/blazeface_short_f16.tflite",
    "mobilenet_v2.tflite": "tflite/mobilenet_v2_224_int8_ptq.tflite",
    "mobilenet_v2_224_int8_ptq.tflite": "tflite/mobilenet_v2_224_int8_ptq.tflite",
    "model.tflite": "tflite/mobilenet_v2_224_int8_ptq.tflite",
    "silero_vad.onnx": "onnx/silero_vad.onnx",
    "ssd_mobilenet.tflite": "tflite/ssd_mobilenet_v1_coco_uint8_postprocess.tflite",
}

# What a page leaves to its reader.
PYTHON = """
from pathlib import Path
import numpy as np
import whimbrel as wb
from whimbrel import ops
jpeg = jpeg_bytes = Path("photo.jpg").read_bytes()
"""
GIVEN = {
    ("audio.md", "python"): "samples = np.zeros(44100, 'f4'); microphone = np.split(samples, 10)",
    ("debugging.md", "python"): """
model, inputs = wb.load("resnet50.onnx"), {"input": np.load("batch.npy")}
context = model.context()""",
    ("gpu.md", "python"): """
transforms = "decode | resize 224 224 | to_tensor | unsqueeze 0"
x, shape = np.load("batch.npy"), (1, 1000)""",
    ("layers.md", "python"): """
graph, cells = wb.Graph(), 2
x = graph.add_input("x", wb.Type("f32", (1, 4, 4, 4) if "SpaceToDepth" in SNIPPET else (1, 5, 3)))
weights, state_weights, bias = np.ones((8, 3), "f4"), np.ones((8, 2), "f4"), np.ones(8, "f4")""",
    (
        "pictures.md",
        "python",
    ): "frame_bytes, boxes = bytes(2048 * 1620), np.float32([[0, 0, 9, 9]])",
    ("tflite.md", "python"): "pixels = np.zeros((1, 224, 224, 3), 'u1')",
    ("transforms.md", "python"): "chunk, is_last = np.zeros(4410, 'f4'), True",
    ("usage.md", "python"): "chunks = np.zeros((3, 1, 576), 'f4')",
    ("usage.md", "cpp"): 'const auto jpeg = contents_of("photo.jpg");',
    ("transforms.md", "cpp"): 'using namespace wb::vision; auto jpeg = contents_of("photo.jpg");',
    ("graphs.md", "cpp"): "const auto weights = wb::Tensor::zeros(wb::DType::f32, {4, 3, 3, 3});",
    ("quantization.md", "cpp"): """
wb::Graph graph;
wb::Builder builder(graph);
const std::vector<double> filter_scales{0.1, 0.2};
const wb::Value x = graph.add_input("x", {wb::DType::u8, {1, 3, 8, 8}});
const wb::Value weights = builder.constant(wb::Tensor::zeros(wb::DType::i8, {2, 3, 3, 3}));
const wb::Value bias = builder.constant(wb::Tensor::zeros(wb::DType::i32, {2}));""",
    ("gpu.md", "cpp"): """
#include <CL/cl.h>
cl_platform_id platform;
cl_device_id device;
clGetPlatformIDs(1, &platform, nullptr);
clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr);
cl_context context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
cl_mem in = clCreateBuffer(context, CL_MEM_READ_WRITE, 1 << 20, nullptr, nullptr);
cl_mem out = clCreateBuffer(context, CL_MEM_READ_WRITE, 1 << 20, nullptr, nullptr);""",
}
PRINTS = {
    "runtime.md": "oops",
    "migrating_runtime.md": "is on cpu: it is the first listed back end",
}
CPP = """
#include <cassert>
#include <fstream>
#include <iostream>
#include <whimbrel/whimbrel.h>
namespace wb = whimbrel;
std::vector<uint8_t> contents_of(const char* path) {
  std::ifstream file(path);
  return {std::istreambuf_iterator<char>(file), {}};
}
"""


def snippets(page, language):
    text = PAGES[page].read_text()
    if language == "shell":
        commands = re.findall(
            r"^((?:    cmake .*\n)*    whimbrel (?:.*\\\n)*.*)", text, re.MULTILINE
        )
        return [command.strip() for command in commands]
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def pages_with(language):
    return [page for page in PAGES if snippets(page, language)]


def classifier(x, y, classes):
    weights = numpy_helper.from_array(np.linspace(-1, 1, 3 * classes, dtype="f4").reshape(3, -1))
    nodes = [
        helper.make_node("Constant", [], ["weights"], value=weights),
        helper.make_node("ReduceMean", [x], ["means"], axes=[2, 3], keepdims=0),
        helper.make_node("MatMul", ["means", "weights"], [y]),
    ]
    return model_of(nodes, [port(x, "f4", ["batch", 3, 224, 224])], [port(y)])


@pytest.fixture
def files(tmp_path, monkeypatch, request):
    """Gives a function that fetches what a snippet needs from the corpus."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(DEMO, tmp_path, dirs_exist_ok=True)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    (tmp_path / "include").symlink_to(ROOT / "include")
    shutil.copy("star.jpg", "photo.jpg")
    drawings(tmp_path / "photos", 32)
    drawings(tmp_path / "other_photos", 4, seed=1)
    monkeypatch.setattr(wb, "quantize", functools.partial(wb.quantize, cost=lower_is_faster))
    for name in ["batch.npy", "input.npy"]:
        np.save(name, np.ones((1, 3, 224, 224), "f4"))
    for name in ["ids.npy", "mask.npy"]:
        np.save(name, np.ones((1, 4), "i8"))
    soundfile.write("speech.wav", np.sin(np.arange(16000.0)), 16000)
    sound = {"feature_extractor_type": "Wav2Vec2FeatureExtractor", "sampling_rate": 16000}
    contents = {
        "resnet50.onnx": classifier("input", "logits", 9),
        "model.onnx": classifier("x", "y", 1000),
        "bert.onnx": encoder(),
        "minilm.onnx": encoder(),
        "wav2vec2.onnx": unary("Neg", shape=["batch", "samples"]),
        "preprocessor_config.json": json.dumps(sound).encode(),
        "vocab.txt": "\n".join(WORDS).encode(),
    }
    for name, data in contents.items():
        (tmp_path / name).write_bytes(data)
    (tmp_path / "tokenizer.json").write_text(
        wb.text.Tokenizer("vocab.txt").attributes["definition"]
    )

    def fetch(snippet):
        if snippet.startswith("whimbrel compare") and "resnet50.whim" in snippet:
            wb.quantize("resnet50.onnx", "photos", "resnet50.whim", pre="imagenet")
        for name, path in FROM_CORPUS.items():
            if name in snippet and not os.path.exists(name):
                os.symlink(request.getfixturevalue("corpus") / path, name)

    return fetch


@pytest.mark.parametrize(
    ("page", "is_online"),
    [(page, False) for page in pages_with("python")]
    + [
        pytest.param(page, True, marks=pytest.mark.full)
        for page in pages_with("python")
        if "hf://" in "".join(snippets(page, "python"))
    ],
)
def test_python(files, capsys, page, is_online):
    names = {}
    exec(PYTHON, names)
    for snippet in snippets(page, "python"):
        if is_online or "hf://" not in snippet:
            files(snippet)
            names["SNIPPET"] = snippet
            exec(GIVEN.get((page, "python"), "") + "\n" + snippet, names)
    assert PRINTS.get(page, "") in capsys.readouterr().out


@pytest.mark.parametrize(
    ("page", "language"), [(page, one) for one in ["cpp", "c"] for page in pages_with(one)]
)
def test_c_and_cpp(files, page, language):
    body = "\n".join([GIVEN.get((page, language), ""), *snippets(page, language)])
    include = re.compile(r"^#include.*$", re.MULTILINE)
    head = "\n".join([CPP if language == "cpp" else "", *include.findall(body)])
    library = ROOT / "build" / "lib"
    compiler = ["c++", "-std=c++20", "-xc++"] if language == "cpp" else ["cc", "-xc"]
    flags = [f"-I{ROOT / 'include'}", f"-L{library}", f"-Wl,-rpath,{library}", "-lwhimbrel"]
    subprocess.run(
        [*compiler, "-", *flags, "-DCL_TARGET_OPENCL_VERSION=120", "-l:libOpenCL.so.1"],
        input=f"{head}\nint main() {{\n{include.sub('', body)}}}\n",
        text=True,
        check=True,
    )
    assert PRINTS.get(page, "") in subprocess.check_output("./a.out", text=True)


def shell(command):
    path = f"{ROOT / 'build/bin'}:{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-o", "pipefail", "-ec", command],
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )
    # The quantiser refuses where it gains no time, which is up to the machine.
    gains_nothing = "whimbrel quantize" in command and re.search(
        "clearly faster|makes the model faster", done.stdout
    )
    assert done.returncode == 0 or gains_nothing, done.stderr


@pytest.mark.parametrize(
    "command", sorted({command for page in PAGES for command in snippets(page, "shell")})
)
def test_commands(files, command):
    files(command)
    shell(command)


def test_the_commands_in_the_help(files, cli):
    names = re.findall(r"^  whimbrel (\w+)", cli("--help").stdout, re.MULTILINE)
    pages = "".join(cli(name, "--help").stdout for name in names)
    commands = re.findall(r"^  (whimbrel .*)", pages, re.MULTILINE)
    assert len(commands) > len(names) > 5
    for command in commands:
        files(command)
        shell(command)


def test_links_lead_somewhere():
    for page in [*PAGES.values(), *ROOT.glob("*.md"), *ROOT.glob("examples/**/*.md")]:
        for target in re.findall(r"\]\((?!http)([^)# ]+)[)#]", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
