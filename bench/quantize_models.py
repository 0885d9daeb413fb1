"""Quantises some of the exported models with ONNX Runtime's own tools.

Files that are already in the folder are kept. Static quantisation is QDQ, with uint8 activations
and int8 weights per channel, calibrated on the benchmark's inputs: for text, at several lengths.
"""

import argparse
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import onnx
from engines import Feed
from models import DEFAULT_FOLDER, Model, model_list
from onnxruntime import quantization
from onnxruntime.quantization import shape_inference
from samples import feeds_of

# Masks and norms span ranges that eight bits cannot hold, so a transformer keeps them as floats.
PRODUCTS = ["MatMul", "Gemm"]
LENGTHS = (16, 128, 512)


class Calibration(quantization.CalibrationDataReader):  # type: ignore[misc, unused-ignore]
    def __init__(self, feeds: Iterable[Feed]) -> None:
        self.feeds = iter(feeds)

    def get_next(self) -> Feed | None:
        return next(self.feeds, None)


def for_transformers(path: Path) -> dict[str, Any]:
    """Only products with weights, and only what goes into them: attention's shares lie far below
    one step, and results have outliers. So has the data of the products that widen the tokens."""
    graph = onnx.load(path).graph
    shapes = {weight.name: weight.dims for weight in graph.initializer if len(weight.dims) == 2}
    suited = {name for name, (inputs, outputs) in shapes.items() if outputs <= inputs}
    products = [node for node in graph.node if node.op_type in PRODUCTS]
    return {
        "op_types_to_quantize": PRODUCTS,
        "nodes_to_quantize": [node.name for node in products if node.input[1] in suited],
        "extra_options": {"OpTypesToExcludeOutputQuantization": PRODUCTS},
    }


def quantize(model: Model, folder: Path, target: Path) -> None:
    prepared = target.with_name("prepared.onnx")
    source = folder / model.path(folder).name.replace("_dynamic", "")
    shape_inference.quant_pre_process(source, prepared, skip_symbolic_shape=True)
    if model.name.endswith("_dynamic"):
        quantization.quantize_dynamic(prepared, target, per_channel=True)
        return
    feeds, options = feeds_of(model, folder), {}
    if model.inputs == "text":
        feeds = [feed for tokens in LENGTHS for feed in feeds_of(model, folder, tokens=tokens)]
        options = for_transformers(prepared)
    quantization.quantize_static(
        prepared,
        target,
        Calibration(feeds),
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,
        **options,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=DEFAULT_FOLDER, help="default: %(default)s")
    folder = parser.parse_args().folder

    (folder / "int8").mkdir(exist_ok=True)
    for model in model_list("int8"):
        path = model.path(folder)
        if path.exists():
            continue
        # An interrupted run must not leave a file that the next one would keep.
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            draft = Path(scratch) / path.name
            quantize(model, folder, draft)
            draft.replace(path)
        print(f"wrote {path}", flush=True)


if __name__ == "__main__":
    main()
