"""Models on Hugging Face. huggingface_hub does the downloading, caching and signing in."""

import glob
import json
import re
from pathlib import Path, PurePosixPath
from typing import Any

from whimbrel import _core, text
from whimbrel._errors import error

try:
    import huggingface_hub
except ModuleNotFoundError as missing:
    raise error(
        "unsupported", "hf:// needs huggingface_hub: pip install huggingface_hub"
    ) from missing

_ADDRESS = re.compile(r"hf://(?P<name>[^/@]+/[^/@]+)(@(?P<revision>[^/]+))?(/(?P<file>.+))?/?")
_USUAL_FILES = ("onnx/model.onnx", "model.onnx", "model.tflite")
_SENTENCE_SETTINGS = "sentence_bert_config.json"
# transformers writes a huge number where a tokeniser has no limit.
_NO_LIMIT = 1 << 31


class Repository:
    """One revision of a repository, and the model in it that an address means."""

    def __init__(self, address: str) -> None:
        parts = _ADDRESS.fullmatch(address)
        if not parts or ".." in PurePosixPath(parts["file"] or "").parts:
            raise error(
                "invalid", f"expected hf://OWNER/NAME[@REVISION][/FILE], but found {address}"
            )
        self._address = address
        self._name, self._revision, self._file = parts.group("name", "revision", "file")

    def fetch_model(self) -> Path:
        """The model's file, with its external weights beside it."""
        for file in [self._file] if self._file else _USUAL_FILES:
            if path := self._fetch(file, "_data*", ".data"):
                self._file = file
                return path
        models = self._list_models()
        if not self._file and len(models) == 1:
            self._file = models[0]
            return self.fetch_model()
        if not models:
            raise error("unsupported", f"{self._address} has no ONNX or TFLite file")
        cause = (
            f"there is no file {self._file}" if self._file else "name a file after the repository"
        )
        raise error("invalid", f"{self._address}: {cause}; it has {', '.join(models)}")

    def transforms(self) -> list[_core.Op] | None:
        """From a file's bytes, or from a list of sentences, to the model's inputs."""
        preprocessor = self._fetch_beside_model("preprocessor_config.json")
        tokenizer = self._fetch_beside_model("tokenizer.json") or self._fetch_beside_model(
            "vocab.txt"
        )
        if preprocessor and tokenizer:  # as CLIP and Whisper have, for their two halves
            first = _core.read(self.fetch_model()).inputs[0]
            if first.type.dtype.kind == "i":
                preprocessor = None
        if preprocessor:
            return _core.Compose(preprocessor)
        if not tokenizer:
            return None
        return [
            text.Tokenizer(tokenizer, max_length=self._most_tokens(), pad_to=-1),
            text.PadBatch(id=self._settings("config.json").get("pad_token_id") or 0),
        ]

    def _most_tokens(self) -> int:
        """Where sentence-transformers, or else transformers, truncates. -1 is nowhere."""
        sentences = self._settings(_SENTENCE_SETTINGS)
        origin = self._settings("config.json").get("_name_or_path", "").rstrip("/")
        if not sentences and re.fullmatch(r"sentence-transformers/[\w.-]+", origin):
            sentences = Repository(f"hf://{origin}")._settings(
                _SENTENCE_SETTINGS
            )  # exports drop it
        most = sentences.get("max_seq_length") or self._settings("tokenizer_config.json").get(
            "model_max_length"
        )
        return int(most) if most and most < _NO_LIMIT else -1

    def _settings(self, name: str) -> dict[str, Any]:
        path = self._fetch_beside_model(name)
        return dict(json.loads(path.read_bytes())) if path else {}

    def _fetch_beside_model(self, name: str) -> Path | None:
        own = PurePosixPath(self._file or name).with_name(name)
        return self._fetch(str(own)) or self._fetch(name)

    def _fetch(self, file: str, *companions: str) -> Path | None:
        """None if there is no such file. `companions` are patterns for the endings of others."""
        patterns = [glob.escape(file) + ending for ending in ("", *companions)]
        try:
            folder = Path(
                huggingface_hub.snapshot_download(
                    self._name, revision=self._revision, allow_patterns=patterns
                )
            )
        except (OSError, ValueError) as cause:
            raise error("io", f"{self._address}: {cause}") from cause
        self._revision = folder.name  # the commit, so that all files are of the same one
        return folder / file if (folder / file).is_file() else None

    def _list_models(self) -> list[str]:
        try:
            files = huggingface_hub.list_repo_files(self._name, revision=self._revision)
        except OSError as cause:
            raise error("io", f"{self._address}: {cause}") from cause
        return [file for file in files if file.endswith((".onnx", ".tflite", ".whim"))]
