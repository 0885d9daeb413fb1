"""Rules about the code itself: which layer includes which, and what the kernels export."""

import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]
LAYERS = ["core", "graph", "ops", "formats", "passes", "backends", "runtime", "tools"]
# The layer of each public header. Those under ops/ are of that layer.
PUBLIC = {
    "core": "accessor buffer datum dim dtype error export extents interrupt limits "
    "quantization suggestion tensor type version",
    "graph": "expression field graph op op_holder specialize validate value",
    "ops": "compose operators quantized",
    "formats": "chain npy read save signatures",
    "backends": "opencl plugin",
    "runtime": "c_api executor model processor scheduler stream",
    "tools": "compare quantizer samples whimbrel",
}


def rank(name):
    """The rank of a file, named as an #include line names it."""
    first, *rest = name.removesuffix(".h").split("/")
    if first == "whimbrel" and len(rest) > 1:
        first = rest[0]
    elif first == "whimbrel":
        # A header that is not listed may include anything, and only the top layer may include it.
        first = next((k for k, names in PUBLIC.items() if rest[0] in names.split()), LAYERS[-1])
    return LAYERS.index(first)


def includes(path):
    return re.findall(r'^#include "(\w+/.*)"', path.read_text(), re.MULTILINE)


def files(folder):
    return [path for path in (ROOT / folder).rglob("*") if path.suffix in (".h", ".cpp")]


def test_includes_run_one_way():
    edges = [
        (str(path.relative_to(ROOT / folder)), included)
        for folder in ("src", "include")
        for path in files(folder)
        for included in includes(path)
    ]
    assert len(edges) > 100
    assert [edge for edge in edges if rank(edge[1]) > rank(edge[0])] == []


def test_front_ends_and_public_headers_use_only_public_headers():
    private = [
        (path.name, included)
        for folder in ("include", "cli", "python")
        for path in files(folder)
        for included in includes(path)
        if included.split("/")[0] in LAYERS
    ]
    assert private == []


def test_kernels_share_no_code_between_instruction_sets():
    objects = list((ROOT / "build/src/backends/cpu/kernels").rglob("*.cpp.o"))
    assert objects
    for path in objects:
        isa = re.search(r"kernels_(\w+)\.dir", str(path))[1]
        command = ["nm", "--demangle", "--defined-only", "--extern-only", path]
        symbols = subprocess.run(command, check=True, capture_output=True, text=True).stdout
        assert [line for line in symbols.splitlines() if f"::{isa}::" not in line] == [], path
