"""ONNX's node cases on OpenCL: alone, unless they need an operator that docs/gpu.md leaves out."""

import re

import pytest
import whimbrel as wb
from test_onnx_node_suite import CASES, check, exception_for
from whimbrel import backend

LEFT_TO_THE_CPU = {
    "BitCast",
    "Cumulative",
    "Dft",
    "GridSample",
    "PoolIndices",
    "Random",
    "Recurrence",
    "RoiPool",
    "ScatterElements",
    "ScatterND",
    "TopK",
}


@pytest.mark.full
@pytest.mark.parametrize(
    "case", [pytest.param(case, id=case.name) for case in CASES if not exception_for(case)]
)
def test_node(case):
    try:
        prepared = backend.prepare(case.model, backends=["opencl"])
    except wb.Error as error:
        refused = set(re.findall(r'" \((\w+)\) \(opencl: ', str(error)))
        assert refused, error
        assert refused <= LEFT_TO_THE_CPU or "does not resample regions" in str(error)
        prepared = backend.prepare(case.model, backends=["opencl", "cpu"])
    check(case, prepared.run)
