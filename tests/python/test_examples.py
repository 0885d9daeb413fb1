"""Runs the Python programs in examples/. test_install.py builds those in C and C++."""

import http.client
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import whimbrel as wb
from PIL import Image
from small_models import BENCH_PYTHON, DEMO, ROOT, WITH_PACKAGE

SHAPES, STAR = DEMO / "shapes.onnx", DEMO / "star.jpg"
CHAIN = "decode | resize 64 64 | to_tensor"


def command(name, *arguments, python=sys.executable):
    return [python, ROOT / "examples" / name, *arguments]


def lines_of(*arguments, **named):
    done = subprocess.check_output(command(*arguments, **named), env=WITH_PACKAGE, timeout=600)
    return done.decode().splitlines()


def best_three(picture):
    model = wb.load(SHAPES, pre=CHAIN, post="softmax | top_k 3", threads=1)
    return {name: array.ravel().tolist() for name, array in model.run({"image": picture}).items()}


def test_classify():
    lines = lines_of("classify.py", SHAPES, DEMO / "labels.txt", STAR, "--pre", CHAIN)
    assert len(lines) == 3 and lines[0].endswith("%  star")


def test_detect_and_classify(corpus, tmp_path):
    detector = corpus / "tflite/ssd_mobilenet_v1_coco_uint8_postprocess.tflite"
    models = [detector, corpus / "tflite/mobilenet_v2_224_int8_ptq.tflite"]
    lines = lines_of(
        "detect_and_classify.py", *models, corpus / "images/photos/african_elephants.jpg"
    )
    # The detector takes them for cows, in LiteRT too. The closer look knows better.
    assert len(lines) >= 2
    assert all(line.startswith("cow at [") and line.endswith(": tusker") for line in lines)
    Image.new("RGB", (300, 200)).save(tmp_path / "night.png")
    assert lines_of("detect_and_classify.py", *models, tmp_path / "night.png") == []


@pytest.mark.full
def test_embeddings():
    lines = lines_of(
        "embeddings.py", "Where do waders feed?", "Prices rose.", "Curlews probe the mud."
    )
    assert [line.split()[1] for line in lines] == ["Curlews", "Prices"]


def test_voice_activity(corpus):
    model = corpus / "onnx/silero_vad.onnx"
    lines = lines_of("voice_activity.py", model, corpus / "audio/speech_16k_s16_mono.wav")
    assert [line.split()[-1] for line in lines[:2]] == ["speech", "silence"]
    assert lines_of("voice_activity.py", model, corpus / "audio/silence_1000ms.wav") == []


def test_serve():
    def post(body):
        connection = http.client.HTTPConnection(address, timeout=60)
        connection.request("POST", "/", body)
        response = connection.getresponse()
        return response.status, json.load(response)

    arguments = command("serve.py", SHAPES, "--pre", CHAIN, "--port", "0")
    with subprocess.Popen(arguments, env=WITH_PACKAGE, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().strip().removeprefix("http://")
            assert address.startswith("127.0.0.1:")
            with ThreadPoolExecutor(8) as clients:
                bad, *good = clients.map(post, [b"no picture", *[STAR.read_bytes()] * 24])
        finally:
            server.terminate()
    assert good == [(200, best_three(STAR))] * 24
    assert bad[0] == 400 and "JPEG" in bad[1]["error"]


@pytest.mark.full
def test_ray_gives_the_results_of_one_process(tmp_path):
    paths = [tmp_path / f"{angle:03}.png" for angle in range(200)]
    for path in paths:
        Image.open(STAR).rotate(int(path.stem)).save(path)
    (tmp_path / "notes.txt").write_text("no picture")
    lines = lines_of("ray_batch.py", SHAPES, tmp_path, "--pre", CHAIN, python=BENCH_PYTHON)
    *answers, notes = map(json.loads, lines)
    assert len({answer.pop("worker") for answer in answers}) == 2
    assert answers == [{"file": str(path)} | best_three(path) for path in paths]
    assert "JPEG" in notes["error"]
