"""Runs clang-tidy on the given files, with the flags of the build in `build`.

It spends most of its time in the standard library's headers, so it gets many files as one. Those
that fail there, perhaps only because their private names still clash, are tried again apart.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
MOST_TOGETHER = 20
# The commands are GCC's. Clang also warns of deprecations inside GCC 12's own library.
FOR_CLANG = [
    "-Wno-unknown-warning-option",
    "-Wno-deprecated-declarations",
    "-ferror-limit=0",
    "-O2",
]
Flags = tuple[str, ...]


def flags_by_file() -> dict[Path, list[Flags]]:
    """A kernel has one set for each instruction set."""
    found: dict[Path, list[Flags]] = {}
    for entry in json.loads((ROOT / "build/compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        flags = tuple(
            word for word in words[1 : words.index("-o")] if word[:2] not in ("-O", "-f", "--")
        )
        found.setdefault(Path(entry["file"]), []).append(flags)
    return found


def private_names(file: Path) -> set[str]:
    """Roughly: the name on each line that starts at the margin of an unnamed namespace."""
    text = "".join(re.findall(r"(?ms)^namespace \{$(.*?)^\}  // namespace$", file.read_text()))
    return set(re.findall(r"(?m)^(?!TEST|template)\w[^(={\n]*?(\w+)(?: final| : .*)? ?[(={]", text))


def groups_of(files: list[Path]) -> list[list[Path]]:
    groups: list[tuple[list[Path], set[str]]] = []
    for file in files:
        names = private_names(file)
        fitting = (one for one in groups if len(one[0]) < MOST_TOGETHER and not one[1] & names)
        if (group := next(fitting, None)) is None:
            groups.append(group := ([], set()))
        group[0].append(file)
        group[1].update(names)
    return [members for members, _ in groups]


def complaints(files: list[Path], flags: Flags) -> str:
    with tempfile.NamedTemporaryFile("w", suffix=".cpp") as joined:
        joined.writelines(f'#include "{file}"  // NOLINT\n' for file in files)
        joined.flush()
        source = str(files[0]) if len(files) == 1 else joined.name
        tool = ["clang-tidy-19", "--quiet", f"--config-file={ROOT / '.clang-tidy'}"]
        command = [*tool, source, "--", *flags, *FOR_CLANG]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode == 0:
        return ""
    if len(files) == 1:
        return done.stdout + done.stderr
    named = set(map(Path, re.findall(r"^(.+?):\d+:\d+: error", done.stdout, re.MULTILINE)))
    apart = [file for file in files if file in named]
    if len(apart) in (0, len(files)):
        apart = files[::2]
    rest = [file for file in files if file not in apart]
    return complaints(apart, flags) + complaints(rest, flags)


def main() -> None:
    known = flags_by_file()
    alike: dict[Flags, list[Path]] = {}
    for file in sorted(Path(name).resolve() for name in sys.argv[1:]):
        # The examples are not built with the rest.
        for flags in known.get(file, known[ROOT / "cli/main.cpp"]):
            alike.setdefault(flags, []).append(file)
    jobs = [(group, flags) for flags, files in alike.items() for group in groups_of(files)]
    has_failed = False
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for text in pool.map(lambda job: complaints(*job), jobs):
            print(text, end="", flush=True)
            has_failed = has_failed or bool(text)
    sys.exit(has_failed)


if __name__ == "__main__":
    main()
