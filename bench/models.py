"""The benchmark's models, and the folder where their exported files live."""

from argparse import ArgumentTypeError
from dataclasses import dataclass
from pathlib import Path

DEFAULT_FOLDER = Path.home() / ".cache" / "whimbrel" / "models"
LABELS_FILE = "labels.txt"
TOKENS_FILE = "tokens.npy"

# The ONNX metadata entry that says "trained" or "seeded".
WEIGHTS_KEY = "whimbrel.weights"

PICTURE_SIDE = 224


@dataclass(frozen=True)
class Model:
    name: str
    title: str
    repository: str  # on the Hugging Face hub
    reads_text: bool = False
    may_be_seeded: bool = False  # when the hub does not have it

    def path(self, folder: Path) -> Path:
        return folder / f"{self.name}.onnx"


MODELS = {
    model.name: model
    for model in (
        Model("resnet18", "ResNet-18", "timm/resnet18.a1_in1k"),
        Model("resnet50", "ResNet-50", "timm/resnet50.a1_in1k"),
        Model("mobilenet_v2", "MobileNetV2", "timm/mobilenetv2_100.ra_in1k", may_be_seeded=True),
        Model(
            "mobilenet_v3_large",
            "MobileNetV3-L",
            "timm/mobilenetv3_large_100.ra_in1k",
            may_be_seeded=True,
        ),
        Model(
            "efficientnet_b0", "EfficientNet-B0", "timm/efficientnet_b0.ra_in1k", may_be_seeded=True
        ),
        Model("convnext_tiny", "ConvNeXt-T", "timm/convnext_tiny.fb_in1k", may_be_seeded=True),
        Model(
            "vit_small",
            "ViT-S/16",
            "timm/vit_small_patch16_224.augreg_in21k_ft_in1k",
            may_be_seeded=True,
        ),
        Model("minilm", "MiniLM-L6", "sentence-transformers/all-MiniLM-L6-v2", reads_text=True),
    )
}


def model_list(text: str) -> list[Model]:
    """Reads the value of a --models flag."""
    try:
        return [MODELS[name] for name in text.split(",")]
    except KeyError as name:
        raise ArgumentTypeError(f"{name} is not one of {', '.join(MODELS)}") from None
