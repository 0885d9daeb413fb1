"""The com.microsoft operators."""

import numpy as np
import pytest
import whimbrel as wb
from onnx import helper
from onnx_helpers import Net, assert_agrees, floats, load

BATCH, TOKENS, WIDTH, HEADS, PAST = 3, 5, 24, 2, 4
X = floats(BATCH, TOKENS, WIDTH)


def fused(op, *inputs, outputs=1, keep=None, **attributes):
    """The first input is fed, with a symbolic first axis. Outputs not in `keep` are left out."""
    net = Net()
    x = net.input("x", ["batch", *inputs[0].shape[1:]], inputs[0].dtype)
    net.node(op, x, *inputs[1:], outputs=outputs, domain="com.microsoft", **attributes)
    names = net.nodes[-1].output
    names[:] = [name if keep is None or i in keep else "" for i, name in enumerate(names)]
    model = net.model(*filter(None, names))
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    return model, {"x": inputs[0]}


def key_masks(keys):
    ends = np.int32([keys, 2, 4])
    by_key = np.int32(np.arange(keys) < ends[:, None])
    by_query = by_key[:, None] * np.int32(np.tri(TOKENS, keys, 1))
    with_offsets = np.int32([*ends, *range(2 * BATCH + 2)])
    return [None, ends, by_key, by_query, with_offsets, np.append(ends, np.int32([1, 0, 2]))]


def test_gelus():
    assert_agrees(*fused("Gelu", X))
    assert_agrees(*fused("BiasGelu", X, floats(WIDTH)))
    assert_agrees(*fused("FastGelu", X))
    assert_agrees(*fused("FastGelu", X, floats(WIDTH)))
    assert_agrees(*fused("QuickGelu", X))
    assert_agrees(*fused("QuickGelu", X, alpha=0.8))


@pytest.mark.parametrize("flags", range(16))
def test_fused_matmul(flags):
    names = ["transA", "transB", "transBatchA", "transBatchB"]
    attributes = {name: flags >> i & 1 for i, name in enumerate(names)}
    a, b = floats(3, 3, 3, 3), floats(3, 3, 3, 3, high=1)
    assert_agrees(*fused("FusedMatMul", a, b, alpha=0.3, **attributes))


@pytest.mark.parametrize(
    ("activation", "parameters"),
    [
        ("Relu", None),
        ("Tanh", None),
        ("Sigmoid", None),
        ("LeakyRelu", [0.2]),
        ("Clip", [-1.0, 2.0]),
        ("HardSigmoid", [0.3, 0.4]),
    ],
)
def test_fused_conv(activation, parameters):
    inputs = [floats(2, 4, 5, 5), floats(6, 2, 3, 3), floats(6)]
    attributes = {"activation": activation, "activation_params": parameters, "pads": [1] * 4}
    assert_agrees(*fused("FusedConv", *inputs, group=2, **attributes))
    assert_agrees(*fused("FusedConv", *inputs, floats(2, 6, 5, 5), group=2, **attributes))


def test_skip_layer_norm():
    skip, (scale, shift, bias) = floats(1, TOKENS, WIDTH), floats(3, WIDTH)
    with_sum = {"outputs": 4, "keep": [0, 3], "epsilon": 1e-3}
    assert_agrees(*fused("SkipLayerNormalization", X, skip, scale))
    assert_agrees(*fused("SkipLayerNormalization", X, skip, scale, shift, bias, **with_sum))
    assert_agrees(*fused("SkipSimplifiedLayerNormalization", X, skip, scale, bias, **with_sum))


def test_embed_layer_norm():
    words = np.arange(BATCH * TOKENS, dtype=np.int32).reshape(BATCH, TOKENS)
    tables, norm = [floats(15, WIDTH), floats(9, WIDTH)], floats(2, WIDTH)
    assert_agrees(*fused("EmbedLayerNormalization", words, None, *tables, None, *norm, outputs=2))
    rest = [floats(2, WIDTH), *norm, key_masks(TOKENS)[2], words % 9]
    assert_agrees(*fused("EmbedLayerNormalization", words, words % 2, *tables, *rest, outputs=3))


@pytest.mark.parametrize("mask", range(6))
def test_attention(mask):
    weights = [floats(WIDTH, 3 * WIDTH) / 5, floats(3 * WIDTH)]
    attributes = {"num_heads": HEADS, "qkv_hidden_sizes": [20, 20, 32], "scale": 0.2}
    extra = floats(1, HEADS, TOKENS, TOKENS)
    assert_agrees(
        *fused("Attention", X, *weights, key_masks(TOKENS)[mask], None, extra, **attributes)
    )
    past = floats(2, BATCH, HEADS, PAST, WIDTH // HEADS)
    attributes = {"num_heads": HEADS, "unidirectional": 1, "outputs": 2}
    assert_agrees(
        *fused("Attention", X, *weights, key_masks(TOKENS + PAST)[mask], past, **attributes)
    )


@pytest.mark.parametrize("mask", range(5))
def test_multi_head_attention(mask):
    keys, values, bias = floats(BATCH, 7, WIDTH), floats(BATCH, 7, 10), floats(2 * WIDTH + 10)
    rest = [key_masks(7)[mask], floats(BATCH, 1, TOKENS, 7)]
    assert_agrees(*fused("MultiHeadAttention", X, keys, values, bias, *rest, num_heads=HEADS))


def test_multi_head_attention_with_a_cache():
    past = floats(2, BATCH, HEADS, PAST, WIDTH // HEADS)
    attributes = {"num_heads": HEADS, "unidirectional": 1, "outputs": 3}
    bias = floats(3 * WIDTH)
    assert_agrees(*fused("MultiHeadAttention", X, -X, X / 2, bias, None, None, *past, **attributes))
    assert_agrees(*fused("MultiHeadAttention", X, *past, bias, num_heads=HEADS))


@pytest.mark.parametrize("count", [2, 7])
def test_one_way_attention_with_another_number_of_keys(count):
    keys, past = floats(2, BATCH, count, WIDTH), floats(2, BATCH, HEADS, PAST, WIDTH // HEADS)
    attributes = {"num_heads": HEADS, "unidirectional": 1}
    assert_agrees(*fused("MultiHeadAttention", X, *keys, **attributes))
    rest = [None, None, None, *past]
    assert_agrees(*fused("MultiHeadAttention", X, *keys, *rest, outputs=3, **attributes))


def test_the_scales_of_an_integer_product_come_in_either_order():
    a, b = np.uint8(floats(2, 4, 4, low=0, high=200))
    for scales in [(floats(4), 0.1), (0.1, floats(4, 1))]:
        assert_agrees(*fused("MatMulIntegerToFloat", a, b, *scales))
        assert_agrees(*fused("MatMulIntegerToFloat", a, b, *scales[::-1]))


def test_what_is_not_understood_is_refused():
    model, _ = fused("Attention", X, floats(WIDTH, 3 * WIDTH), num_heads=HEADS, do_rotary=1)
    with pytest.raises(wb.Error, match='"do_rotary" is not supported'):
        load(model)
