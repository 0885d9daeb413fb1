"""The wheel, the sdist and a git URL, each in a clean environment outside the checkout."""

import re
import sys
import tarfile
import zipfile

import nanobind
import pytest
from installing import CLASSIFY, STAR, copy_sources, run
from small_models import BENCH_PYTHON, DEMO, ROOT
from test_package import OTHERS

pytestmark = pytest.mark.full

# Both let ccache answer.
CACHED = ["-Cbuild-dir=build", f"-Ccmake.define.nanobind_DIR={nanobind.cmake_dir()}"]
MANYLINUX = r"(linux-vdso|.*ld-linux.*|lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+|z))\.so"


def pip(folder, *arguments, **named):
    run(folder, sys.executable, "-m", "venv", "--without-pip", "clean")
    tool = [sys.executable, "-m", "pip", "--python", folder / "clean/bin/python"]
    return run(folder, *tool, "install", "--no-compile", *arguments, **named)


def assert_installs(folder, *arguments):
    pip(folder, *arguments)
    model, chain, picture = map(str, CLASSIFY)
    script = f"""import whimbrel as wb
print(wb.load({model!r}, pre={chain!r}).run({{"image": {picture!r}}})["logits"].argmax())"""
    assert int(run(folder, "clean/bin/python", "-c", script)) == STAR
    answer = run(
        folder, "clean/bin/whimbrel", "run", model, picture, "--labels", DEMO / "labels.txt"
    )
    assert answer.splitlines()[1].endswith("star")


def test_the_wheel(tmp_path):
    script = copy_sources(tmp_path) / "scripts/build_wheel.py"
    run(tmp_path, sys.executable, script, "--output", "dist", *CACHED)
    (wheel,) = (tmp_path / "dist").glob("whimbrel-*manylinux*.whl")
    (tmp_path / "whimbrel").rename(tmp_path / "gone")
    assert_installs(tmp_path, wheel)

    (packages,) = tmp_path.glob("clean/lib/*/site-packages")
    for binary in [packages / "whimbrel/whimbrel", *packages.glob("whimbrel/*.so")]:
        for line in run(tmp_path, "ldd", binary).splitlines():
            assert str(packages) in line or re.match(MANYLINUX, line.strip()), line

    names = {name.rpartition("/")[2] for name in zipfile.ZipFile(wheel).namelist()}
    licences = ["libsndfile1", "libflac", "libhwy-dev", "nanobind", "robin-map", "LGPL-2.1"]
    assert {"LICENSE", "py.typed", "_core.pyi"} <= names
    assert all(
        any(name.startswith(one) and name.endswith(".txt") for name in names) for one in licences
    )

    # Its own copies of the libraries must not clash with those of other wheels.
    ours = f"import whimbrel; whimbrel.Executor('imagenet')({str(CLASSIFY[2])!r})"
    for steps in [[ours, "import torch", *OTHERS], ["import torch", *OTHERS, ours]]:
        run(tmp_path, BENCH_PYTHON, "-c", "\n".join(steps), PYTHONPATH=packages)


def test_the_sdist(tmp_path):
    run(tmp_path, sys.executable, "-m", "build", "--sdist", "-o", ".", copy_sources(tmp_path))
    (sdist,) = tmp_path.glob("*.tar.gz")
    with tarfile.open(sdist) as archive:
        assert any(name.endswith("scripts/libraries.txt") for name in archive.getnames())
    assert "libsoxr-dev" in pip(tmp_path, sdist, succeeds=False, PKG_CONFIG_LIBDIR=tmp_path)
    assert_installs(tmp_path, sdist, *CACHED)


def test_a_git_url(tmp_path):
    assert_installs(tmp_path, f"git+{ROOT.as_uri()}", *CACHED)
