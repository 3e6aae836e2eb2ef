"""Say what a photo shows, with ResNet-18 and its weights from Hugging Face.

pip install '.[examples]'
python examples/classify.py PHOTO
"""

import argparse
import json
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from PIL import Image, ImageOps
from safetensors.numpy import load_file

import convopt

MODEL = "timm/resnet18.a1_in1k"
CLASS_NAMES = "microsoft/resnet-50"  # Its configuration names the same 1000 ImageNet classes.


def configuration(repository: str) -> Any:
    return json.loads(Path(hf_hub_download(repository, "config.json")).read_bytes())


def resnet(weights: dict[str, NDArray[Any]]) -> onnx.ModelProto:
    """The names of timm's weights tell how many blocks it has, and of which kind."""
    nodes: list[onnx.NodeProto] = []

    def node(op: str, *inputs: str, **attributes: Any) -> str:
        nodes.append(helper.make_node(op, inputs, [name := f"{op}{len(nodes)}"], **attributes))
        return name

    def normalized_conv(x: str, conv: str, norm: str, stride: int = 1) -> str:
        pads = [weights[f"{conv}.weight"].shape[-1] // 2] * 4
        x = node("Conv", x, f"{conv}.weight", strides=[stride] * 2, pads=pads)
        parts = ("weight", "bias", "running_mean", "running_var")
        return node("BatchNormalization", x, *(f"{norm}.{part}" for part in parts))

    x = node("Relu", normalized_conv("image", "conv1", "bn1", stride=2))
    x = node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    blocks = [f"layer{stage}.{number}" for stage in (1, 2, 3, 4) for number in range(len(weights))]
    for block in (block for block in blocks if f"{block}.conv1.weight" in weights):
        stride = 2 if block in ("layer2.0", "layer3.0", "layer4.0") else 1
        depth, y = 3 if f"{block}.conv3.weight" in weights else 2, x
        for n in range(1, depth + 1):
            step = stride if n == depth - 1 else 1
            y = normalized_conv(y, f"{block}.conv{n}", f"{block}.bn{n}", step)
            y = node("Relu", y) if n < depth else y
        if f"{block}.downsample.0.weight" in weights:
            x = normalized_conv(x, f"{block}.downsample.0", f"{block}.downsample.1", stride)
        x = node("Relu", node("Add", x, y))
    x = node("Flatten", node("GlobalAveragePool", x))
    x = node("Softmax", node("Gemm", x, "fc.weight", "fc.bias", transB=1))

    graph = helper.make_graph(
        nodes,
        "resnet",
        [helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, [1, 3, "h", "w"])],
        [helper.make_tensor_value_info(x, onnx.TensorProto.FLOAT, [1, 1000])],
        [numpy_helper.from_array(array, name) for name, array in weights.items()],
    )
    return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 21)])


def read_photo(path: str) -> Image.Image:
    """Upright and in RGB, on white where it is transparent."""
    with Image.open(path) as stored:
        photo = ImageOps.exif_transpose(stored)
    if photo.mode.startswith("I;16"):  # Pillow would clip 16-bit grey, not scale it.
        photo = Image.fromarray((np.asarray(photo) >> 8).astype(np.uint8))
    white = Image.new("RGBA", photo.size, "white")
    return Image.alpha_composite(white, photo.convert("RGBA")).convert("RGB")


def preprocess(photo: Image.Image, settings: Any) -> NDArray[np.float32]:
    """As timm does: shrink the shorter side, cut out the middle, and normalize each channel."""
    size = settings["input_size"][-1]
    shorter = int(size / settings["crop_pct"])
    width, height = (side * shorter // min(photo.size) for side in photo.size)
    photo = photo.resize((width, height), Image.Resampling[settings["interpolation"].upper()])
    left, top = round((width - size) / 2), round((height - size) / 2)
    pixels = np.asarray(photo.crop((left, top, left + size, top + size))) / 255
    pixels = (pixels - settings["mean"]) / settings["std"]
    return pixels.transpose(2, 0, 1)[np.newaxis].astype(np.float32)


def main() -> None:
    parser = argparse.ArgumentParser(description="Say what a photo shows.")
    parser.add_argument("photo")
    path = parser.parse_args().photo
    try:
        photo = read_photo(path)
    except OSError as error:
        parser.error(f"cannot read {path} as an image: {error}")
    image = preprocess(photo, configuration(MODEL)["pretrained_cfg"])
    names = configuration(CLASS_NAMES)["id2label"]
    model = convopt.compile(resnet(load_file(hf_hub_download(MODEL, "model.safetensors"))))
    probabilities = np.ravel(np.asarray(model(image)))
    for number in np.argsort(-probabilities)[:5]:
        print(f"{probabilities[number]:6.1%}  {names[str(number)]}")


if __name__ == "__main__":
    main()
