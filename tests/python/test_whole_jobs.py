"""From files to answers, with real models."""

import json
import os
import pty
import shutil
import subprocess

import librosa
import numpy as np
import onnx
import onnxruntime
import pytest
import soundfile
import whimbrel as wb
from onnx import helper
from PIL import Image, ImageOps
from small_models import DEMO, ROOT, WORD_VECTORS, WORDS, encoder

SHAPES, STAR, LABELS = DEMO / "shapes.onnx", DEMO / "star.jpg", DEMO / "labels.txt"
SSD = "tflite/ssd_mobilenet_v1_coco_uint8_postprocess.tflite"
MOBILENET = "tflite/mobilenet_v2_224_int8_ptq.tflite"
SILERO = {"shapes": {"state_1": 1}, "constants": {"sr": 16000}, "state": {"state": "stateN"}}


def answer(cli, *arguments):
    (only,) = json.loads(cli(*arguments, "--json").stdout)
    return only


@pytest.fixture(scope="module")
def speech(corpus):
    """A clip at 44.1 kHz, and what Silero says of it at 16 kHz in ONNX Runtime."""
    original, _ = librosa.load(corpus / "audio/speech_16k_s16_mono.wav", sr=None)
    clip = librosa.resample(original, orig_sr=16000, target_sr=44100)
    samples = librosa.resample(clip, orig_sr=44100, target_sr=16000)
    padded = np.pad(samples, (64, -len(samples) % 512))
    session = onnxruntime.InferenceSession(corpus / "onnx/silero_vad.onnx")
    state, expected = np.zeros((2, 1, 128), "f4"), []
    for start in range(0, len(samples), 512):
        feed = {"input": padded[None, start : start + 576], "state": state, "sr": np.array(16000)}
        probability, state = session.run(None, feed)
        expected.append(probability[0])
    assert np.max(expected) > 0.9 and np.min(expected) < 0.1
    return clip, np.array(expected)


@pytest.mark.parametrize("sizes", [[10**6], [4410], [97], [0, 1, 511, 5000, 1412]])
def test_silero_in_chunks_of_any_size(corpus, speech, sizes):
    clip, expected = speech
    chain = "resample 16000 stream | frame 512 context=64 stream"
    context = wb.load(corpus / "onnx/silero_vad.onnx", pre=chain, **SILERO).context()
    cuts = np.cumsum(np.resize(sizes, len(clip)))
    *chunks, last = np.split(clip, cuts[cuts < len(clip)])
    feeds = [{"input": chunk} for chunk in chunks] + [{"input": last, "flush": True}]
    parts = [context.run(feed | {"sample_rate": 44100})["output"] for feed in feeds]
    np.testing.assert_allclose(np.concatenate(parts), expected, atol=2e-3)


@pytest.mark.parametrize("size", [0, 100, 2000])
def test_silero_names_a_chunk_of_the_wrong_size(corpus, size):
    model = wb.load(corpus / "onnx/silero_vad.onnx")
    feed = {"state": np.zeros((2, 1, 128), "f4"), "sr": 16000}
    with pytest.raises(wb.Error, match=rf'"input".*\[1,{size}\]'):
        model.run(feed | {"input": np.zeros((1, size), "f4")})
    assert model.run(feed | {"input": np.zeros((1, 576), "f4")})["output"] < 0.1


def test_each_sound_file_starts_from_fresh_state(cli, corpus, speech, tmp_path):
    clip = tmp_path / "speech.wav"
    soundfile.write(clip, speech[0], 44100, "FLOAT")
    flags = ["--shape", "state_1=1", "--constant", "sr=16000", "--state", "state=stateN"]
    flags += ["--pre", "decode | mix_down | resample 16000 | frame 512 context=64", "--json"]
    first, second = json.loads(
        cli("run", corpus / "onnx/silero_vad.onnx", clip, clip, *flags).stdout
    )
    assert first == second
    np.testing.assert_allclose(first["outputs"][0]["values"], speech[1][:, 0], atol=2e-3)


