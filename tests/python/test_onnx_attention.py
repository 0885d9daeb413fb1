"""Attention and RotaryEmbedding with shapes that change, which the official cases lack."""

import numpy as np
import pytest
from onnx_helpers import (
    BACKENDS,
    Net,
    assert_agrees,
    floats,
    ints,
    load,
    onnx_runtime,
    specification,
)

DEPTH = 6


def decoder_feed(batch, tokens, past):
    return {
        "q": floats(batch, tokens, 4 * DEPTH),
        "k": floats(batch, tokens, 2 * DEPTH),
        "past": floats(batch, 2, past, DEPTH),
        "mask": floats(batch, 1, tokens, past + tokens) > -1,
    }


@pytest.mark.parametrize("attributes", [{}, {"softcap": 2.0}, {"left_window_size": 2}])
def test_a_decoder_with_shared_heads_and_a_cache(attributes):
    net = Net(25)
    q, k = net.input("q", ["b", "s", 4 * DEPTH]), net.input("k", ["b", "s", 2 * DEPTH])
    past = net.input("past", ["b", 2, "p", DEPTH])
    mask = net.input("mask", ["b", 1, "s", "t"], np.bool_)
    attributes = attributes | {"q_num_heads": 4, "kv_num_heads": 2, "is_causal": 1}
    outputs = net.Attention(q, k, net.Neg(k), mask, past, net.Abs(past), outputs=3, **attributes)
    feeds = [decoder_feed(2, 5, 0), decoder_feed(1, 1, 19), decoder_feed(3, 2, 3)]
    assert_agrees(net.model(*outputs), *feeds, oracle=specification)


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_query_without_keys_gives_zeros_but_nan_stays(backend):
    net = Net(24)
    q = net.input("q", ["b", "h", "s", "d"])
    mask = np.array([[True, True], [False, False], [True, False]])
    model = net.model(net.Attention(q, floats(1, 1, 2, DEPTH), floats(1, 1, 2, 3), mask))
    queries = floats(1, 1, 3, DEPTH)
    queries[0, 0, 0, 0] = np.nan
    (y,) = load(model, backend).run({"q": queries}).values()
    np.testing.assert_allclose(y[0, 0], [[np.nan] * 3, [0] * 3, floats(1, 1, 2, 3)[0, 0, 0]], 1e-6)


@pytest.mark.parametrize("interleaved", [0, 1])
@pytest.mark.parametrize("turned", [4, DEPTH])
def test_rotary_embedding(interleaved, turned):
    net = Net(23)
    x, positions = net.input("x", ["b", "s", 3 * DEPTH]), net.input("at", ["b", "s"], np.int64)
    angles = floats(20, turned // 2)
    attributes = {"num_heads": 3, "interleaved": interleaved, "rotary_embedding_dim": turned}
    model = net.model(
        net.RotaryEmbedding(x, np.cos(angles), np.sin(angles), positions, **attributes)
    )
    feeds = [
        {"x": floats(b, s, 3 * DEPTH), "at": np.arange(b * s).reshape(b, s) + 3}
        for b, s in [(2, 7), (1, 1)]
    ]
    assert_agrees(model, *feeds)


@pytest.mark.parametrize("rows", [3, "rows"])
def test_a_mask_broadcasts_over_the_keys_in_opset_23(rows):
    def model(spread):
        net = Net(23)
        mask = spread(net, net.input("mask", [rows, 1 if rows == 3 else "keys"]))
        operands = floats(1, 1, 3, DEPTH), floats(1, 1, 4, DEPTH), floats(1, 1, 4, 2)
        return net.model(net.Attention(*operands, mask))

    whole = model(lambda net, mask: net.Expand(mask, ints(3, 4)))
    assert_agrees(
        model(lambda _, mask: mask), {"mask": floats(3, 1)}, oracle=lambda _: onnx_runtime(whole)
    )
