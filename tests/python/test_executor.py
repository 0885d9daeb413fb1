import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import whimbrel as wb
from PIL import Image
from small_models import encode, noise
from whimbrel import ops, vision
from whimbrel import transforms as T

MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
PIXELS = [vision.ToTensor(), vision.Normalize(MEAN, STD)]


def png(height, width, seed=0):
    return encode(Image.fromarray(noise(height, width, 3, seed=seed)), "PNG")


def normalized(picture):
    return ((picture / 255 - MEAN) / STD).transpose(2, 0, 1)


@pytest.mark.parametrize("device", ["cpu", "reference", "reference,cpu"])
def test_from_a_file_to_a_tensor(device):
    array = wb.Executor([vision.Decode(), *PIXELS], device=device)(png(5, 7))
    assert array.dtype == np.float32
    np.testing.assert_allclose(array, normalized(noise(5, 7, 3)), atol=1e-5)


def test_every_way_to_write_a_chain_gives_the_same():
    steps = [vision.Decode(), vision.Resize(256), ["center_crop 224", PIXELS]]
    expected = wb.Executor("imagenet")(png(30, 40))
    assert expected.shape == (3, 224, 224)
    for chain in [steps, tuple(steps), T.Compose(steps), wb.Executor(steps).transforms]:
        np.testing.assert_array_equal(wb.Executor(chain).one(png(30, 40)), expected)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: [], "at least one"),
        (lambda: [3], "found int"),
        (lambda: T.OneHot(0), "at least one class"),
        (lambda: [T.Cast("f32"), T.TopK(0)], "TopK.*at least 1"),
        (lambda: T.Slice([0], [1, 2]), "one length"),
        (lambda: T.OneHot(1, 0, 3), "at most 2 arguments"),
        (lambda: T.OneHot(1, classes=3), "twice"),
        (lambda: T.OneHot("many"), "classes"),
    ],
)
def test_parameters_are_checked_on_construction(make, cause):
    with pytest.raises(wb.Error, match=cause):
        wb.Executor(make())


@pytest.mark.parametrize(
    ("chain", "cause"),
    [
        ("vision.decode | mel", "audio.Mel cannot follow vision.Decode"),
        ("audio.decode | vision.resize 8", "vision.Resize cannot follow audio.Decode"),
        ("imagenet | vision.decode", "vision.Decode cannot follow vision.Normalize"),
        ("fold_case | to_tensor", "vision.ToTensor cannot follow text.FoldCase"),
        ("cast f32 | fold_case", "text.FoldCase cannot follow"),
        (
            [np.flip, "vision.decode | center_crop 4 | to_tensor | one_hot 3"],
            "OneHot cannot follow",
        ),
    ],
)
def test_transforms_that_cannot_follow_one_another_are_refused_on_construction(chain, cause):
    with pytest.raises(wb.Error, match=cause):
        wb.Executor(chain)


def test_a_chain_that_some_input_gets_through_is_accepted():
    assert wb.Executor([T.Slice([0], [2]), T.OneHot(3)])(np.arange(3)).shape == (2, 3)
    crop = wb.Executor([T.Slice([0], [2]), vision.ToTensor()])
    assert crop(noise(4, 5, 3)).shape == (3, 2, 5)


def test_a_missing_device_is_refused_with_those_that_are_there():
    with pytest.raises(wb.Error, match="ascend.*cpu.*reference"):
        wb.Executor(PIXELS, "ascend")
    with pytest.raises(wb.Error, match="only the device 0"):
        wb.Executor(PIXELS, "cpu", 1)


def test_one_executor_takes_any_type_and_rank():
    negate = wb.Executor(ops.Neg())
    for array in [np.float32(2), np.arange(6).reshape(2, 3), np.arange(4.0)[::2], np.ones((0, 2))]:
        np.testing.assert_array_equal(negate(array), -array, strict=True)


def test_no_result_vanishes_from_a_single_call():
    best = wb.Executor(T.TopK(1))
    with pytest.raises(wb.Error, match='"labels": ask for a row'):
        best(np.float32([1, 3, 2]))
    assert best.row(np.float32([1, 3, 2])) == {"scores": [3], "labels": [1]}


