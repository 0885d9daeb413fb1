"""The commands that look inside a model."""

import json
from html.parser import HTMLParser

import numpy as np
import pytest
from onnx import helper, numpy_helper
from small_models import DEMO, model_of, port

SHAPES = DEMO / "shapes.onnx"
MARKUP = "</title><script>alert('&amp;\"')</script>"


@pytest.fixture
def model(tmp_path):
    """Only the product can round differently on two back ends."""
    weights = np.random.default_rng(0).standard_normal((64, 32), np.float32)
    nodes = [
        helper.make_node("Constant", [], ["w"], value=numpy_helper.from_array(weights)),
        helper.make_node("Neg", ["x"], ["negated"], "negate"),
        helper.make_node("MatMul", ["negated", "w"], ["product"], MARKUP),
        helper.make_node("Abs", ["product"], ["y"], "absolute"),
    ]
    (tmp_path / "m.onnx").write_bytes(model_of(nodes, [port("x", "f4", ["n", 64])], [port("y")]))
    return "m.onnx"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)

    def handle_data(self, data):
        self.texts.append(data)


def test_compare_names_the_first_node_that_parts(cli, model):
    assert "they agree" in cli("compare", model).stdout
    assert "they agree" in cli("compare", SHAPES, DEMO / "star.jpg").stdout
    cli("compare", model, "--against", "cpu", "--tolerance", 0)
    done = cli("compare", model, "--tolerance", 0, "--json", status=1)
    report = json.loads(done.stdout)
    assert report["first"]["node"] == MARKUP and report["first"]["value"] == "product"
    assert 0 < report["outputs"]["y"] < 1e-5 and MARKUP in done.stderr


def test_profile_writes_a_trace_and_a_report(cli, model, tmp_path):
    flags = ["--runs", 3, "--dim", "n=2", "--trace", "t.json", "--html", "r.html", "--json"]
    rows = json.loads(cli("profile", model, *flags).stdout)
    flops = rows[1]["gflops_per_second"] * rows[1]["microseconds"] * 1e3
    assert flops == pytest.approx(2 * 32 * (2 * 64 + 1), rel=0.02)
    events = json.loads((tmp_path / "t.json").read_text())["traceEvents"]
    assert [event["name"] for event in events] == [row["name"] for row in rows]
    assert events[0]["ph"] == "X" and events[1]["ts"] >= events[0]["ts"] + events[0]["dur"]
    page = Page((tmp_path / "r.html").read_text())
    assert MARKUP in page.texts and "script" not in page.tags
    assert page.tags.count("rect") == page.tags.count("circle") == len(rows)


def test_profile_does_not_write_over_its_inputs(cli, model, tmp_path):
    before = (tmp_path / model).read_bytes()
    assert "is an input" in cli("profile", model, "--runs", 1, "--trace", model, status=1).stderr
    assert (tmp_path / model).read_bytes() == before
    assert "cannot write" in cli("profile", model, "--runs", 1, "--trace", "a/b", status=1).stderr


def test_inspect_shows_arithmetic_and_memory(cli, model):
    flags = ["--dim", "n=3", "--backend", "reference", "--json"]
    report = json.loads(cli("inspect", model, *flags).stdout)
    assert report["parameter_bytes"] == 64 * 32 * 4
    assert report["one_run"]["flops"] == 3 * (64 + 2 * 64 * 32 + 32)
    assert report["one_run"]["working_bytes"] == 3 * (64 + 32) * 4


def test_inspect_does_not_run_a_loop_on_made_up_inputs(cli, tmp_path):
    nodes = [helper.make_node("Identity", ["go"], ["on"]), helper.make_node("Neg", ["a"], ["b"])]
    inputs = [port("round", "i8", []), port("go", "?", []), port("a", "f4", [1])]
    body = helper.make_graph(nodes, "body", inputs, [port("on", "?", []), port("b", "f4", [1])])
    endless = helper.make_node("Loop", ["", "", "x"], ["y"], body=body)
    (tmp_path / "m.onnx").write_bytes(model_of([endless], [port("x", "f4", [1])], [port("y")]))
    assert "-i" in json.loads(cli("inspect", "m.onnx", "--json").stdout)["one_run"]["unknown"]


def test_inspect_names_every_operator_that_blocks(cli, tmp_path):
    nodes = [
        helper.make_node("Warp", ["x"], ["a"], domain="acme"),
        helper.make_node("Weft", ["a"], ["y"], domain="acme"),
    ]
    (tmp_path / "m.onnx").write_bytes(model_of(nodes, [port("x")], [port("y")]))
    blockers = json.loads(cli("inspect", "m.onnx", "--json", status=1).stdout)["blockers"]
    assert "acme.Warp" in blockers and "acme.Weft" in blockers


def test_drawings_before_and_after_the_passes(cli, model):
    before = cli("inspect", model, "--dot").stdout
    after = cli("inspect", model, "--dot", "--optimized").stdout
    assert "Abs" in before and "on cpu" not in before
    assert "Abs" not in after and "WithEpilogue" in after and "on cpu" in after


def test_named_tensors_and_pass_switches(cli, model, tmp_path):
    np.save(tmp_path / "x.npy", np.ones((1, 64), "f4"))
    cli("run", model, "x.npy", "--tensor", "negated", "--disable-pass", "merge_views", "-o", "out")
    assert np.load(tmp_path / "out" / "negated.npy").tolist() == [[-1] * 64]
    assert "merge_views" in cli("run", model, "x.npy", "--disable-pass", "?", status=1).stderr
