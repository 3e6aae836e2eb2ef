"""What the race runs: each suite gives ONNX models by name, built when they are asked for."""

from collections.abc import Callable
from functools import partial
from math import prod

import numpy as np
import onnx
from networks import NETWORKS, Builder
from onnx_accuracy import LIGHT_MODELS, randomize_weights
from quantizing import quantized

Suite = dict[str, Callable[[], onnx.ModelProto]]


def _sized(name: str, *shape: int) -> Suite:
    batch, height, width = shape
    return {f"{name}_{batch}x{height}x{width}": partial(NETWORKS[name], (batch, 3, height, width))}


def headline() -> Suite:
    names = ("resnet18", "vgg16", "resnet50", "mobilenetv2")
    return {name: partial(NETWORKS[name], (1, 3, 224, 224)) for name in names}


def int8() -> Suite:
    """Each is named after its float original among the headline networks."""
    originals = {name: build for name, build in headline().items() if name != "vgg16"}
    return {f"{name}_int8": lambda b=build: quantized(b()) for name, build in originals.items()}


def _light(name: str) -> onnx.ModelProto:
    model = onnx.load(LIGHT_MODELS / f"{name}.onnx")
    randomize_weights(model, np.random.default_rng(0))
    # Weights that are listed as inputs may be overridden, which keeps the peers from folding them.
    constants = {tensor.name for tensor in model.graph.initializer}
    for port in [port for port in model.graph.input if port.name in constants]:
        model.graph.input.remove(port)
    return model


def others() -> Suite:
    """Networks and sizes besides the headline ones."""
    light = {path.stem: partial(_light, path.stem) for path in sorted(LIGHT_MODELS.glob("*.onnx"))}
    return (
        light
        | _sized("unet", 1, 256, 256)
        | _sized("resnet18", 4, 224, 224)
        | _sized("mobilenetv2", 16, 224, 224)
        | _sized("resnet50", 1, 97, 131)
        | _sized("resnet18", 1, 720, 1280)
    )


def _layer(shape: list[int], weights: list[int], **attributes: object) -> onnx.ModelProto:
    b = Builder()
    bias = b.constant(b.random.normal(0, 0.1, weights[0]))
    result = b.node("Conv", "image", b.filters(*weights), bias, **attributes)
    return b.model(result, len(shape), shape)


def layers(seed: int = 17) -> Suite:
    """Sixty random convolutions, channels first, of 20 million to a billion operations."""
    random, suite = np.random.default_rng(seed), {}
    while len(suite) < 60:
        rank = int(random.choice([1, 2, 2, 2, 3]))
        kernel = int(random.choice([1, 1, 2, 3, 3, 3, 4, 5, 6, 7]))
        stride, dilation = map(int, random.choice([1, 1, 1, 2], 2))
        channels, filters = (int(n) for n in np.exp(random.uniform(np.log(3), np.log(1000), 2)))
        groups = int(random.choice([1, 1, 1, 1, 2, 4, 8, channels]))
        if groups == channels:
            filters = channels
        channels, filters = (-(-n // groups) * groups for n in (channels, filters))
        sizes = [int(n) for n in random.integers(7, {1: 4000, 2: 160, 3: 36}[rank], rank)]
        pad = dilation * (kernel - 1) // 2
        weights = [filters, channels // groups, *[kernel] * rank]
        flops = 2 * prod(sizes) / stride**rank * prod(weights)
        if 2e7 <= flops <= 1e9:
            name = f"{channels}to{filters}_{'x'.join(map(str, sizes))}"
            suite[f"{name}_k{kernel}s{stride}d{dilation}g{groups}"] = partial(
                _layer,
                [1, channels, *sizes],
                weights,
                kernel_shape=[kernel] * rank,
                strides=[stride] * rank,
                dilations=[dilation] * rank,
                pads=[pad] * 2 * rank,
                group=groups,
            )
    return suite


def today() -> Suite:
    """Ten recent networks for images and sound. They need PyTorch, unlike the suites above."""
    from recent_networks import deeplab_v3, timm_network, wav2vec2_front_end, whisper_encoder, yolo

    return {
        "convnext_atto": partial(timm_network, "convnext_atto"),
        "fastvit_t8": partial(timm_network, "fastvit_t8"),
        "whisper_tiny_encoder": whisper_encoder,
        "wav2vec2_front_end": wav2vec2_front_end,
        "deeplabv3_mobilenetv3": deeplab_v3,
        "resnext26ts": partial(timm_network, "resnext26ts"),
        "mobilenetv4_conv_small": partial(timm_network, "mobilenetv4_conv_small"),
        "efficientnet_b0": partial(timm_network, "efficientnet_b0"),
        "mobilevit_xxs": partial(timm_network, "mobilevit_xxs"),
        "yolo11n": yolo,
    }


def timm(seed: int = 0) -> Suite:
    """Ten random networks of timm, of different families."""
    from recent_networks import timm_draw, timm_network

    return {name: partial(timm_network, name) for name in timm_draw(seed, 10)}


SUITES = {suite.__name__: suite for suite in (headline, int8, others, layers, today, timm)}
