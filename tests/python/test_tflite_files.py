"""How TFLite files store weights and metadata, and what happens when they are wrong."""

import io
import itertools
import zipfile

import flatbuffers
import numpy as np
import pytest
import whimbrel as wb
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers
from PIL import Image
from tflite_helpers import (
    BACKENDS,
    SAME,
    Net,
    assert_close,
    check,
    litert,
    options,
    pack,
    random,
    refusal,
    unpack,
    whimbrel,
)

X = random("float32", [3, 64])
WINDOW = {"padding": SAME, "strideH": 1, "strideW": 1}


def dense(make_weights, **chosen):
    net = Net()
    inputs = [net.input(shape=X.shape), make_weights(net), net.constant(random("float32", [8]))]
    return net.model(net.op("FULLY_CONNECTED", inputs, None, options("FullyConnected", **chosen)))


def expect_product(model, weights):
    """Data that is quantised as it runs keeps about two digits."""
    expected = X @ weights.T + random("float32", [8])
    for backend in BACKENDS:
        [got] = whimbrel(model, backend)([X])
        assert np.linalg.norm(got - expected) < 0.02 * np.linalg.norm(expected)


def test_f16_weights():
    weights = random("float16", [8, 64])
    check(dense(lambda net: net.op("DEQUANTIZE", [net.constant(weights)])), [X])


@pytest.mark.parametrize("scale", [0.01, np.linspace(0.01, 0.02, 8)])
@pytest.mark.parametrize("asymmetric", [False, True])
def test_dynamic_range_products(scale, asymmetric):
    weights = np.maximum(random("int8", [8, 64]), -127)
    model = dense(lambda net: net.constant(weights, scale), asymmetricQuantizeInputs=asymmetric)
    expect_product(model, weights * np.reshape(scale, [-1, 1]))
    check(model, [X], tolerance=1e-4)


@pytest.mark.parametrize("name", ["CONV_2D", "DEPTHWISE_CONV_2D"])
def test_dynamic_range_convolutions(name):
    net, x = Net(), random("float32", [1, 6, 6, 8])
    shape, axis, kind = (
        ([8, 3, 3, 8], 0, "Conv2D") if name == "CONV_2D" else ([1, 3, 3, 8], 3, "DepthwiseConv2D")
    )
    weights = net.constant(random("int8", shape), np.linspace(0.01, 0.02, 8), 0, axis)
    inputs = [net.input(shape=x.shape), weights, net.constant(random("float32", [8]))]
    chosen = options(kind, **WINDOW, **({"depthMultiplier": 1} if axis else {}))
    model = net.model(net.op(name, inputs, None, chosen))
    [got], [expected] = whimbrel(model)([x]), litert(model)([x])
    assert np.linalg.norm(got - expected) < 0.02 * np.linalg.norm(expected)


@pytest.mark.parametrize("dtype", ["int8", "int16", "float32"])
@pytest.mark.parametrize("name", ["CONV_2D", "DEPTHWISE_CONV_2D"])
def test_a_channel_of_zeros_may_have_no_scale(name, dtype):
    """As TensorFlow's quantiser writes it."""
    axis, kind = (0, "Conv2D") if name == "CONV_2D" else (3, "DepthwiseConv2D")
    weights = random("int8", [1 if axis else 8, 3, 3, 8])
    weights.swapaxes(0, axis)[2] = 0
    scales = np.where(np.arange(8) == 2, 0, 0.001)
    scale = None if dtype == "float32" else 0.05
    net, x = Net(), random(dtype, [1, 6, 6, 8])
    bias = np.zeros(8, {"int8": "int32", "int16": "int64"}.get(dtype, dtype))
    inputs = [
        net.input(dtype, x.shape, scale),
        net.constant(weights, scales, 0, axis),
        net.constant(bias, scale and scale * scales),
    ]
    chosen = options(kind, **WINDOW, **({"depthMultiplier": 1} if axis else {}))
    model = net.model(net.op(name, inputs, net.tensor(dtype, scale=scale), chosen))
    [y] = check(model, [x], steps=1, tolerance=0.03)
    assert y[..., 1].any() and not y[..., 2].any()


