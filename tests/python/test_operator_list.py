import re
import runpy
from pathlib import Path

import pytest
import whimbrel as wb
from onnx import defs
from onnx_helpers import Net, load

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "operators.md").read_text()


def test_the_page_is_current():
    script = runpy.run_path(ROOT / "scripts" / "document_operators.py")
    assert script["page"]() == PAGE, "python scripts/document_operators.py > docs/operators.md"


def test_the_tflite_page_is_current():
    script = runpy.run_path(ROOT / "scripts" / "document_operators.py")
    page = (ROOT / "docs" / "tflite-operators.md").read_text()
    assert script["tflite_page"]() == page, "python scripts/document_operators.py tflite"


def test_the_library_refuses_just_what_the_page_says():
    net = Net()
    outputs = [net.node(schema.name) for schema in defs.get_all_schemas() if not schema.domain]
    with pytest.raises(wb.Error) as refusal:
        load(net.model(*outputs))
    listed = PAGE.split("## Not supported")[1].split(".")[0]
    assert re.findall(r"(\w+) \(1 node:", str(refusal.value)) == re.findall(r"\w+", listed)
