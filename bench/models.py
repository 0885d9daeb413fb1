"""The benchmark's models, and the folder where their exported files live."""

from argparse import ArgumentTypeError
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

DEFAULT_FOLDER = Path.home() / ".cache" / "whimbrel" / "models"
LABELS_FILE = "labels.txt"
TOKENS_FILE = "tokens.npy"

# The ONNX metadata entry that says "trained" or "seeded".
WEIGHTS_KEY = "whimbrel.weights"

PICTURE_SIDE = 224

# How far an engine's outputs may be from the reference, in relative L2. Below f32, engines differ
# in where they round, and each layer adds to that.
TOLERANCES = {"f32": 1e-4, "bf16": 0.25, "f16": 2e-2, "int8": 0.25}

# The script that writes each suite's files. All but the first write into a folder of that name.
SUITES = {
    "main": "export_models.py",
    "int8": "quantize_models.py",
    "hub": "export_hub_models.py",
    "corpus": "copy_corpus_models.py",
}


@dataclass(frozen=True)
class Model:
    name: str  # the path of its file in the folder, without the suffix
    title: str
    repository: str = ""  # on the Hugging Face hub
    inputs: Literal["pictures", "text", "stored"] = "pictures"  # stored ones are an .npz beside it
    precision: str = "f32"
    may_be_seeded: bool = False  # when the hub does not have it
    suffix: str = ".onnx"

    @property
    def suite(self) -> str:
        return self.name.rpartition("/")[0] or "main"

    def path(self, folder: Path) -> Path:
        return folder / f"{self.name}{self.suffix}"

    @property
    def short_name(self) -> str:
        return self.name.rpartition("/")[2] + "_int8" * (self.suite == "int8")

    @property
    def group(self) -> str:
        if self.precision == "int8":
            return "Quantised models"
        return {"main": "The eight f32 models", "hub": "Hub models"}.get(
            self.suite, "Float corpus models"
        )

    @property
    def is_held_out(self) -> bool:
        """Every third model in name order, which tuning must leave alone."""
        in_order = sorted(MODELS.values(), key=lambda model: model.short_name)
        return in_order.index(self) % 3 == 2


def stored(name: str, title: str, precision: str = "f32") -> Model:
    return Model(name, title, inputs="stored", precision=precision)


def tflite(name: str) -> Model:
    # f16 is only how these files store their weights.
    precision = "f32" if name.endswith(("f32", "f16")) else "int8"
    return Model(f"corpus/{name}", name, inputs="stored", precision=precision, suffix=".tflite")


MODELS = {
    model.name: model
    for model in (
        Model("resnet18", "ResNet-18", "timm/resnet18.a1_in1k"),
        Model("resnet50", "ResNet-50", "timm/resnet50.a1_in1k"),
        Model("mobilenet_v2", "MobileNetV2", "timm/mobilenetv2_100.ra_in1k", may_be_seeded=True),
        Model(
            "mobilenet_v3_large",
            "MobileNetV3-L",
            "timm/mobilenetv3_large_100.ra_in1k",
            may_be_seeded=True,
        ),
        Model(
            "efficientnet_b0", "EfficientNet-B0", "timm/efficientnet_b0.ra_in1k", may_be_seeded=True
        ),
        Model("convnext_tiny", "ConvNeXt-T", "timm/convnext_tiny.fb_in1k", may_be_seeded=True),
        Model(
            "vit_small",
            "ViT-S/16",
            "timm/vit_small_patch16_224.augreg_in21k_ft_in1k",
            may_be_seeded=True,
        ),
        Model("minilm", "MiniLM-L6", "sentence-transformers/all-MiniLM-L6-v2", "text"),
        Model("int8/resnet50", "ResNet-50, int8", precision="int8"),
        Model("int8/mobilenet_v2", "MobileNetV2, int8", precision="int8"),
        Model("int8/minilm", "MiniLM-L6, int8", inputs="text", precision="int8"),
        Model("int8/minilm_dynamic", "MiniLM-L6, dynamic int8", inputs="text", precision="int8"),
        stored("hub/xenova_minilm", "Xenova's MiniLM-L6, 2 x 64 tokens"),
        stored("hub/distilbert", "DistilBERT, 2 x 64 tokens"),
        stored("hub/distilgpt2", "DistilGPT2, one token after 62"),
        stored("hub/vit_base", "ViT-B/16"),
        stored("hub/dinov2", "DINOv2-S"),
        stored("hub/detr", "DETR ResNet-50, 480 x 480"),
        stored("hub/wav2vec2", "wav2vec 2.0 base, one sentence"),
        stored("hub/whisper_encoder", "Whisper tiny, encoder"),
        stored("hub/whisper_decoder", "Whisper tiny, one decoder step"),
        stored("hub/piper", "Piper, one sentence"),
        stored("corpus/mnist_cntk", "MNIST"),
        stored("corpus/cifar10_pytorch", "CIFAR-10"),
        stored("corpus/silero_vad", "Silero VAD, one chunk"),
        stored("corpus/dtln_1", "DTLN, one frame"),
        stored("corpus/nnsplit_bidi_lstm", "NNSplit, 200 bytes"),
        stored("corpus/yunet_n_dynamic", "YuNet"),
        stored("corpus/ultraface_rfb_320", "UltraFace"),
        stored("corpus/fastestdet", "FastestDet"),
        stored("corpus/super_resolution", "Super-resolution"),
        stored("corpus/squeezenet_fp16", "SqueezeNet, f16", "f16"),
        stored("corpus/shufflenet_v2_int8_qoperator", "ShuffleNetV2, int8", "int8"),
        tflite("arm_kws_dscnn_int16x8"),
        tflite("blazeface_full_sparse_f16"),
        tflite("blazeface_short_f16"),
        tflite("deeplabv3_mnv2_dm05_uint8"),
        tflite("dtln_1_dynrange"),
        tflite("dtln_fused_lstm_int8"),
        tflite("micro_speech_int8"),
        tflite("mlperf_kws_dscnn_dynrange"),
        tflite("mlperf_kws_dscnn_int8"),
        tflite("mlperf_resnet8_cifar10_f32"),
        tflite("mlperf_resnet8_cifar10_int8"),
        tflite("mlperf_vww_96_int8"),
        tflite("mnist_lstm_f32"),
        tflite("mnist_lstm_int8"),
        tflite("mobilenet_v1_025_224_f32"),
        tflite("mobilenet_v2_224_int8_ptq"),
        tflite("okay_nabu_streaming_int8"),
        tflite("person_detect_int8"),
        tflite("selfie_segmentation_f16"),
        tflite("ssd_mobilenet_v1_coco_uint8_postprocess"),
    )
}


def model_list(text: str) -> list[Model]:
    """Reads the value of a --models flag: names of models, and of suites."""
    chosen = []
    for name in text.split(","):
        found = [model for model in MODELS.values() if name in (model.name, model.suite)]
        if not found:
            raise ArgumentTypeError(f"{name!r} is not one of {', '.join([*SUITES, *MODELS])}")
        chosen += found
    return chosen