def four_bits(net, numbers, *quantization):
    halves = numbers.view(np.uint8).reshape(-1, 2) & 15
    buffer = net.buffer((halves[:, 0] | halves[:, 1] << 4).tobytes())
    return net.tensor("INT4", numbers.shape, *quantization, buffer=buffer)


def test_4_bit_weights():
    net, x = Net(), random("int8", [3, 64])
    weights = four_bits(net, random("int8", [8, 64]) >> 4, np.linspace(0.01, 0.02, 8))
    inputs = [net.input("int8", x.shape, 0.1, 3), weights, None]
    check(net.model(net.op("FULLY_CONNECTED", inputs, net.tensor("int8", (), 0.1))), [x], steps=1)


NIBBLES, BLOCK_SCALES = random("int8", [8, 64]) >> 4, np.abs(random("float16", [8, 2]))


def in_blocks(net):
    tensor = four_bits(net, NIBBLES)
    blocks = schema.BlockwiseQuantizationT(net.constant(BLOCK_SCALES), zeroPoints=-1, blockSize=32)
    net.graph.tensors[tensor].quantization = schema.QuantizationParametersT(
        detailsType=schema.QuantizationDetails.BlockwiseQuantization, details=blocks
    )
    return tensor


def test_weights_quantized_in_blocks():
    expect_product(dense(in_blocks), NIBBLES * np.float32(BLOCK_SCALES).repeat(32, 1))


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_a_table_quantized_in_blocks(dtype):
    net = Net()
    rows = net.op("EMBEDDING_LOOKUP", [net.input("int32", [3]), in_blocks(net)], net.tensor(dtype))
    check(net.model(rows), [np.int32([7, 0, 2])])


def sparse_model(block=(1, 1), indices=None):
    """A matrix of 4 by 6, as rows of the blocks that are not all zeros."""
    rows, columns = 4 // block[0], 6 // block[1]
    kept = random("bool", [rows, columns], 2)
    level = schema.DimensionMetadataT(format=schema.DimensionType.SPARSE_CSR)
    level.arraySegmentsType = schema.SparseIndexVector.Uint16Vector
    level.arraySegments = schema.Uint16VectorT(np.uint16([0, *kept.sum(1).cumsum()]))
    level.arrayIndicesType = schema.SparseIndexVector.Int32Vector
    level.arrayIndices = schema.Int32VectorT(np.int32(np.nonzero(kept)[1] + (indices or 0)))
    blocked = [axis for axis in (0, 1) if block[axis] > 1]
    first, *inner = (
        schema.DimensionMetadataT(denseSize=n) for n in (rows, *(block[a] for a in blocked))
    )
    form = schema.SparsityParametersT(
        list(range(2 + len(blocked))), blocked, [first, level, *inner]
    )
    net = Net()
    buffer = net.buffer(random("float32", [kept.sum(), *block]).tobytes())
    weights = net.op("DENSIFY", [net.tensor(shape=[4, 6], buffer=buffer, sparsity=form, name="w")])
    return net.model(net.op("ADD", [net.input(shape=[1]), weights]))


@pytest.mark.parametrize("block", [(1, 1), (1, 3), (2, 2)])
def test_sparse_weights(block):
    [result] = check(sparse_model(block), [np.float32([0])], tolerance=0)
    assert 0 < np.count_nonzero(result) < result.size


def with_buffers_after(model, offset=None, size=None):
    file = unpack(model)
    moved = [(buffer, bytes(buffer.data)) for buffer in file.buffers if buffer.data is not None]
    tail = b""
    for buffer, contents in moved:
        buffer.data, buffer.offset, buffer.size = (
            None,
            offset or 4096 + len(tail),
            size or len(contents),
        )
        tail += contents
    return pack(file).ljust(4096, b"\0") + tail


def plain():
    return dense(lambda net: net.constant(random("float32", [8, 64]), name="w"))


def test_buffers_after_the_flatbuffer():
    check(with_buffers_after(plain()), [X])