def test_a_row_goes_by_position_or_by_name():
    tokens, mask = np.float32([[1, 2], [3, 4], [50, 60]]), np.array([1, 1, 0])
    pool = wb.Executor(T.MeanPool())
    for row in [pool.row(tokens, mask), pool.row(tokens, attention_mask=mask)]:
        assert {name: list(array) for name, array in row.items()} == {"output": [2, 3]}
    assert list(pool.row(tokens, other=7)) == ["output", "other"]


def test_a_batch_keeps_its_order_and_names_a_bad_item():
    prepare = wb.Executor([vision.Decode(), *PIXELS], threads=3)
    files = [png(3 + seed, 4, seed) for seed in range(20)]
    for seed, array in enumerate(prepare.batch(files)):
        np.testing.assert_allclose(array, normalized(noise(3 + seed, 4, 3, seed=seed)), atol=1e-5)
    assert prepare.batch([]) == []
    with pytest.raises(wb.Error, match=r"^item 2: .*JPEG"):
        prepare.batch([*files[:2], b"no picture", b""])
    rows = wb.Executor(ops.Add()).batch([(1, 2), (3, 4)])
    assert rows == [{"output": 3}, {"output": 7}]


def test_transforms_map_over_a_sequence_until_it_is_stacked():
    files = [png(6, 6, 1), png(9, 9, 2)]
    single = wb.Executor("decode | center_crop 4 | to_tensor")
    stacked = wb.Executor("decode | center_crop 4 | to_tensor | stack | neg")
    np.testing.assert_array_equal(stacked(files), -np.stack(single.batch(files)))
    assert stacked(files[0]).shape == (1, 3, 4, 4)
    with pytest.raises(wb.Error, match=r"item 1 is u8\[9,9,3\]"):
        wb.Executor("decode | stack")(files)


def test_chained_executors_hand_on_rows_and_name_the_stage_that_fails():
    stages = [wb.Executor(T.Duplicate()), wb.Executor(ops.Neg()), wb.Executor(T.Concatenate())]
    assert list(wb.Executor.run(stages, np.array([1, 2]))["output"]) == [-1, -2, 1, 2]
    with pytest.raises(wb.Error, match=r"^stage 3: .*OneHot"):
        wb.Executor.run([*stages, wb.Executor(T.OneHot(3))], np.array([1, 2]))
    with pytest.raises(wb.Error, match="at least one executor"):
        wb.Executor.run([], 1)


def test_functions_are_transforms():
    chain = wb.Executor([lambda x: x[::-1], lambda x: x[:2], ops.Neg()], threads=2)
    assert [list(y) for y in chain.batch([np.arange(4), np.arange(3)])] == [[-3, -2], [-2, -1]]
    with pytest.raises(wb.Error, match=r"gave f64\[\] instead of i64\[\?\].*gives"):
        wb.Executor(np.mean)(np.arange(4))
    assert wb.Executor(T.Function(np.mean, wb.Type("f64", [])))(np.arange(4)) == 1.5
    with pytest.raises(ZeroDivisionError):
        wb.Executor(lambda x: 1 // 0, threads=2).batch([1, 2])
    twice = wb.custom_op("twice", lambda x: x, lambda x: 2 * x)
    assert wb.Executor([twice, twice])(3) == 12


def test_results_outlive_the_executors_memory():
    prepare = wb.Executor(PIXELS)
    first = prepare(noise(8, 8, 3))
    prepare.release_device_memory()
    second = prepare(noise(8, 8, 3, seed=1))
    del prepare
    gc.collect()
    np.testing.assert_allclose(first, normalized(noise(8, 8, 3)), atol=1e-5)
    np.testing.assert_allclose(second, normalized(noise(8, 8, 3, seed=1)), atol=1e-5)


def test_threads_share_an_executor():
    prepare = wb.Executor(PIXELS)

    def work(seed):
        picture = noise(1 + seed % 11, 5, 3, seed=seed)
        if seed % 7 == 0:
            prepare.release_device_memory()
        np.testing.assert_allclose(prepare(picture), normalized(picture), atol=1e-5)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(200)))
