"""Classifies a folder of pictures on Ray Data with two workers. Needs `ray[data]` and iproute2.

    python examples/ray_batch.py resnet50.onnx photos --pre imagenet > answers.jsonl

Ray listens on every interface, and runs whatever reaches it. So this program first moves into a
network namespace of its own, which has nothing but loopback. On a cluster that you trust, leave out
`isolate` and give `ray.init` its address; the rest stays the same.
"""

import argparse
import json
import os
import socket
import sys
from pathlib import Path
from typing import Any

import whimbrel as wb

WORKERS = 2
IS_ISOLATED = "RAY_BATCH_ISOLATED"


def isolate() -> None:
    """Starts this program again in a new namespace, where only loopback is up."""
    if IS_ISOLATED not in os.environ:
        os.environ[IS_ISOLATED] = "1"
        shell = ["sh", "-c", 'PATH=$PATH:/usr/sbin ip link set lo up && exec "$@"', "sh"]
        os.execvp("unshare", ["unshare", "--map-root-user", "--net", *shell, *sys.orig_argv])
    if (names := [name for _, name in socket.if_nameindex()]) != ["lo"]:
        sys.exit(f"Ray was not started: expected only loopback, but found {names}")


class Classify:
    """Each worker gets the model once, by pickle, and compiles it for its own processor."""

    def __init__(self, model: wb.Model) -> None:
        self.model = model

    def __call__(self, row: dict[str, Any]) -> dict[str, str]:
        answer: dict[str, object] = {"file": row["path"], "worker": os.getpid()}
        try:
            best = self.model.run({self.model.inputs[0].name: Path(row["path"])})
            answer |= {name: array.ravel().tolist() for name, array in best.items()}
        except wb.Error as error:
            answer["error"] = str(error)
        return {"path": row["path"], "answer": json.dumps(answer)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a classifier that gives logits")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--pre", default="imagenet", help="a preset or a chain")
    arguments = parser.parse_args()
    paths = sorted(str(path) for path in arguments.folder.glob("**/[!.]*") if path.is_file())
    if not paths:
        parser.error(f"{arguments.folder} has no files")

    isolate()
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    import ray

    model = wb.load(arguments.model, pre=arguments.pre, post="softmax | top_k 3", threads=1)
    ray.init("local", num_cpus=WORKERS, include_dashboard=False, _node_ip_address="127.0.0.1")
    ray.data.DataContext.get_current().enable_progress_bars = False
    files = ray.data.from_items([{"path": path} for path in paths])
    workers = ray.data.ActorPoolStrategy(size=WORKERS)
    rows = files.map(Classify, fn_constructor_args=[model], compute=workers).take_all()
    ray.shutdown()
    for row in sorted(rows, key=lambda row: row["path"]):
        print(row["answer"])


if __name__ == "__main__":
    main()
