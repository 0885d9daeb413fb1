"""A model that is past the 2 GB that one Protobuf message may hold, and decoders with a cache."""

import numpy as np
import pytest
import whimbrel as wb
from onnx import TensorProto
from onnx_helpers import Net, assert_close, floats, ints, load, onnx_runtime

pytestmark = pytest.mark.full


def test_external_data_past_two_gigabytes(tmp_path):
    """One table is itself over 2 GiB, and a matrix lies behind it. The file is mostly a hole."""
    rows, width = 2**20 + 5, 512
    picked, matrix = floats(3, width), floats(width, 9)
    indices = ints(0, 2**19, rows - 1)
    with (tmp_path / "weights").open("wb") as file:
        for index, row in zip(indices, picked, strict=True):
            file.seek(index * row.nbytes)
            file.write(row.tobytes())
        file.write(matrix.tobytes())

    net = Net()
    for name, shape, offset in [("table", (rows, width), 0), ("w", matrix.shape, rows * width * 4)]:
        tensor = TensorProto(name=name, data_type=TensorProto.FLOAT, dims=shape)
        tensor.data_location = TensorProto.EXTERNAL
        tensor.external_data.add(key="location", value="weights")
        tensor.external_data.add(key="offset", value=str(offset))
        net.initializers.append(tensor)
    y = net.MatMul(net.Gather("table", net.input("rows", [3], np.int64)), "w")
    (tmp_path / "m.onnx").write_bytes(net.model(y).SerializeToString())
    assert_close(wb.load(tmp_path / "m.onnx").run({"rows": indices})[y], picked @ matrix)


@pytest.mark.parametrize("name", ["distilgpt2", "whisper_decoder"])
def test_a_decoder_grows_its_cache(models, name):
    """From an empty cache, several tokens at a time and then one. Each engine carries its own."""
    path = models / "hub" / f"{name}.onnx"
    model, session = load(path, "cpu"), onnx_runtime(path)
    stored = dict(np.load(path.with_suffix(".npz")))
    grown = [f"past_{i}" for i in range(len(model.outputs) - 1)]
    ours = theirs = stored | {past: stored[past][:, :, :0] for past in grown}
    for count in [5, 3, 1, 1, 1]:
        tokens = {"input_ids": stored["input_ids"] + np.arange(count)[None]}
        actual, expected = (
            list(model.run(ours | tokens).values()),
            session.run(None, theirs | tokens),
        )
        for pair in zip(actual, expected, strict=True):
            assert_close(*pair)
        ours = ours | dict(zip(grown, actual[1:], strict=True))
        theirs = theirs | dict(zip(grown, expected[1:], strict=True))
    assert ours["past_0"].shape[2] == 11
