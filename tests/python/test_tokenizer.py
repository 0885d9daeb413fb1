"""Token ids against those of `tokenizers`."""

import functools
import itertools
import json
from base64 import b64encode

import numpy as np
import pytest
import text_samples as samples
import tokenizers
import whimbrel as wb
from sentences import SENTENCES
from text_samples import SPECIAL, added, assert_same_ids, save, texts
from whimbrel import text

BERT = {
    "type": "BertNormalizer",
    "clean_text": True,
    "handle_chinese_chars": True,
    "strip_accents": None,
    "lowercase": True,
}
BERT_PARTS = {
    "normalizer": BERT,
    "pre_tokenizer": {"type": "BertPreTokenizer"},
    "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 2], "sep": ["[SEP]", 3]},
}
BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}
METASPACE = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always", "split": True}
ANY_SPACE = {"type": "Metaspace", "replacement": "▁", "whitespace_match": "any_unicode"}
BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(256)]
LLAMA_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)


@functools.cache
def model(kind):
    alphabet = list(samples.byte_spelling(bytes(range(256))))
    if kind == "bytes":
        return samples.bpe(samples.training_words(samples.byte_spelling), alphabet)
    if kind == "suffixed bytes":
        words = samples.training_words(lambda word: samples.byte_spelling(word[1:]))
        return samples.bpe(words, alphabet + [byte + "</w>" for byte in alphabet], "</w>")
    if kind == "characters":
        words = samples.training_words(lambda word: word.replace(" ", "▁"))
        return samples.bpe(words, BYTE_TOKENS, unk_token="<unk>")
    return samples.unigram(BYTE_TOKENS) if kind == "unigram" else samples.word_piece()


def split(pattern, behavior, invert=False):
    return {"type": "Split", "pattern": pattern, "behavior": behavior, "invert": invert}


def in_a_row(*parts):
    return {"type": "Sequence", "pretokenizers": parts}


def check(path, inputs):
    """In the file's version of the format, and in the one that `tokenizers` saves."""
    assert_same_ids(path, inputs)
    saved = path.with_name("saved.json")
    tokenizers.Tokenizer.from_file(path).save(saved)
    assert_same_ids(saved, inputs)


@pytest.mark.parametrize(
    ("kind", "settings", "pre_tokenizer"),
    [
        ("pieces", {}, {"type": "BertPreTokenizer"}),
        ("pieces", {"max_input_chars_per_word": 5}, {"type": "Whitespace"}),
        ("pieces", {"type": "WordLevel"}, {"type": "WhitespaceSplit"}),
        ("pieces", {}, {"type": "Punctuation", "behavior": "Contiguous"}),
        ("pieces", {}, {"type": "Digits", "individual_digits": False}),
        ("pieces", {}, {"type": "CharDelimiterSplit", "delimiter": "e"}),
        ("bytes", {}, BYTE_LEVEL),
        ("bytes", {}, BYTE_LEVEL | {"add_prefix_space": True}),
        ("bytes", {}, in_a_row({"type": "Digits", "individual_digits": True}, BYTE_LEVEL)),
        (
            "bytes",
            {"ignore_merges": True},
            in_a_row(split({"Regex": LLAMA_WORDS}, "Isolated"), BYTE_LEVEL | {"use_regex": False}),
        ),
        ("suffixed bytes", {}, in_a_row({"type": "WhitespaceSplit"}, BYTE_LEVEL)),
        ("characters", {}, METASPACE),
        ("characters", {"fuse_unk": True}, METASPACE | {"prepend_scheme": "never"}),
        (
            "characters",
            {"byte_fallback": True},
            METASPACE | {"prepend_scheme": "first", "split": False},
        ),
        ("unigram", {}, METASPACE),
        ("unigram", {"byte_fallback": True}, in_a_row({"type": "WhitespaceSplit"}, METASPACE)),
    ],
)
def test_models_and_pre_tokenizers(tmp_path, kind, settings, pre_tokenizer):
    tokens = [added(model(kind), token) for token in SPECIAL[:3]]
    path = save(tmp_path, model(kind) | settings, pre_tokenizer=pre_tokenizer, added_tokens=tokens)
    check(path, texts(150))


