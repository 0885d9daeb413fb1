"""The examples of the runtime's pages, run as they stand."""

import re
import subprocess

import pytest
from small_models import ROOT


def examples(page, language):
    blocks = re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    assert len(blocks) > 3
    return "\n".join(blocks)


@pytest.fixture(autouse=True)
def beside_the_examples(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)


def test_python_examples(capsys):
    exec(examples("runtime.md", "python"), {})
    assert "oops" in capsys.readouterr().out


def test_cpp_examples():
    head, body = examples("migrating_runtime.md", "cpp").split("\n\n", 1)
    source = f"#include <cassert>\n#include <iostream>\n{head}\nint main() {{\n{body}}}\n"
    library = ROOT / "build" / "lib"
    flags = [f"-I{ROOT / 'include'}", f"-L{library}", f"-Wl,-rpath,{library}", "-lwhimbrel"]
    command = ["c++", "-std=c++20", "-pthread", "-xc++", "-", *flags]
    subprocess.run(command, input=source, text=True, check=True)
    assert b"is on cpu: it is the first listed back end" in subprocess.check_output("./a.out")


def test_the_flags_for_execute_network_exist(cli):
    table = (ROOT / "docs" / "migrating_runtime.md").read_text().split("## ExecuteNetwork")[1]
    ours = " ".join(line.split("|")[2] for line in table.splitlines() if line.startswith("| `"))
    commands = ["run", "inspect", "bench", "profile", "compare", "compile"]
    known = re.findall(r"-[-\w]+", "".join(cli(name, "--help").stdout for name in commands))
    flags = re.findall(r"(?<=[` ])-[-\w]+", ours)
    assert len(flags) > 15 and set(flags) <= set(known)
