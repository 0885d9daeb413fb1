"""What docs/migrating_runtime.md offers in the place of ExecuteNetwork's flags."""

import re

from small_models import ROOT


def test_the_flags_for_execute_network_exist(cli):
    table = (ROOT / "docs" / "migrating_runtime.md").read_text().split("## ExecuteNetwork")[1]
    ours = " ".join(line.split("|")[2] for line in table.splitlines() if line.startswith("| `"))
    commands = ["run", "inspect", "bench", "profile", "compare", "compile"]
    known = re.findall(r"-[-\w]+", "".join(cli(name, "--help").stdout for name in commands))
    flags = re.findall(r"(?<=[` ])-[-\w]+", ours)
    assert len(flags) > 15 and set(flags) <= set(known)
