"""Trains the demo's shape classifier on pictures that it draws itself.

Writes shapes.onnx, labels.txt and star.jpg beside this script.
"""

import io
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageOps
from torch import nn

FOLDER = Path(__file__).parent
SIDE = 64
PREPROCESS = f"decode | resize {SIDE} | center_crop {SIDE} | to_tensor"
TRAINING_PICTURES = 20_000
HELD_OUT_PICTURES = 2_000
EPOCHS = 8
BATCH = 64

# Corners are complex numbers in the unit disc, so that one product turns and scales a shape.
Outline = NDArray[np.complex128]


def regular(corners: int) -> Outline:
    return np.exp(2j * np.pi * np.arange(corners) / corners)


def cut_out(outer: Outline, inner: Outline) -> Outline:
    """One path around both edges; the even-odd rule leaves the inside empty."""
    return np.concatenate([outer, outer[:1], inner, inner[:1]])


def heart() -> Outline:
    t = np.linspace(0, 2 * np.pi, 48)
    height = 13 * np.cos(t) - 5 * np.cos(2 * t) - 2 * np.cos(3 * t) - np.cos(4 * t)
    return np.asarray((16 * np.sin(t) ** 3 - 1j * height) / 17)


def crescent() -> Outline:
    arc = np.exp(1j * np.linspace(0.25 * np.pi, 1.75 * np.pi, 32))
    bite = 0.48 + 0.74 * np.exp(1j * np.linspace(1.6 * np.pi, 0.4 * np.pi, 32))
    return np.concatenate([arc, bite])


SHAPES: dict[str, Outline] = {
    "arrow": np.array(
        [1, 0.2 + 0.65j, 0.2 + 0.25j, -0.95 + 0.25j, -0.95 - 0.25j, 0.2 - 0.25j, 0.2 - 0.65j]
    ),
    "circle": regular(48),
    "crescent": crescent(),
    "cross": np.outer(regular(4), [0.95 - 0.28j, 0.95 + 0.28j, 0.28 + 0.28j]).ravel(),
    "heart": heart(),
    "ring": cut_out(regular(48), 0.6 * regular(48)),
    "square": regular(4),
    "star": regular(10) * np.tile([1, 0.42], 5),
    "triangle": regular(3),
}


def draw(shape: Outline, width: int, height: int, random: np.random.Generator) -> Image.Image:
    """The shape at a random size, angle and place, over a blotchy background, with noise."""
    paper = ink = random.integers(0, 256, 3)
    while np.abs(ink - paper).sum() < 180:
        ink = random.integers(0, 256, 3)
    blotches = (paper + random.normal(0, 20, (3, 3, 3))).clip(0, 255).astype(np.uint8)
    picture = Image.fromarray(blotches).resize((width, height), Image.Resampling.BILINEAR)

    side = min(width, height)
    radius = random.uniform(0.22, 0.46) * side
    centre = complex(width, height) / 2 + complex(*random.uniform(-1, 1, 2)) * (side / 2 - radius)
    corners = centre + shape * radius * np.exp(2j * np.pi * random.random())
    ImageDraw.Draw(picture).polygon([(z.real, z.imag) for z in corners], fill=tuple(ink.tolist()))

    noise = random.standard_normal((height, width, 1), np.float32) * random.uniform(0, 20)
    return Image.fromarray((np.asarray(picture) + noise).clip(0, 255).astype(np.uint8))


def dataset(count: int, seed: int) -> tuple[Any, Any]:
    """Pictures as [count, 3, SIDE, SIDE] in 0..1, and their classes."""
    random = np.random.default_rng(seed)
    outlines = list(SHAPES.values())
    classes = np.arange(count) % len(outlines)
    # Drawn larger and then shrunk, as a user's picture will be.
    drawings = (draw(outlines[index], 2 * SIDE, 2 * SIDE, random) for index in classes)
    pixels = np.array([ImageOps.fit(d, (SIDE, SIDE), Image.Resampling.BILINEAR) for d in drawings])
    return torch.from_numpy(pixels).permute(0, 3, 1, 2) / 255, torch.from_numpy(classes)


def convolution(inputs: int, outputs: int, size: int, stride: int = 1, groups: int = 1) -> Any:
    layer = nn.Conv2d(inputs, outputs, size, stride, size // 2, groups=groups, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), nn.ReLU())


class Residual(nn.Module):  # type: ignore[misc, unused-ignore]
    """A depthwise and a pointwise convolution, added to their input."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.depthwise = convolution(channels, channels, 3, groups=channels)
        self.pointwise = convolution(channels, channels, 1)

    def forward(self, features: Any) -> Any:
        return features + self.pointwise(self.depthwise(features))


def new_network() -> Any:
    return nn.Sequential(
        convolution(3, 16, 3, stride=2),
        convolution(16, 32, 3, stride=2),
        Residual(32),
        convolution(32, 64, 3, stride=2),
        Residual(64),
        Residual(64),
        convolution(64, 128, 1),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(128, len(SHAPES)),
    )


def train(network: Any) -> None:
    pictures, classes = dataset(TRAINING_PICTURES, seed=1)
    batches = TRAINING_PICTURES // BATCH
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.01, total_steps=EPOCHS * batches)
    network.train()
    for epoch in range(EPOCHS):
        for chosen in torch.randperm(TRAINING_PICTURES)[: batches * BATCH].view(batches, BATCH):
            loss = nn.functional.cross_entropy(network(pictures[chosen]), classes[chosen])
            optimiser.zero_grad()
            torch.autograd.backward(loss)
            optimiser.step()
            schedule.step()
        print(f"epoch {epoch + 1} of {EPOCHS}: loss {loss.item():.4f}", flush=True)
    network.eval()


def held_out_accuracy(network: Any) -> float:
    pictures, classes = dataset(HELD_OUT_PICTURES, seed=2)
    with torch.no_grad():
        return float((network(pictures).argmax(1) == classes).float().mean())


def export(network: Any, path: Path) -> None:
    # The TorchScript exporter writes opset 17 directly, and records no paths or stack traces.
    file: Any = io.BytesIO()
    torch.onnx.export(
        network,
        (torch.zeros(1, 3, SIDE, SIDE),),
        file,
        dynamo=False,
        opset_version=17,
        input_names=["image"],
        output_names=["logits"],
        dynamic_axes={"image": {0: "batch"}, "logits": {0: "batch"}},
    )
    model = onnx.load_from_string(file.getvalue())
    model.metadata_props.add(key="whimbrel.preprocess", value=PREPROCESS)
    onnx.save(model, path)


def main() -> None:
    torch.manual_seed(0)
    network = new_network()
    train(network)
    print(f"held-out accuracy: {held_out_accuracy(network):.2%} of {HELD_OUT_PICTURES} pictures")

    export(network, FOLDER / "shapes.onnx")
    (FOLDER / "labels.txt").write_text("".join(f"{name}\n" for name in SHAPES), encoding="utf-8")
    draw(SHAPES["star"], 320, 240, np.random.default_rng(3)).save(FOLDER / "star.jpg", quality=70)


if __name__ == "__main__":
    main()
