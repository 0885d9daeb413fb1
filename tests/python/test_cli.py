import json
import shutil

import numpy as np
import pytest
import whimbrel as wb
from small_models import DEMO, add, unary

SHAPES, STAR, LABELS = DEMO / "shapes.onnx", DEMO / "star.jpg", DEMO / "labels.txt"


def test_model_with_a_random_operator_runs(cli, tmp_path):
    (tmp_path / "m.onnx").write_bytes(unary("RandomUniformLike"))
    np.save(tmp_path / "x.npy", np.zeros((1, 100), "f4"))
    cli("run", "m.onnx", "x.npy", "-o", "out")
    (saved,) = (tmp_path / "out").iterdir()
    assert 0.3 < np.load(saved).mean() < 0.7


@pytest.fixture
def classify(cli, tmp_path):
    """Has the command line rank these scores."""

    def rank(scores, *flags, labels=b"a\nb\nc\n", status=0):
        (tmp_path / "m.onnx").write_bytes(unary("Identity"))
        (tmp_path / "labels.txt").write_bytes(labels)
        np.save(tmp_path / "x.npy", np.array(scores, "f4"))
        done = cli(
            "run", "m.onnx", "x.npy", "--labels", "labels.txt", "--json", *flags, status=status
        )
        if status:
            return done.stderr
        return [
            (top["label"], round(top["probability"], 3))
            for top in json.loads(done.stdout)[0]["top"]
        ]

    return rank


def test_version(cli):
    assert cli("--version").stdout == f"whimbrel {wb.__version__}\n"


def test_the_demo(cli):
    name, *classes = cli("run", SHAPES, STAR, "--labels", LABELS).stdout.splitlines()
    assert name == str(STAR) and len(classes) == 5
    percent, label = classes[0].split()
    assert label == "star" and float(percent.rstrip("%")) > 90
    index = LABELS.read_text().split().index("star")
    assert cli("run", SHAPES, STAR, "--top", 1).stdout.endswith(f"class {index}\n")


def test_the_scores_of_a_sigmoid_are_probabilities_already(classify):
    logits = np.log([[9, 4, 1]])
    assert classify(logits, "--post", "sigmoid") == [("a", 0.9), ("b", 0.8), ("c", 0.5)]


def test_scores_become_probabilities_once(classify):
    expected = [("b", 0.7), ("c", 0.2), ("a", 0.1)]
    assert classify([[0.1, 0.7, 0.2]]) == expected
    assert classify(np.log([0.1, 0.7, 0.2]) + 1000) == expected
    assert classify([[0, 1, 0], [9, -np.inf, -9]], "--top", 1) == [("b", 1), ("a", 1)]
    assert "not finite" in classify([0, np.nan, 1], status=1)
    assert "scores" in classify(np.ones((1, 3, 2)), status=1)


@pytest.mark.parametrize("start", ["", "\ufeff"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("ends", [0, 1, 2])
def test_labels_as_editors_save_them(classify, start, newline, ends):
    text = start + newline.join(["émeu", "", "sea gull"]) + newline * ends
    ranked = classify([3, 2, 1], labels=text.encode())
    assert [label for label, _ in ranked] == ["émeu", "", "sea gull"]


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "latin-1"])
def test_labels_in_other_encodings_are_refused(classify, encoding):
    assert "UTF-8" in classify([3, 2, 1], labels="é\nb\nc".encode(encoding), status=1)


def test_labels_must_match_the_classes(classify):
    message = classify([1, 2, 3, 4], status=1)
    assert all(words in message for words in ["3 labels", "4 classes", "--label-offset -1"])
    ranked = classify([1, 2, 3, 4], "--label-offset", -1)
    assert [label for label, _ in ranked] == ["c", "b", "a", "class 0"]
    assert "--label-offset 1" in classify([1, 2], status=1)
    assert [label for label, _ in classify([1, 2], "--label-offset", 1)] == ["c", "b"]


def test_a_bad_file_does_not_stop_the_rest(cli, tmp_path):
    (tmp_path / "cut.jpg").write_bytes(STAR.read_bytes()[:900])
    files = ["cut.jpg", "missing.jpg", LABELS, STAR]
    done = cli("run", SHAPES, *files, "--labels", LABELS, "--json", status=1)
    causes = ["truncated", "No such file", "JPEG, PNG"]
    for file, cause, line in zip(files[:-1], causes, done.stderr.splitlines(), strict=True):
        assert line.startswith(f"whimbrel: {file}: ") and cause in line
    *bad, good = json.loads(done.stdout)
    assert all("error" in item for item in bad) and good["top"][0]["label"] == "star"


def test_a_picture_needs_a_chain(cli, tmp_path):
    (tmp_path / "m.onnx").write_bytes(unary("Identity", shape=[1, 3, 224, 224]))
    assert "--pre imagenet" in cli("run", "m.onnx", STAR, status=1).stderr
    assert "f32[1,3,224,224]" in cli("run", "m.onnx", "-i", f"x={STAR}", "--pre", "imagenet").stdout


