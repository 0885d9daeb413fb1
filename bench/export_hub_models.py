"""Writes well-known Hugging Face models as ONNX files, each with an input as a .npz file beside it.

Files that are already in the folder are kept. The text is the licence, the picture is the demo's,
and the speech is what the Piper voice says.
"""

import argparse
import functools
import io
import json
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
import transformers
from export_models import write_whole
from huggingface_hub import hf_hub_download
from models import DEFAULT_FOLDER
from PIL import Image
from samples import ENGLISH_TEXT
from torch import nn

Feeds = dict[str, Any]
Axes = dict[int, str]
Export = tuple[bytes, Feeds]

PICTURE = Path(__file__).parent.parent / "examples/demo/star.jpg"
VOICE = ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx")
PHONEMES = "ðə wˈɪmbɹəl ɪz ɐ wˈeɪdɪŋ bˈɜːd wɪð ɐ lˈɔŋ bˈɪl."  # noqa: RUF001
SPEECH_RATE = 16_000
WHISPER = "openai/whisper-tiny"


def piper() -> Export:
    config = json.loads(Path(hf_hub_download(VOICE[0], f"{VOICE[1]}.json")).read_bytes())
    symbols = f"^_{'_'.join(PHONEMES)}_$"
    ids = [number for symbol in symbols for number in config["phoneme_id_map"][symbol]]
    no_noise = np.array([0, 1, 0], np.float32)
    feeds = {"input": np.array([ids]), "input_lengths": np.array([len(ids)]), "scales": no_noise}
    return Path(hf_hub_download(*VOICE)).read_bytes(), feeds


def speech() -> Any:
    voice, feeds = piper()
    samples = onnxruntime.InferenceSession(voice).run(None, feeds)[0].ravel()
    times = np.arange(0, len(samples), 22_050 / SPEECH_RATE)
    return np.interp(times, np.arange(len(samples)), samples).astype(np.float32)


def text(repository: str, *names: str) -> Feeds:
    """Two rows, of which the second is padded."""
    tokeniser = transformers.AutoTokenizer.from_pretrained(repository)
    words = ENGLISH_TEXT.read_text(encoding="utf-8").split()
    ids = np.array(tokeniser(" ".join(words[:200]))["input_ids"][:128]).reshape(2, 64)
    mask = np.arange(64) < np.array([[64], [50]])
    feeds = {"input_ids": ids, "attention_mask": mask.astype(np.int64), "token_type_ids": ids * 0}
    return {name: feeds[name] for name in ["input_ids", "attention_mask", *names]}


def picture(side: int) -> Feeds:
    pixels = np.asarray(Image.open(PICTURE).convert("RGB").resize((side, side)), np.float32)
    return {"pixel_values": (pixels / 127.5 - 1).transpose(2, 0, 1)[None].copy()}


class Positional(nn.Module):  # type: ignore[misc, unused-ignore]
    """Holds a network, and calls `function` with it and the inputs by name."""

    def __init__(self, network: Any, names: list[str], function: Callable[..., Any]) -> None:
        super().__init__()
        self.network, self.names, self.function = network, names, function

    def forward(self, *inputs: Any) -> Any:
        return self.function(self.network, **dict(zip(self.names, inputs, strict=True)))


def first_output(network: Any, **inputs: Any) -> Any:
    return network(**inputs)[0]


def export(
    network: Any,
    feeds: Feeds,
    function: Callable[..., Any] = first_output,
    *,
    dynamo: bool = False,
    axes: Axes | Callable[[str], Axes],
) -> Export:
    """`axes` are those that may vary: in every input, or in the input of a given name."""
    names = list(feeds)
    varying = {name: axes(name) if callable(axes) else axes for name in names}
    options: dict[str, Any] = {"opset_version": 17, "dynamic_axes": varying}
    if dynamo:
        options = {"verbose": False, "dynamic_shapes": (tuple(varying.values()),)}
    with tempfile.TemporaryDirectory() as scratch, torch.no_grad():
        path = f"{scratch}/model.onnx"
        examples = tuple(map(torch.from_numpy, feeds.values()))
        module = Positional(network, names, function).eval()
        torch.onnx.export(module, examples, path, input_names=names, dynamo=dynamo, **options)
        return bytes(onnx.load(path).SerializeToString()), feeds


def xenova_minilm() -> Export:
    file = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    return Path(file).read_bytes(), text("sentence-transformers/all-MiniLM-L6-v2", "token_type_ids")


def distilbert() -> Export:
    repository = "distilbert/distilbert-base-uncased"
    network = transformers.AutoModel.from_pretrained(repository)
    return export(network, text(repository), axes={0: "batch", 1: "sequence"})


def tensors_of(cache: Any) -> list[Any]:
    return [tensor for layer in cache.layers for tensor in (layer.keys, layer.values)]


