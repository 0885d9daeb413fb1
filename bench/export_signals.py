"""Fetches published tokenizers, and stores what torchaudio and transformers make of samples."""

import argparse
import itertools
import json
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from huggingface_hub import hf_hub_download
from torchaudio import transforms
from transformers import WhisperFeatureExtractor

TOKENIZERS = [
    "google-bert/bert-base-uncased",
    "google-bert/bert-base-multilingual-cased",
    "sentence-transformers/all-MiniLM-L6-v2",
    "sentence-transformers/all-mpnet-base-v2",
    "openai-community/gpt2",
    "FacebookAI/roberta-base",
    "openai/whisper-tiny",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "google-t5/t5-small",
    "FacebookAI/xlm-roberta-base",
]
PROCESSORS = [
    *("ViT", "Beit", "DeiT", "Siglip", "Blip", "Segformer", "CLIP", "Bit", "ConvNext"),
    *("MobileNetV1", "MobileNetV2", "Detr"),
]


def fetch_tokenizers(folder: Path) -> None:
    for repository in TOKENIZERS:
        name = repository.split("/")[1]
        (folder / name).mkdir(parents=True, exist_ok=True)
        for file in ["tokenizer.json"] + ["vocab.txt"] * name.startswith("bert-"):
            (folder / name / file).write_bytes(Path(hf_hub_download(repository, file)).read_bytes())


def whisper(bands: int) -> Any:
    extractor: Any = WhisperFeatureExtractor
    return lambda clip: extractor(bands)(clip.numpy(), sampling_rate=16000).input_features[0]


def store_answers(folder: Path) -> None:
    time = torch.arange(50_000) / 16000
    noise = torch.randn(time.shape, generator=torch.Generator().manual_seed(0))
    clip = (0.5 * torch.sin(6.3 * (200 + 900 * time) * time) + 0.01 * noise) * torch.sin(4 * time)
    conventions = "fft_size=400 hop=200 reflect htk peak"
    mel = transforms.MelSpectrogram(n_mels=64)
    cases = [
        ("resample 16000 sinc_hann", 44100, transforms.Resample(44100, 16000)),
        ("resample 48000 sinc_hann", 16000, transforms.Resample(16000, 48000)),
        ("spectrogram 400 200 reflect normalized", 16000, transforms.Spectrogram(normalized=True)),
        (f"mel 64 {conventions}", 16000, mel),
        (
            f"mel 64 {conventions} | decibels range=0 | deltas width=5 replicate",
            16000,
            torch.nn.Sequential(mel, transforms.AmplitudeToDB(), transforms.ComputeDeltas()),
        ),
        (f"mfcc 40 64 {conventions}", 16000, transforms.MFCC(melkwargs={"n_mels": 64})),
        ("whisper_log_mel", 16000, whisper(80)),
        ("whisper_log_mel 128", 16000, whisper(128)),
    ]
    (folder / "chains.json").write_text(json.dumps([case[:2] for case in cases]))
    np.savez(folder / "answers.npz", *(case[2](clip) for case in cases), samples=clip)


def store_processors(folder: Path) -> None:
    """Each class of image processors with all its defaults, and with a size of one number."""
    random = np.random.default_rng(0)
    shapes = {"wide": (135, 240, 3), "tall": (331, 283, 3)}
    pictures = {name: random.integers(0, 256, shape, np.uint8) for name, shape in shapes.items()}
    cases: list[Any] = []
    levels = {}
    for family, size in itertools.product(PROCESSORS, [{}, {"size": 231}]):
        config = {"image_processor_type": f"{family}ImageProcessor"} | size
        processor = getattr(transformers, f"{family}ImageProcessorPil").from_dict(config)
        mean, deviation = processor.image_mean, processor.image_std
        for name, picture in pictures.items():
            pixels = np.asarray(processor(picture).pixel_values[0]).transpose(1, 2, 0)
            levels[f"{name}{len(cases)}"] = np.rint((pixels * deviation + mean) * 255).astype("u1")
        cases.append((config, mean, deviation))
    (folder / "processors.json").write_text(json.dumps(cases))
    arrays: dict[str, Any] = pictures | levels
    np.savez(folder / "processors.npz", **arrays)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, required=True)
    folder = parser.parse_args().folder
    fetch_tokenizers(folder)
    store_answers(folder)
    store_processors(folder)


if __name__ == "__main__":
    main()