@pytest.mark.parametrize("invert", [False, True])
@pytest.mark.parametrize(
    "behavior", ["Removed", "Isolated", "MergedWithPrevious", "MergedWithNext", "Contiguous"]
)
def test_what_becomes_of_separators(tmp_path, behavior, invert):
    for pattern in ({"String": " "}, {"Regex": r"[aeo\s]"}):
        path = save(tmp_path, model("pieces"), pre_tokenizer=split(pattern, behavior, invert))
        assert_same_ids(path, texts(40))


@pytest.mark.parametrize(
    "normalizer",
    [
        BERT,
        BERT | {"lowercase": False, "handle_chinese_chars": False},
        BERT | {"strip_accents": False, "clean_text": False},
        *({"type": name} for name in ["NFC", "NFD", "NFKC", "NFKD", "Lowercase", "Nmt"]),
        {"type": "Sequence", "normalizers": [{"type": "NFD"}, {"type": "StripAccents"}]},
        {"type": "Strip", "strip_left": True, "strip_right": True},
        {"type": "Prepend", "prepend": "▁"},
        {"type": "Replace", "pattern": {"String": "."}, "content": "$1"},
        {"type": "Replace", "pattern": {"Regex": r" {2,}|\b\w\b"}, "content": "▁"},
    ],
    ids=lambda normalizer: normalizer["type"],
)
def test_normalizers(tmp_path, normalizer):
    """Bytes have no unknown token that could hide a difference."""
    check(
        save(tmp_path, model("bytes"), normalizer=normalizer, pre_tokenizer=BYTE_LEVEL), texts(60)
    )


def test_gpt2s_words_on_a_crowd_of_edge_cases(tmp_path):
    """Every stretch of the texts is one token, so that any other cut shows."""
    parts = [*" \n\t\u00a0\u3000'aé語1²!\u0301😀", "  ", "'s", "'ll", "'re", "'T", "abcdefgh"]
    random = np.random.default_rng(0)
    inputs = ["".join(random.choice(parts, random.integers(1, 7))) for _ in range(600)]
    stretches = {line[a:b] for line in inputs for b in range(len(line) + 1) for a in range(b)}
    tokens = {*map(samples.byte_spelling, stretches), *samples.byte_spelling(bytes(range(256)))}
    vocabulary = {token: i for i, token in enumerate(sorted(tokens))}
    whole = {"type": "BPE", "vocab": vocabulary, "merges": [], "ignore_merges": True}
    assert_same_ids(save(tmp_path, whole, pre_tokenizer=BYTE_LEVEL), inputs)


@pytest.mark.parametrize(
    ("pattern", "line"),
    [
        (r"\p{N}{1,3}+", "1234567"),
        (r"\p{Han}+", "漢。字、a"),
        (r"[\p{Katakana}\p{Lu}]+", "カーAa"),
        (r"\p{^Han}+|\P{L}", "漢。字"),
        (r"ba{,2}", "baaab{,2}"),
        (r"[\u4e00-\u9fff]\u0061", "a一ab"),
        (r"\x{61}+", "aab"),
        (r"[]a]+\w", "x]ay"),
    ],
)
def test_patterns_that_pcre2_would_read_otherwise(tmp_path, pattern, line):
    stretches = sorted({line[a:b] for b in range(len(line) + 1) for a in range(b)})
    vocabulary = {token: i for i, token in enumerate(["?", *stretches])}
    whole = {"type": "WordLevel", "vocab": vocabulary, "unk_token": "?"}
    cut = split({"Regex": pattern}, "Isolated")
    assert_same_ids(save(tmp_path, whole, pre_tokenizer=cut), [line])


def test_tokens_may_span_marked_spaces(tmp_path):
    spanning = model("unigram") | {"vocab": [*model("unigram")["vocab"], ["▁of▁them", 0.0]]}
    marks = ANY_SPACE | {"prepend": "always"}
    assert_same_ids(save(tmp_path, spanning, version="2.0", piece_normalizer=marks), texts(40))


def test_added_tokens(tmp_path):
    flags = ["single_word", "lstrip", "rstrip", "normalized"]
    for values in itertools.product([False, True], repeat=4):
        tokens = [
            added(model("bytes"), "[CLS]"),
            added(model("bytes"), "[MASK]", **dict(zip(flags, values, strict=True))),
            added(model("bytes"), "[MASK]er", special=False),
        ]
        parts = {"normalizer": {"type": "Lowercase"}, "pre_tokenizer": BYTE_LEVEL}
        path = save(tmp_path, model("bytes"), added_tokens=tokens, **parts)
        assert_same_ids(path, texts(40, ["[MASK]er", " [MASK] "]))


