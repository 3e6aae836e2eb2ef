"""Write small CNNs with both of PyTorch's exporters: `torch_models.py DIR`.

Needs torch and onnxscript, but not convopt. Each model has a dynamic batch, and beside it an .npz
with an input of another batch size than it was traced with, and PyTorch's answer.
"""

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional


def unit(inputs: int, outputs: int, kernel: int, activation: nn.Module, **more: int) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False, **more)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), activation)


class Residual(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(unit(3, 8, 5, nn.ReLU(), stride=2), nn.MaxPool2d(3, 2, 1))
        self.block = nn.Sequential(unit(8, 8, 3, nn.ReLU()), unit(8, 8, 3, nn.Identity()))
        self.head = nn.Sequential(nn.Dropout(), nn.Linear(8, 10), nn.Softmax(1))

    def forward(self, x: Tensor) -> Tensor:
        x = self.stem(x)
        x = functional.adaptive_avg_pool2d(torch.relu(x + self.block(x)), 1)
        return self.head(x.view(x.size(0), -1))


class Mobile(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.expand = nn.Sequential(
            unit(3, 12, 1, nn.ReLU6()), unit(12, 12, 3, nn.Hardswish(), groups=12, stride=2)
        )
        self.excite = nn.Sequential(
            nn.Conv2d(12, 4, 1), nn.SiLU(), nn.Conv2d(4, 12, 1), nn.Hardsigmoid()
        )
        self.head = nn.Sequential(
            nn.AvgPool2d(3, 2, 1, ceil_mode=True), nn.Flatten(), nn.Linear(300, 5)
        )

    def forward(self, x: Tensor) -> Tensor:
        x = self.expand(x)
        return self.head(x * self.excite(x.mean((2, 3), keepdim=True)))


class Shuffle(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = unit(3, 8, 3, nn.PReLU(8), stride=2)
        self.branch = unit(4, 4, 3, nn.LeakyReLU(), groups=2)

    def forward(self, x: Tensor) -> Tensor:
        kept, changed = self.stem(x).chunk(2, dim=1)
        x = torch.cat([kept, self.branch(changed)], 1)
        n, c, h, w = x.shape
        x = x.view(n, 2, c // 2, h, w).transpose(1, 2).reshape(n, -1, h, w)
        return functional.log_softmax(x[:, :, 1:-1, ::2].amax((2, 3)), 1)


class UNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.down = nn.Sequential(
            nn.ReflectionPad2d(1),
            nn.Conv2d(3, 4, 3, 2),
            nn.InstanceNorm2d(4, affine=True),
            nn.ELU(),
        )
        self.middle = nn.Sequential(
            nn.MaxPool2d(2), nn.ConvTranspose2d(4, 4, 3, 2, 1, 1), nn.Tanh()
        )
        self.up = nn.Sequential(nn.Upsample(scale_factor=2), nn.Conv2d(8, 4, 1), nn.PixelShuffle(2))

    def forward(self, x: Tensor) -> Tensor:
        skip = self.down(x)
        y = self.up(torch.cat([skip, self.middle(skip)], 1))
        y = functional.interpolate(y, x.shape[2:], mode="bilinear", align_corners=True)
        return functional.interpolate(torch.sigmoid(y), scale_factor=1.5, mode="bilinear")


class Next(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 8, 4, 4), nn.GroupNorm(2, 8))
        self.mix = nn.Conv2d(8, 8, 4, padding="same", groups=8)
        self.mlp = nn.Sequential(nn.LayerNorm(8), nn.Linear(8, 16), nn.GELU(), nn.Linear(16, 8))

    def forward(self, x: Tensor) -> Tensor:
        x = self.stem(x)
        x = x + self.mlp(self.mix(x).permute(0, 2, 3, 1)).permute(0, 3, 1, 2)
        x = functional.local_response_norm(functional.pad(x, (1, 0, 0, 1), "replicate"), 3)
        return functional.normalize(functional.adaptive_avg_pool2d(x, 1).squeeze(3).squeeze(2))


MODELS: list[Callable[[], nn.Module]] = [Residual, Mobile, Shuffle, UNet, Next]


def export(model: nn.Module, path: Path, dynamo: bool) -> None:
    if dynamo:
        options = {"dynamic_shapes": [{0: torch.export.Dim("batch")}]}
    else:
        options = {"dynamic_axes": {"image": {0: "batch"}}}
    traced = (torch.randn(2, 3, 16, 16),)
    torch.onnx.export(
        model, traced, path, input_names=["image"], dynamo=dynamo, verbose=False, **options
    )
    # The exporter records the stack trace of each node, with the paths of this installation.
    proto = onnx.load(path, load_external_data=False)
    for node in proto.graph.node:
        del node.metadata_props[:]
    onnx.save(proto, path)


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    for build in MODELS:
        model, image = build(), torch.randn(3, 3, 16, 16)
        model(torch.randn(8, 3, 16, 16) * 2 + 1)  # Gives the batch norms some statistics.
        expected = model.eval()(image)
        for exporter in ("torchscript", "dynamo"):
            path = folder / f"{exporter}_{build.__name__.lower()}.onnx"
            export(model, path, exporter == "dynamo")
            np.savez(path.with_suffix(".npz"), input_0=image.numpy(), expected_0=expected.numpy())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
