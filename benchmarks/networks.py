"""ResNets, VGG-16, MobileNetV2, EfficientNet-B0 and a U-Net as ONNX models with seeded weights.

They are written as an exporter writes them, with batch normalisation as nodes of its own. VGG-16
has its 13 convolutions and a pooled head.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper


class Builder:
    def __init__(self) -> None:
        self.random = np.random.default_rng(0)
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []
        self.channels = {"image": 3}

    def constant(self, values: Any) -> str:
        name = f"w{len(self.weights)}"
        self.weights.append(numpy_helper.from_array(np.asarray(values, np.float32), name))
        return name

    def node(self, op: str, *inputs: str, **attributes: Any) -> str:
        name = f"{op.lower()}{sum(node.op_type == op for node in self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [name], name, **attributes))
        self.channels[name] = self.channels[inputs[0]]
        return name

    def filters(self, *shape: int) -> str:
        scale = np.sqrt(2 / np.prod(shape[1:]))
        return self.constant(self.random.standard_normal(shape, np.float32) * scale)

    def conv(
        self, x: str, filters: int, size: int, stride: int = 1, groups: int = 1, norm: bool = True
    ) -> str:
        weights = self.filters(filters, self.channels[x] // groups, size, size)
        shift = self.constant(self.random.normal(0, 0.1, filters))
        window = {"kernel_shape": [size] * 2, "strides": [stride] * 2, "pads": [size // 2] * 4}
        y = self.node("Conv", x, weights, *([] if norm else [shift]), group=groups, **window)
        self.channels[y] = filters
        if not norm:
            return y
        ranges = ((0.5, 1), (-0.1, 0.1), (0.8, 1.2))
        scale, mean, variance = (self.constant(self.random.uniform(*r, filters)) for r in ranges)
        return self.node("BatchNormalization", y, scale, shift, mean, variance)

    def relu(self, x: str) -> str:
        return self.node("Relu", x)

    def relu6(self, x: str) -> str:
        return self.node("Clip", x, self.constant(0), self.constant(6))

    def silu(self, x: str) -> str:
        return self.node("Mul", x, self.node("Sigmoid", x))

    def squeeze_excite(self, x: str, width: int) -> str:
        squeezed = self.silu(self.conv(self.node("GlobalAveragePool", x), width, 1, norm=False))
        gate = self.node("Sigmoid", self.conv(squeezed, self.channels[x], 1, norm=False))
        return self.node("Mul", gate, x)

    def classifier(self, x: str, shape: Sequence[int]) -> onnx.ModelProto:
        x = self.node("Flatten", self.node("GlobalAveragePool", x))
        bias = self.constant(self.random.normal(0, 0.1, 1000))
        logits = self.node("Gemm", x, self.filters(1000, self.channels[x]), bias, transB=1)
        return self.model(logits, 2, shape)

    def model(self, result: str, rank: int, shape: Sequence[int]) -> onnx.ModelProto:
        image = helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, shape)
        output = helper.make_tensor_value_info(result, onnx.TensorProto.FLOAT, [None] * rank)
        graph = helper.make_graph(self.nodes, "network", [image], [output], self.weights)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def resnet(depths: Sequence[int], bottleneck: bool, shape: Sequence[int]) -> onnx.ModelProto:
    b = Builder()
    x = b.relu(b.conv("image", 64, 7, 2))
    x = b.node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for stage, depth in enumerate(depths):
        width = 64 << stage
        for block in range(depth):
            stride = 2 if stage and not block else 1
            if bottleneck:
                y = b.relu(b.conv(b.relu(b.conv(x, width, 1)), width, 3, stride))
                y = b.conv(y, 4 * width, 1)
            else:
                y = b.conv(b.relu(b.conv(x, width, 3, stride)), width, 3)
            if b.channels[x] != b.channels[y]:
                x = b.conv(x, b.channels[y], 1, stride)
            x = b.relu(b.node("Add", y, x))
    return b.classifier(x, shape)


def vgg16(shape: Sequence[int]) -> onnx.ModelProto:
    b, x = Builder(), "image"
    for width, depth in ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3)):
        for _ in range(depth):
            x = b.relu(b.conv(x, width, 3, norm=False))
        x = b.node("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2])
    return b.classifier(x, shape)


def mobilenet_v2(shape: Sequence[int]) -> onnx.ModelProto:
    b = Builder()
    x = b.relu6(b.conv("image", 32, 3, 2))
    stages = ((16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1))
    for stage, (width, depth, stride) in enumerate(stages):
        for block in range(depth):
            y = b.relu6(b.conv(x, 6 * b.channels[x], 1)) if stage else x
            y = b.relu6(b.conv(y, b.channels[y], 3, 1 if block else stride, groups=b.channels[y]))
            y = b.conv(y, width, 1)
            x = b.node("Add", x, y) if block else y
    return b.classifier(b.relu6(b.conv(x, 1280, 1)), shape)


def efficientnet_b0(shape: Sequence[int]) -> onnx.ModelProto:
    b = Builder()
    x = b.silu(b.conv("image", 32, 3, 2))
    widths, depths = (16, 24, 40, 80, 112, 192, 320), (1, 2, 2, 3, 3, 4, 1)
    sizes, strides = (3, 3, 5, 3, 5, 5, 3), (1, 2, 2, 2, 1, 2, 1)
    for stage, (width, depth, size, stride) in enumerate(zip(widths, depths, sizes, strides)):
        for block in range(depth):
            y = b.silu(b.conv(x, 6 * b.channels[x], 1)) if stage else x
            y = b.silu(b.conv(y, b.channels[y], size, 1 if block else stride, groups=b.channels[y]))
            y = b.conv(b.squeeze_excite(y, b.channels[x] // 4), width, 1)
            x = b.node("Add", y, x) if block else y
    return b.classifier(b.silu(b.conv(x, 1280, 1)), shape)


def unet(shape: Sequence[int]) -> onnx.ModelProto:
    b, x, skips = Builder(), "image", []
    for width in (32, 64, 128, 256):
        x = b.node("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2]) if skips else x
        skips.append(x := b.relu(b.conv(b.relu(b.conv(x, width, 3)), width, 3)))
    for skip in reversed(skips[:-1]):
        width = b.channels[skip]
        x = b.node("ConvTranspose", x, b.filters(2 * width, width, 2, 2), strides=[2, 2])
        x = b.node("Concat", x, skip, axis=1)
        x = b.relu(b.conv(b.relu(b.conv(x, width, 3)), width, 3))
    return b.model(b.conv(x, 2, 1, norm=False), 4, shape)


NETWORKS: dict[str, Callable[[Sequence[int]], onnx.ModelProto]] = {
    "resnet18": lambda shape: resnet((2, 2, 2, 2), False, shape),
    "resnet50": lambda shape: resnet((3, 4, 6, 3), True, shape),
    "vgg16": vgg16,
    "mobilenetv2": mobilenet_v2,
    "efficientnetb0": efficientnet_b0,
    "unet": unet,
}
"""Each takes the shape of the input."""
