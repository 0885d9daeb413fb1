"""The small transforms of text, against Python's own."""

import re
import unicodedata

import numpy as np
import pytest
import whimbrel as wb
from text_samples import texts
from whimbrel import text

TEXTS = texts(100)


def assert_like(transforms, function):
    executor = wb.Executor(transforms)
    for given in TEXTS:
        assert executor(given).tolist() == function(given), ascii(given)


@pytest.mark.parametrize("form", ["NFC", "NFD", "NFKC", "NFKD"])
def test_normalize(form):
    assert_like(text.Normalize(form.lower()), lambda given: unicodedata.normalize(form, given))


def test_strip_accents():
    strip = wb.Executor(text.Normalize(strip_accents=True))
    assert strip("Việt ﬁancé 한글").item() == "Viet fiance 한글"


def test_fold_case():
    assert_like(text.FoldCase(), str.casefold)


def test_replace():
    assert_like(text.Replace(r"\d+", "$0"), lambda given: re.sub(r"\d+", "$0", given))
    assert wb.Executor(text.Replace("x*", "-"))("éxa").item() == "-é-a-"


def test_splitting():
    assert_like(text.SplitWhitespace(), str.split)
    assert_like(text.SplitCharacters(), list)
    for keep, pattern in (("gaps", "[ae]+"), ("both", "([ae]+)")):
        assert_like(
            text.SplitRegex("[ae]+", keep),
            lambda given, pattern=pattern: [part for part in re.split(pattern, given) if part],
        )
    assert_like(text.SplitRegex(r"\d+", "matches"), lambda given: re.findall(r"\d+", given))
    assert_like(
        [text.SplitWhitespace(), text.FoldCase(), text.SplitCharacters()],
        lambda given: list("".join(given.split()).casefold()),
    )


def test_backtracking_cannot_fill_the_memory():
    split = wb.Executor(text.SplitRegex("(?:(a)|b)*", "matches"))
    wb.set_limit("memory_bytes", 1 << 26)
    assert split("a" * 20_000).tolist() == ["a" * 20_000]
    with pytest.raises(wb.Error, match="heap limit"):
        split("a" * 1_000_000)


def test_a_wrong_pattern_is_refused_on_construction():
    with pytest.raises(wb.Error, match=r'"a\(b" is wrong at offset 3'):
        wb.Executor(text.SplitRegex("a(b"))


def test_decode():
    assert wb.Executor(text.Decode())("\ufeffété\n".encode()).item() == "été\n"
    with pytest.raises(wb.Error, match="expected UTF-8 text.*0xe9 on line 2"):
        wb.Executor(text.Decode())("a\nété".encode("latin-1"))


@pytest.fixture
def vocabulary(tmp_path):
    path = tmp_path / "words.txt"
    path.write_bytes("\ufeff<pad>\r\n<unk>\r\n \r\na\r\nbé".encode())
    return str(path)


def test_lookup(vocabulary):
    lookup = wb.Executor([text.SplitCharacters(), text.Lookup(vocabulary, unknown="<unk>")])
    assert lookup("a b").tolist() == [3, 2, 1]
    strict = wb.Executor([text.SplitWhitespace(), text.Lookup(vocabulary)])
    assert strict("bé a <pad>").tolist() == [4, 3, 0]
    with pytest.raises(wb.Error, match='"b" is not in the vocabulary'):
        strict("a b")
    with pytest.raises(wb.Error, match=r'lacks "\[UNK\]"'):
        wb.Executor(text.Lookup(vocabulary, unknown="[UNK]"))


def lists(row):
    return [row[name].tolist() for name in ("input_ids", "attention_mask", "token_type_ids")]


def test_truncate_and_pad():
    ids = np.array([5, 6, 7])
    assert lists(wb.Executor(text.Truncate(2)).row(ids)) == [[5, 6], [1, 1], [0, 0]]
    assert lists(wb.Executor(text.Truncate(2, "left")).row(ids))[0] == [6, 7]
    assert lists(wb.Executor([text.Pad(4, 9), text.Pad(5, 8, "left")]).row(ids)) == [
        [8, 5, 6, 7, 9],
        [0, 1, 1, 1, 0],
        [0] * 5,
    ]
    with pytest.raises(wb.Error, match="3 ids do not fit in 2"):
        wb.Executor(text.Pad(2)).row(ids)


def test_a_batch_is_padded_to_its_longest(vocabulary):
    chain = [text.SplitWhitespace(), text.Lookup(vocabulary), text.PadBatch(multiple=2)]
    ids, mask, _ = lists(wb.Executor(chain).row(["a bé a", "", "bé"]))
    assert ids == [[3, 4, 3, 0], [0, 0, 0, 0], [4, 0, 0, 0]]
    assert mask == [[1, 1, 1, 0], [0, 0, 0, 0], [1, 0, 0, 0]]
