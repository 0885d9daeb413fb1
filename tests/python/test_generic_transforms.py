import operator

import numpy as np
import pytest
import whimbrel as wb
from whimbrel import transforms as T

RANDOM = np.random.default_rng(0)


@pytest.fixture(params=["cpu", "reference"])
def apply(request):
    def run(transform, *row):
        results = list(wb.Executor(transform, request.param).row(*row).values())
        return results[0] if len(results) == 1 else results

    return run


def same(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)


def test_one_hot(apply):
    classes = np.array([[2, 0], [1, 1]], "u1")
    same(apply(T.OneHot(3), classes), np.eye(3, dtype="f4")[classes])
    np.testing.assert_allclose(apply("one_hot 4 0.2", 1), [0.05, 0.85, 0.05, 0.05])
    for wrong in [3, -1]:
        with pytest.raises(wb.Error, match=f"class {wrong} is not among 3"):
            apply(T.OneHot(3), wrong)


def test_slice_is_pythons(apply):
    x = np.arange(35).reshape(5, 7)
    for _ in range(40):
        start, stop = RANDOM.integers(-10, 10, 2).tolist()
        step = int(RANDOM.choice([-2, -1, 1, 3]))
        same(apply(T.Slice(start, stop, step, axes=-1), x), x[:, start:stop:step])
    same(apply("slice steps=-1,2", x), x[::-1, ::2])
    same(apply("slice -9,-2 -9,0 -1,-1", x), x[-9:-9:-1, -2:0:-1])
    same(apply("slice 1,2", x), x[1:, 2:])


def test_concatenate_and_duplicate(apply):
    x = np.array([5, 6], "i2")
    same(apply(T.Concatenate(before=101, after=[102, 0]), x), np.array([101, 5, 6, 102, 0], "i2"))
    same(apply("duplicate | concatenate -1", x[None]), np.tile(x, (1, 2)))
    first, copy = apply(T.Duplicate(), x)
    first[0] = 0
    same(copy, np.array([5, 6], "i2"))
    same(x, copy)


@pytest.mark.parametrize("shape", [(2, 3, 1), (0, 2, 2), (4, 3, 5)])
def test_pad_end(apply, shape):
    x = RANDOM.integers(0, 9, shape)
    expected = np.pad(x, [(0, 4 - shape[0]), (0, 0), (0, 5 - shape[2])], constant_values=-7)
    same(apply(T.PadEnd([4, -1, 5], -7), x), expected)


def test_pad_end_never_cuts(apply):
    with pytest.raises(wb.Error, match=r"cannot pad i64\[3\] to \[2\]"):
        apply(T.PadEnd(2), np.arange(3))


def test_fill(apply):
    same(apply(T.Fill(3), np.float32([np.nan, 1])), np.float32([3, 3]))
    for wrong in [300, 0.5, -1]:
        with pytest.raises(wb.Error, match="not a number of the type u8"):
            apply(T.Fill(wrong), np.zeros(2, "u1"))
    for wrong, dtype in (2.0**63, "i8"), (2.0**64, "u8"):
        with pytest.raises(wb.Error, match="not a number of the type"):
            apply(T.Fill(wrong), np.zeros(2, dtype))


RELATIONS = dict(zip(T.Mask.choices["relation"], ["eq", "ne", "lt", "le", "gt", "ge"], strict=True))


@pytest.mark.parametrize("relation", RELATIONS)
def test_mask(apply, relation):
    holds = getattr(operator, RELATIONS[relation])
    floats, integers = np.float32([0, 0.1, 2, np.nan]), np.array([0, 1, 44, 255], "u1")
    same(apply(T.Mask(relation, 0.1), floats), holds(floats, 0.1))
    for constant in [1, 0.5, 300]:
        expected = holds(integers.astype(int), constant).astype("i4")
        same(apply(f"mask {relation} {constant} i32", integers), expected)


def test_unique(apply):
    values, indices, counts = apply(T.Unique(), np.array([7, 3, 7, 7, 1, 3]))
    assert (list(values), list(indices), list(counts)) == ([7, 3, 1], [0, 1, 0, 0, 2, 1], [3, 2, 1])


def test_softmax_and_top_k(apply):
    logits = RANDOM.normal(size=(3, 9)).astype("f4")
    expected = np.exp(logits) / np.exp(logits).sum(-1, keepdims=True)
    scores, labels = apply([T.Softmax(), T.TopK(4)], logits)
    same(labels, np.argsort(-logits)[:, :4])
    np.testing.assert_allclose(scores, np.take_along_axis(expected, labels, -1), rtol=1e-5)
    assert apply(T.TopK(20), logits)[0].shape == (3, 9)


def test_mean_pooling_and_normalisation(apply):
    tokens, mask = RANDOM.normal(size=(3, 4, 5)).astype("f4"), np.tri(3, 4, -1, int)
    mean = (tokens * mask[..., None]).sum(1) / np.maximum(mask.sum(1, keepdims=True), 1)
    unit = mean / np.maximum(np.linalg.norm(mean, axis=1, keepdims=True), 1e-12)
    np.testing.assert_allclose(apply("mean_pool | l2_normalize", tokens, mask), unit, atol=1e-6)
    np.testing.assert_allclose(apply(T.MeanPool(), tokens), tokens.mean(1), atol=1e-6)
    np.testing.assert_allclose(
        apply(T.MeanPool(), tokens, np.ones((3, 1))), tokens.mean(1), atol=1e-6
    )
