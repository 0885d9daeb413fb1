"""The OpenCL back end, on the first device. PoCL builds slowly, so most is left to `-m full`."""

import json
import os
import signal

import numpy as np
import pytest
import test_onnx_models as networks
import whimbrel as wb
from onnx_helpers import Net, assert_agrees, assert_close, floats, load, onnx_runtime
from whimbrel import opencl, ops, vision

full = pytest.mark.full


def gated_blocks(net, x):
    """Wide enough that pointwise convolutions take in what feeds them."""
    x = networks.conv(net, x, 3, 16, 3, 4)
    x = networks.conv(net, net.Relu(networks.conv(net, x, 16, 16, 3, groups=16)), 16, 24)
    squeezed = net.Relu(networks.conv(net, net.GlobalAveragePool(x), 24, 6))
    gate = net.Sigmoid(networks.conv(net, squeezed, 6, 24))
    return networks.conv(net, net.Mul(x, gate), 24, 8)


def picture_model(build):
    net = Net()
    return net.model(build(net, net.input("x", ["batch", 3, 32, 32])))


@pytest.mark.parametrize(
    ("build", "precision"),
    [
        pytest.param(build, precision, marks=() if (build, precision) in quick else full)
        for quick in [{(networks.vit, "f16"), (networks.resnet, "f32")}]
        for build in (
            networks.resnet,
            networks.efficientnet,
            networks.convnext,
            networks.vit,
            gated_blocks,
        )
        for precision in ("f32", "f16")
    ],
)
def test_network(build, precision):
    model = picture_model(build)
    ours = wb.load(model.SerializeToString(), backends=["opencl"], precision=precision)
    feed = {"x": floats(2, 3, 32, 32)}
    (actual,) = ours.run(feed).values()
    # Each of up to twenty layers rounds to 11 bits.
    relative = 20 * 2**-11 if precision == "f16" else 1e-4
    assert_close(actual, onnx_runtime(model).run(None, feed)[0], relative)
    stored = {str(port.dtype) for step in ours.workloads() for port in step.outputs}
    assert ("float16" in stored) == (precision == "f16")


def test_pointwise_convolutions_are_chained_to_what_feeds_only_them():
    def kernels(model):
        placement = load(model, "opencl").placement()
        return [step.kernel for step in placement if step.op == "ChainedConv"]

    expected = [f"{first} and product" for first in ("depthwise", "product", "formula")]
    assert kernels(picture_model(gated_blocks)) == expected
    net = Net()
    shared = networks.conv(net, net.input("x", [1, 8, 4, 4]), 8, 8, 3, groups=8)
    assert kernels(net.model(networks.conv(net, shared, 8, 8), shared)) == []


def test_a_single_slice_workload_runs_on_bound_buffers():
    x, y = floats(4, 6), np.zeros((2, 3), np.float32)
    data = wb.Type("f32", x.shape)
    model = wb.compile_workload(ops.Slice, [data, [1, 2], [3, 5]], backends=["opencl"])
    context = model.context()
    for place, fetch in [(np.asarray, np.asarray), (opencl.to_device, wb.DeviceTensor.numpy)]:
        out = place(y.copy())
        context.bind([place(x)], [out])
        context.execute()
        np.testing.assert_equal(fetch(out), x[1:3, 2:5])


def test_names_stay_out_of_kernels():
    net = Net(prefix='*/ "\n#error ')
    x = net.input("}; #error\\", [3])
    assert_agrees(net.model(net.Add(x, x)), {x: floats(3)}, backends=["opencl"])


def test_integers_keep_64_bits():
    net = Net()
    a, b = (net.input(name, [2], np.int64) for name in "ab")
    feed = {"a": np.int64([5e9, 2**35]), "b": np.int64([3e9, 2**36])}
    assert_agrees(net.model(net.Add(a, b), net.Greater(a, b)), feed, backends=["opencl"])


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_gets_an_error_instead_of_waiting_for_ever():
    model = wb.compile_workload(ops.Neg, [wb.Type("f32", [])], backends=["opencl"])
    model.run({"input0": 1.0})
    child = os.fork()
    if child == 0:
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(5)
        try:
            model.run({"input0": 1.0})
        except wb.Error as error:
            model.trim()
            os._exit("does not survive a fork" not in str(error))
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0
    assert model.run({"input0": 2.0})["output0"] == -2