def template(*parts):
    return [
        {"Sequence" if name in "AB" else "SpecialToken": {"id": name, "type_id": kind}}
        for name, kind in parts
    ]


TEMPLATE = {
    "type": "TemplateProcessing",
    "single": template(("A", 0), ("end", 2)),
    "pair": template(("A", 1), ("end", 0), ("B", 0), ("end", 2)),
    "special_tokens": {"end": {"id": "end", "ids": [3, 4], "tokens": ["[SEP]", "[MASK]"]}},
}
ROBERTA = {"type": "RobertaProcessing", "cls": ["<s>", 6], "sep": ["</s>", 7]}
PAIRS = list(itertools.product(SENTENCES[:3] + ["", "a", "a b c d"], repeat=2))


@pytest.mark.parametrize(
    "processor",
    [
        None,
        BERT_PARTS["post_processor"],
        ROBERTA | {"trim_offsets": True, "add_prefix_space": False},
        TEMPLATE,
        {"type": "Sequence", "processors": [BYTE_LEVEL, TEMPLATE]},
    ],
)
def test_special_tokens_around_texts_and_pairs(tmp_path, processor):
    path = save(tmp_path, model("pieces"), **BERT_PARTS | {"post_processor": processor})
    for inputs in (SENTENCES, PAIRS):
        check(path, inputs)
        assert_same_ids(path, inputs, special_tokens=False)


@pytest.mark.parametrize("direction", ["Right", "Left"])
@pytest.mark.parametrize("padding", [{"Fixed": 14}, "BatchLongest"])
@pytest.mark.parametrize("length", [9, 10, 60])
def test_the_files_truncation_and_padding(tmp_path, direction, padding, length):
    limits = {
        "truncation": {"max_length": length, "strategy": "LongestFirst", "stride": 0},
        "padding": {"strategy": padding, "pad_to_multiple_of": 4, "pad_token": "[PAD]"},
    }
    limits["padding"] |= {"pad_id": 5, "pad_type_id": 1}
    limits = {key: value | {"direction": direction} for key, value in limits.items()}
    path = save(tmp_path, model("pieces"), **BERT_PARTS, **limits)
    assert_same_ids(path, SENTENCES)
    assert_same_ids(path, PAIRS)


def test_truncating_only_the_second_text(tmp_path):
    truncation = {"max_length": 12, "strategy": "OnlySecond", "stride": 0}
    path = save(tmp_path, model("pieces"), **BERT_PARTS, truncation=truncation)
    assert_same_ids(path, [("a b", SENTENCES[0]), ("a", "b")])
    with pytest.raises(wb.Error, match="may not be truncated"):
        wb.Executor(text.Tokenizer(str(path), pairs=True)).row(SENTENCES[0], "a")


def test_fields_come_before_the_file(tmp_path):
    truncation = {"max_length": 8, "strategy": "LongestFirst", "stride": 0}
    padding = {"strategy": {"Fixed": 8}, "pad_id": 0}
    path = save(tmp_path, model("pieces"), **BERT_PARTS, truncation=truncation, padding=padding)

    def ids(sentence, **fields):
        return wb.Executor(text.Tokenizer(str(path), **fields)).row(sentence)["input_ids"].tolist()

    whole = ids(SENTENCES[0], max_length=-1)
    assert len(whole) > 20
    assert ids(SENTENCES[0], max_length=5) == [*whole[:4], 3]
    assert ids("", pad_to=-1) == [2, 3]
    assert ids("", pad_to=4) == [2, 3, 0, 0]
    with pytest.raises(wb.Error, match="leaves no room beside 2 special tokens"):
        ids("", max_length=2)


VOCABULARY = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "viet", "##s", "é", "!"]


@pytest.mark.parametrize(
    "saved",
    [
        "\n".join(VOCABULARY),
        "\n".join(VOCABULARY) + "\n\n",
        "\ufeff" + "\r\n".join(VOCABULARY) + "\r\n",
        "\r".join(VOCABULARY),
        " \t\n".join(VOCABULARY),
    ],
)
def test_an_uncased_vocabulary_keeps_the_letter_under_two_accents(tmp_path, saved):
    (tmp_path / "vocab.txt").write_bytes(saved.encode())
    tokenize = wb.Executor(text.Tokenizer(str(tmp_path / "vocab.txt"), pad_to=9))
    row = tokenize.row("VIỆTs [SEP]! x")
    assert row["input_ids"].tolist() == [2, 4, 5, 3, 7, 1, 3, 0, 0]
    assert row["attention_mask"].tolist() == [1] * 7 + [0] * 2


