"""Each engine under test, in its fastest form, behind one interface.

An engine's library is imported only when it is started, so that a worker holds one and no other.
"""

import os
import sys
from collections.abc import Callable
from importlib import import_module, metadata
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Feed = dict[str, NDArray[Any]]
Outputs = list[NDArray[Any]]
Run = Callable[[Feed], Outputs]


class Engine(Protocol):
    version: str

    def load(self, path: Path, threads: int, example: Feed, precision: str = "f32") -> Run:
        """Prepares the model for inputs with the shapes of `example`.

        Only Whimbrel and OpenVINO have another precision than the file's own.
        """


def import_onnxruntime() -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # its wheels upload usage reports by default
    library = import_module("onnxruntime")
    library.set_default_logger_severity(3)  # errors only: it warns of each weight that is not used
    return library


def import_openvino() -> Any:
    # The package imports its converter if it can, and the converter uploads a usage report.
    sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]
    return import_module("openvino")


class Whimbrel:
    def __init__(self) -> None:
        self.library = import_module("whimbrel")
        self.version = str(self.library.__version__)

    def load(self, path: Path, threads: int, example: Feed, precision: str = "f32") -> Run:
        context = self.library.load(str(path), threads=threads, precision=precision).context()
        return lambda feed: list(context.run(feed).values())


class OnnxRuntime:
    def __init__(self) -> None:
        self.library = import_onnxruntime()
        self.version = str(self.library.__version__)

    def load(self, path: Path, threads: int, example: Feed, precision: str = "f32") -> Run:
        options = self.library.SessionOptions()
        options.intra_op_num_threads = threads
        # Fixed sizes let it fold the shape arithmetic. The names are those of export_models.py.
        for name, size in zip(
            ("batch", "sequence"), next(iter(example.values())).shape, strict=False
        ):
            options.add_free_dimension_override_by_name(name, size)
        # With fixed sizes, this fusion would turn quantised products into a Gemm on floats.
        harmful = ["MatMulAddFusion"] if path.parent.name == "int8" else []
        session = self.library.InferenceSession(
            path, options, ["CPUExecutionProvider"], disabled_optimizers=harmful
        )
        return lambda feed: session.run(None, feed)


class OpenVino:
    def __init__(self) -> None:
        self.library = import_openvino()
        self.version = str(self.library.__version__).partition("-")[0]

    def load(self, path: Path, threads: int, example: Feed, precision: str = "f32") -> Run:
        core = self.library.Core()
        model = core.read_model(path)
        model.reshape({name: list(array.shape) for name, array in example.items()})
        settings = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_NUM_THREADS": threads,
            "INFERENCE_PRECISION_HINT": precision,  # left alone, it picks bf16 where the CPU has it
        }
        request = core.compile_model(model, "CPU", settings).create_infer_request()
        return lambda feed: list(
            request.infer(feed, share_inputs=True, share_outputs=True).to_tuple()
        )


class LiteRt:
    """On its default path, which hands all that it can to XNNPACK."""

    def __init__(self) -> None:
        self.library = import_module("ai_edge_litert.interpreter")
        self.version = metadata.version("ai-edge-litert")

    def load(self, path: Path, threads: int, example: Feed, precision: str = "f32") -> Run:
        engine = self.library.Interpreter(str(path), num_threads=threads)
        engine.allocate_tensors()
        inputs = {port["name"]: port["index"] for port in engine.get_input_details()}
        outputs = [port["index"] for port in engine.get_output_details()]

        def run(feed: Feed) -> Outputs:
            for name, array in feed.items():
                engine.set_tensor(inputs[name], array)
            engine.invoke()
            return [engine.get_tensor(index) for index in outputs]

        return run


class Ncnn:
    """On the files of convert_models.py. Its tensors have no batch axis."""

    def __init__(self) -> None:
        self.library = import_module("ncnn")
        self.version = metadata.version("ncnn")

    def load(self, path: Path, threads: int, example: Feed, precision: str = "f32") -> Run:
        net = self.library.Net()
        net.opt.num_threads = threads
        for lossy in ("fp16_packed", "fp16_storage", "fp16_arithmetic", "bf16_storage"):
            setattr(net.opt, f"use_{lossy}", False)
        if net.load_param(f"{path}.param") != 0 or net.load_model(f"{path}.bin") != 0:
            raise SystemExit(f"ncnn cannot load its form of {path}")

        def run(feed: Feed) -> Outputs:
            with net.create_extractor() as extractor:
                for index, array in enumerate(feed.values()):
                    extractor.input(f"in{index}", self.library.Mat(array[0]))
                return [
                    np.array(extractor.extract(name)[1])[None]
                    for name in sorted(net.output_names())
                ]

        return run


class Mnn:
    """On the files of convert_models.py."""

    def __init__(self) -> None:
        self.library = import_module("MNN")
        self.version = metadata.version("mnn")

    def load(self, path: Path, threads: int, example: Feed, precision: str = "f32") -> Run:
        nn, expr = self.library.nn, self.library.expr
        runtime = nn.create_runtime_manager(({"numThread": threads, "precision": "high"},))
        module = nn.load_module_from_file(
            f"{path}.mnn", list(example), [], runtime_manager=runtime, shape_mutable=False
        )

        def variable(array: NDArray[Any]) -> Any:
            if array.dtype.kind == "f":
                return expr.const(array, array.shape, expr.NCHW, expr.float)
            return expr.const(array.astype(np.int32), array.shape, expr.NCHW, expr.int)

        def run(feed: Feed) -> Outputs:
            results = module.forward([variable(array) for array in feed.values()])
            return [np.array(expr.convert(result, expr.NCHW).read()) for result in results]

        return run


ENGINES: dict[str, Callable[[], Engine]] = {
    "whimbrel": Whimbrel,
    "onnxruntime": OnnxRuntime,
    "openvino": OpenVino,
    "litert": LiteRt,
    "ncnn": Ncnn,
    "mnn": Mnn,
}
ONNX_ENGINES = ["whimbrel", "onnxruntime", "openvino"]
PEERS = ["onnxruntime", "openvino", "litert"]  # the others are only shown beside them
TITLES = {
    "whimbrel": "Whimbrel",
    "onnxruntime": "ONNX Runtime",
    "openvino": "OpenVINO",
    "litert": "LiteRT",
    "ncnn": "ncnn",
    "mnn": "MNN",
}
