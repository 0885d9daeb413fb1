"""Names what pictures show.

python examples/classify.py resnet50.onnx labels.txt photo.jpg --pre imagenet
"""

import argparse
from pathlib import Path

import whimbrel as wb


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a classifier that gives logits")
    parser.add_argument("labels", type=Path, help="one class on each line")
    parser.add_argument("pictures", type=Path, nargs="+")
    parser.add_argument("--pre", default="imagenet", help="a preset or a chain")
    arguments = parser.parse_args()

    # Decoding, resizing, the network and the choice of the best three are one compiled graph.
    model = wb.load(arguments.model, pre=arguments.pre, post="softmax | top_k 3")
    names = arguments.labels.read_text(encoding="utf-8-sig").splitlines()
    for picture in arguments.pictures:
        best = model.run({model.inputs[0].name: picture})
        for score, label in zip(best["scores"].flat, best["labels"].flat, strict=True):
            print(f"{picture.name}: {score:6.1%}  {names[label]}")


if __name__ == "__main__":
    main()
