"""Prints docs/operators.md or, given "tflite", docs/tflite-operators.md, from the code."""

import re
import sys
import textwrap
from collections.abc import Iterable
from pathlib import Path

from onnx import defs

READER = Path(__file__).parents[1] / "src" / "formats" / "onnx"

PAGE = """\
# ONNX operators

<!-- Written by scripts/document_operators.py. -->

Whimbrel reads opsets {oldest} to {newest}, each with its own meaning, with local functions and
sparse initializers. Elements may be f32, f64, f16, bf16, bool, or integers of 8 to 64 bits. A model
that needs anything else is refused, and the error names every node that stands in the way.

## Supported

{supported}

In the domain `com.microsoft`:

{microsoft}

In the domain `ai.onnx.preview`: {preview}

## Not supported

{missing}

Nor is the domain `ai.onnx.ml`, or the training operators.

## Worth knowing

- On `cpu`, arithmetic on f16 and bf16 runs in f32, and is not rounded between operators.
- Axes and steps may be inputs of the model, but constant ones run faster.
- A model with random operators has state, so it runs on a context. Each context draws the same
  series, with new numbers in each run and in each round of a loop.
- ImageDecoder reads JPEG, PNG, WebP and BMP, and turns pictures upright. Other files are an error.
- Integers of 4 and 2 bits serve as quantised weights, zero points and results of QuantizeLinear.
  Each takes a byte, also as an output of the model. An input or a Cast cannot have such a type.
- MatMulNBits takes constant weights of 2, 4 or 8 bits. `cpu` keeps the first two in 4 bits, and
  computes in f32. Otherwise they become floats when the model is compiled.
- DequantizePacked reads the formats whose blocks hold 32 weights.
- A value's rank may depend on the data. The few operators that need it early, such as Einsum, Tile
  and Attention, then refuse that value.
- A tensor has at most 8 axes, also inside an operator. Tile needs one to spare.
- Unless its condition is constant, both branches of an If must be valid for the shapes and
  constants that are known when the model is loaded.
- Before opset 11, a ConvTranspose with `output_shape` and no automatic padding crops an odd element
  from the end, as its specification says. ONNX Runtime crops it from the start.
- From opset 13 on, a Clip that lacks a bound lets infinities pass, as the function that defines it
  does. ONNX Runtime makes them finite, as both do in older opsets.
- An index that is out of range is an error. An integer divided by zero is zero.

`python tests/python/test_onnx_node_suite.py` counts the cases of ONNX's own suite that Whimbrel and
ONNX Runtime pass. That file lists each exception with its reason.
"""

TFLITE_PAGE = """\
# TFLite operators

<!-- Written by scripts/document_operators.py. -->

A model that needs any other operator is refused, with the names of all that are missing.
[tflite.md](tflite.md) describes the rest of the format.

## Supported

{supported}

Custom operators:

{custom}

## Not supported

{missing}

Nor are StableHLO's operators, or TensorFlow's own, whose names begin with `Flex`.
"""


def operators_in(files: Iterable[Path]) -> set[str]:
    tables = (file.read_text().partition("std::to_array<Translator>")[2] for file in files)
    return {name for table in tables for name in re.findall(r'\{"(\w+)",', table)}


def paragraph(names: set[str]) -> str:
    return textwrap.fill(", ".join(sorted(names)) + ".", 100)


def page() -> str:
    microsoft = set(READER.glob("translate_microsoft*.cpp"))
    preview = {READER / "translate_preview.cpp"}
    supported = operators_in(set(READER.glob("translate_*.cpp")) - microsoft - preview)
    standard = {schema.name for schema in defs.get_all_schemas() if not schema.domain}
    return PAGE.format(
        **dict(re.findall(r"(\w+)_opset = (\d+)", (READER / "import.h").read_text())),
        supported=paragraph(supported),
        microsoft=paragraph(operators_in(microsoft)),
        preview=paragraph(operators_in(preview)),
        missing=paragraph(standard - supported),
    )


def tflite_page() -> str:
    reader = READER.with_name("tflite")
    custom = reader / "translate_custom.cpp"
    supported = operators_in(set(reader.glob("translate_*.cpp")) - {custom})
    listed = (reader / "model.fbs").read_text().partition("enum Builtin : int {")[2]
    names = re.findall(r"\w+", listed.partition("}")[0])
    others = {name for name in names if not re.match("STABLEHLO|PLACEHOLDER|CUSTOM|DELEGATE", name)}
    return TFLITE_PAGE.format(
        supported=paragraph(supported),
        custom=paragraph(operators_in([custom])),
        missing=paragraph(others - supported),
    )


if __name__ == "__main__":
    print(tflite_page() if sys.argv[1:] == ["tflite"] else page(), end="")
