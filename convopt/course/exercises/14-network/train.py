"""Train the digit reader with PyTorch, and write it to test.mlir: `python train.py`."""

from pathlib import Path

import torch
from digits import samples
from torch import nn

from convopt.course.checks import Array
from convopt.course.networks import digit_reader

HEAD = """\
// RUN: convopt-opt %s --load-pass-plugin %S/network.py -p my-network | filecheck %s
// RUN: convopt check %s --load-pass-plugin %S/network.py -p my-network

// The weights come from the exercise's train.py, which trains on the pictures of digits.py.

// CHECK-NOT: conv.
// CHECK: affine.for
// CHECK-NOT: conv.
"""
EPOCHS, BATCH = 12, 100


def train() -> nn.Module:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    pictures, digits = map(torch.from_numpy, samples(10_000, seed=0))
    images = pictures.permute(0, 3, 1, 2)
    model = nn.Sequential(
        *(nn.Conv2d(1, 8, 3, padding=1, bias=False), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(8, 16, 3, bias=False), nn.BatchNorm2d(16), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(16, 10, 2, bias=False), nn.BatchNorm2d(10), nn.Flatten()),
    )
    optimizer = torch.optim.Adam(model.parameters())
    steps = EPOCHS * len(digits) // BATCH
    rate = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.02, total_steps=steps)
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(digits)).split(BATCH):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(images[batch]), digits[batch]).backward()
            optimizer.step()
            rate.step()
    return model.eval()


def weights_of(model: nn.Module) -> list[Array]:
    """Filters in HWCF, and each norm's four vectors as one scale and one shift."""
    weights: list[torch.Tensor] = []
    for layer in model.children():
        if isinstance(layer, nn.Conv2d):
            weights.append(layer.weight.permute(2, 3, 1, 0))
        elif isinstance(layer, nn.BatchNorm2d):
            mean, variance = map(layer.get_buffer, ("running_mean", "running_var"))
            scale = layer.weight / torch.sqrt(variance + layer.eps)
            weights += [scale, layer.bias - mean * scale]
    return [tensor.detach().numpy() for tensor in weights]


if __name__ == "__main__":
    model = train()
    Path(__file__).with_name("test.mlir").write_text(HEAD + digit_reader(weights_of(model)).ir)
    pictures, digits = map(torch.from_numpy, samples(500, seed=1))
    right = (model(pictures.permute(0, 3, 1, 2)).argmax(dim=1) == digits).sum()
    print(f"PyTorch reads {right} of {len(digits)} new pictures right")
