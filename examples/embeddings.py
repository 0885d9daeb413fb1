"""Ranks sentences by how near their meaning is to the first. Needs huggingface_hub.

python examples/embeddings.py "Where do waders feed?" "Prices rose." "Curlews probe the mud."
"""

import argparse

import whimbrel as wb


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("query")
    parser.add_argument("sentences", nargs="+")
    parser.add_argument("--model", default="hf://Xenova/all-MiniLM-L6-v2")
    arguments = parser.parse_args()

    # The repository's tokeniser goes before the model, so its first input takes sentences.
    model = wb.load(arguments.model, post="mean_pool | l2_normalize")
    (vectors,) = model.run({"input_ids": [arguments.query, *arguments.sentences]}).values()
    nearness = vectors[1:] @ vectors[0]
    for score, sentence in sorted(zip(nearness, arguments.sentences, strict=True), reverse=True):
        print(f"{score:5.2f}  {sentence}")


if __name__ == "__main__":
    main()
