"""The trained ResNet-18 and ResNet-50 on a photo, a letterboxed photo and a black image.

    pip install '.[dev,examples]'
    python benchmarks/trained.py

It exits 1 if the logits are off by over 1e-4, or at fast precision by 5e-3 or in their top class,
or if an image trips the scan. It lists the kernels that differ from those for seeded weights.
"""

import sys
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "examples"))
sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "numeric"))

import numpy as np
import onnx
from classify import configuration, preprocess, read_photo, resnet  # pyright: ignore
from huggingface_hub import hf_hub_download
from judge import float64_values  # pyright: ignore[reportMissingImports]
from matplotlib.cbook import get_sample_data
from onnx_models import run_onnxruntime  # pyright: ignore[reportMissingImports]
from PIL import Image, ImageOps
from reference import relative_error  # pyright: ignore[reportMissingImports]
from safetensors.numpy import load_file

import convopt
from convopt.errors import Diagnostic, handling_remarks
from convopt.ports import Array
from convopt.tools.sample_data import sample_filter

MODELS = ("timm/resnet18.a1_in1k", "timm/resnet50.a1_in1k")
TOLERANCE, FAST_TOLERANCE = 1e-4, 5e-3


def weights_of(name: str) -> dict[str, Array]:
    return load_file(hf_hub_download(name, "model.safetensors"))


def seeded(weights: dict[str, Array]) -> dict[str, Array]:
    random = np.random.default_rng(0)
    return {
        name: sample_filter("noise", w.shape, random) if w.ndim > 1 else np.ones_like(w)
        for name, w in weights.items()
    }


def without_softmax(model: onnx.ModelProto) -> onnx.ModelProto:
    """A saturated Softmax would hide errors."""
    model.graph.output[0].name = model.graph.node.pop().input[0]
    return model


def images(name: str) -> dict[str, Array]:
    photo = read_photo(str(get_sample_data("grace_hopper.jpg", asfileobj=False)))
    photos = {
        "photo": photo,
        "letterboxed": ImageOps.pad(photo.crop((0, 100, 512, 388)), (512, 512), color="black"),
        "black": Image.new("RGB", photo.size),
    }
    settings = configuration(name)["pretrained_cfg"]
    return {kind: preprocess(picture, settings) for kind, picture in photos.items()}


def passes(name: str) -> bool:
    weights, inputs = weights_of(name), images(name)
    source, shapes = without_softmax(resnet(weights)), {"image": inputs["photo"].shape}
    model = convopt.compile(source, shapes=shapes)
    fast = convopt.compile(source, shapes=shapes, precision="fast")
    usual = convopt.compile(without_softmax(resnet(seeded(weights))), shapes=shapes)
    changed = [a.name for a, b in zip(model.layers, usual.layers) if a != b]
    for precision in (model, fast):
        print(f"{name}: {dict(Counter(layer.algorithm for layer in precision.layers))}")
    print(f"kernels that differ from those for seeded weights: {changed}\n")
    print("| Image | Class | convopt | onnxruntime | Fast | Its class | Scan tripped |")
    print("|---|--:|--:|--:|--:|--:|---|")
    is_right = True
    for kind, image in inputs.items():
        remarks: list[Diagnostic] = []
        with handling_remarks(remarks.append):
            logits, rough = np.asarray(model(image)), np.asarray(fast(image))
        expected = float64_values(source, image)[source.graph.output[0].name]
        ours = relative_error(logits, expected)
        theirs = relative_error(run_onnxruntime(source, image)[0], expected)
        errors = (
            f"{ours:.1e} | {theirs:.1e} | {(in_16_bits := relative_error(rough, expected)):.1e}"
        )
        print(f"| {kind} | {logits.argmax()} | {errors} | {rough.argmax()} | {bool(remarks)} |")
        is_right &= ours <= TOLERANCE and in_16_bits <= FAST_TOLERANCE and not remarks
        is_right &= rough.argmax() == logits.argmax()
    print()
    return is_right


if __name__ == "__main__":
    sys.exit(not all([passes(name) for name in MODELS]))
