import os
from pathlib import Path

import pytest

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
