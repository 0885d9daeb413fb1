"""Times pictures on their way to a 224x224 tensor, beside Pillow, torchvision and OpenCV.

    python bench/pictures.py CORPUS

The chain is that of ImageNet classifiers: the shorter side to 256, the middle 224, normalised. All
run on one thread, in alternating rounds, and their results are compared before they are timed.
"""

import argparse
import io
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
import whimbrel as wb
from PIL import Image
from torchvision import transforms
from torchvision.io import ImageReadMode, decode_jpeg
from torchvision.transforms import v2
from whimbrel import vision

Pipeline = Callable[[Any], Any]

PHOTOS = ["photos/rocket.jpg", "photos/burger.jpg", "photos/african_elephants.jpg"]
PHOTOS += ["jpeg/flower_420.jpg", "photos/dog-human.jpg"]
FRAMES = [(480, 640), (1080, 1920), (2160, 3840)]
MEAN, STDDEV = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
SIDE, CROP = 256, 224
ROUNDS, SECONDS_PER_TURN = 7, 0.03


def ours(*first: wb.Op, convention: str = "pillow") -> Pipeline:
    geometry = [vision.Resize(SIDE, convention=convention), vision.CenterCrop(CROP)]
    chain = [*first, *geometry, vision.ToTensor(), vision.Normalize(MEAN, STDDEV)]
    return wb.Executor(chain, threads=1)


ON_PILLOW = transforms.Compose(
    [
        transforms.Resize(SIDE),
        transforms.CenterCrop(CROP),
        transforms.ToTensor(),
        transforms.Normalize(MEAN, STDDEV),
    ]
)
ON_TENSOR = v2.Compose(
    [
        v2.Resize(SIDE),
        v2.CenterCrop(CROP),
        v2.ToDtype(torch.float32, scale=True),
        v2.Normalize(MEAN, STDDEV),
    ]
)
BLOB = cv2.dnn.Image2BlobParams(
    scalefactor=[1 / (255 * s) for s in STDDEV], size=(CROP, CROP), mean=[255 * m for m in MEAN]
)


def pillow_file(file: bytearray) -> Any:
    return ON_PILLOW(Image.open(io.BytesIO(file)).convert("RGB"))


def torchvision_file(file: bytearray) -> Any:
    return ON_TENSOR(decode_jpeg(torch.frombuffer(file, dtype=torch.uint8), ImageReadMode.RGB))


def torchvision_frame(frame: Any) -> Any:
    return ON_TENSOR(torch.from_numpy(frame).permute(2, 0, 1))


def opencv_frame(frame: Any) -> Any:
    height, width = (extent * SIDE // min(frame.shape[:2]) for extent in frame.shape[:2])
    top, left = round((height - CROP) / 2), round((width - CROP) / 2)
    middle = cv2.resize(frame, (width, height))[top : top + CROP, left : left + CROP]
    return cv2.dnn.blobFromImageWithParams(middle, BLOB)[0]


def opencv_nv12(frame: Any) -> Any:
    return opencv_frame(cv2.cvtColor(frame, cv2.COLOR_YUV2RGB_NV12))


def to_nv12(frame: Any) -> Any:
    planar = cv2.cvtColor(frame, cv2.COLOR_RGB2YUV_I420)
    chroma = planar[len(frame) :].reshape(2, -1).T.reshape(-1, frame.shape[1])
    return np.concatenate([planar[: len(frame)], chroma])


def levels_apart(a: Pipeline, b: Pipeline, item: Any) -> Any:
    return np.abs(np.asarray(a(item)) - np.asarray(b(item))).T * STDDEV * 255


def check(a: Pipeline, b: Pipeline, item: Any, levels: int = 1) -> None:
    if (found := levels_apart(a, b, item).max()) > levels + 0.01:
        raise SystemExit(f"two pipelines are {found:.1f} grey levels apart")


def milliseconds(
    pipelines: list[Pipeline], items: list[Any], turn: float = SECONDS_PER_TURN
) -> list[float]:
    """The median over the rounds of each one's best time in a round, taking the items in turn."""
    rounds: list[list[float]] = [[] for _ in pipelines]
    for _ in range(ROUNDS):
        for pipeline, bests in zip(pipelines, rounds, strict=True):
            times: list[float] = []
            while sum(times) < turn or len(times) < 2:
                start = time.perf_counter()
                pipeline(items[len(times) % len(items)])
                times.append(time.perf_counter() - start)
            bests.append(1000 * min(times))
    return [statistics.median(bests) for bests in rounds]


def print_row(*cells: str | float) -> None:
    print("|", " | ".join(c if isinstance(c, str) else f"{c:.3g}" for c in cells), "|", flush=True)


def print_head(*cells: str) -> None:
    print_row(*cells)
    print("|---" * len(cells) + "|")


def time_files(images: Path) -> None:
    print_head(
        *("JPEG, ms", "Pillow", "torchvision", "Whimbrel", "Over Pillow", "Over torchvision"),
        *("Scaled", "Over torchvision", "Mean change, levels"),
    )
    exact, scaled = ours(vision.Decode()), ours(vision.Decode(scaled=True))
    for name in PHOTOS:
        file = bytearray((images / name).read_bytes())
        check(exact, pillow_file, file)
        pil, tv, own, quick = milliseconds([pillow_file, torchvision_file, exact, scaled], [file])
        with Image.open(images / name) as picture:
            kind = ", progressive" if picture.info.get("progressive") else ""
            title = f"`{Path(name).name}`, {picture.width}x{picture.height}{kind}"
        change = levels_apart(exact, scaled, file).mean()
        print_row(
            *(title, pil, tv, own, f"{pil / own:.2f}x", f"{tv / own:.2f}x"),
            *(quick, f"{tv / quick:.2f}x", change),
        )


def time_frames(images: Path) -> None:
    """OpenCV does not antialias, so each peer meets the convention that gives its pixels."""
    print_head(
        *("Frame, ms", "torchvision", "Whimbrel", "Ratio", "OpenCV", "Whimbrel, `opencv`", "Ratio"),
        *("OpenCV, NV12", "Whimbrel, NV12", "Ratio"),
    )
    smooth, plain = ours(), ours(convention="opencv")
    from_nv12 = ours(vision.FromYuv(), convention="opencv")
    photos = [Image.open(images / name) for name in PHOTOS]
    for height, width in FRAMES:
        frames = [np.array(photo.resize((width, height))) for photo in photos]
        nv12 = [to_nv12(frame) for frame in frames]
        check(smooth, torchvision_frame, frames[0])
        check(plain, opencv_frame, frames[0])
        check(from_nv12, opencv_nv12, nv12[0], levels=2)  # one for each of two steps
        times = milliseconds([torchvision_frame, smooth, opencv_frame, plain], frames)
        times += milliseconds([opencv_nv12, from_nv12], nv12)
        cells: list[str | float] = []
        for peer, own in zip(times[::2], times[1::2], strict=True):
            cells += [peer, own, f"{peer / own:.2f}x"]
        print_row(f"{width}x{height}", *cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    images = parser.parse_args().corpus / "images"
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    time_files(images)
    print()
    time_frames(images)


if __name__ == "__main__":
    main()
