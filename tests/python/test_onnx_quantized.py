"""Quantised operators against ONNX Runtime. Its kernels round their scales in several ways, so
results that were requantised may be one step apart."""

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import pytest
import whimbrel as wb
from onnx import TensorProto, helper
from onnx_helpers import (
    BACKENDS,
    Net,
    assert_agrees,
    assert_close,
    floats,
    ints,
    load,
    onnx_runtime,
    photograph,
    specification,
)

MICROSOFT = {"domain": "com.microsoft"}
BYTES = [np.uint8, np.int8]


def codes(dtype, *shape):
    limits = ml_dtypes.iinfo(dtype)
    rng = np.random.default_rng([*shape, limits.max])
    return rng.integers(limits.min, limits.max, shape, endpoint=True).astype(dtype)


def weight_codes(*shape):
    """Small enough that ONNX Runtime's sums do not saturate on a CPU without VNNI."""
    return codes(np.int8, *shape) // 2


def scales(*shape):
    return floats(*shape, low=0.01, high=0.03)


def middle(dtype, offset=0):
    return dtype((128 if dtype == np.uint8 else 0) + offset)


def assert_within_a_step(net, output, feed, fed=()):
    """`fed` names initializers that become inputs."""
    model = net.model(output)
    for tensor in [tensor for tensor in model.graph.initializer if tensor.name in fed]:
        feed = feed | {tensor.name: onnx.numpy_helper.to_array(tensor)}
        port = helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims)
        model.graph.input.append(port)
        model.graph.initializer.remove(tensor)
    (expected,) = onnx_runtime(model).run(None, feed)
    assert len(np.unique(expected)) > 4
    for backend in BACKENDS:
        (actual,) = load(model, backend).run(feed).values()
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        distance = np.abs(actual.astype(int) - expected)
        assert distance.max() <= 1
        assert distance.mean() < 0.3


def run(net, output, **feed):
    first, second = (load(net.model(output), name).run(feed)[output] for name in BACKENDS)
    assert first.tolist() == second.tolist()
    return first.tolist()


def test_a_scale_that_follows_from_the_same_bytes_is_not_tabulated():
    net = Net(21)
    real = net.Cast(net.input("x", [2, 5], np.uint8), to=TensorProto.FLOAT)
    y = net.QuantizeLinear(net.Mul(real, real), net.Add(real, 1.0), axis=1, block_size=1)
    assert_agrees(net.model(y), {"x": codes(np.uint8, 2, 5)})


@pytest.mark.parametrize("window", [{"dilations": [3], "pads": [1, 1]}, {"pads": [2, 0]}])
def test_the_maximum_of_only_padding_is_below_every_integer(window):
    net = Net()
    real = net.DequantizeLinear(net.input("x", [1, 1, 2], np.uint8), 0.5)
    model = net.model(net.MaxPool(real, kernel_shape=[2], **window))
    for backend in BACKENDS:
        (y,) = load(model, backend).run({"x": np.uint8([[[3, 4]]])}).values()
        assert y[0, 0, 0] == -np.inf


def test_sums_do_not_saturate():
    net = Net()
    y = net.MatMulInteger(net.input("a", [1, 64], np.uint8), np.full((64, 1), 127, np.int8))
    assert run(net, y, a=np.full((1, 64), 255, np.uint8)) == [[2_072_640]]


def test_ties_go_to_even_before_the_zero_point_is_added():
    net = Net()
    y = net.QuantizeLinear(net.input("x", [6]), 1.0, np.int8(1))
    assert run(net, y, x=np.float32([0.5, 1.5, 2.5, -0.5, -200, 200])) == [1, 3, 3, 1, -128, 127]


def test_a_product_saturates_only_at_its_result():
    net, zero, hundred = Net(), np.uint8(0), np.uint8([[100]])
    y = net.QLinearMatMul(
        net.input("a", [1, 1], np.uint8), 1.0, zero, hundred, 1.0, zero, 0.2, zero
    )
    assert run(net, y, a=hundred) == [[255]]


def test_relu_clamps_at_the_zero_point():
    net = Net()
    x = net.DequantizeLinear(net.input("x", [1, 1, 1, 1], np.uint8), 1.0, np.uint8(0))
    y = net.Conv(x, net.DequantizeLinear(np.int8([[[[-1]]]]), 1.0, np.int8(0)))
    y = net.QuantizeLinear(net.Relu(y), 1.0, np.uint8(128))
    assert run(net, y, x=np.uint8([[[[5]]]])) == [[[[128]]]]


