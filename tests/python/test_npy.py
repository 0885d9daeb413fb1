import io

import numpy as np
import pytest
from ml_dtypes import bfloat16
from small_models import NUMBER_TYPES, unary


def saved(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


@pytest.fixture
def copy(cli, tmp_path):
    """Has Whimbrel read a file and write it again."""

    def through(file, dtype, status=0):
        (tmp_path / "m.onnx").write_bytes(unary("Identity", dtype))
        (tmp_path / "x.npy").write_bytes(file)
        done = cli("run", "m.onnx", "-i", "x=x.npy", "-o", "out", status=status)
        return done.stderr if status else np.load(tmp_path / "out" / "y.npy")

    return through


@pytest.mark.parametrize("dtype", NUMBER_TYPES)
@pytest.mark.parametrize("byte_order", "<>")
@pytest.mark.parametrize("order", "CF")
def test_every_type_and_order(copy, dtype, byte_order, order):
    array = np.arange(24).reshape(2, 3, 4).astype(dtype)
    stored = array.astype(array.dtype.newbyteorder(byte_order), order)
    np.testing.assert_array_equal(copy(saved(stored), dtype), array, strict=True)


@pytest.mark.parametrize("shape", [(), (0,), (5,), (2, 0, 3), (1,) * 8])
@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_every_shape_and_version(copy, shape, version):
    array = np.full(shape, 1.5, "f4")
    np.testing.assert_array_equal(copy(saved(array, version), "f4"), array, strict=True)


def test_bfloat16(copy):
    array = np.array([1.5, -3, 1e30], bfloat16)
    np.testing.assert_array_equal(copy(saved(array), bfloat16).view(bfloat16), array)


def test_strings(copy):
    words = np.array([["gull", ""], ["鷸", "🐦 é"]])
    for stored in [words, words.astype(">U9", "F"), np.char.encode(words)]:
        assert copy(saved(stored), object).tolist() == words.tolist()


GOOD = saved(np.ones((2, 3), "f4"))


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        (b"", "not an .npy file"),
        (b"PK\3\4", "not an .npy file"),
        (GOOD[:7], "truncated"),
        (GOOD[:60], "truncated"),
        (GOOD[:-1], "24 bytes, but 23"),
        (GOOD + b"\0", "24 bytes, but 25"),
        (GOOD.replace(b"Y\1", b"Y\7"), "version 7"),
        (GOOD.replace(b"(2, 3)", b"(-2,3)"), "expected a size"),
        (GOOD.replace(b"(2, 3)", b"(2, 3 "), "expected a size"),
        (GOOD.replace(b"3), }" + b" " * 17, b"9" * 18 + b"), }"), "limit"),
        (GOOD.replace(b"shape", b"sharp"), "no shape"),
        (GOOD.replace(b"False", b"Maybe"), "fortran_order"),
        (saved(np.ones(2, "c8")), "<c8"),
        (saved(np.array([None])), "|O"),
        (saved(np.ones(2, "f4,i4")), "structured"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused(copy, file, cause):
    message = copy(file, "f4", status=1)
    assert "x.npy" in message and cause in message


def test_a_failed_write_leaves_nothing(copy, tmp_path):
    (tmp_path / "out" / "y.npy").mkdir(parents=True)
    assert "cannot write" in copy(GOOD, "f4", status=1)
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["y.npy"]


def test_a_link_stays_a_link_and_a_private_file_private(copy, tmp_path):
    target, link = tmp_path / "kept.npy", tmp_path / "out" / "y.npy"
    target.touch(0o600)
    link.parent.mkdir()
    link.symlink_to(target)
    copy(saved(np.float32([1, 2])), "f4")
    assert link.is_symlink() and target.stat().st_mode & 0o777 == 0o600
    assert np.load(target).tolist() == [1, 2]
