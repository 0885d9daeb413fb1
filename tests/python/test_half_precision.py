import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto, helper
from onnx_helpers import Net, assert_close, floats, load


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_half_precision_uses_the_f32_kernels(dtype):
    def layers(dtype):
        net = Net()
        x = net.Conv(net.input("x", [1, 8, 6, 6], dtype), net.weights(8, 8, 3, 3).astype(dtype))
        x = net.MatMul(net.Flatten(net.Relu(x)), net.weights(128, 9, fan_in=9000).astype(dtype))
        x = net.Softmax(x)
        return net.model(net.Where(net.IsNaN(x), np.zeros((), dtype), x))

    half, single = load(layers(dtype), "cpu"), load(layers(np.float32), "cpu")
    kernels = [[(p.op, p.kernel) for p in model.placement()] for model in (half, single)]
    assert [part for part in kernels[0] if part[0] != "Cast"] == kernels[1]
    feed = {"x": floats(1, 8, 6, 6, dtype=dtype)}
    (ours,), (plain,) = half.run(feed).values(), load(layers(dtype)).run(feed).values()
    assert ours.dtype == dtype
    assert_close(ours.astype("f"), plain.astype("f"), 4 * float(ml_dtypes.finfo(dtype).eps))


def test_a_cast_to_half_precision_still_rounds():
    net = Net()
    half = net.Cast(net.input("x", [2]), to=TensorProto.FLOAT16)
    outputs = net.Cast(net.Transpose(half), to=1), net.Equal(half, np.float16(0.1)), net.Abs(half)
    x = np.float32([0.1, 1e5])
    back, is_equal, size = load(net.model(*outputs), "cpu").run({"x": x}).values()
    assert back.tolist() == size.tolist() == [float(np.float16(0.1)), np.inf]
    assert is_equal.tolist() == [True, False]


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_every_bit_pattern_is_cast_exactly(dtype):
    net = Net()
    wide = net.Cast(net.input("x", [None], dtype), to=TensorProto.FLOAT)
    back = net.Cast(wide, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))
    x = np.arange(2**16).astype(np.uint16).view(dtype)
    expected = x.astype("f")
    checked = ~(np.abs(expected) < np.finfo("f").tiny) | (expected == 0)  # denormals are flushed
    for result in load(net.model(wide, back)).run({"x": x}).values():
        np.testing.assert_array_equal(result.astype("f")[checked], expected[checked])