def test_the_ssd_model_needs_no_flag(cli, corpus, tmp_path):
    photo = corpus / "images/photos/dog-human.jpg"
    found = answer(cli, "run", corpus / SSD, photo)["detections"]
    assert {"person", "dog"} <= {detection["label"] for detection in found}
    for detection in found:
        x0, y0, x1, y1 = detection["box"]
        assert 0 <= x0 < x1 <= 640 and 0 <= y0 < y1 <= 962 and detection["score"] >= 0.5
    assert len(answer(cli, "run", corpus / SSD, photo, "--threshold", 0)["detections"]) == 10
    assert "nothing found" in cli("run", corpus / SSD, photo, "--threshold", 1).stdout

    assert " dog " in cli("run", corpus / SSD, photo, "-o", "out").stdout
    drawn = np.asarray(Image.open(tmp_path / "out/dog-human.png")).astype(int)
    changed = np.abs(drawn - np.asarray(ImageOps.exif_transpose(Image.open(photo)))).max(-1) > 8
    x0, y0, x1, y1 = np.round(found[0]["box"]).astype(int)
    assert changed[y1 - 1, x0:x1].mean() > 0.9 and changed[y0:y1, x0].mean() > 0.9
    assert changed.mean() < 0.2


@pytest.mark.parametrize(
    ("model", "pre", "post"),
    [
        (
            "onnx/ultraface_rfb_320.onnx",
            "resize 240 320 | hwc_to_chw | rescale 0.0078125 -0.9921875",
            "decode_corners background=0 | threshold 0.7",
        ),
        (
            "tflite/blazeface_short_f16.tflite",
            "letterbox 128 fill=0 | normalize 127.5 127.5 channels_last",
            "decode_anchors 16,2,8,6 128 sigmoid | threshold",
        ),
    ],
)
def test_face_detectors_find_the_same_face(cli, corpus, tmp_path, model, pre, post):
    Image.open(corpus / "images/photos/dog-human.jpg").crop((60, 100, 280, 290)).save(
        tmp_path / "face.png"
    )
    flags = ["--pre", "decode | " + pre, "--post", post + " | nms 0.3"]
    (face,) = answer(cli, "run", corpus / model, "face.png", *flags)["detections"]
    np.testing.assert_allclose(face["box"], [103, 57, 168, 126], atol=15)


def test_a_grid_detector_finds_what_the_ssd_model_finds(cli, corpus):
    photo = corpus / "images/photos/dog-human.jpg"
    flags = ["--pre", "decode | resize 352 352 | convert_color bgr | to_tensor"]
    flags += ["--post", "decode_grid fastestdet | threshold 0.65 | nms 0.45"]
    found = answer(cli, "run", corpus / "onnx/fastestdet.onnx", photo, *flags)["detections"]
    expected = answer(cli, "run", corpus / SSD, photo)["detections"]
    people = [next(one["box"] for one in all if one["class"] == 0) for all in [found, expected]]
    np.testing.assert_allclose(*people, atol=60)


def test_a_quantised_classifier_needs_no_flag_and_compiles_with_its_transforms(cli, corpus):
    model, photo = corpus / MOBILENET, corpus / "images/photos/burger.jpg"
    top = answer(cli, "run", model, photo)["top"]
    assert top[0]["label"] == "cheeseburger" and 0.5 < top[0]["probability"] < 1
    assert all((256 * one["probability"]).is_integer() for one in top)
    cli("compile", model, "--pre", wb.load(model).metadata["whimbrel.preprocess"], "-o", "m.whim")
    assert answer(cli, "run", "m.whim", photo)["top"] == top


def test_a_saved_detector_keeps_its_geometry(cli, corpus, tmp_path):
    photo, chain = corpus / "images/photos/dog-human.jpg", "decode | letterbox 300"
    expected = answer(cli, "run", corpus / SSD, photo, "--pre", chain)["detections"]
    cli("compile", corpus / SSD, "--pre", chain, "-o", "m.whim")
    assert answer(cli, "run", "m.whim", photo)["detections"] == expected != []


