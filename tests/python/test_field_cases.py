"""Graphs that other runtimes have got wrong, each with its answer from the specification.

Every case runs on every back end and instruction set, with passes on and off, with its weights as
constants and as inputs, and with one channel and with more than a vector of them.
"""

import itertools
import json

import numpy as np
import pytest
import whimbrel as wb
from onnx import TensorProto
from onnx_helpers import Net, assert_close, floats, ints

f32 = np.float32
CASES = []


def case(build):
    CASES.append(build)
    return build


class Setting(Net):
    def __init__(self, channels, feeds_weights):
        super().__init__(opset=21)
        self.channels, self.feeds_weights, self.feed = channels, feeds_weights, {}

    def data(self, array):
        name, array = f"x{len(self.feed)}", np.asarray(array)
        self.feed[name] = array
        return self.input(name, array.shape, array.dtype)

    def weight(self, array):
        return self.data(array) if self.feeds_weights else self.name_of(array)

    def wide(self, array, dtype=f32):
        """The same numbers in each channel of one picture."""
        return np.tile(np.asarray(array, dtype), (1, self.channels, *[1] * np.ndim(array)))

    def long(self, numbers, dtype=f32):
        return np.tile(np.asarray(numbers, dtype), self.channels)

    def identity(self, side=1, dtype=f32):
        """Filters that sum a window of their own channel."""
        return np.eye(self.channels, dtype=dtype)[:, :, None, None] * np.ones((side, side), dtype)


@case
def zeros_of_a_pad_win_a_maximum(net):
    x = net.Pad(net.data(net.wide(np.full((4, 4), -1))), ints(0, 0, 1, 1, 0, 0, 1, 1))
    return net.MaxPool(x, kernel_shape=[3, 3], strides=[3, 3]), net.wide(np.zeros((2, 2)))


@case
def a_negative_pad_before_a_convolution(net):
    x = net.Pad(net.data(net.wide(np.arange(25).reshape(5, 5))), ints(0, 0, -1, -1, 0, 0, 0, 0))
    return net.Conv(x, net.weight(net.identity(3))), net.wide([[108, 117], [153, 162]])


@case
def a_pad_that_cuts_and_adds(net):
    x = net.data(net.wide([1, 2, 3]))
    return net.Pad(x, net.weight(ints(0, 0, -1, 0, 0, 1))), net.wide([2, 3, 0])


@case
def convolutions_share_weights_but_not_their_norms(net):
    x, shared = net.data(net.wide([[5]])), net.weight(net.identity())
    zero, one = net.weight(net.long([0])), net.weight(net.long([1]))
    both = [
        net.BatchNormalization(net.Conv(x, shared), net.long([scale]), zero, zero, one, epsilon=0.0)
        for scale in (2, 3)
    ]
    return net.Concat(*both, axis=3), net.wide([[10, 15]])


@case
def a_transpose_that_moves_nothing(net):
    a, b = floats(net.channels + 1, net.channels + 1), floats(net.channels + 1, 2)
    y = net.MatMul(net.Transpose(net.data(a), perm=[0, 1]), net.weight(b))
    return net.Add(y, net.weight(f32([1, 2]))), a @ b + f32([1, 2])


@case
def a_cast_through_integers_truncates(net):
    whole = net.Cast(net.data(net.long([-0.2, -0.1, 0, 0.1, 0.2])), to=TensorProto.INT32)
    return net.Cast(whole, to=TensorProto.BOOL), net.long([False] * 5, bool)


@case
def bytes_that_change_only_their_sign(net):
    x = net.Cast(net.data(net.wide([[200, 3, 7, 9]], "u1")), to=TensorProto.INT8)
    return x, net.wide([[-56, 3, 7, 9]], "i1")


@case
def a_maximum_of_bytes_that_changed_their_sign(net):
    x = net.Cast(net.data(net.wide([[200, 3, 7, 9]], "u1")), to=TensorProto.INT8)
    return net.MaxPool(x, kernel_shape=[1, 2], strides=[1, 2]), net.wide([[3, 9]], "i1")


@case
def two_reshapes_of_nothing(net):
    x = net.Reshape(net.data(np.zeros((0, 6, 2), f32)), net.weight(ints(3, 2, -1)))
    return net.Reshape(x, net.weight(ints(0, 0, 3)), allowzero=1), np.zeros((0, 0, 3), f32)


