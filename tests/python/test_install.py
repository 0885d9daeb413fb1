"""Whimbrel as a dependency of programs in C and C++."""

import re
import shlex
import shutil
import subprocess

import pytest
from installing import CLASSIFY, STAR, build, copy_sources, run
from small_models import DEMO, ROOT


@pytest.fixture(scope="module", params=["shared", pytest.param("static", marks=pytest.mark.full)])
def prefix(request, tmp_path_factory):
    """An installation that has been moved since."""
    folder, built = tmp_path_factory.mktemp(request.param), ROOT / "build"
    if request.param == "static":
        tree = copy_sources(folder)
        built = build(folder, tree, tree / "build", "-DBUILD_SHARED_LIBS=OFF")
    run(folder, "cmake", "--install", built, "--prefix", folder / "first")
    shutil.rmtree(folder / "whimbrel", ignore_errors=True)
    prefix = (folder / "first").rename(folder / "second")
    assert bool(list(prefix.rglob("libwhimbrel.so"))) == (request.param == "shared")
    return prefix


def assert_classifies(program):
    assert run(program.parent, program, *CLASSIFY).splitlines()[0].endswith(f"%  class {STAR}")


@pytest.mark.parametrize("language", ["c", "cpp"])
def test_find_package(prefix, tmp_path, language):
    shutil.copytree(ROOT / "examples" / language, tmp_path / "app")
    assert_classifies(build(tmp_path, "app", "out", f"-DCMAKE_PREFIX_PATH={prefix}") / "classify")


def test_pkg_config(prefix, tmp_path):
    (file,) = prefix.rglob("whimbrel.pc")
    flags = run(
        tmp_path, "pkg-config", "--cflags", "--libs", "whimbrel", PKG_CONFIG_PATH=file.parent
    )
    strict = [
        "-std=c99",
        "-Wall",
        "-Wextra",
        "-pedantic",
        "-Werror",
        f"-Wl,-rpath,{file.parents[1]}",
    ]
    run(tmp_path, "cc", ROOT / "examples/c/classify.c", *strict, *shlex.split(flags))
    assert_classifies(tmp_path / "a.out")
    assert "missing.onnx" in run(
        tmp_path, "./a.out", "missing.onnx", "imagenet", "x", succeeds=False
    )


def test_the_installed_command_runs(prefix, tmp_path):
    arguments = [
        DEMO / "shapes.onnx",
        DEMO / "star.jpg",
        "--labels",
        DEMO / "labels.txt",
        "--top",
        1,
    ]
    assert run(tmp_path, prefix / "bin/whimbrel", "run", *arguments).endswith("star\n")


def test_public_headers_include_only_the_standard_librarys():
    text = "".join(path.read_text() for path in (ROOT / "include").rglob("*.h"))
    included = set(re.findall(r'#include [<"](.*)[>"]', text))
    assert len(included) > 50
    others = {name for name in included if not re.fullmatch(r"[a-z_]+|whimbrel/.*", name)}
    assert others == {"stddef.h", "stdint.h"}


def test_all_missing_packages_are_named_at_once(tmp_path):
    hidden = ["-DCMAKE_DISABLE_FIND_PACKAGE_hwy=ON", "-DWHIMBREL_VISION=OFF"]
    message = run(tmp_path, "cmake", ROOT, *hidden, succeeds=False, PKG_CONFIG_LIBDIR=tmp_path)
    named = re.search(r"apt-get install (.*)", message)[1].split()
    assert {"libhwy-dev", "libsoxr-dev", "libpcre2-dev"} <= set(
        named
    ) and "libspng-dev" not in named
    assert set(named) <= set((ROOT / "scripts/libraries.txt").read_text().split())


def stripped_size(library, folder):
    subprocess.run(["strip", library, "-o", folder / "stripped"], check=True)
    return (folder / "stripped").stat().st_size


def test_the_whole_library_is_under_10_mb(tmp_path):
    assert stripped_size(ROOT / "build/lib/libwhimbrel.so", tmp_path) < 10e6


@pytest.mark.full
def test_add_subdirectory_with_only_the_cpu_back_end_is_under_5_mb(tmp_path):
    tree = copy_sources(tmp_path)
    (tmp_path / "CMakeLists.txt").write_text("""cmake_minimum_required(VERSION 3.25)
project(app CXX)
add_subdirectory(whimbrel)
add_executable(app app.cpp)
target_link_libraries(app PRIVATE whimbrel::whimbrel)
""")
    (tmp_path / "app.cpp").write_text("""#include <whimbrel/whimbrel.h>
int main(int, char** argv) {
  const auto blank = whimbrel::Tensor::zeros(whimbrel::DType::f32, {2, 3, 64, 64});
  return whimbrel::load(argv[1]).run({{"image", blank}})[0].size() != 18;
}""")
    left_out = [f"-DWHIMBREL_{part}=OFF" for part in ["VISION", "AUDIO", "TEXT", "OPENCL"]]
    built = build(tmp_path, tmp_path, tree / "build", *left_out)
    run(tmp_path, built / "app", DEMO / "shapes.onnx")
    assert stripped_size(built / "whimbrel/lib/libwhimbrel.so", tmp_path) < 5e6
