"""The benchmark's trained models, as both of PyTorch's exporters write them."""

import numpy as np
import pytest
from onnx_helpers import assert_agrees

pytestmark = [pytest.mark.full, pytest.mark.parametrize("exporter", [".", "torchscript"])]

VISION = [
    "resnet18",
    "resnet50",
    "mobilenet_v2",
    "mobilenet_v3_large",
    "efficientnet_b0",
    "convnext_tiny",
    "vit_small",
]
LAYER_NORMS_AND_ATTENTIONS = {"convnext_tiny": (23, 0), "vit_small": (25, 12), "minilm": (13, 6)}


def check(path, feeds):
    # The reference back end takes seconds for each picture, so it gets only the first feed.
    assert_agrees(path, feeds[0], backends=["reference"])
    model = assert_agrees(path, *feeds, backends=["cpu"])
    kernels = [workload.kernel for workload in model.placement()]
    expected = LAYER_NORMS_AND_ATTENTIONS.get(path.stem, (0, 0))
    assert (kernels.count("layer norm"), kernels.count("attention")) == expected


@pytest.mark.parametrize("name", VISION)
def test_vision(models, exporter, name):
    rng = np.random.default_rng(0)
    feeds = [{"input": rng.standard_normal((n, 3, 224, 224), np.float32)} for n in (1, 2, 5)]
    check(models / exporter / f"{name}.onnx", feeds)


def test_text(models, exporter):
    rng = np.random.default_rng(0)
    feeds = []
    for batch, length in [(2, 19), (1, 1), (1, 128), (5, 37), (1, 512)]:
        lengths = np.linspace(length, 1, batch)[:, None]
        feeds.append(
            {
                "input_ids": rng.integers(1000, 30000, (batch, length)),
                "attention_mask": (np.arange(length) < lengths).astype(np.int64),
                "token_type_ids": rng.integers(2, size=(batch, length)),
            }
        )
    check(models / exporter / "minilm.onnx", feeds)
