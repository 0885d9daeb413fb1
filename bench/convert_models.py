"""Converts the float ONNX models of the main suite and the corpus for ncnn and for MNN.

The results lie beside each model. One that a converter refuses is named, and left without.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from importlib import util
from pathlib import Path

from models import DEFAULT_FOLDER, model_list
from samples import feeds_of

# The command that MNN installs would also upload a usage report.
MNN_CONVERTER = [sys.executable, "-c", "import sys, _tools; _tools.mnnconvert(sys.argv)"]


def ncnn_command(path: Path, shapes: str) -> list[str]:
    package = util.find_spec("pnnx")
    assert package is not None and package.origin is not None
    program = Path(package.origin).with_name("pnnx")
    return [
        str(program),
        path.name,
        f"inputshape={shapes}",
        "fp16=0",
        f"ncnnparam={path}.param",
        f"ncnnbin={path}.bin",
    ]


def convert(command: list[str], path: Path, result: Path) -> None:
    if result.exists():
        return
    with tempfile.TemporaryDirectory() as folder:  # pnnx leaves many files beside its input
        (Path(folder) / path.name).symlink_to(path)
        subprocess.run(command, cwd=folder, capture_output=True, check=False)
    if not result.exists():
        print(f"{result.name} could not be made", file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=DEFAULT_FOLDER, help="default: %(default)s")
    folder = parser.parse_args().folder.resolve()
    for model in model_list("main,corpus"):
        if model.suffix != ".onnx" or model.precision != "f32":
            continue
        path = model.path(folder)
        kinds = {"f": "f32", "i": "i64", "u": "u8"}
        shapes = ",".join(
            json.dumps(array.shape, separators=(",", ":")) + kinds[array.dtype.kind]
            for array in feeds_of(model, folder)[0].values()
        )
        convert(ncnn_command(path, shapes), path, Path(f"{path}.param"))
        flags = ["-f", "ONNX", "--modelFile", str(path), "--MNNModel", f"{path}.mnn"]
        convert(MNN_CONVERTER + flags, path, Path(f"{path}.mnn"))


if __name__ == "__main__":
    main()
