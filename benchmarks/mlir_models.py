"""Write networks as torch-mlir lowers them: `mlir_models.py DIR [NAME...]`.

Needs torch, torch-mlir and onnx, but not convopt. For each network it writes NAME.torch.mlir, the
same weights as NAME.torch.onnx, and NAME.npz with an input and PyTorch's answer.
"""

import sys
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch_mlir import fx
from torch_models import MODELS, unit


class BasicBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.path = nn.Sequential(
            unit(inputs, outputs, 3, nn.ReLU(), stride=stride),
            unit(outputs, outputs, 3, nn.Identity()),
        )
        self.shortcut = nn.Identity()
        if stride > 1:
            self.shortcut = unit(inputs, outputs, 1, nn.Identity(), stride=stride)

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu(self.path(x) + self.shortcut(x))


def resnet18() -> nn.Module:
    widths = [64, 64, 64, 128, 128, 256, 256, 512, 512]
    return nn.Sequential(
        unit(3, 64, 7, nn.ReLU(), stride=2),
        nn.MaxPool2d(3, 2, 1),
        *map(BasicBlock, widths, widths[1:]),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(512, 1000),
    )


NETWORKS = {"resnet18": (resnet18, 224)} | {m.__name__.lower(): (m, 16) for m in MODELS}


def write(folder: Path, name: str) -> None:
    torch.manual_seed(0)
    build, size = NETWORKS[name]
    model, image = build(), torch.randn(1, 3, size, size)
    model(torch.randn(4, 3, size, size) * 2 + 1)  # Gives the batch norms some statistics.
    np.savez(folder / f"{name}.npz", input_0=image.numpy(), expected_0=model.eval()(image).numpy())
    module = fx.export_and_import(model, image, output_type="linalg-on-tensors")
    (folder / f"{name}.torch.mlir").write_text(str(module))
    torch.onnx.export(model, (image,), folder / f"{name}.torch.onnx", dynamo=False)


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    (destination := Path(sys.argv[1])).mkdir(parents=True, exist_ok=True)
    for network in sys.argv[2:] or NETWORKS:
        write(destination, network)
