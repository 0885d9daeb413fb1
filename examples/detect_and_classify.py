"""Finds the objects in a picture with one model, and has another take a closer look at each.

    python examples/detect_and_classify.py ssd_mobilenet.tflite mobilenet_v2.tflite photo.jpg

Both are TFLite models on bytes, whose metadata has their preprocessing and labels.
"""

import argparse
from pathlib import Path

import whimbrel as wb
from whimbrel import transforms, vision


def load_detector(path: str) -> wb.Model:
    """From a picture's file to boxes in its own pixels."""
    graph = wb.read(path)
    graph.prepend(graph.inputs[0].name, wb.load(path).metadata["whimbrel.preprocess"])
    boxes, labels, scores, count = graph.outputs
    decode = [transforms.DecodeCorners("yxyx"), transforms.Threshold(0.5)]
    graph.append([boxes, scores, labels, count], decode)
    return wb.compile(graph)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("detector", help="an SSD that ends in TFLite's post-processing")
    parser.add_argument("classifier", help="for pictures of 224 by 224")
    parser.add_argument("picture", type=Path)
    arguments = parser.parse_args()

    detector = load_detector(arguments.detector)
    # The boxes become a second input, and the classifier runs on each of them.
    crop = [vision.Decode(), vision.CropAndResize(224)]
    classifier = wb.load(arguments.classifier, pre=crop, post=transforms.TopK(1))
    kinds, names = (x.metadata["whimbrel.labels"].splitlines() for x in (detector, classifier))

    found = detector.run({detector.inputs[0].name: arguments.picture})
    closer = classifier.run({classifier.inputs[0].name: arguments.picture, "boxes": found["boxes"]})
    for box, kind, label in zip(
        found["boxes"], found["labels"], closer["labels"].flat, strict=True
    ):
        print(f"{kinds[kind]} at {box.round().astype(int).tolist()}: {names[label]}")


if __name__ == "__main__":
    main()
