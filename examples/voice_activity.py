"""Tells when someone speaks, as the sound arrives a tenth of a second at a time.

python examples/voice_activity.py silero_vad.onnx speech.wav
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import whimbrel as wb

RATE = 16000
FRAME = 512
# Apart, so that a doubtful frame does not cut a word in two.
STARTS_ABOVE, ENDS_BELOW = 0.5, 0.35


def microphone(recording: Path) -> Iterator[dict[str, object]]:
    """Stands in for a live source, of any sample rate and any size of chunk."""
    clip = wb.Executor("audio.decode | mix_down").row(recording)
    samples, rate = clip.values()
    step = int(rate) // 10
    for start in range(0, len(samples), step):
        is_last = start + step >= len(samples)
        yield {"input": samples[start : start + step], "sample_rate": rate, "flush": is_last}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="Silero VAD, version 5 or later")
    parser.add_argument("recording", type=Path, help="a WAV or FLAC file")
    arguments = parser.parse_args()

    # The context keeps the resampler's history, the unfinished frame and the network's memory.
    context = wb.load(
        arguments.model,
        pre=f"resample {RATE} stream | frame {FRAME} context=64 stream",
        shapes={"state_1": 1},
        constants={"sr": RATE},
        state={"state": "stateN"},
    ).context()

    frames, is_speaking = 0, False
    for chunk in microphone(arguments.recording):
        for probability in context.run(chunk)["output"].flat:
            if is_speaking != (probability > (ENDS_BELOW if is_speaking else STARTS_ABOVE)):
                is_speaking = not is_speaking
                print(f"{frames * FRAME / RATE:5.2f} s  {'speech' if is_speaking else 'silence'}")
            frames += 1


if __name__ == "__main__":
    main()