def test_a_file_is_known_by_its_contents_and_is_not_needed_afterwards(tmp_path):
    path = tmp_path / "model.onnx"
    path.write_bytes(plain())
    run = whimbrel(path)
    path.write_bytes(b"")
    assert_close(run([X])[0], litert(plain())([X])[0])


def test_bytes_need_not_be_aligned():
    assert_close(whimbrel(memoryview(b"." + plain())[1:])([X])[0], litert(plain())([X])[0])


def integer_layer(**changes):
    """From [10], weights of 1 with the scales 1 and 2 give [10, 20]."""
    net = Net()
    tensors = {
        "x": net.input("int8", [1, 1], 1.0, name="x"),
        "w": net.constant(np.int8([[1], [1]]), [1.0, 2.0], name="w"),
        "b": net.constant([0, 0], [1.0, 2.0], name="b"),
        "y": net.tensor("int8", [1, 2], 1.0, name="y"),
    }
    for name, fields in changes.items():
        tensor = net.graph.tensors[tensors[name]]
        for field, value in fields.items():
            setattr(tensor if hasattr(tensor, field) else tensor.quantization, field, value)
    *inputs, output = tensors.values()
    return net.model(net.op("FULLY_CONNECTED", inputs, output))


@pytest.mark.parametrize("backend", BACKENDS)
def test_field_cases(backend):
    for model in (integer_layer(), integer_layer(b={"quantizedDimension": 3})):
        assert whimbrel(model, backend)([np.int8([[10]])])[0].tolist() == [[10, 20]]
    net, chosen = Net(), options("ResizeNearestNeighbor", halfPixelCenters=True)
    inputs = [net.input(shape=[1, 1, 5, 1]), net.constant([1, 3])]
    model = net.model(net.op("RESIZE_NEAREST_NEIGHBOR", inputs, None, chosen))
    [row] = whimbrel(model, backend)([np.arange(5, dtype=np.float32).reshape(1, 1, 5, 1)])
    assert row.ravel().tolist() == [0, 2, 4]


def test_ports_tell_their_quantization():
    model = wb.load(integer_layer(y={"scale": [0.5], "zeroPoint": [-3]}))
    [quantization] = [port.quantization for port in model.outputs]
    assert (quantization.scales, quantization.zero_points) == ([0.5], [-3])
    assert model.inputs[0].quantization.scales == [1]
    assert wb.load(plain()).inputs[0].quantization is None


def test_an_output_with_the_name_of_an_input_keeps_its_own_scale():
    model = wb.load(integer_layer(y={"scale": [0.5], "name": "x"}))
    ports = [(port.name, *port.quantization.scales) for port in model.inputs + model.outputs]
    assert ports == [("x", 1), ("x_out", 0.5)]


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        *itertools.product("xwy", [{"scale": [bad]} for bad in (0, -1, np.nan, np.inf)]),
        *itertools.product("xwy", [{"zeroPoint": [128]}, {"quantization": None}]),
        ("b", {"scale": [1, np.nan]}),
        ("w", {"scale": [1, 2, 3]}),
        ("w", {"zeroPoint": [0, 0, 0]}),
        ("w", {"quantizedDimension": 1}),
        ("w", {"quantizedDimension": 2}),
        ("w", {"shape": [2, 1 << 30]}),
        ("w", {"shape": [2, -1]}),
        ("w", {"shape": [1] * 9}),
        ("w", {"buffer": 0}),
        ("w", {"buffer": 99}),
        ("w", {"type": 77}),
        ("w", {"externalBuffer": 1}),
        ("b", {"type": schema.TensorType.FLOAT32}),
        ("x", {"type": schema.TensorType.STRING}),
        ("y", {"type": schema.TensorType.BOOL}),
    ],
    ids=str,
)
def test_a_bad_tensor_is_named(name, fields):
    assert f'tensor "{name}"' in str(refusal(integer_layer(**{name: fields})))


