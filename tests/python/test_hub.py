"""hf:// addresses. The quick tests read a cache of their own making, offline."""

import json
import subprocess

import huggingface_hub.constants
import numpy as np
import pytest
import whimbrel as wb
from small_models import BENCH_PYTHON, DEMO, ROOT, WITH_PACKAGE, WORD_VECTORS, WORDS, encoder

SENTENCES = ["sea gull sea", "gull"]


@pytest.fixture
def publish(tmp_path, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "a cache"))

    def write(name, files, revision="main", commit="a" * 40):
        folder = tmp_path / "a cache" / f"models--{name.replace('/', '--')}"
        files = {f"snapshots/{commit}/{path}": contents for path, contents in files.items()}
        for path, contents in (files | {f"refs/{revision}": commit.encode()}).items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            is_bytes = isinstance(contents, bytes)
            (folder / path).write_bytes(contents if is_bytes else json.dumps(contents).encode())

    return write


ENCODER = {"onnx/model.onnx": encoder(), "vocab.txt": "\n".join(WORDS).encode()}


def embed(address, sentences=SENTENCES):
    (vectors,) = wb.load(address, post="mean_pool").run({"input_ids": sentences}).values()
    return vectors


def mean_of(*sentences):
    ids = [[WORDS.index(word) for word in f"[CLS] {text} [SEP]".split()] for text in sentences]
    return [WORD_VECTORS[row].mean(0) for row in ids]


def test_sentences_go_in_alone_or_as_a_batch(publish):
    publish("birds/encoder", ENCODER)
    np.testing.assert_allclose(embed("hf://birds/encoder"), mean_of(*SENTENCES), 1e-6)
    np.testing.assert_allclose(embed("hf://birds/encoder", "gull"), mean_of("gull"), 1e-6)
    assert len(wb.load("hf://birds/encoder", pre=[]).inputs) == 2
    assert len(wb.read("hf://birds/encoder").inputs) == 2


def test_an_export_truncates_as_its_origin_does(publish):
    publish("sentence-transformers/encoder", {"sentence_bert_config.json": {"max_seq_length": 3}})
    files = ENCODER | {"tokenizer_config.json": {"model_max_length": 4}}
    publish("birds/plain", files)
    publish(
        "birds/export", files | {"config.json": {"_name_or_path": "sentence-transformers/encoder"}}
    )
    np.testing.assert_allclose(embed("hf://birds/plain"), mean_of("sea gull", "gull"), 1e-6)
    np.testing.assert_allclose(embed("hf://birds/export"), mean_of("sea", "gull"), 1e-6)


def test_a_revision_a_file_and_a_preprocessor(publish):
    settings = {"image_processor_type": "ViTImageProcessor", "size": 64, "do_normalize": False}
    files = {
        "small/net.onnx": (DEMO / "shapes.onnx").read_bytes(),
        "preprocessor_config.json": settings,
    }
    publish("birds/shapes", files, revision="v2")
    model = wb.load("hf://birds/shapes@v2/small/net.onnx")
    best = model.run({"image": DEMO / "star.jpg"})["logits"].argmax()
    assert (DEMO / "labels.txt").read_text().split("\n")[best] == "star"


@pytest.mark.parametrize(
    ("address", "code"),
    [("hf://encoder", "invalid"), ("hf://a/b/../../c.onnx", "invalid"), ("hf://birds/none", "io")],
)
def test_a_bad_address_is_named(publish, address, code):
    with pytest.raises(wb.Error, match=address) as caught:
        wb.load(address)
    assert caught.value.code == code


@pytest.mark.full
def test_embeddings_equal_those_of_sentence_transformers():
    script = """
import numpy as np, whimbrel as wb
from sentence_transformers import SentenceTransformer
from sentences import SENTENCES
texts = [*SENTENCES, SENTENCES[0] * 6, SENTENCES[1] * 40]
model = wb.load("hf://Xenova/all-MiniLM-L6-v2", post="mean_pool | l2_normalize")
(ours,) = model.run({"input_ids": texts}).values()
theirs = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2").encode(texts)
np.testing.assert_allclose(ours, theirs, atol=1e-5)
"""
    subprocess.run(
        [BENCH_PYTHON, "-c", script], check=True, env=WITH_PACKAGE, cwd=ROOT / "tests/python"
    )
