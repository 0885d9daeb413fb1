"""The onnx package's own cases for each operator, through `whimbrel.backend`.

Run as a script, this counts the cases that each of our back ends and ONNX Runtime pass.
"""

import contextlib
import copy
import functools
import re
import warnings

import numpy as np
import pytest
import whimbrel as wb
from onnx import TensorProto, helper, numpy_helper
from onnx.backend.test.loader import load_model_tests
from onnx.backend.test.runner import Runner
from onnx_helpers import BACKENDS, onnx_runtime
from whimbrel import backend

with warnings.catch_warnings(action="ignore"):
    CASES = load_model_tests(kind="node")

# Reasons, and patterns for the names of cases. These must end in an error of ours.
LEFT_OUT = {
    "floats below f16 are left out": "FLOAT[468]|quantizelinear_(e4m3|e5m2|float4)",
    "inputs cannot have fewer than 8 bits": "INT[24]|quantizelinear_u?int[24]",
    "training is left out": "adagrad|adam|momentum|training_dropout",
    "ai.onnx.ml is left out": "ai_onnx_ml",
    "operators on strings are left out": "string|strnormalizer|regex|tfidf",
}
# So must these, which are in scope like all the rest.
REFUSED = {
    "GGUF's blocks of 256 weights are not read": "dequantizepacked_empty",
    "JPEG 2000, TIFF and PNM are not decoded": "decode_(jpeg2k|tiff|pnm)",
    "the model is of opset 1": "test_not_[234]d",
}
# These may give another answer.
DIFFERENT = {
    "in f16, the two answers are two steps apart": "attention_4d_causal_fp16_expanded",
    "the expected mean counts cells past the padding": "3d_dilations_large.*pad_is_1.*is_True",
    "the expected numbers are those of NumPy's generator": "bernoulli",
    "the expected zeros hold rounding errors beyond the tolerance": "dft_inverse",
}


def exception_for(case):
    for error, table in [(wb.Error, LEFT_OUT | REFUSED), (AssertionError, DIFFERENT)]:
        for reason, pattern in table.items():
            if re.search(pattern, case.name):
                return [pytest.mark.xfail(reason=reason, raises=error, strict=True)]
    return []


def as_arrays(values):
    return [numpy_helper.to_array(x) if isinstance(x, TensorProto) else x for x in values]


def check(case, run):
    for inputs, expected in case.data_sets:
        actual = run(as_arrays(inputs))
        # The runner cannot compare sequences that hold scalars, so tensors go one by one.
        for ours, theirs in zip(actual, as_arrays(expected), strict=True):
            pair = (theirs, ours) if isinstance(theirs, list) else ([theirs], [ours])
            Runner.assert_similar_outputs(*pair, case.rtol, case.atol)


def check_ours(case, name):
    check(case, backend.prepare(case.model, backends=[name], threads=1).run)


def check_onnx_runtime(case):
    session = onnx_runtime(case.model)
    names = [port.name for port in session.get_inputs()]

    def run(inputs):
        values = [np.asarray(x) if isinstance(x, np.generic) else x for x in inputs]
        return session.run(None, dict(zip(names, values, strict=True)))

    check(case, run)


@pytest.mark.parametrize(
    "case", [pytest.param(case, id=case.name, marks=exception_for(case)) for case in CASES]
)
def test_node(case):
    for name in BACKENDS:
        check_ours(case, name)


@pytest.mark.parametrize("shape", [None, [], [1], [0, 2**36], [1, 0, 2**36], 8 * [1]], ids=str)
def test_an_input_of_an_odd_shape_loads_or_is_refused(shape):
    """Another exception, a crash or a hang would be a fault. Fuzzing has found each of them."""
    seen, loaded = set(), 0
    for case in CASES:
        graph = case.model.graph
        node = graph.node[0]
        kind = (node.op_type, len(node.input), *(attribute.name for attribute in node.attribute))
        if len(graph.node) > 1 or kind in seen:
            continue
        seen.add(kind)
        for changed in [*([i] for i in range(len(graph.input))), range(len(graph.input))]:
            model = copy.deepcopy(case.model)
            for port in (model.graph.input[i] for i in changed):
                element = port.type.tensor_type.elem_type
                port.CopyFrom(helper.make_tensor_value_info(port.name, element, shape))
            with contextlib.suppress(wb.Error):
                loaded += bool(wb.load(model.SerializeToString(), threads=1))
    assert loaded > 100


def in_scope():
    return [case for case in CASES if not re.search("|".join(LEFT_OUT.values()), case.name)]


def test_the_exceptions_are_at_most_one_case_in_a_hundred():
    cases = in_scope()
    assert sum(bool(exception_for(case)) for case in cases) <= len(cases) / 100


def test_one_node_runs_without_a_model():
    node = helper.make_node("Clip", ["x", "", "high"], ["y"])
    outputs = backend.run_node(node, [np.float32([1, 5]), np.float32(2)])
    assert outputs["y"].tolist() == outputs[0].tolist() == [1, 2]


def test_compatibility_is_that_of_loading():
    relu, adam = (next(c.model for c in CASES if c.name == n) for n in ["test_relu", "test_adam"])
    assert backend.is_compatible(relu)
    assert not backend.is_compatible(relu, "CUDA")
    assert not backend.is_compatible(adam)


def passes(checker, *arguments):
    try:
        checker(*arguments)
    except Exception:
        return False
    return True


if __name__ == "__main__":
    scope = {case.name for case in in_scope()}
    checkers = {name: functools.partial(check_ours, name=name) for name in BACKENDS}
    print(f"| Engine | Of {len(CASES)} cases | Of {len(scope)} in scope |\n| --- | ---: | ---: |")
    for name, checker in (checkers | {"ONNX Runtime": check_onnx_runtime}).items():
        passed = {case.name for case in CASES if passes(checker, case)}
        within = len(passed & scope)
        print(f"| {name} | {len(passed)} | {within} ({within / len(scope):.1%}) |")
