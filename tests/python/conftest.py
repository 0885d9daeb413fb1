import os
import subprocess
from pathlib import Path

import pytest
import whimbrel as wb

os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def folder_from(variable):
    if not os.environ.get(variable):
        pytest.skip(f"{variable} is not set")
    folder = Path(os.environ[variable])
    assert folder.is_dir(), f"{variable} is not a folder"
    return folder


@pytest.fixture(scope="session")
def corpus():
    """Other projects' models and pictures, which the repository does not hold."""
    return folder_from("WHIMBREL_CORPUS")


@pytest.fixture(scope="session")
def models():
    """What bench/export_models.py writes."""
    return folder_from("WHIMBREL_MODELS")


@pytest.fixture
def cli(tmp_path):
    """Runs the command line in the test's own folder, and checks its exit status."""
    program = Path(__file__).parents[2] / "build" / "bin" / "whimbrel"

    def run(*arguments, status=0):
        command = [program, *map(str, arguments)]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
        assert done.returncode == status, done.stderr
        assert bool(done.stderr) == (status != 0), done.stderr
        return done

    return run


@pytest.fixture(autouse=True)
def usual_limits():
    """They belong to the process, and some tests and the manual's snippets change them."""
    before = wb.limits()
    yield
    for name, value in before.items():
        wb.set_limit(name, value)