def test_a_bias_of_another_scale_is_named():
    one = {"scale": [1], "zeroPoint": [0]}
    assert 'tensor "b" has the scale 3' in str(
        refusal(integer_layer(w=one, b=one | {"scale": [3]}))
    )


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (b"\x1c\0\0\0TFL3", "damaged or truncated"),
        (with_buffers_after(plain())[:-40], 'tensor "w": it needs 2048 bytes'),
        (with_buffers_after(plain(), 2**64 - 8, 2048), 'tensor "w": it needs 2048 bytes'),
        (with_buffers_after(plain(), 64, 2**64 - 8), 'tensor "w": it needs'),
        (sparse_model(indices=5), 'tensor "w": the sparse index'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_damage_is_named(model, cause):
    assert cause in str(refusal(model))


def test_a_small_file_cannot_fill_the_memory():
    file = unpack(sparse_model())
    file.subgraphs[0].tensors[0].shape = [1 << 17, 1 << 17]
    assert refusal(pack(file)).code == "limit"


def test_a_name_counts_for_each_use():
    net = Net()
    x = net.input(name="x" * 100_000)
    assert "may fill at most" in str(refusal(net.model(net.op("ADD_N", [x] * 11_000))))


def test_weights_count_each_time_they_are_transposed():
    net = Net()
    x = net.input(shape=[1, 1 << 20])
    shared = net.buffer(bytes(1 << 20))
    weights = [net.tensor("int8", [1, 1 << 20], 0.5, buffer=shared) for _ in range(16)]
    outputs = [net.op("FULLY_CONNECTED", [x, each]) for each in weights]
    unused = Net(net)  # its names take the allowance's 1 GiB, but no memory
    unused.finish(*[unused.tensor(name="x" * (1 << 16))] * (1 << 14))
    assert "(FULLY_CONNECTED): the tensors and names" in str(refusal(net.model(*outputs)))


def test_arithmetic_of_another_kind_is_refused():
    net = Net()
    inputs = [net.input(shape=[1, 4]), net.constant(random("int8", [2, 4]), 0.5)]
    chosen = options("FullyConnected", quantSpec=[1])
    error = refusal(net.model(net.op("FULLY_CONNECTED", inputs, None, chosen)))
    assert error.code == "unsupported" and "quant_spec" in str(error)


def test_all_unsupported_operators_are_named_at_once():
    net = Net()
    inner = Net(net)
    inner.finish(inner.op("FlexErf", [inner.input()], inner.tensor(name="c")))
    x = net.op("LSH_PROJECTION", [net.input()], net.tensor(name="a"))
    x = net.op("LSH_PROJECTION", [x], net.tensor(name="b"))
    error = refusal(net.model(net.op("IF", [x], None, options("If", thenSubgraphIndex=1))))
    assert error.code == "unsupported"
    assert 'FlexErf (1 node: "c"), LSH_PROJECTION (2 nodes: "a", "b")' in str(error)


def metadata(colors, mean, stddev):
    """Tables are written as {position of the field: value}, and a tuple is a list of tables."""
    builder = flatbuffers.Builder()

    def write(item):
        if isinstance(item, str):
            return builder.CreateString(item)
        if isinstance(item, list):
            return builder.CreateNumpyVector(np.float32(item))
        if isinstance(item, tuple):
            tables = [write(table) for table in item]
            builder.StartVector(4, len(tables), 4)
            for table in reversed(tables):
                builder.PrependUOffsetTRelative(table)
            return builder.EndVector()
        offsets = {slot: write(value) for slot, value in item.items() if not isinstance(value, int)}
        builder.StartObject(8)
        for slot, value in item.items():
            prepend = (
                builder.PrependUOffsetTRelativeSlot if slot in offsets else builder.PrependInt8Slot
            )
            prepend(slot, offsets.get(slot, value), 0)
        return builder.EndObject()

    picture = {3: {0: 2, 1: {0: colors}}, 4: ({0: 1, 1: {0: mean, 1: stddev}},) if mean else ()}
    scores = {6: ({0: "about.txt", 2: 1}, {0: "labels.txt", 2: 2})}
    builder.Finish(write({0: "Colours", 3: ({2: (picture,), 3: (scores,)},)}), b"M001")
    return builder.Output()


def classifier(channels=3, dtype="uint8", scale=1 / 64, mean=(100, 110, 120.5)):
    """It gives its input back."""
    net = Net()
    x = net.input(dtype, [1, 4, 6, channels], scale, 128 if dtype == "uint8" else 0)
    described = metadata(1 if channels == 3 else 2, mean and list(mean[:channels]), [80])
    net.file.metadata = [schema.MetadataT("TFLITE_METADATA", net.buffer(described))]
    with zipfile.ZipFile(file := io.BytesIO(net.model(x)), "a") as archive:
        archive.writestr("about.txt", "Not these.")
        archive.writestr("labels.txt", "red\ngreen\nblå\n")
    return file.getvalue()


def test_metadata_names_the_model_and_its_classes():
    found = wb.load(classifier()).metadata
    assert (found["name"], found["whimbrel.labels"]) == ("Colours", "red\ngreen\nblå\n")


@pytest.mark.parametrize(
    ("model", "pixel"),
    [
        (classifier(dtype="float32", scale=None), [1.25, -0.375, -0.25625]),
        (classifier(dtype="float32", scale=None, mean=None), [200, 80, 100]),
        (classifier(), [208, 104, 112]),
        (classifier(dtype="int8"), [80, -24, -16]),
        (classifier(scale=None), [200, 80, 100]),
        (classifier(channels=1), [142]),
    ],
    ids=lambda value: str(value) if isinstance(value, list) else "",
)
def test_metadata_prepares_a_picture(model, pixel):
    Image.new("RGB", (9, 7), (200, 80, 100)).save(file := io.BytesIO(), "png")
    loaded = wb.load(model, pre=wb.load(model).metadata["whimbrel.preprocess"])
    [got] = loaded.run({loaded.inputs[0].name: file.getvalue()}).values()
    np.testing.assert_allclose(got, np.broadcast_to(pixel, [1, 4, 6, len(pixel)]), rtol=1e-5)


def varied():
    net = Net()
    x = net.input("int8", [1, 4, 4, 2], 0.1)
    weights = net.constant(random("int8", [4, 3, 3, 2]), np.full(4, 0.01))
    inputs = [x, weights, net.constant([1, 2, 3, 4], np.full(4, 0.001))]
    x = net.op("CONV_2D", inputs, net.tensor("int8", (), 0.1), options("Conv2D", **WINDOW))
    x = net.op("DEQUANTIZE", [x])
    bounds = [net.constant(numbers) for numbers in ([0, 1], [1, 3], [1, 1])]
    x = net.op("STRIDED_SLICE", [x, *bounds], None, options("StridedSlice", shrinkAxisMask=2))
    chosen = dict.fromkeys(["num_classes", "max_detections", "max_classes_per_detection"], 3)
    chosen |= dict.fromkeys([f"{name}_scale" for name in "yxhw"], 5.0)
    chosen |= {"nms_score_threshold": 0.1, "nms_iou_threshold": 0.5}
    inputs, outputs = (
        [x, x, net.constant(np.ones([4, 4], np.float32))],
        [net.tensor() for _ in range(4)],
    )
    return net.model(
        *net.op("TFLite_Detection_PostProcess", inputs, outputs, flexbuffers.Dumps(chosen))
    )


@pytest.mark.parametrize("make", [varied, classifier, lambda: sparse_model((2, 2))])
def test_damage_gives_an_error_or_a_result(make):
    contents, generator, refused = make(), np.random.default_rng(5), 0
    wb.load(contents)
    for attempt in range(1500):
        damaged = np.frombuffer(contents, np.uint8).copy()
        places = generator.integers(0, len(damaged), 1 + attempt % 3)
        damaged[places] = generator.choice([0, 1, 2, 3, 4, 8, 127, 128, 255], len(places))
        try:
            model = wb.load(damaged[: None if attempt % 20 else places[0]].tobytes(), threads=1)
            shapes = [[n if isinstance(n, int) else 1 for n in port.shape] for port in model.inputs]
            if all(0 < np.prod(shape, dtype=float) < 1e4 for shape in shapes):
                ports = zip(model.inputs, shapes, strict=True)
                model.context().run(
                    {port.name: np.ones(shape, port.dtype) for port, shape in ports}
                )
        except wb.Error:
            refused += 1
    assert 300 < refused < 1400
