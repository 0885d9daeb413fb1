"""What the command line does for those who do not know it yet."""

import json
import re

import pytest
import whimbrel as wb
from small_models import DEMO

SHAPES, STAR = DEMO / "shapes.onnx", DEMO / "star.jpg"


def test_every_command_has_examples_and_json(cli):
    overview = cli("--help").stdout
    commands = re.findall(r"^  (\w+) ", overview.split("Subcommands:")[1].split("\n\n")[0], re.M)
    assert len(commands) >= 8
    for command in commands:
        page = cli(command, "--help").stdout
        assert "--json" in page and f"\n  whimbrel {command}" in overview
        assert f"Examples:\n  whimbrel {command}" in page
    assert cli(status=2).stderr == overview
    assert cli("--version").stdout == f"whimbrel {wb.__version__}\n"


@pytest.mark.parametrize(
    "arguments",
    [
        ["run", SHAPES, STAR, STAR],
        ["transform", "imagenet", STAR],
        ["inspect", SHAPES],
        ["bench", SHAPES, "--runs", 1],
        ["profile", SHAPES, "--runs", 1],
        ["compare", SHAPES],
        ["compile", SHAPES],
        ["devices"],
    ],
)
def test_a_pipe_gets_plain_text_or_json(cli, arguments):
    assert cli(*arguments).stdout.replace("\n", "").isprintable()
    assert json.loads(cli(*arguments, "--json").stdout)


@pytest.mark.parametrize(
    ("arguments", "meant", "status"),
    [
        (["rnu", SHAPES], "run", 2),
        (["--verison"], "--version", 2),
        (["run", SHAPES, STAR, "--lables", "labels.txt"], "--labels", 2),
        (["bench", "--thread=2", SHAPES], "--threads", 2),
        (["run", SHAPES, STAR, "--pre", "imagnet"], "imagenet", 2),
        (["transform", "decode | centre_crop 8", STAR], "center_crop", 2),
        (["transform", "decode | resize 8 maxsize=9", STAR], "max_size", 2),
        (["run", SHAPES, STAR, "--backend", "refrence"], "reference", 1),
        (["run", SHAPES, "-i", f"imgae={STAR}"], "image", 1),
        (["run", SHAPES, STAR, "--tensor", "Logits"], "logits", 1),
        (["run", SHAPES, STAR, "--post", "softmax", "--from", "logit"], "logits", 1),
        (["bench", SHAPES, "--disable-pass", "fold_constant"], "fold_constants", 1),
        (["bench", SHAPES, "--dim", "bacth=2"], "batch", 1),
        (["bench", SHAPES, "--shape", "bacth=2"], "batch", 1),
    ],
)
def test_a_mistyped_name_gets_a_suggestion(cli, arguments, meant, status):
    assert f'(did you mean "{meant}"?)' in cli(*arguments, status=status).stderr


def test_a_name_like_no_other_gets_none(cli):
    assert cli("frobnicate", status=2).stderr.startswith(
        'whimbrel: there is no command "frobnicate"\n'
    )