@pytest.mark.parametrize("dtype", [*BYTES, np.int16, np.uint16, ml_dtypes.int4, ml_dtypes.uint4])
@pytest.mark.parametrize(
    ("shape", "attributes"),
    [((), {}), ((37,), {"axis": -2}), ((3, 3, 5), {"axis": 1, "block_size": 16})],
)
def test_there_and_back(dtype, shape, attributes):
    net = Net(21)
    scale, zero = scales(*shape), codes(dtype, *shape)
    x = net.QuantizeLinear(net.input("x", ["n", 37, 5]), scale, zero, **attributes)
    weights = net.DequantizeLinear(codes(dtype, 3, 37, 5), scale, zero, **attributes)
    model = net.model(net.DequantizeLinear(x, scale, zero, **attributes), weights)
    assert_agrees(model, {"x": floats(3, 37, 5, low=-4, high=4)}, relative=1e-6)


def test_large_weights_in_blocks_are_converted_once():
    net, int4 = Net(21), ml_dtypes.int4
    parameters = scales(17, 600), codes(int4, 17, 600)
    weights = net.DequantizeLinear(codes(int4, 530, 600), *parameters, axis=0, block_size=32)
    model = net.model(net.MatMul(net.input("x", [2, 530]), weights))
    parts = assert_agrees(model, {"x": floats(2, 530)}).placement()
    assert [part.op for part in parts] == ["MatMul"]


def test_narrow_types_keep_their_range():
    net = Net(25)
    x = net.input("x", [2])
    moved = net.Reshape(np.zeros(1, ml_dtypes.uint4), ints())
    assert run(net, net.QuantizeLinear(x, 1.0, moved), x=np.float32([-99, 99])) == [0, 15]
    named = net.QuantizeLinear(x, 1.0, output_dtype=TensorProto.INT2)
    assert run(net, named, x=np.float32([-99, 99])) == [-2, 1]


def test_other_domain_and_unknown_rank():
    net = Net()
    x = net.QuantizeLinear(net.input("x", None), 0.02, np.int8(3), **MICROSOFT)
    y = net.DequantizeLinear(x, 0.02, np.int8(3), **MICROSOFT)
    model = net.model(x, y, *net.DynamicQuantizeLinear("x", outputs=3))
    assert_agrees(model, {"x": floats(7)}, {"x": floats(2, 3, 4)})