def test_named_and_positional_arrays(cli, tmp_path):
    (tmp_path / "m.onnx").write_bytes(add("i8", [2], [2]))
    np.save(tmp_path / "a.npy", [1, 2])
    np.save(tmp_path / "b=.npy", [10, 20])
    np.save(tmp_path / "float.npy", [1.0, 2.0])
    assert "11 22" in cli("run", "-i", "b=b=.npy", "m.onnx", "a.npy").stdout
    assert '"b"' in cli("run", "m.onnx", "a.npy", status=1).stderr
    assert '"c"' in cli("run", "m.onnx", "a.npy", "-i", "c=a.npy", status=1).stderr
    assert "f64" in cli("run", "m.onnx", "a.npy", "-i", "b=float.npy", status=1).stderr


def test_outputs_stay_in_their_folder_and_replace_no_input(cli, tmp_path):
    names = ["../up", "/a/b", "_a_b", "_A_b", "..", "in", "n" * 300, "n" * 301, "\x1b[2J", "鷸"]
    (tmp_path / "m.onnx").write_bytes(unary("Neg", outputs=names))
    (tmp_path / "out").mkdir()
    np.save(tmp_path / "out" / "in.npy", np.float32(1))
    assert "\x1b" not in cli("run", "m.onnx", "out/in.npy", "-o", "out").stdout
    values = sorted(np.load(file) for file in (tmp_path / "out").iterdir())
    assert values == [-1] * len(names) + [1]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m.onnx", "out"]


def test_files_of_one_name_get_their_own_outputs(cli, tmp_path):
    shutil.copy(STAR, tmp_path)
    report = json.loads(cli("run", SHAPES, STAR, "star.jpg", "-o", "a/b", "--json").stdout)
    files = {item["outputs"][0]["file"] for item in report}
    assert [np.load(tmp_path / file).shape for file in files] == [(1, 9)] * 2


@pytest.mark.parametrize("command", ["run", "inspect", "bench", "profile"])
def test_a_bad_model_is_named(cli, tmp_path, command):
    (tmp_path / "cut.onnx").write_bytes(SHAPES.read_bytes()[:5000])
    for model in ["missing.onnx", "cut.onnx", str(STAR)]:
        assert model in cli(command, model, status=1).stderr
    assert "abacus" in cli(command, SHAPES, "--backend", "cpu,abacus", status=1).stderr


@pytest.mark.parametrize(
    "line",
    [
        "",
        "fly m",
        "run",
        "run m --top 0",
        "run m --threads -1",
        "run m --precision f8",
        "run m --pre blur",
        "run m --label-offset 1",
        "run m -i x.npy",
        "run m -i x=a.npy -i x=b.npy",
        "bench m --dim n=many",
        "bench m --dim n=",
        "bench m --dim n=-1",
        "bench m a.jpg b.jpg",
    ],
)
def test_wrong_usage(cli, line):
    assert "--help" in cli(*line.split(), status=2).stderr


def test_inspect(cli, tmp_path):
    (tmp_path / "m.onnx").write_bytes(add("f4", ["n", 3], [3]))
    report = json.loads(cli("inspect", "m.onnx", "--json").stdout)
    assert report["inputs"] == {"a": "f32[n,3]", "b": "f32[3]"}
    assert report["outputs"] == {"y": "f32[n,3]"} and report["operators"] == {"Add": 1}
    text = cli("inspect", SHAPES).stdout
    assert "whimbrel.preprocess" in text and "Conv" in text


def test_bench_makes_up_inputs(cli, tmp_path):
    (tmp_path / "m.onnx").write_bytes(add("i8", ["batch", "length"], ["length"]))
    report = json.loads(cli("bench", "m.onnx", "--dim", "length=7", "--runs", 3, "--json").stdout)
    assert report["inputs"] == {"a": "i64[1,7]", "b": "i64[7]"} and report["runs"] == 3
    assert report["fastest_ms"] <= report["median_ms"] <= report["p90_ms"]
    assert "batch, length" in cli("bench", "m.onnx", "--dim", "size=2", status=1).stderr
    assert (
        "picture"
        in cli(
            "bench", SHAPES, "--pre", "decode|resize 64|center_crop 64|to_tensor", status=1
        ).stderr
    )


def test_profile_covers_the_whole_way_from_the_file(cli):
    report = json.loads(cli("profile", SHAPES, STAR, "--runs", 3, "--json").stdout)
    assert {"vision.DecodePart", "vision.Reframe", "Conv"} <= {row["op"] for row in report}
    assert sum(row["share"] for row in report) == pytest.approx(1)
    assert "total" in cli("profile", SHAPES, "--runs", 1).stdout


@pytest.mark.full
@pytest.mark.parametrize("network", ["resnet18", "resnet50"])
@pytest.mark.parametrize(
    ("photo", "names"),
    [
        ("african_elephants.jpg", ("African elephant", "tusker")),
        ("chelsea_cat.png", ("tabby", "tiger cat", "Egyptian cat")),
    ],
)
def test_trained_networks_name_photographs(cli, models, corpus, network, photo, names):
    flags = ["--pre", "imagenet", "--labels", models / "labels.txt"]
    done = cli("run", models / f"{network}.onnx", corpus / "images" / "photos" / photo, *flags)
    _, best, *rest = done.stdout.splitlines()
    assert best.split(maxsplit=1)[1].startswith(names) and len(rest) == 4