def split_and_residual(net, batch):
    x = floats(batch, 2 * net.channels, 3, 3)
    a, b = net.Split(net.data(x), axis=1, num_outputs=2, outputs=2)
    c = net.Add(b, net.Relu(net.Conv(b, net.weight(net.identity()))))
    half = x[:, net.channels :]
    return net.Concat(a, b, c, axis=1), np.concatenate([x, half + np.maximum(half, 0)], 1)


@case
def a_residual_leaves_its_part_of_a_split(net):
    return split_and_residual(net, 1)


@case
def a_residual_leaves_its_parts_of_a_split_batch(net):
    return split_and_residual(net, 2)


@case
def relu_clamps_at_the_zero_point(net):
    x = net.DequantizeLinear(net.data(net.wide([[123]], "u1")), 1.0, np.uint8(128))
    filters = net.DequantizeLinear(net.weight(net.identity(1, "i1")), 1.0)
    y = net.QuantizeLinear(net.Relu(net.Conv(x, filters)), 1.0, np.uint8(128))
    return y, net.wide([[128]], "u1")


@case
def quick_gelu_in_double(net):
    x = net.long([-3, -0.5, 0, 2], "f8")
    name = net.data(x)
    y = net.Mul(name, net.Sigmoid(net.Mul(name, net.weight(np.float64(1.702)))))
    return y, x / (1 + np.exp(-1.702 * x))


@case
def a_mean_does_not_count_what_ceil_mode_adds(net):
    x = net.data(net.wide([1, 2, 3, 4, 5]))
    y = net.AveragePool(x, kernel_shape=[2], strides=[2], ceil_mode=1, count_include_pad=1)
    return y, net.wide([1.5, 3.5, 5])


@case
def a_mean_of_many_equal_numbers(net):
    y = net.AveragePool(net.data(net.wide(np.full((130, 130), 0.7))), kernel_shape=[130, 130])
    return y, net.wide([[0.7]])


@case
def a_product_of_many_equal_numbers(net):
    x = net.data(np.full((16, 25088), 0.7, f32))
    return net.MatMul(x, net.weight(np.ones((25088, 48), f32))), np.full((16, 48), 17561.6, f32)


@case
def no_window_starts_in_the_padding(net):
    x = net.data(np.ones((1, 2 * net.channels, 3, 6, 5), f32))
    y = net.MaxPool(x, kernel_shape=[3] * 3, strides=[3] * 3, pads=[1] * 6, ceil_mode=1)
    return y, np.ones((1, 2 * net.channels, 2, 3, 2), f32)


@case
def nearest_ties_go_up(net):
    x, size = net.data(net.wide(np.arange(20))), net.weight(ints(1, net.channels, 6))
    y = net.Resize(x, None, None, size, nearest_mode="round_prefer_ceil")
    return y, net.wide([1, 5, 8, 11, 15, 18])


@case
def slices_that_run_backwards(net):
    x = net.data(net.wide(np.arange(10)))
    both = [
        net.Slice(x, *(net.weight(ints(it)) for it in (first, end, 2, step)))
        for first, end, step in [(9, 0, -3), (-1, -(2**63), -1)]
    ]
    return net.Concat(*both, axis=2), net.wide([9, 6, 3, *range(9, -1, -1)])


@case
def a_reflection_longer_than_its_row(net):
    y = net.Pad(net.data(net.wide([1, 1.2])), net.weight(ints(0, 0, 2, 0, 0, 0)), mode="reflect")
    return y, net.wide([1, 1.2, 1, 1.2])


@case
def rows_broadcast(net):
    a, b, c = floats(2, 3 * net.channels), floats(1, 3 * net.channels), floats(3 * net.channels)
    return net.Add(net.Add(net.data(a), net.weight(b)), net.weight(c)), a + b + c


@case
def exclusive_or(net):
    y = net.Xor(net.data(net.long([0, 0, 1, 1], bool)), net.weight(net.long([0, 1, 0, 1], bool)))
    return y, net.long([0, 1, 1, 0], bool)


@case
def sums_keep_64_bits(net):
    y = net.Add(net.data(net.long([5e9], "i8")), net.weight(np.int64(3e9)))
    return y, net.long([8e9], "i8")


@case
def comparisons_keep_64_bits(net):
    y = net.Greater(net.data(net.long([2**35, 2**36 + 1], "i8")), net.weight(np.int64(2**36)))
    return y, net.long([False, True], bool)


@case
def a_norm_far_from_zero(net):
    x, scale = net.data(net.long([40000, 40001, 40002, 40003])), net.weight(net.long([1] * 4))
    return net.LayerNormalization(x, scale), net.long([-1.34164, -0.44721, 0.44721, 1.34164])


