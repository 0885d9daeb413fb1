"""Times the OpenCL back end against PyTorch on the same NVIDIA GPU, and prints Markdown tables.

PyTorch gets its best eager form: batch norms folded, cuDNN's own search, the faster memory format,
and replay as a CUDA graph. TF32 is off. Both sides' data is already on the device, and each time
includes the final synchronisation. Weights are seeded, and errors are against PyTorch in f64.
"""

import argparse
import copy
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
import whimbrel as wb
from export_models import seed_weights
from models import PICTURE_SIDE
from numpy.typing import NDArray
from samples import seeded_pictures
from torch import nn
from whimbrel import opencl

MAIN_MODELS = "resnet50,mobilenetv2_100,vit_base_patch16_224"
CELLS = [("f32", 1), ("f32", 32), ("f16", 1), ("f16", 32)]
ROUNDS = 5
ROUND_SECONDS = 0.05

FIRST_RESULT = """
import sys, time, numpy, whimbrel
x = numpy.ones((1, 3, 224, 224), numpy.float32)
start = time.perf_counter()
whimbrel.load(sys.argv[1], backends=["opencl"]).run({"input": x})
print(time.perf_counter() - start)
"""

Array = NDArray[Any]


@dataclass
class Side:
    """One engine, ready to run one cell."""

    on_device: Callable[[], object]
    host_to_host: Callable[[], Array]


def fold_batch_norms(network: Any) -> None:
    """Folds each batch norm into the convolution that ran just before it."""
    order: list[Any] = []
    names = {module: name for name, module in network.named_modules()}
    layers = [it for it in names if isinstance(it, nn.Conv2d | nn.BatchNorm2d)]
    hooks = [it.register_forward_pre_hook(lambda module, _: order.append(module)) for it in layers]
    network(torch.zeros(1, 3, PICTURE_SIDE, PICTURE_SIDE))
    for hook in hooks:
        hook.remove()
    for conv, norm in zip(order, order[1:], strict=False):
        if isinstance(norm, nn.BatchNorm2d):
            network.set_submodule(names[conv], nn.utils.fuse_conv_bn_eval(conv, norm))
            network.set_submodule(names[norm], getattr(norm, "act", nn.Identity()))


def seeded_network(name: str) -> Any:
    torch.manual_seed(0)
    network = timm.create_model(name)
    seed_weights(network)
    fold_batch_norms(network.eval())
    return network


def export(network: Any, path: Path) -> None:
    torch.onnx.export(
        network,
        (torch.zeros(2, 3, PICTURE_SIDE, PICTURE_SIDE),),
        str(path),
        input_names=["input"],
        output_names=["logits"],
        dynamic_axes={"input": {0: "batch"}},
        opset_version=20,
        dynamo=False,
    )


def median_ms(*calls: Callable[[], object]) -> list[float]:
    """The calls take turns, so that a drifting clock meets them all."""
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(ROUNDS):
        for call, own in zip(calls, times, strict=True):
            call()
            end = time.perf_counter() + ROUND_SECONDS
            while (start := time.perf_counter()) < end:
                call()
                own.append(time.perf_counter() - start)
    return [1000 * statistics.median(own) for own in times]


def replayed(network: Any, pictures: Array, dtype: Any, layout: Any) -> Side:
    network = copy.deepcopy(network).to("cuda", dtype, memory_format=layout)
    x = torch.from_numpy(pictures).to("cuda", dtype, memory_format=layout)
    for _ in range(3):
        network(x)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = network(x)

    def on_device() -> object:
        graph.replay()
        torch.cuda.synchronize()
        return network  # the graph reads its weights

    def host_to_host() -> Array:
        x.copy_(torch.from_numpy(pictures).cuda())
        graph.replay()
        return np.asarray(y.float().cpu())

    return Side(on_device, host_to_host)


def pytorch_side(network: Any, pictures: Array, precision: str) -> Side:
    dtype = torch.float16 if precision == "f16" else torch.float32
    layouts = (torch.contiguous_format, torch.channels_last)
    sides = [replayed(network, pictures, dtype, layout) for layout in layouts]
    return sides[int(np.argmin(median_ms(*(side.on_device for side in sides))))]


def whimbrel_side(model: wb.Model, pictures: Array) -> Side:
    bound, plain = model.context(), model.context()
    logits = plain.run({"input": pictures})["logits"]
    bound.bind([opencl.to_device(pictures)], [opencl.to_device(logits)])
    return Side(bound.execute, lambda: plain.run({"input": pictures})["logits"])


def measure(name: str, path: Path, tune: bool) -> Iterator[tuple[float, str]]:
    """Gives each cell's ratio, and its row of the table."""
    network = seeded_network(name)
    if not path.exists():
        export(network, path)
    exact = copy.deepcopy(network).to("cuda", torch.float64)
    for precision, batch in CELLS:
        pictures = seeded_pictures(batch, seed=1)
        expected = np.asarray(exact(torch.from_numpy(pictures).to("cuda", torch.float64)).cpu())
        model = wb.load(path, backends=["opencl"], precision=precision, tune=tune)
        sides = whimbrel_side(model, pictures), pytorch_side(network, pictures, precision)
        errors = [
            np.linalg.norm(side.host_to_host() - expected) / np.linalg.norm(expected)
            for side in sides
        ]
        if not errors[0] <= (1.5 * errors[1] if precision == "f16" else 1e-4):
            sys.exit(f"{name}, {precision}: the error is {errors[0]}, and PyTorch's {errors[1]}")
        ours, theirs = median_ms(*(side.on_device for side in sides))
        whole = median_ms(*(side.host_to_host for side in sides))
        yield (
            theirs / ours,
            f"| {name} | {precision} | {batch} | {ours:.3f} | {theirs:.3f} | {theirs / ours:.2f}x "
            f"| {whole[0]:.2f} / {whole[1]:.2f} | {errors[0]:.1e} / {errors[1]:.1e} |",
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", default=MAIN_MODELS, help="timm's names (default: %(default)s)")
    parser.add_argument("--folder", type=Path, help="keeps the exported files for the next time")
    parser.add_argument("--tune", action="store_true", help="measure tiles, and store the best")
    arguments = parser.parse_args()
    torch.set_grad_enabled(False)
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False

    device = opencl.devices()[0]
    if device.name != torch.cuda.get_device_name():
        sys.exit(f"OpenCL's first device is {device.name}: see `whimbrel devices`")
    print(f"{device.name}, driver {device.driver}, PyTorch {torch.__version__}; median ms\n")
    print("| Model | Precision | Batch | Whimbrel | PyTorch | Ratio | Host to host | Error |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    ratios = []
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.folder or Path(scratch)
        paths = {name: folder / f"{name}.onnx" for name in arguments.models.split(",")}
        for name, path in paths.items():
            for ratio, row in measure(name, path, arguments.tune):
                ratios.append(ratio)
                print(row, flush=True)
        print(f"\nGeometric mean: {statistics.geometric_mean(ratios):.2f}x")
        name, path = next(iter(paths.items()))
        seconds = float(subprocess.check_output([sys.executable, "-c", FIRST_RESULT, path]))
        print(f"Load to first result in a new process, {name}: {seconds:.2f} s")


if __name__ == "__main__":
    main()
