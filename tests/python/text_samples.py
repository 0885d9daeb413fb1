"""Mixed texts, and small tokenizer.json files that are trained on the sentences."""

import collections
import itertools
import json
import math
import random

import tokenizers
import whimbrel as wb
from sentences import SENTENCES
from whimbrel import text

SPECIAL = ["[CLS]", "[SEP]", "[MASK]", "[mask]", "<s>", "</s>", "<mask>", "<|endoftext|>", "<unk>"]


def texts(count, extra=()):
    """The sentences, then seeded mixtures of their parts and of special tokens."""
    chance = random.Random(1)
    fillers = [" ", " ", "  ", "\n", *SPECIAL, *extra]

    def part():
        sentence = chance.choice(SENTENCES)
        start = chance.randrange(len(sentence) + 1)
        return sentence[start : start + chance.choice([1, 2, 5, 20])]

    mixtures = [
        "".join(part() if chance.random() < 0.7 else chance.choice(fillers) for _ in range(8))
        for _ in range(count)
    ]
    return SENTENCES + mixtures


def assert_same_ids(path, inputs, **fields):
    """Inputs are texts, or pairs of them."""
    pairs = isinstance(inputs[0], tuple)
    ours = wb.Executor(text.Tokenizer(str(path), pairs=pairs, **fields))
    theirs = tokenizers.Tokenizer.from_file(path).compile()
    for given in inputs:
        expected = theirs.encode(given, add_special_tokens=fields.get("special_tokens", True))
        row = ours.row(*given) if pairs else ours.row(given)
        assert row["input_ids"].tolist() == expected.ids, ascii(given)
        assert row["attention_mask"].tolist() == expected.attention_mask, ascii(given)
        assert row["token_type_ids"].tolist() == expected.type_ids, ascii(given)


def training_words(spell=str):
    """Some scripts are left out, so that there are unknown characters."""
    sample = " ".join(SENTENCES[:10] + SENTENCES[16:18])
    return [spell(" " + word) for word in (sample + sample.lower()).split(" ") if word]


def byte_spelling(word):
    printable = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
    others = [byte for byte in range(256) if byte not in printable]
    data = word.encode() if isinstance(word, str) else word
    return "".join(chr(b if b in printable else 256 + others.index(b)) for b in data)


def numbered(tokens):
    return {token: i for i, token in enumerate(dict.fromkeys(tokens))}


def substrings(words):
    return collections.Counter(
        word[start : start + size]
        for word in words
        for size in range(1, 6)
        for start in range(len(word) - size + 1)
    )


def word_piece():
    counts = substrings(training_words(str.strip))
    common = [piece for piece, count in counts.items() if count > 2 or len(piece) == 1]
    pieces = [form for piece in common for form in (piece, "##" + piece)]
    return {
        "type": "WordPiece",
        "vocab": numbered(["[PAD]", "[UNK]", *SPECIAL, *pieces]),
        "unk_token": "[UNK]",
        "continuing_subword_prefix": "##",
        "max_input_chars_per_word": 100,
    }


def bpe(words, alphabet=(), suffix="", **settings):
    words = [[*word[:-1], word[-1] + suffix] for word in words if word]
    tokens = [*SPECIAL, *alphabet, *itertools.chain(*words)]
    merges = []
    for _ in range(150):
        pairs = collections.Counter(pair for word in words for pair in itertools.pairwise(word))
        best = pairs.most_common(1)[0][0]
        merges.append(list(best))
        tokens.append("".join(best))
        for word in words:
            for i in range(len(word) - 1):
                if tuple(word[i : i + 2]) == best:
                    word[i : i + 2] = [tokens[-1]]
    model = {"type": "BPE", "vocab": numbered(tokens), "merges": merges}
    return model | {"end_of_word_suffix": suffix} | settings


def unigram(alphabet=(), **settings):
    counts = substrings(training_words(lambda word: word.replace(" ", "▁")))
    chance = random.Random(2)
    scored = [[piece, math.log(count / 1e4) - chance.random()] for piece, count in counts.items()]
    vocabulary = [[token, 0.0] for token in [*SPECIAL, *alphabet]] + scored
    return {"type": "Unigram", "vocab": vocabulary, "unk_id": SPECIAL.index("<unk>"), **settings}


def added(model, content, **flags):
    known = model["vocab"]
    known = known if isinstance(known, dict) else numbered(token for token, _ in known)
    plain = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    return {"id": known.get(content, len(known)), "content": content, "special": True} | (
        plain | flags
    )


def save(folder, model, **components):
    definition = {"version": "1.0", "added_tokens": [], "model": model} | components
    path = folder / "tokenizer.json"
    path.write_text(json.dumps(definition))
    return path
