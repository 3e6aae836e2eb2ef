"""Networks whose batch, image size or length is symbolic, with seeded weights."""

from collections.abc import Callable
from dataclasses import dataclass
from heapq import nsmallest
from itertools import product
from math import prod

import onnx
import torch
from networks import NETWORKS
from recent_networks import exported, yolo
from torch import Tensor, nn
from torch.nn import functional

IMAGE = {0: "batch", 2: "height", 3: "width"}


def _block(inputs: int, outputs: int) -> nn.Module:
    first, second = (nn.Conv2d(n, outputs, 3, padding=1, bias=False) for n in (inputs, outputs))
    norms = nn.BatchNorm2d(outputs), nn.BatchNorm2d(outputs)
    return nn.Sequential(first, norms[0], nn.ReLU(), second, norms[1], nn.ReLU())


class UNet(nn.Module):
    def __init__(self, widths: tuple[int, ...] = (32, 64, 128, 256)) -> None:
        super().__init__()
        self.down = nn.ModuleList(map(_block, (3, *widths), widths))
        self.up = nn.ModuleList(_block(a + b, a) for a, b in zip(widths, widths[1:]))
        self.head = nn.Conv2d(widths[0], 2, 1)

    def forward(self, x: Tensor) -> Tensor:
        skips: list[Tensor] = []
        for block in self.down:
            skips.append(x := block(functional.max_pool2d(x, 2) if skips else x))
        for block, skip in reversed(list(zip(self.up, skips))):
            larger = functional.interpolate(x, scale_factor=2, mode="bilinear")
            x = block(torch.cat([skip, larger], 1))
        return self.head(x)


def hifi_gan() -> onnx.ModelProto:
    """The vocoder of SpeechT5. Each frame of 80 mel bands becomes 256 samples."""
    from transformers import SpeechT5HifiGan, SpeechT5HifiGanConfig

    config = SpeechT5HifiGanConfig(initializer_range=0.03)
    return exported(lambda: SpeechT5HifiGan(config), (1, 32, 80), {1: "frames"})


@dataclass(frozen=True)
class Case:
    build: Callable[[], onnx.ModelProto]
    nominal: tuple[int, ...]
    others: tuple[tuple[int, ...], ...]
    """From half to four times as many elements."""
    step: int = 1
    """What the network needs its sizes to be a multiple of."""

    def smallest(self, count: int) -> list[tuple[int, ...]]:
        """So many different shapes that it takes, those with the shortest sides first."""
        varies = [len(set(sizes)) > 1 for sizes in zip(self.nominal, *self.others)]
        choices = [
            range(self.step, self.step * count + 1, self.step) if axis else range(1, 3)
            for axis in range(len(varies))
        ]
        shapes = product(*(c if v else [n] for c, v, n in zip(choices, varies, self.nominal)))
        return nsmallest(count, shapes, key=lambda shape: (max(shape), prod(shape)))


CASES = {
    "resnet18": Case(
        lambda: NETWORKS["resnet18"](("batch", 3, "height", "width")),  # pyright: ignore
        (1, 3, 224, 224),
        ((1, 3, 150, 170), (1, 3, 401, 499), (4, 3, 224, 224)),
    ),
    "unet": Case(
        lambda: exported(UNet, (1, 3, 64, 64), IMAGE),
        (1, 3, 256, 256),
        ((1, 3, 168, 200), (1, 3, 480, 544)),
        step=8,
    ),
    "yolo11n": Case(
        lambda: yolo(size=320, symbols=IMAGE),
        (1, 3, 640, 640),
        ((1, 3, 384, 544), (1, 3, 1088, 1472)),
        step=32,
    ),
    "hifigan": Case(hifi_gan, (1, 100, 80), ((1, 51, 80), (1, 397, 80))),
}
