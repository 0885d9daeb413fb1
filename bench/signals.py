"""Times audio features and tokenizers beside their peers, on one thread.

The peers run in two processes of their own: librosa and the current `tokenizers` in this Python,
and torchaudio and the `tokenizers` that transformers asks for in the benchmark's.
"""

import argparse
import os
import pickle
import runpy
import subprocess
import sys
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

# Before NumPy starts its threads.
os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "RAYON_NUM_THREADS": "1"}

import numpy as np

ROOT = Path(__file__).parents[1]
ROUNDS = 5
# Seconds of audio, bands, points of the transform, and hop.
LOG_MELS = [(30, 80, 400, 160), (30, 128, 2048, 512), (1, 40, 512, 160)]
TOKENIZERS = {"WordPiece": "bert-base-uncased", "BPE": "gpt2", "Unigram": "t5-small"}

Calls = dict[tuple[str, str], Callable[[], Any]]  # by case and library


def texts() -> dict[str, str]:
    sentences = runpy.run_path(str(ROOT / "tests" / "python" / "sentences.py"))["SENTENCES"]
    prose = (ROOT / "LICENSE").read_text() + (ROOT / "docs" / "architecture.md").read_text()
    return {
        "English, 16 kB": " ".join(prose.split())[:16_000],
        "13 languages": " ".join(sentences[:15]),
        "one sentence": sentences[0],
    }


def log_mel_calls(library: str, make: Callable[[Any, int, int, int], Any]) -> Calls:
    calls = {}
    for seconds, bands, size, hop in LOG_MELS:
        clip = np.random.default_rng(0).standard_normal(seconds * 16000, dtype=np.float32)
        case = f"log-mel, {seconds} s, {bands} bands, FFT {size}, hop {hop}"
        calls[case, library] = make(clip, bands, size, hop)
    return calls


def token_calls(library: str, folder: Path, load: Callable[[str], Any]) -> Calls:
    calls: Calls = {}
    for kind, name in TOKENIZERS.items():
        encode = load(str(folder / name / "tokenizer.json"))
        for label, text in texts().items():
            calls[f"{kind} ({name}), {label}", library] = partial(encode, text)
    return calls


def whimbrel_calls(folder: Path) -> Calls:
    import whimbrel as wb

    def log_mel(clip: Any, bands: int, size: int, hop: int) -> Any:
        chain = f"mel {bands} fft_size={size} hop={hop} | decibels"
        return partial(wb.Executor(chain, threads=1), clip)

    def load(path: str) -> Any:
        row = wb.Executor(wb.text.Tokenizer(path), threads=1).row
        return lambda text: row(text)["input_ids"]

    return log_mel_calls("Whimbrel", log_mel) | token_calls("Whimbrel", folder, load)


def librosa_log_mel(clip: Any, bands: int, size: int, hop: int) -> Any:
    import librosa

    filters = librosa.filters.mel(sr=16000, n_fft=size, n_mels=bands)  # built once, as ours are
    return lambda: librosa.power_to_db(
        filters @ abs(librosa.stft(clip, n_fft=size, hop_length=hop)) ** 2
    )


def torchaudio_log_mel(clip: Any, bands: int, size: int, hop: int) -> Any:
    import torch
    from torchaudio import transforms

    like_librosa = {"pad_mode": "constant", "norm": "slaney", "mel_scale": "slaney"}
    mel = transforms.MelSpectrogram(16000, size, hop_length=hop, n_mels=bands, **like_librosa)
    decibels, samples = transforms.AmplitudeToDB(top_db=80), torch.from_numpy(clip)
    return lambda: decibels(mel(samples))


def peer_calls(audio_library: str, folder: Path) -> Calls:
    import tokenizers

    def load(path: str) -> Any:
        tokenizer: Any = tokenizers.Tokenizer.from_file(path)
        if not hasattr(tokenizer, "compile"):
            return lambda text: tokenizer.encode_batch_fast([text])[0].ids
        encode = tokenizer.compile().encode
        return lambda text: encode(text).ids

    log_mel = librosa_log_mel if audio_library == "librosa" else torchaudio_log_mel
    name = f"tokenizers {tokenizers.__version__}"
    return log_mel_calls(audio_library, log_mel) | token_calls(name, folder, load)


def measure(calls: Calls) -> dict[tuple[str, str], tuple[float, Any]]:
    """The best time of each call, and its result."""
    measured = {}
    for key, call in calls.items():
        result = np.asarray(call())
        number = 1 + int(0.002 / timeit.timeit(call, number=1))
        measured[key] = (min(timeit.repeat(call, number=number, repeat=5)) / number, result)
    return measured


def serve(calls: Calls) -> None:
    while sys.stdin.readline():
        pickle.dump(measure(calls), sys.stdout.buffer)
        sys.stdout.buffer.flush()


def ask(worker: Any) -> Any:
    worker.stdin.write(b"\n")
    worker.stdin.flush()
    return pickle.load(worker.stdout)


def report(rounds: list[dict[tuple[str, str], tuple[float, Any]]]) -> None:
    micros = {key: 1e6 * np.median([each[key][0] for each in rounds]) for key in rounds[0]}
    print("| Case | Whimbrel, us | Peers, us | Speed against the fastest |\n|---|---|---|---|")
    for case in dict.fromkeys(case for case, _ in micros):
        peers = {name: time for (other, name), time in micros.items() if other == case}
        ours, result = peers.pop("Whimbrel"), rounds[0][case, "Whimbrel"][1]
        tolerance = 1e-4 * np.linalg.norm(result) if result.dtype == np.float32 else 0
        for name in peers:
            assert np.linalg.norm(rounds[0][case, name][1] - result) <= tolerance, (case, name)
        listed = ", ".join(f"{name}: {time:.1f}" for name, time in peers.items())
        print(f"| {case} | {ours:.1f} | {listed} | {min(peers.values()) / ours:.2f}x |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, required=True, help="from export_signals.py")
    parser.add_argument("--bench-python", default=ROOT / ".venv-bench" / "bin" / "python")
    parser.add_argument("--serve", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve:
        return serve(peer_calls(options.serve, options.folder))

    workers = [
        subprocess.Popen(
            [python, __file__, "--folder", options.folder, "--serve", library],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        for python, library in [(sys.executable, "librosa"), (options.bench_python, "torchaudio")]
    ]
    ours = whimbrel_calls(options.folder)
    report([ask(workers[0]) | ask(workers[1]) | measure(ours) for _ in range(ROUNDS)])
    for worker in workers:
        worker.communicate()


if __name__ == "__main__":
    main()
