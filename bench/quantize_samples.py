"""Samples for quantize.py, in three parts that share no source: to calibrate, to judge, to report.

Pictures are seeded crops and flips of the photographs in Debian's opencv-doc and in the corpus.
Texts are the sentences of this project's manual and licence.
"""

import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

PARTS = {"calibration": 100, "held_out": 100, "final": 300}
ROOT = Path(__file__).parent.parent
LONGEST_SIDE = 400

# One file of each scene that is a photograph in colour, and no screenshot or test pattern.
SCENES = """
    000.jpg 001.jpg 002.jpg 11_demo.jpg aero1.jpg aero_det.jpg african_elephants.jpg aloeL.jpg
    apple.jpg astra_color.jpg baboon.jpg bicubicOutput.jpg board.jpg building.jpg burger.jpg
    bus_det.jpg butterfly.jpg cat_det.jpg chelsea_cat.png chicky_512.png coffee.jpg corridor_fld.jpg
    dog-human.jpg ela_original.jpg feature_building.jpg flower_420.jpg fruits.jpg fusion_mertens.jpg
    graf1.png handSrc.jpg home.jpg leuvenA.jpg licenseplate_motion.jpg messi5.jpg newspaper.jpg
    ocelot.jpg opencv_bus_res.jpg orange.jpg person_multi_det.jpg plant.jpg Portrait_1.jpg
    realsense.jpg retina_TreeHdr_small.jpg rocket.jpg rubberwhale1.png scenetext01.jpg
    scenetext04.jpg scenetext06.jpg smarties.png space_shuttle.jpg squirrel_cls.jpg stuff.jpg
    yellow_rose.lossless.webp Background_Subtraction_Tutorial_frame.jpg
""".split()  # noqa: SIM905
FACES = """
    227943776_1.jpg 230501201_1.jpg ab-1.jpg ab.jpg basketball1.png dog-human.jpg example.jpg
    julia_facedetect_sample.jpg messi5.jpg person_multi_det.jpg
    Cascade_Classifier_Tutorial_Result_Haar.jpg
""".split()  # noqa: SIM905


def opencv_pictures(folder: Path) -> Path:
    """Unpacks the package without installing it."""
    target = folder / "opencv-doc"
    if not target.exists():
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            subprocess.run(["apt-get", "download", "opencv-doc"], cwd=scratch, check=True)
            (package,) = Path(scratch).glob("*.deb")
            subprocess.run(["dpkg-deb", "--extract", package, f"{scratch}/files"], check=True)
            Path(scratch, "files").replace(target)
    return target


def crop(source: Image.Image, random: np.random.Generator) -> Image.Image:
    """From half of the area to all of it, in a shape within 4:3 of the source's own."""
    area, stretch = random.uniform(0.5, 1), np.exp(random.uniform(-1, 1) * np.log(4 / 3))
    sides = np.minimum(np.sqrt([area * stretch, area / stretch]), 1) * source.size
    left, top = random.uniform(0, 1, 2) * (source.size - sides)
    part = source.crop((left, top, left + sides[0], top + sides[1]))
    part.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    return ImageOps.mirror(part) if random.random() < 0.5 else part


def write_pictures(target: Path, names: list[str], files: dict[str, Path]) -> None:
    random = np.random.default_rng(0)
    shuffled = random.permutation(names)
    for first, (part, count) in enumerate(PARTS.items()):
        own = shuffled[first :: len(PARTS)]
        (target / part).mkdir(parents=True)
        for position, name in enumerate(own):
            source = Image.open(files[name]).convert("RGB")
            for number in range(position, count, len(own)):
                crop(source, random).save(target / part / f"{name}_{number}.jpg", quality=92)


def write_sentences(target: Path) -> None:
    sources = [ROOT / "LICENSE", *sorted((ROOT / "docs").glob("*.md"))]
    for first, (part, count) in enumerate(PARTS.items()):
        text = " ".join(file.read_text("utf-8") for file in sources[first :: len(PARTS)])
        pieces = re.split(r"(?<=[.:])\s+", " ".join(text.split()))
        sentences = sorted({s for s in pieces if 40 < len(s) < 400 and "|" not in s})
        (target / part).mkdir(parents=True)
        for number, sentence in enumerate(np.random.default_rng(0).permutation(sentences)[:count]):
            (target / part / f"{number}.txt").write_text(sentence, "utf-8")


def samples_of(kind: str, folder: Path, corpus: Path) -> Path:
    """The folder with the parts of "scenes", "faces" or "sentences". One that exists is kept."""
    target = folder / kind
    if target.exists():
        return target
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        draft = Path(scratch) / kind
        if kind == "sentences":
            write_sentences(draft)
        else:
            found = [*opencv_pictures(folder).rglob("*"), *(corpus / "images").rglob("*")]
            files = {file.name: file for file in sorted(found, reverse=True)}
            write_pictures(draft, FACES if kind == "faces" else SCENES, files)
        draft.replace(target)
    return target
