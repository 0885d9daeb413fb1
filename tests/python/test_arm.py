"""The command line for AArch64, under qemu. scripts/test_emulated.sh builds it, and runs these."""

import json
import subprocess
from types import SimpleNamespace

import numpy as np
import onnxruntime
import pytest
import whimbrel as wb
from onnxruntime.quantization import quantize_static
from small_models import DEMO, ROOT

pytestmark = pytest.mark.arm

CROSS = ROOT / "build" / "aarch64"
SHAPES, STAR = DEMO / "shapes.onnx", DEMO / "star.jpg"
KERNELS = {"cortex-a53": "neon", "cortex-a76": "neon_dot"}


@pytest.fixture(params=KERNELS)
def arm(request):
    def run(*arguments):
        emulator = ["qemu-aarch64", "-cpu", request.param, "-L", CROSS / "sysroot"]
        command = [*emulator, CROSS / "bin/whimbrel", *arguments, "--json"]
        return json.loads(subprocess.check_output(command, timeout=600))

    assert run("devices")["cpu"]["chosen"] == KERNELS[request.param]
    return run


@pytest.fixture(scope="module")
def feed():
    return {"image": wb.Executor(wb.load(SHAPES).metadata["whimbrel.preprocess"])(STAR)[None]}


def logits_on(arm, model, folder):
    arm("run", model, STAR, "-o", folder)
    (file,) = folder.rglob("*.npy")
    return np.load(file)


def test_a_float_model(arm, feed, tmp_path):
    (expected,) = onnxruntime.InferenceSession(SHAPES).run(None, feed)
    np.testing.assert_allclose(logits_on(arm, SHAPES, tmp_path), expected, 1e-4, 1e-4)


def test_an_int8_model(arm, feed, tmp_path):
    model, samples = tmp_path / "int8.onnx", [None, feed]
    quantize_static(SHAPES, model, SimpleNamespace(get_next=samples.pop), per_channel=True)
    native = wb.load(model)
    assert any(part.op == "IntegerConv" for part in native.placement())
    got = logits_on(arm, model, tmp_path)
    step = np.ptp(got) / 250
    np.testing.assert_allclose(got, native.run(feed)["logits"], atol=step / 100)
    # Its optimised kernels saturate on processors without VNNI.
    plain = onnxruntime.SessionOptions()
    plain.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    (expected,) = onnxruntime.InferenceSession(model, plain).run(None, feed)
    np.testing.assert_allclose(got, expected, atol=2 * step)


def test_mobilenet_in_int8_from_a_photograph(arm, cli, corpus):
    files = [
        corpus / "tflite/mobilenet_v2_224_int8_ptq.tflite",
        corpus / "images/photos/burger.jpg",
    ]
    (answer,) = arm("run", *files)
    assert answer["top"][0]["label"] == "cheeseburger"
    assert [answer] == json.loads(cli("run", *files, "--json").stdout)