@pytest.mark.parametrize("dtype", BYTES)
@pytest.mark.parametrize("groups", [1, 2, 20])
@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize("fed", [(), ("c0", "c2", "c6")])
def test_convolution(dtype, groups, channels_last, fed):
    net = Net()
    shape = [2, 9, 8, 20] if channels_last else [2, 20, 9, 8]
    y = net.QLinearConv(
        *(net.input("x", shape, dtype), 0.05, middle(dtype, -7)),
        *(weight_codes(20, 20 // groups, 3, 3), scales(20), np.zeros(20, np.int8)),
        *(0.6 / groups**0.5, middle(dtype, 5), codes(np.int8, 20).astype(np.int32) * 50),
        **{"group": groups, "pads": [1, 0, 1, 2], "strides": [2, 1]},
        **(MICROSOFT | {"channels_last": 1} if channels_last else {}),
    )
    assert_within_a_step(net, y, {"x": codes(dtype, *shape)}, fed)


@pytest.mark.parametrize("dtype", BYTES)
@pytest.mark.parametrize("columns", [(), (19,)])
@pytest.mark.parametrize("fed", [(), ("c0", "c2", "c6")])
def test_product(dtype, columns, fed):
    net = Net()
    y = net.QLinearMatMul(
        *(net.input("x", [2, 7, 33], dtype), 0.05, middle(dtype, -7)),
        *(weight_codes(33, 19), scales(*columns), np.zeros(columns, np.int8)),
        *(0.4, middle(dtype, 5)),
    )
    assert_within_a_step(net, y, {"x": codes(dtype, 2, 7, 33)}, fed)


@pytest.mark.parametrize("transposed", [0, 1])
@pytest.mark.parametrize("bias", [None, (19,), (7, 1)])
def test_gemm(transposed, bias):
    def gemm(net, *result):
        return net.QGemm(
            *(net.input("x", x.shape, np.uint8), 0.05, np.uint8(121)),
            *(weights, scales(19), np.zeros(19, np.int8)),
            *(bias and codes(np.int8, *bias).astype(np.int32) * 50, *result),
            **{"transA": transposed, "transB": transposed, "alpha": 0.5, **MICROSOFT},
        )

    x, weights = codes(np.uint8, 7, 33), weight_codes(33, 19)
    if transposed:
        x, weights = x.T.copy(), weights.T.copy()
    to_integers, to_floats = Net(), Net()
    assert_within_a_step(to_integers, gemm(to_integers, 0.2, np.uint8(133)), {"x": x})
    assert_agrees(to_floats.model(gemm(to_floats)), {"x": x})


@pytest.mark.parametrize("dtype", BYTES)
@pytest.mark.parametrize(
    ("op", "scale", "attributes"),
    [
        ("QLinearSigmoid", 1 / 200, {}),
        ("QLinearLeakyRelu", 0.03, {"alpha": 0.2}),
        ("QLinearGlobalAveragePool", 0.005, {}),
        ("QLinearGlobalAveragePool", 0.005, {"channels_last": 1}),
        ("QLinearAveragePool", 0.02, {"kernel_shape": [3, 2], "pads": [1, 0, 1, 1]}),
        ("QLinearAveragePool", 0.02, {"kernel_shape": [3, 3], "channels_last": 1}),
        ("QLinearSoftmax", 1 / 256, {"axis": 1, "opset": 13}),
        ("QLinearSoftmax", 1 / 256, {"axis": 2, "opset": 11}),
    ],
)
def test_one_operand(dtype, op, scale, attributes):
    net = Net()
    x = net.input("x", [2, 19, 5, 6], dtype), 0.03, middle(dtype, 9)
    zero = middle(dtype, -128 if "S" in op else -3)
    y = net.node(op, *x, scale, zero, **attributes, **MICROSOFT)
    assert_within_a_step(net, y, {"x": codes(dtype, 2, 19, 5, 6)})


def test_mean():
    """ONNX Runtime defines this operator, but has no kernel for it."""
    net, x = Net(), codes(np.uint8, 3, 8, 5)
    operands = net.input("x", x.shape, np.uint8), 1.0, np.uint8(9), 0.125, np.uint8(0)
    y = net.QLinearReduceMean(*operands, axes=[1], keepdims=0, **MICROSOFT)
    assert run(net, y, x=x // 8 + 9) == (x // 8).sum(1).tolist()


@pytest.mark.parametrize("dtype", BYTES)
@pytest.mark.parametrize("op", ["QLinearAdd", "QLinearMul", "QLinearConcat", "QLinearWhere"])
def test_two_operands(dtype, op):
    net = Net()
    a = net.input("a", [3, 37], dtype), 0.03, middle(dtype, 9)
    b = net.input("b", [1, 37], dtype), 0.02, middle(dtype, -20)
    result = 0.047, middle(dtype, 2)
    if op == "QLinearConcat":
        y = net.node(op, *result, *a, *b, axis=0, **MICROSOFT)
    else:
        condition = [floats(3, 37) > 0] if op == "QLinearWhere" else []
        y = net.node(op, *condition, *a, *b, *result, **MICROSOFT)
    assert_within_a_step(net, y, {"a": codes(dtype, 3, 37), "b": codes(dtype, 1, 37)})


def test_integer_sums():
    net = Net()
    x = net.input("x", ["n", 6, 7, 33], np.uint8)
    filters = codes(np.uint8, 10, 3, 3, 2)
    conv = net.ConvInteger(x, filters, np.uint8(9), np.uint8(120), group=2, auto_pad="SAME_UPPER")
    product = net.MatMulInteger(x, codes(np.uint8, 33, 19), np.uint8(9), codes(np.uint8, 19))
    assert_agrees(net.model(conv, product), {"x": codes(np.uint8, 2, 6, 7, 33)})


def test_zero_points_of_rows():
    net, x, zeros, weights = Net(), codes(np.uint8, 4, 4), codes(np.uint8, 4), codes(np.int8, 4, 4)
    y = net.MatMulInteger(net.input("x", [4, 4], np.uint8), weights, zeros)
    assert run(net, y, x=x) == ((x.astype(int) - zeros[:, None]) @ weights).tolist()


@pytest.mark.parametrize("columns", [(), (19,)])
def test_dynamic_products(columns):
    net = Net()
    x, weights, bias = net.input("x", ["n", 5, 33]), weight_codes(33, 19), floats(19)
    scale, zero = scales(*columns), codes(np.int8, *columns) // 16
    fused = net.DynamicQuantizeMatMul(x, weights, scale, zero, bias, **MICROSOFT)
    a, a_scale, a_zero = net.DynamicQuantizeLinear(x, outputs=3)
    apart = net.MatMulIntegerToFloat(a, weights, a_scale, scale, a_zero, zero, bias, **MICROSOFT)
    assert_agrees(net.model(fused, apart), {"x": floats(2, 5, 33)})


@pytest.mark.parametrize(
    ("bits", "zeros"), [(4, None), (4, "packed"), (4, "float"), (8, None), (8, "packed"), (2, None)]
)
@pytest.mark.parametrize("depth", [64, 70])
def test_weights_of_a_few_bits(bits, zeros, depth):
    net, blocks = Net(), -(-depth // 32)
    zero = {
        None: None,
        "packed": codes(np.uint8, 19, -(-blocks * bits // 8)),
        "float": floats(19, blocks, low=6, high=9),
    }[zeros]
    y = net.MatMulNBits(
        *(net.input("x", ["n", 3, depth]), codes(np.uint8, 19, blocks, 4 * bits)),
        *(floats(19, blocks, low=-0.1, high=0.1), zero, None, floats(19)),
        **{"K": depth, "N": 19, "bits": bits, "block_size": 32, **MICROSOFT},
    )
    model = assert_agrees(net.model(y), {"x": floats(2, 3, depth)})
    assert model.placement()[0].op == ("MatMul" if bits == 8 else "BlockMatMul")


@pytest.mark.parametrize(
    ("name", "size"),
    [("q4_0", 18), ("q4_1", 20), ("q5_0", 22), ("q5_1", 24), ("q8_0", 34), ("q8_1", 36)]
    + [("iq4_nl", 18), ("mxfp4", 17)],
)
def test_gguf_blocks(name, size):
    net, blocks = Net(29), codes(np.uint8, 6, size)
    blocks[:, 1:4:2] &= 0xBF  # keeps the scales finite
    blocks[:, 0] = 120 + blocks[:, 0] % 16
    x = net.input("x", [6 * size], np.uint8)
    y = net.DequantizePacked(x, format=f"gguf:{name}", shape=[3, 64])
    assert_agrees(net.model(y), {"x": blocks.ravel()}, oracle=specification, relative=1e-6)


@pytest.mark.parametrize("scale", [0.0, np.nan, np.inf])
def test_a_bad_scale_is_named(scale):
    net = Net()
    with pytest.raises(wb.Error, match='a scale cannot be.*"c0"'):
        load(net.model(net.QuantizeLinear(net.input("x", [2]), scale)))


def test_weights_that_are_too_few_are_refused():
    net = Net()
    inputs = net.input("x", [1, 64]), codes(np.uint8, 3, 2, 15), scales(6)
    with pytest.raises(wb.Error, match="needs 96 packed bytes, but 90 are stored"):
        load(net.model(net.MatMulNBits(*inputs, K=64, N=3, block_size=32, **MICROSOFT)))


@pytest.mark.parametrize("backend", BACKENDS)
def test_shufflenet(corpus, backend):
    path = corpus / "onnx/shufflenet_v2_int8_qoperator.onnx"
    feed = {"input": (photograph(corpus, "RGB", (224, 224), 1) - 0.45) / 0.225}
    # Without VNNI, ONNX Runtime's sums saturate unless one of its passes makes weights unsigned.
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.add_session_config_entry("session.x64quantprecision", "1")
    (theirs,) = onnxruntime.InferenceSession(path, options).run(None, feed)
    (ours,) = load(path, backend).run(feed).values()
    step = np.diff(np.unique(theirs)).min()
    assert np.abs(ours - theirs).mean() <= step
    assert_close(ours.argmax(), theirs.argmax())


def test_a_channels_first_convolution_gets_the_integer_kernel():
    net = Net()
    y = net.ConvInteger(net.input("x", [1, 4, 5, 5], np.uint8), np.ones((8, 4, 3, 3), np.uint8))
    kernels = [step.kernel for step in wb.load(net.model(y).SerializeToString()).placement()]
    assert "integer direct" in kernels


def test_no_pass_of_the_cpu_is_needed_for_the_right_answer(corpus):
    path = corpus / "onnx/shufflenet_v2_int8_qoperator.onnx"
    feed = {"input": (photograph(corpus, "RGB", (224, 224), 1) - 0.45) / 0.225}
    (expected,) = wb.load(path).run(feed).values()
    own = set(wb.pass_names(["cpu"])) - set(wb.pass_names(["reference"]))
    assert "channels_last" in own
    for name in own:
        (found,) = wb.load(path, disabled_passes=[name]).run(feed).values()
        assert np.abs(found - expected).mean() <= np.diff(np.unique(expected)).min(), name


@pytest.mark.full
@pytest.mark.parametrize("name", ["resnet50", "mobilenet_v2", "minilm", "minilm_dynamic"])
def test_models_from_the_quantisers(models, corpus, name):
    """Roundings add up differently in each engine, so each is measured by its distance from the
    float model's answer."""
    feed = {"input": (photograph(corpus, "RGB", (224, 224), 1) - 0.45) / 0.225}
    if name.startswith("minilm"):
        ids = np.load(models / "tokens.npy")[None, :100]
        feed = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
    path = models / "int8" / f"{name}.onnx"
    (exact,) = onnx_runtime(models / f"{name.removesuffix('_dynamic')}.onnx").run(None, feed)
    (theirs,) = onnx_runtime(path).run(None, feed)
    (ours,) = load(path, "cpu").run(feed).values()
    assert np.linalg.norm(ours - exact) <= 1.25 * np.linalg.norm(theirs - exact)
