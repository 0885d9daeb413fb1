"""Exports the benchmark's models from PyTorch to self-contained ONNX files.

Files that are already in the folder are kept. A model whose trained weights the hub does not
serve gets seeded ones, and says so in its metadata.
"""

import argparse
import io
import math
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import timm
import torch
import transformers
from huggingface_hub import errors as hub_errors
from models import (
    DEFAULT_FOLDER,
    LABELS_FILE,
    PICTURE_SIDE,
    TOKENS_FILE,
    WEIGHTS_KEY,
    Model,
    model_list,
)
from samples import ENGLISH_TEXT, seeded_pictures
from torch import nn

# Older than LayerNormalization (17) and Gelu (20), so that both are spelled out.
TORCHSCRIPT_OPSET = 14
TEXT_INPUTS = ["input_ids", "attention_mask", "token_type_ids"]


class TextEncoder(nn.Module):  # type: ignore[misc, unused-ignore]
    """A Hugging Face encoder with positional inputs and one tensor out."""

    def __init__(self, repository: str) -> None:
        super().__init__()
        self.encoder = transformers.AutoModel.from_pretrained(repository)

    def forward(self, input_ids: Any, attention_mask: Any, token_type_ids: Any) -> Any:
        return self.encoder(
            input_ids=input_ids, attention_mask=attention_mask, token_type_ids=token_type_ids
        ).last_hidden_state


def seed_weights(network: Any) -> None:
    """Gives weights under which every block changes the output, and none drowns the others.

    The usual initialisation will not do: its biases are zero, its layer scales switch blocks
    off, and its batch norms let activations die away. A wrong kernel would go unnoticed.
    """
    for module in network.modules():
        if isinstance(module, nn.Conv2d | nn.Linear):
            nn.init.normal_(module.weight, std=1 / math.sqrt(module.weight[0].numel()))
            if module.bias is not None:
                nn.init.normal_(module.bias, std=0.1)
        elif isinstance(module, nn.LayerNorm):
            nn.init.uniform_(module.weight, 0.7, 1.3)
            nn.init.normal_(module.bias, std=0.1)
        elif isinstance(module, nn.BatchNorm2d):
            # A positive shift keeps a deep random network from amplifying small differences.
            nn.init.uniform_(module.weight, 0.4, 0.8)
            nn.init.normal_(module.bias, mean=0.4, std=0.3)
            module.momentum = 1.0
        if isinstance(layer_scale := getattr(module, "gamma", None), nn.Parameter):
            nn.init.uniform_(layer_scale, 0.3, 0.7)
    with torch.no_grad():
        network.train()(torch.from_numpy(seeded_pictures(32, seed=0)))


def picture_network(model: Model) -> tuple[Any, str]:
    """Returns the network, and whether its weights are "trained" or "seeded"."""
    name = model.repository.removeprefix("timm/")
    try:
        return timm.create_model(name, pretrained=True), "trained"
    except (hub_errors.HfHubHTTPError, hub_errors.EntryNotFoundError) as error:
        if not model.may_be_seeded:
            raise
        print(f"{model.repository}: {type(error).__name__}; seeding instead", file=sys.stderr)
    torch.manual_seed(0)
    network = timm.create_model(name)
    seed_weights(network)
    return network, "seeded"


def export(model: Model, exporter: str) -> bytes:
    # Examples have a batch of two, because tracing takes a size of one for a constant.
    if model.inputs == "text":
        network, weights = TextEncoder(model.repository), "trained"
        inputs, output, axes = TEXT_INPUTS, "last_hidden_state", {0: "batch", 1: "sequence"}
        examples = tuple(torch.ones(2, 16, dtype=torch.int64) for _ in inputs)
        examples[1][1, 12:] = 0  # with no padding, a trace may leave the mask out
    else:
        network, weights = picture_network(model)
        inputs, output, axes = ["input"], "logits", {0: "batch"}
        examples = (torch.zeros(2, 3, PICTURE_SIDE, PICTURE_SIDE),)

    options: dict[str, Any]
    if exporter == "torchscript":
        dynamic_axes = dict.fromkeys([*inputs, output], axes)
        options = {
            "dynamo": False,
            "opset_version": TORCHSCRIPT_OPSET,
            "dynamic_axes": dynamic_axes,
        }
    else:
        options = {"dynamic_shapes": tuple(axes for _ in inputs), "verbose": False}
    with tempfile.TemporaryDirectory() as scratch:
        path = f"{scratch}/model.onnx"
        torch.onnx.export(
            network.eval(), examples, path, input_names=inputs, output_names=[output], **options
        )
        proto = onnx.load(path)
    proto.metadata_props.add(key=WEIGHTS_KEY, value=weights)
    return bytes(proto.SerializeToString())


def imagenet_labels() -> bytes:
    classes = timm.data.ImageNetInfo("imagenet-1k")
    names = (classes.index_to_description(i).split(",")[0] for i in range(classes.num_classes()))
    return "".join(f"{name}\n" for name in names).encode()


def tokenised_text(model: Model) -> bytes:
    tokeniser = transformers.AutoTokenizer.from_pretrained(model.repository)
    ids = tokeniser(ENGLISH_TEXT.read_text(encoding="utf-8"), verbose=False)["input_ids"]
    file = io.BytesIO()
    np.save(file, np.array(ids, dtype=np.int64))
    return file.getvalue()


def write_whole(path: Path, content: bytes) -> None:
    """An interrupted export must not leave a file that the next one would keep."""
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        draft = Path(scratch) / path.name
        draft.write_bytes(content)
        draft.replace(path)
    print(f"wrote {path}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=DEFAULT_FOLDER, help="default: %(default)s")
    parser.add_argument(
        "--models", type=model_list, default="main", help="of the suite main; default: all"
    )
    parser.add_argument(
        "--exporter",
        choices=["default", "torchscript"],
        default="default",
        help="which of PyTorch's exporters to use; give each its own folder",
    )
    arguments = parser.parse_args()

    if others := [model.name for model in arguments.models if model.suite != "main"]:
        parser.error(f"other scripts write {', '.join(others)}")
    folder = arguments.folder
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / LABELS_FILE).exists():
        write_whole(folder / LABELS_FILE, imagenet_labels())
    for model in arguments.models:
        if model.inputs == "text" and not (folder / TOKENS_FILE).exists():
            write_whole(folder / TOKENS_FILE, tokenised_text(model))
        if not model.path(folder).exists():
            write_whole(model.path(folder), export(model, arguments.exporter))


if __name__ == "__main__":
    main()
