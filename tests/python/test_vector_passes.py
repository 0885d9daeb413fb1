"""The cpu's rewrites of sums and of products with few rows, against ONNX Runtime."""

import ml_dtypes
import numpy as np
import pytest
from onnx_helpers import Net, assert_agrees, floats, ints


def kernels(model):
    return [part.kernel for part in model.placement()]


@pytest.mark.parametrize("keepdims", [0, 1])
@pytest.mark.parametrize("reduction", ["ReduceSum", "ReduceMean"])
def test_sums_of_products_are_dot_products(reduction, keepdims):
    net = Net()
    a, b = (net.input(name, ["n", 3, 37]) for name in "ab")
    y = net.node(reduction, net.Mul(a, b), ints(-1), keepdims=keepdims)
    model = assert_agrees(net.model(y), {"a": floats(5, 3, 37), "b": floats(5, 3, 37, low=0)})
    assert "matrix and vector" in kernels(model)
    assert "reduce" not in kernels(model)


@pytest.mark.parametrize(("row", "matrix"), [([1, 19], [70, 19]), ([2, 1, 19], [3, 2, 70, 19])])
def test_a_matrix_is_not_transposed_for_one_row(row, matrix):
    net = Net()
    perm = [*range(len(matrix) - 2), len(matrix) - 1, len(matrix) - 2]
    y = net.MatMul(net.input("x", row), net.Transpose(net.input("w", matrix), perm=perm))
    model = assert_agrees(net.model(y), {"x": floats(*row), "w": floats(*matrix)})
    assert "transpose" not in kernels(model)


def test_few_rows_are_transposed_in_place_of_their_matrices():
    net = Net()
    y = net.MatMul(
        net.input("x", [5, 4, 19]), net.Transpose(net.input("w", [5, 70, 19]), perm=[0, 2, 1])
    )
    model = assert_agrees(net.model(y), {"x": floats(5, 4, 19), "w": floats(5, 70, 19)})
    assert [step.op for step in model.placement()] == ["Transpose", "MatMul", "Transpose"]


@pytest.mark.parametrize("storage", [np.float16, ml_dtypes.bfloat16])
@pytest.mark.parametrize("odd", [None, 1 + 2**-11, 3 * 2**-25 + 2**-34, 65536 + 64])
def test_a_decoder_keeps_weights_in_16_bits_only_if_all_are_exact(storage, odd):
    weights = floats(300, 500).astype(storage).astype(np.float32)
    weights[0, :3] = 0, 2**-24, -255 * 2**-24
    weights[-1, -1] = odd or 1
    net = Net()
    y = net.MatMul(net.input("x", ["tokens", 300]), weights)
    cache = net.Concat(net.input("past", ["earlier", 500]), y, axis=0)
    feeds = [{"x": floats(tokens, 300), "past": floats(2, 500)} for tokens in (1, 20)]
    model = assert_agrees(net.model(cache), *feeds)
    assert ("16-bit weights" in kernels(model)) == (odd is None)


def test_large_masks_have_kernels():
    net = Net()
    model = assert_agrees(net.model(net.Trilu(net.input("x", ["m", "n"]))), {"x": floats(400, 401)})
    masks = [part for part in model.placement() if part.op not in ("Range", "Dimensions")]
    assert "reference" not in [part.kernel for part in masks]
