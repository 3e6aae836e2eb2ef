"""Networks of timm, transformers and ultralytics, with seeded weights, exported from PyTorch.

Nothing is downloaded. Install timm, ultralytics and torchvision with `--no-deps`, since they would
replace a CPU build of torch. ultralytics also needs opencv-python-headless.
"""

import io
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from random import Random
from types import ModuleType
from typing import Any

import onnx
import torch
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

# The wheel of torchvision registers ops that a CPU build of torch does not have.
sys.modules["torchvision._meta_registrations"] = ModuleType("_meta_registrations")

LAYER_SCALE = 0.2
# Untrained, a batch norm and a ReLU that cuts off half of its values magnify any difference by 1.2.
# Dozens of them would turn rounding errors into disagreements, between any two engines.
NORM_SHIFT = 1.0
MOST_PARAMETERS, MOST_FLOPS = 30e6, 10e9


def keep_signal_alive(network: nn.Module, shape: Sequence[int]) -> None:
    """An untrained network has scales near 0, so its result would not depend on most layers."""
    for name, parameter in network.named_parameters():
        if name.endswith("bias"):
            parameter.add_(0.1 * torch.randn_like(parameter))
        elif parameter.abs().max() < 1e-3:
            parameter.copy_(LAYER_SCALE * (1 + 0.1 * torch.randn_like(parameter)))
    for norm in network.modules():
        if isinstance(norm, nn.modules.batchnorm._BatchNorm):
            norm.train().momentum = 1.0
            if norm.affine:
                norm.bias.add_(NORM_SHIFT)
    if any(module.training for module in network.modules()):
        network(torch.randn(4, *shape[1:]))


@torch.no_grad()
def exported(
    build: Callable[[], nn.Module], shape: Sequence[int], symbols: Mapping[int, str] = {}
) -> onnx.ModelProto:
    """`symbols` names the axes of the input that may have any size."""
    torch.manual_seed(0)
    network, file = build().eval(), io.BytesIO()
    keep_signal_alive(network, shape)
    example = (torch.randn(*shape),)
    options: Any = {"input_names": ["x"], "dynamic_axes": {"x": symbols}} if symbols else {}
    torch.onnx.export(network.eval(), example, file, dynamo=False, opset_version=20, **options)
    return onnx.load_model_from_string(file.getvalue())


def _timm_shape(name: str) -> tuple[int, ...]:
    import timm

    return (1, *timm.get_pretrained_cfg(name).input_size)


def timm_network(name: str, size: int | None = None) -> onnx.ModelProto:
    import timm

    shape = (1, 3, size, size) if size else _timm_shape(name)
    return exported(lambda: timm.create_model(name), shape)


@torch.no_grad()
def _is_small(name: str) -> bool:
    import timm

    with torch.device("meta"), FlopCounterMode(display=False) as counter:
        try:
            network = timm.create_model(name).eval().requires_grad_(False)
            if sum(parameter.numel() for parameter in network.parameters()) > MOST_PARAMETERS:
                return False
            network(torch.empty(_timm_shape(name)))
        except (NotImplementedError, RuntimeError):  # It needs values, which meta tensors lack.
            return False
    return counter.get_total_flops() <= MOST_FLOPS


def timm_draw(seed: int, count: int) -> list[str]:
    """Small and medium networks, each from another of timm's families."""
    import timm

    def draws(random: Random) -> Iterator[str]:
        families = timm.list_modules()
        for family in random.sample(families, len(families)):
            published = timm.list_models(module=family, pretrained=True, exclude_filters="test_*")
            names = sorted({name.partition(".")[0] for name in published})
            yield from islice(filter(_is_small, random.sample(names, min(6, len(names)))), 1)

    return list(islice(draws(Random(seed)), count))


class OneResult(nn.Module):
    def __init__(self, network: nn.Module, key: Any) -> None:
        super().__init__()
        self.network, self.key = network, key

    def forward(self, x: Tensor) -> Tensor:
        return self.network(x)[self.key]


def yolo(
    name: str = "yolo11n", size: int = 640, symbols: Mapping[int, str] = {}
) -> onnx.ModelProto:
    os.environ["YOLO_OFFLINE"] = "true"
    from ultralytics import settings
    from ultralytics.nn.tasks import DetectionModel

    settings.update({"sync": False})

    def build() -> nn.Module:
        network = DetectionModel(f"{name}.yaml", verbose=False)
        network.end2end = True  # Those that have such a head pick their best boxes with TopK.
        network.model[-1].dynamic = bool(symbols)  # Its anchors then follow the input.
        return OneResult(network, 0)

    return exported(build, (1, 3, size, size), symbols)


def deeplab_v3(size: int = 320) -> onnx.ModelProto:
    from torchvision.models.segmentation import deeplabv3_mobilenet_v3_large as build

    return exported(lambda: OneResult(build(weights_backbone=None), "out"), (1, 3, size, size))


def whisper_encoder() -> onnx.ModelProto:
    """The default configuration is Whisper-tiny's. The input is 30 s of 80 mel bands."""
    from transformers import WhisperConfig, WhisperModel

    return exported(lambda: OneResult(WhisperModel(WhisperConfig()).encoder, 0), (1, 80, 3000))


def wav2vec2_front_end(seconds: int = 2) -> onnx.ModelProto:
    from transformers import Wav2Vec2Config, Wav2Vec2Model

    config = Wav2Vec2Config(num_hidden_layers=0)
    return exported(lambda: Wav2Vec2Model(config).feature_extractor, (1, 16000 * seconds))