def cache_of(tensors: list[Any]) -> Any:
    cache = transformers.DynamicCache()
    for layer in range(len(tensors) // 2):
        cache.update(tensors[2 * layer], tensors[2 * layer + 1], layer)
    return cache


def past_feeds(tensors: list[Any]) -> Feeds:
    return {f"past_{i}": tensor.contiguous().numpy() for i, tensor in enumerate(tensors)}


def export_decoder(
    network: Any, step: Callable[..., Any], tokens: Any, past: list[Any], own: int
) -> Export:
    """`step` gives the logits, and then the first `own` tensors of the past, grown by the tokens.

    It is traced on two tokens, as tracing takes a size of one for a constant, and is fed one.
    """

    def axes(name: str) -> Axes:
        if name == "input_ids":
            return {1: "tokens"}
        return {2: "past"} if int(name.removeprefix("past_")) < own else {}

    feeds = {"input_ids": tokens} | past_feeds(past)
    model, _ = export(network, feeds, step, dynamo=True, axes=axes)
    return model, feeds | {"input_ids": tokens[:, :1]}


def distilgpt2() -> Export:
    def step(network: Any, input_ids: Any, **past: Any) -> Any:
        cache = cache_of(list(past.values()))
        return network(input_ids, past_key_values=cache).logits, *tensors_of(cache)

    repository = "distilbert/distilgpt2"
    network = transformers.AutoModelForCausalLM.from_pretrained(repository)
    ids = text(repository)["input_ids"][:1]
    with torch.no_grad():
        past = tensors_of(network(torch.from_numpy(ids[:, :-2])).past_key_values)
    return export_decoder(network, step, ids[:, -2:], past, len(past))


def vit(dynamo: bool) -> Export:
    kind = transformers.AutoModelForImageClassification
    network = kind.from_pretrained("google/vit-base-patch16-224")
    return export(network, picture(224), dynamo=dynamo, axes={} if dynamo else {0: "batch"})


def dinov2() -> Export:
    network = transformers.AutoModel.from_pretrained("facebook/dinov2-small")
    return export(network, picture(224), axes={0: "batch", 2: "height", 3: "width"})


def detr() -> Export:
    def scores_and_boxes(network: Any, **inputs: Any) -> Any:
        return network(**inputs)[:2]

    network = transformers.AutoModelForObjectDetection.from_pretrained("facebook/detr-resnet-50")
    return export(network, picture(480), scores_and_boxes, axes={2: "height", 3: "width"})


def wav2vec2() -> Export:
    network = transformers.AutoModelForCTC.from_pretrained("facebook/wav2vec2-base-960h")
    samples = speech()
    feeds = {"input_values": ((samples - samples.mean()) / samples.std())[None]}
    return export(network, feeds, axes={0: "batch", 1: "samples"})


def spectrogram() -> Any:
    extractor = transformers.AutoFeatureExtractor.from_pretrained(WHISPER)
    return extractor(speech(), sampling_rate=SPEECH_RATE, return_tensors="np").input_features


def whisper_encoder() -> Export:
    network = transformers.WhisperModel.from_pretrained(WHISPER).encoder
    return export(network, {"input_features": spectrogram()}, axes={0: "batch"})


def whisper_decoder() -> Export:
    """The past is each layer's own keys and values, and then those of the sound."""

    def step(network: Any, input_ids: Any, **past: Any) -> Any:
        tensors = list(past.values())
        half = len(tensors) // 2
        cache = transformers.EncoderDecoderCache(cache_of(tensors[:half]), cache_of(tensors[half:]))
        unread = (torch.zeros(1, 1, network.config.d_model),)
        logits = network(decoder_input_ids=input_ids, encoder_outputs=unread, past_key_values=cache)
        return logits[0], *tensors_of(cache.self_attention_cache)

    network = transformers.WhisperForConditionalGeneration.from_pretrained(WHISPER)
    prompt = transformers.AutoTokenizer.from_pretrained(WHISPER).convert_tokens_to_ids(
        ["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"]
    )
    with torch.no_grad():
        sound, start = torch.from_numpy(spectrogram()), torch.tensor([prompt[:-2]])
        cache = network(sound, decoder_input_ids=start).past_key_values
    own = tensors_of(cache.self_attention_cache)
    past = own + tensors_of(cache.cross_attention_cache)
    return export_decoder(network, step, np.array([prompt[-2:]]), past, len(own))


EXPORTS: dict[str, Callable[[], Export]] = {
    "xenova_minilm": xenova_minilm,
    "piper": piper,
    "distilbert": distilbert,
    "distilgpt2": distilgpt2,
    "vit_base": functools.partial(vit, dynamo=True),
    "vit_base_torchscript": functools.partial(vit, dynamo=False),
    "dinov2": dinov2,
    "detr": detr,
    "wav2vec2": wav2vec2,
    "whisper_encoder": whisper_encoder,
    "whisper_decoder": whisper_decoder,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    default = DEFAULT_FOLDER / "hub"
    parser.add_argument("--folder", type=Path, default=default, help="default: %(default)s")
    parser.add_argument("--models", nargs="+", choices=EXPORTS, default=EXPORTS)
    arguments = parser.parse_args()

    arguments.folder.mkdir(parents=True, exist_ok=True)
    for name in arguments.models:
        path = arguments.folder / f"{name}.onnx"
        if path.exists():
            continue
        model, feeds = EXPORTS[name]()
        archive = io.BytesIO()
        np.savez(archive, **feeds)
        write_whole(path.with_suffix(".npz"), archive.getvalue())
        write_whole(path, model)


if __name__ == "__main__":
    main()