def test_labels_one_short_of_the_classes(cli, corpus, tmp_path):
    lines = (corpus / "images/labels/imagenet_labels_1001.txt").read_text().splitlines()
    (tmp_path / "labels.txt").write_text("\n".join(lines[1:]))
    model, photo = (
        corpus / MOBILENET,
        corpus / "images/photos/burger.jpg",
    )
    message = cli("run", model, photo, "--labels", "labels.txt", status=1).stderr
    assert all(words in message for words in ["1000 labels", "1001 classes", "--label-offset -1"])
    assert (
        "cheeseburger"
        in cli("run", model, photo, "--labels", "labels.txt", "--label-offset", -1).stdout
    )


def test_a_sentence_or_a_text_file_becomes_an_embedding(cli, tmp_path):
    (tmp_path / "vocab.txt").write_text("\n".join(WORDS))
    (tmp_path / "line.txt").write_text("\ufeffSea gull\r\n")
    (tmp_path / "m.onnx").write_bytes(encoder())
    flags = ["--pre", "tokenizer vocab.txt pad_to=6", "--post", "mean_pool"]
    for given in [["--text", "sea gull"], ["line.txt"], ["-i", "input_ids=line.txt"]]:
        (output,) = answer(cli, "run", "m.onnx", *given, *flags)["outputs"]
        np.testing.assert_allclose(output["values"], WORD_VECTORS[2:].mean(0))
    for command in "inspect", "compare":
        assert "unknown" not in cli(command, "m.onnx", "line.txt", *flags[:2]).stdout


def test_a_models_own_chain_reads_no_file(cli, tmp_path):
    model = onnx.load(SHAPES)
    helper.set_model_props(model, {"whimbrel.preprocess": f"tokenizer {LABELS}"})
    onnx.save(model, tmp_path / "m.onnx")
    assert "may not read" in cli("run", "m.onnx", "--text", "star", status=1).stderr


@pytest.fixture
def folder(tmp_path):
    """The names of its files, in order. The fourth is cut short."""
    names = [f"photos/{group}/{i:02}.jpg" for group in "ab" for i in range(12)]
    for name in [*names, "photos/.cache/0.jpg", "photos/.DS_Store"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(STAR, tmp_path / name)
    os.truncate(tmp_path / names[3], 900)
    return names


def test_a_folder_gives_json_lines_in_order(cli, tmp_path, folder):
    done = cli("run", SHAPES, "photos", "--labels", LABELS, status=1)
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert [line["file"] for line in lines] == folder
    assert "truncated" in lines.pop(3)["error"] and done.stderr.count("\n") == 1
    assert {line["top"][0]["label"] for line in lines} == {"star"}
    (tmp_path / "empty").mkdir()
    assert "no files" in cli("run", SHAPES, "empty", status=1).stderr


def test_a_terminal_shows_progress(tmp_path, folder):
    screen, terminal = pty.openpty()
    command = [ROOT / "build/bin/whimbrel", "run", SHAPES, "photos/b"]
    done = subprocess.run(
        command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=terminal, check=True
    )
    shown = b""
    while b"12/12" not in shown:
        shown += os.read(screen, 4096)
    assert b"[#####  " in shown and len(done.stdout.splitlines()) == 12
    os.close(screen)
    os.close(terminal)


def test_transform_writes_arrays_and_pictures(cli, tmp_path):
    done = cli("transform", "imagenet", STAR, "missing.jpg", "-o", "out", status=1)
    assert "missing.jpg" in done.stderr and "f32[3,224,224]" in done.stdout
    expected = wb.Executor("imagenet")(STAR.read_bytes())
    np.testing.assert_array_equal(np.load(tmp_path / "out/star.output.npy"), expected)

    (tmp_path / "star.png").write_text("the user's own")
    cli("transform", "decode | resize 5 7 | encode_png", STAR, "-o", ".")
    assert (tmp_path / "star.png").read_text() == "the user's own"
    assert Image.open(tmp_path / "star-2.png").size == (7, 5)
    assert '"a" "b"' in cli("transform", "split_whitespace", "--text", "a b").stdout
    assert "--help" in cli("transform", "imagenet", status=2).stderr