def test_a_vocabulary_with_capitals_is_cased(tmp_path):
    (tmp_path / "vocab.txt").write_text("\n".join([*VOCABULARY, "Viet"]), encoding="utf-8")
    row = wb.Executor(text.Tokenizer(str(tmp_path / "vocab.txt"))).row("Viet viet é")
    assert row["input_ids"].tolist() == [2, 8, 4, 6, 3]


@pytest.mark.parametrize(
    ("name", "contents", "message"),
    [
        ("vocab.txt", b"", "empty"),
        ("vocab.txt", b"[UNK]\n\n[CLS]\n[SEP]", "line 2 is empty"),
        ("vocab.txt", b"[UNK]\n[SEP]", r"with a line \"\[CLS\]"),
        ("vocab.txt", "[UNK]\nété".encode("latin-1"), "0xe9 on line 2"),
        ("vocab.txt", "[UNK]".encode("utf-16"), "UTF-8"),
        ("vocab.json", b'{"model": 7, "a": 1}', 'has no "model"'),
        ("tokenizer.json", b'{"model": {"type": "BPE", ', "expected JSON"),
        ("tokenizer.json", b'{"model": {"type": "BPE", "vocab": {"a": -1}}}', 'in "vocab"'),
        (
            "tokenizer.json",
            b'{"model": {"vocab": {"a": 0, "ab": 1}, "merges": ["a b"]}}',
            'needs "b"',
        ),
        ("tokenizer.json", b'{"model": {"vocab": [["a", 0]], "unk_id": 1}}', "unk_id 1"),
    ],
)
def test_a_wrong_file_is_refused_by_name(tmp_path, name, contents, message):
    (tmp_path / name).write_bytes(contents)
    with pytest.raises(wb.Error, match=f"{name}: .*{message}"):
        text.Tokenizer(str(tmp_path / name))


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"version": "3.0"}, '"3.0"'),
        ({"normalizer": {"type": "Stemmer"}}, 'normalizer "Stemmer"'),
        ({"pre_tokenizer": in_a_row({"type": "UnicodeScripts"})}, 'pre-tokenizer "UnicodeScripts"'),
        ({"pre_tokenizer": split({"Regex": "[a-z&&[^e]]"}, "Removed")}, '"&&" in the pattern'),
        ({"pre_tokenizer": split({"Regex": "a{2,3}+"}, "Removed")}, '2,3}." in the pattern'),
        ({"piece_normalizer": ANY_SPACE | {"prepend": "never"}}, "any_unicode"),
        ({"post_processor": {"type": "Shuffle"}}, 'post-processor "Shuffle"'),
        ({"model": {"type": "Morfessor"}}, 'model "Morfessor"'),
        ({"model": {"type": "BPE", "dropout": 0.1}}, "dropout"),
    ],
)
def test_an_unsupported_component_is_refused_by_name(tmp_path, parts, message):
    with pytest.raises(wb.Error, match=f"tokenizer.json: .*{message}") as raised:
        text.Tokenizer(str(save(tmp_path, **{"model": model("pieces")} | parts)))
    assert raised.value.code == "unsupported"


def test_text_must_be_utf8(tmp_path):
    tokenize = wb.Executor(text.Tokenizer(str(save(tmp_path, model("pieces")))))
    for wrong in (b"caf\xe9", b"abc\xe2\x82", b"abc\xed\xa0\x80", b"abc\xc0\xaf"):
        with pytest.raises(wb.Error, match="expected UTF-8 text.* at offset 3"):
            tokenize.row(np.array(wrong, dtype=object))
    with pytest.raises(wb.Error, match="lone surrogate"):
        tokenize.row("caf\udce9")


@pytest.mark.parametrize("mark", ["", "__"])
def test_the_mark_of_a_space_is_one_character(tmp_path, mark):
    metaspace = METASPACE | {"replacement": mark, "split": False}
    with pytest.raises(wb.Error, match="one character"):
        text.Tokenizer(str(save(tmp_path, model("unigram"), pre_tokenizer=metaspace)))