@case
def a_norm_of_equal_numbers(net):
    x, scale = net.data(net.long([1234] * 256)), net.weight(net.long([1] * 256))
    return net.LayerNormalization(x, scale), net.long([0] * 256)


@case
def integer_division_raises_no_signal(net):
    a, b = net.long([7, -(2**31), -7], "i4"), net.long([0, -1, 2], "i4")
    return net.Div(net.data(a), net.weight(b)), net.long([0, -(2**31), -3], "i4")


@case
def integer_remainders_raise_no_signal(net):
    a, b = net.long([7, -(2**63), -7], "i8"), net.long([0, -1, 2], "i8")
    return net.Mod(net.data(a), net.weight(b)), net.long([7, 0, 1], "i8")


@case
def nan_passes_pools_and_clamps(net):
    x = net.data(net.wide([[np.nan, 1, 2, np.nan, 3, 4]]))
    pools = [
        net.node(op, x, kernel_shape=[1, 2], strides=[1, 2]) for op in ("MaxPool", "AveragePool")
    ]
    y = net.Clip(net.Relu(net.Concat(*pools, axis=3)), net.weight(f32(0)), net.weight(f32(6)))
    return y, net.wide([[np.nan, np.nan, 4, np.nan, np.nan, 3.5]])


@case
def nan_passes_the_clamp_of_a_convolution(net):
    y = net.Conv(net.data(net.wide([[np.nan, -1, 9]])), net.weight(net.identity()))
    return net.Clip(net.Relu(y), 0.0, 6.0), net.wide([[np.nan, 0, 6]])


@case
def masked_keys_weigh_nothing(net):
    width = net.channels
    values = np.tile(f32([[1], [1e30], [3]]), (1, width))[None]
    scores = net.MatMul(
        net.data(np.ones((1, 2, width), f32)), net.data(np.ones((1, width, 3), f32))
    )
    weights = net.Softmax(net.Add(scores, net.weight(f32([0, -np.inf, 0]))))
    return net.MatMul(weights, net.data(values)), np.full((1, 2, width), 2, f32)


@case
def sums_of_bytes_do_not_saturate(net):
    a, b = np.full((1, 64), 255, "u1"), np.full((64, net.channels), 127, "i1")
    return net.MatMulInteger(net.data(a), net.weight(b)), net.long([2_072_640], "i4")[None]


@case
def ties_go_to_even_before_the_zero_point(net):
    x = net.data(net.long([0.5, 1.5, 2.5, -0.5, -200, 200]))
    y = net.QuantizeLinear(x, net.weight(f32(1)), net.weight(np.int8(1)))
    return y, net.long([1, 3, 3, 1, -128, 127], "i1")


@case
def a_quantised_product_saturates(net):
    a, b, zero = np.uint8([[100]]), net.long([100], "u1")[None], np.uint8(0)
    y = net.QLinearMatMul(net.data(a), 1.0, zero, net.weight(b), 1.0, zero, 0.2, zero)
    return y, net.long([255], "u1")[None]


def check(build, backends):
    for backend, channels, feeds_weights in itertools.product(backends, (1, 67), (False, True)):
        net = Setting(channels, feeds_weights)
        output, expected = build(net)
        file = net.model(output).SerializeToString()
        for disabled in [], wb.pass_names([backend]):
            model = wb.load(file, backends=[backend], threads=1, disabled_passes=disabled)
            assert_close(model.run(net.feed)[output], expected)


@pytest.fixture
def host_backends(cli):
    sets = json.loads(cli("devices", "--json").stdout)["cpu"]["instruction_sets"]
    return ["reference", *(f"cpu:{name}" for name in sets)]


@pytest.mark.parametrize("build", CASES)
def test_on_the_host(host_backends, build):
    check(build, host_backends)


@pytest.mark.parametrize("op", ["Gather", "GatherElements", "GatherND"])
@pytest.mark.parametrize("index", [3, -4, 2**32])
def test_an_index_out_of_range_is_an_error(host_backends, op, index):
    for backend, channels in itertools.product(host_backends, (1, 67)):
        net = Setting(channels, True)
        y = net.node(op, net.data(floats(3, channels)), net.data(np.int64([[0], [index]])))
        with pytest.raises(wb.Error, match=f"index {index} is out of range"):
            wb.load(net.model(y).SerializeToString(), backends=[backend]).run(net.feed)


@pytest.mark.full
@pytest.mark.parametrize("build", CASES)
def test_on_opencl(build):
    check(build, ["opencl"])