def test_models_that_differ_in_one_weight_share_a_cache_but_not_an_answer(tmp_path, monkeypatch):
    monkeypatch.setenv("WHIMBREL_CACHE", str(tmp_path))
    for weight in 2.0, 3.0, 2.0:
        net = Net()
        model = load(net.model(net.Mul(net.input("x", [1]), weight)), "opencl")
        assert_close(*model.run({"x": np.float32([5])}).values(), np.float32([5 * weight]))
    assert any((tmp_path / "opencl").iterdir())


def test_transforms_give_the_cpus_result_and_leave_it_for_a_model():
    transforms = [vision.Resize(36), vision.CenterCrop(32), vision.ToTensor()]
    picture = np.random.default_rng(0).integers(256, size=(45, 70, 3), dtype=np.uint8)
    before = opencl.allocated_bytes()
    prepare = wb.Executor(transforms, device="opencl", keep_on_device=True)
    result = prepare(picture)
    assert isinstance(result, wb.DeviceTensor)
    assert_close(result.numpy(), wb.Executor(transforms)(picture), 1e-6)

    held = opencl.allocated_bytes()
    prepare.release_device_memory()
    assert opencl.allocated_bytes() < held

    net = Net()
    model = load(net.model(net.Neg(net.input("x", [3, 32, 32]))), "opencl")
    assert_close(*model.run({"x": result}).values(), -result.numpy())
    del prepare, result, model
    assert opencl.allocated_bytes() == before


@full
@pytest.mark.parametrize(
    "transform",
    [
        vision.CenterCrop(20),
        vision.ConvertColor("bgr"),
        vision.ConvertColor("gray"),
        vision.Crop(1, 2, 9, 8),
        vision.GaussianBlur(5),
        vision.HorizontalFlip(),
        vision.HwcToChw(),
        vision.Letterbox(32),
        vision.Normalize([1, 2, 3], [4, 5, 6], channels_last=True),
        vision.Pad(3),
        vision.Pad(3, "reflect"),
        vision.Patches(16),
        vision.Perspective(end=[0.1, 0, 1, 0.2, 0.9, 1, 0, 0.8]),
        vision.Rescale(),
        vision.Resize(90, "bicubic"),
        vision.Rotate(30),
        vision.Rotate(90, expand=True),
        vision.VerticalFlip(),
        vision.WarpAffine([1, 0.2, 3, 0.1, 0.9, -2]),
    ],
    ids=lambda transform: transform.name,
)
def test_each_transform_runs_on_the_device(transform):
    picture = np.random.default_rng(0).integers(256, size=(45, 70, 3), dtype=np.uint8)
    result = wb.Executor([transform], device="opencl", keep_on_device=True)(picture)
    assert isinstance(result, wb.DeviceTensor)
    assert_close(result.numpy(), wb.Executor([transform])(picture), 1e-6)


@pytest.mark.parametrize("convention", ["pillow", "opencv"])
@pytest.mark.parametrize("filter", ["nearest", "bilinear", "bicubic", "area"])
def test_crops_have_the_cpus_bits(filter, convention):
    random = np.random.default_rng(0)
    picture = random.integers(256, size=(300, 70, 3), dtype=np.uint8)
    chain = [vision.CropAndResize([9, 21], filter, convention)]
    ours, theirs = (wb.Executor(chain, device=device) for device in ("opencl", "cpu"))
    corners = np.sort(random.uniform(-20, [90, 320], (40, 2, 2)), axis=1).reshape(-1, 4)
    whole = [[0, 0, 70, 300]]
    for boxes in (corners[:20], corners[20:], whole, [[3, 4, 24, 13]], np.zeros((0, 4))):
        boxes = np.float32(boxes)
        np.testing.assert_equal(ours.row(picture, boxes), theirs.row(picture, boxes))
    with pytest.raises(wb.Error, match="box 0 is not finite"):
        ours.row(picture, np.float32([[0, 0, np.nan, 9]]))