@pytest.mark.parametrize(
    "parts",
    [
        {"normalizer": {"type": "Prepend", "prepend": "a" * 257}},
        {"post_processor": TEMPLATE | {"single": template(("A", 0)) * 257}},
        {"post_processor": TEMPLATE | {"special_tokens": {"end": {"ids": [3] * 257}}}},
    ],
)
def test_what_is_repeated_must_be_short(tmp_path, parts):
    with pytest.raises(wb.Error, match="may have 256") as raised:
        text.Tokenizer(str(save(tmp_path, model("pieces"), **parts)))
    assert raised.value.code == "limit"


def test_normalizers_cannot_fill_the_memory(tmp_path):
    def tokenizer(step, count):
        steps = {"type": "Sequence", "normalizers": [step] * count}
        return text.Tokenizer(str(save(tmp_path, model("pieces"), normalizer=steps)))

    with pytest.raises(wb.Error, match='"normalizer" may have 256 steps'):
        tokenizer({"type": "Nmt"}, 257)
    # A trie whose one rule is for "a".
    units = np.zeros(128, "<u4")
    units[ord("a")] = 1 << 10 | 1 << 8 | ord("a")
    rules = np.uint32(units.nbytes).tobytes() + units.tobytes() + b"aaaa\0"
    wb.set_limit("memory_bytes", 1 << 26)
    for chain in [
        tokenizer({"type": "Replace", "pattern": {"String": "a"}, "content": "aaaa"}, 12),
        tokenizer({"type": "Precompiled", "precompiled_charsmap": b64encode(rules).decode()}, 12),
        [text.Replace("a", "aaaa")] * 12,
    ]:
        with pytest.raises(wb.Error, match="past the limit memory_bytes"):
            wb.Executor(chain).row("a")


def test_a_changed_definition_is_read_again(tmp_path):
    first = text.Tokenizer(str(save(tmp_path, model("pieces"))))
    other = {"model": {"type": "WordLevel", "vocab": {"a": 77}, "unk_token": "a"}}
    before = wb.Executor(first).row("a")["input_ids"]
    assert wb.Executor(first(definition=json.dumps(other))).row("a")["input_ids"] == [77]
    assert wb.Executor(first).row("a")["input_ids"] == before != [77]


def test_a_saved_model_holds_its_tokenizer(tmp_path):
    path = save(tmp_path, model("pieces"), **BERT_PARTS)
    tokenizer = text.Tokenizer(str(path))
    assert len(repr(tokenizer)) < 2000
    expected = wb.Executor(tokenizer).row(SENTENCES[2])["input_ids"]
    graph = wb.Graph()
    graph.add_output("y", graph.add(wb.ops.Neg(), graph.add_input("x", wb.Type("i64", [1, "n"]))))
    graph.prepend("x", [tokenizer])
    wb.compile(graph).save(tmp_path / "model.whim")
    path.unlink()
    assert (wb.load(tmp_path / "model.whim").run({"x": SENTENCES[2]})["y"] == -expected).all()


@pytest.mark.parametrize("kind", ["bytes", "unigram"])
def test_a_long_word(tmp_path, kind):
    pre_tokenizer = BYTE_LEVEL if kind == "bytes" else METASPACE
    path = save(tmp_path, model(kind), pre_tokenizer=pre_tokenizer)
    assert_same_ids(path, ["there" * 20_000, " " * 50_000 + "a"])


@pytest.mark.full
def test_published_tokenizers(models, tmp_path):
    paths = sorted((models / "signals").glob("*/tokenizer.json"))
    assert len(paths) >= 8
    for path in paths:
        inputs = texts(2000, ["<extra_id_10>", "<|en|>", "<|im_start|>"])
        assert_same_ids(path, inputs)
        assert_same_ids(path, list(itertools.pairwise(inputs[:200])))
        tokenizers.Tokenizer.from_file(path).save(tmp_path / "saved.json")
        assert_same_ids(tmp_path / "saved.json", inputs[:500])


@pytest.mark.full
def test_published_vocabularies(models):
    paths = sorted((models / "signals").glob("bert-*/vocab.txt"))
    assert len(paths) >= 2
    for path in paths:
        ours = wb.Executor(text.Tokenizer(str(path)))
        theirs = tokenizers.Tokenizer.from_file(path.with_name("tokenizer.json")).compile()
        for given in texts(500):
            assert ours.row(given)["input_ids"].tolist() == theirs.encode(given).ids, ascii(given)
