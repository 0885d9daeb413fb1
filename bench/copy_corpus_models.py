"""Copies the models of $WHIMBREL_CORPUS, each with an input as a .npz file beside it.

Weights that a file also lists as inputs are taken off that list, or ONNX Runtime would not treat
them as constants.
"""

import argparse
import os
import wave
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from models import DEFAULT_FOLDER
from numpy.typing import NDArray
from PIL import Image
from samples import ENGLISH_TEXT, normalised, sample_for

Array = NDArray[Any]

FIRST_VERSION_WITH_UNLISTED_WEIGHTS = 4
PHOTO = "images/photos/dog-human.jpg"


def inputs_of_models(corpus: Path) -> dict[str, list[Array]]:
    photo = Image.open(corpus / PHOTO)
    with wave.open(str(corpus / "audio/speech_16k_s16_mono.wav")) as file:
        speech = np.frombuffer(file.readframes(16_000), np.int16)[8192:] / np.float32(2**15)

    def planes(mode: str, width: int, height: int, white: float) -> Array:
        pixels = np.atleast_3d(np.asarray(photo.convert(mode).resize((width, height)), np.float32))
        return np.ascontiguousarray(pixels.transpose(2, 0, 1)[None] * np.float32(white / 255))

    def zeros(*shape: int) -> Array:
        return np.zeros(shape, np.float32)

    spectrum = np.abs(np.fft.rfft(speech[:512])).astype(np.float32)
    imagenet = normalised(planes("RGB", 224, 224, 255).transpose(0, 2, 3, 1))
    return {
        "cifar10_pytorch": [planes("RGB", 32, 32, 1)],
        "dtln_1": [spectrum[None, None], zeros(1, 2, 128, 2)],
        "fastestdet": [planes("RGB", 352, 352, 1)],
        "mnist_cntk": [planes("L", 28, 28, 255)],
        "nnsplit_bidi_lstm": [np.fromfile(ENGLISH_TEXT, np.uint8)[None, 500:700]],
        "shufflenet_v2_int8_qoperator": [imagenet],
        "silero_vad": [speech[None, :576], zeros(2, 1, 128), np.array(16_000)],
        "squeezenet_fp16": [planes("RGB", 224, 224, 255).astype(np.float16)],
        "super_resolution": [planes("L", 224, 224, 1)],
        "ultraface_rfb_320": [planes("RGB", 320, 240, 1)],
        "yunet_n_dynamic": [planes("RGB", 320, 320, 255)],
    }


def unlist_weights(model: Any) -> None:
    weights = {tensor.name for tensor in model.graph.initializer}
    for port in [port for port in model.graph.input if port.name in weights]:
        model.graph.input.remove(port)
    model.ir_version = max(model.ir_version, FIRST_VERSION_WITH_UNLISTED_WEIGHTS)


def mended(file: bytes) -> bytes:
    """Some files' biases name an axis that they lack, which LiteRT refuses."""
    schema = import_module("ai_edge_litert.schema_py_generated")
    model = schema.ModelT.InitFromPackedBuf(file, 0)
    lists = [one.quantization for one in model.subgraphs[0].tensors if np.size(one.shape) == 1]
    wrong = [one for one in lists if one and one.quantizedDimension != 0]
    if not wrong:
        return file
    for quantization in wrong:
        quantization.quantizedDimension = 0
    builder = import_module("flatbuffers").Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    default = DEFAULT_FOLDER / "corpus"
    parser.add_argument("--folder", type=Path, default=default, help="default: %(default)s")
    folder = parser.parse_args().folder
    if not (corpus := os.environ.get("WHIMBREL_CORPUS")):
        parser.error("WHIMBREL_CORPUS is not set")

    folder.mkdir(parents=True, exist_ok=True)
    for name, inputs in inputs_of_models(Path(corpus)).items():
        model = onnx.load(Path(corpus) / "onnx" / f"{name}.onnx")
        unlist_weights(model)
        feed: dict[str, Any] = dict(zip((p.name for p in model.graph.input), inputs, strict=True))
        np.savez(folder / f"{name}.npz", **feed)
        onnx.save(model, folder / f"{name}.onnx")
    for path in (Path(corpus) / "tflite").glob("*.tflite"):
        ports = import_module("whimbrel").load(path).inputs
        feed = {port.name: sample_for(port, Path(corpus) / PHOTO) for port in ports}
        np.savez(folder / f"{path.stem}.npz", **feed)
        (folder / path.name).write_bytes(mended(path.read_bytes()))


if __name__ == "__main__":
    main()