def test_devices_are_listed(cli):
    first = opencl.devices()[0]
    assert f"opencl:0  {first.name}" in cli("devices").stdout
    listed = json.loads(cli("devices", "--json").stdout)
    assert listed["opencl"][0]["name"] == first.name
    assert listed["cpu"]["chosen"] in listed["cpu"]["instruction_sets"]


def test_without_a_device_the_error_says_what_to_do(cli, tmp_path, monkeypatch):
    (tmp_path / "vendors").mkdir()
    monkeypatch.setenv("OCL_ICD_VENDORS", str(tmp_path / "vendors"))
    (tmp_path / "model.onnx").write_bytes(picture_model(networks.resnet).SerializeToString())
    advice = cli("devices").stdout.splitlines()[-1]
    assert "OpenCL driver" in advice
    error = cli("bench", "model.onnx", "--backend", "opencl,cpu", status=1).stderr
    assert f"there is no OpenCL device; {advice}" in error


def test_compile_measures_tiles_and_stores_the_best(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("WHIMBREL_CACHE", str(tmp_path / "cache"))
    net = Net()
    model = net.model(net.MatMul(net.input("x", ["n", 8]), net.weights(8, 8)))
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    cli("compile", "model.onnx", "--backend", "opencl", "--tune")
    tiles = [file for file in (tmp_path / "cache/opencl").iterdir() if file.stat().st_size < 100]
    assert len(tiles) == 1
    x = floats(1, 8)
    (actual,) = load(tmp_path / "model.whim", "opencl").run({"x": x}).values()
    assert_close(actual, onnx_runtime(model).run(None, {"x": x})[0])


def assert_agrees_with_cpu(path, relative=1e-4):
    """Runs with OpenCL alone. Free axes are 1 for the batch, and 64 otherwise."""
    ours, theirs = (load(path, backend) for backend in ("opencl", "cpu"))
    random = np.random.default_rng(0)
    feed = {}
    for port in ours.inputs:
        shape = [n if isinstance(n, int) else 64 if i else 1 for i, n in enumerate(port.shape)]
        high = 128 if np.dtype(port.dtype).itemsize < 3 and port.dtype != np.float16 else 2
        feed[port.name] = random.uniform(0, high, shape).astype(port.dtype)
    for actual, expected in zip(ours.run(feed).values(), theirs.run(feed).values(), strict=True):
        assert_close(actual, expected, relative)


@full
@pytest.mark.parametrize(
    "name",
    [
        "resnet18",
        "resnet50",
        "mobilenet_v2",
        "mobilenet_v3_large",
        "efficientnet_b0",
        "convnext_tiny",
        "vit_small",
        "minilm",
    ],
)
def test_benchmark_model(name, models):
    assert_agrees_with_cpu(models / f"{name}.onnx")


@full
@pytest.mark.parametrize(
    "name",
    [
        "cifar10_pytorch.onnx",
        "fastestdet.onnx",
        "mnist_cntk.onnx",
        "shufflenet_v2_int8_qoperator.onnx",
        "squeezenet_fp16.onnx",
        "super_resolution.onnx",
        "ultraface_rfb_320.onnx",
        "yunet_n_dynamic.onnx",
        "arm_kws_dscnn_int16x8.tflite",
        "blazeface_full_sparse_f16.tflite",
        "blazeface_short_f16.tflite",
        "deeplabv3_mnv2_dm05_uint8.tflite",
        "micro_speech_int8.tflite",
        "mlperf_kws_dscnn_dynrange.tflite",
        "mlperf_kws_dscnn_int8.tflite",
        "mlperf_resnet8_cifar10_f32.tflite",
        "mlperf_resnet8_cifar10_int8.tflite",
        "mlperf_vww_96_int8.tflite",
        "mobilenet_v1_025_224_f32.tflite",
        "mobilenet_v2_224_int8_ptq.tflite",
        "person_detect_int8.tflite",
        "selfie_segmentation_f16.tflite",
        "ssd_mobilenet_v1_coco_uint8_postprocess.tflite",
    ],
)
def test_corpus_model(name, corpus):
    # One of SqueezeNet's f16 outputs may round the other way.
    relative = 2**-10 if name == "squeezenet_fp16.onnx" else 1e-4
    assert_agrees_with_cpu(corpus / name.partition(".")[2] / name, relative)
