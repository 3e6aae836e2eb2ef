"""The networks of the capstone: their IR, and their results by plain NumPy."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np

from convopt.course.checks import Array
from convopt.course.layers import Convolution, type_text


def constant_text(name: str, array: Array, element: str = "f32") -> str:
    """A line that defines `%name` as an array, bit for bit."""
    type_ = type_text("tensor", array.shape, element)
    return f'%{name} = arith.constant dense<"0x{array.tobytes().hex().upper()}"> : {type_}'


@dataclass(frozen=True)
class Conv:
    weights: Array
    strides: tuple[int, ...] = (1, 1)
    dilations: tuple[int, ...] = (1, 1)
    pads: tuple[int, ...] = (0, 0, 0, 0)

    def on(self, shape: tuple[int, ...]) -> Convolution:
        return Convolution(shape, self.weights.shape, self.strides, self.dilations, self.pads)

    def compute(self, image: Array) -> Array:
        return self.on(image.shape).compute(image, self.weights)

    def text(self, name: str, source: str, shape: tuple[int, ...]) -> str:
        operation = self.on(shape).operation(source, f"{name}_filter")
        return f"{constant_text(f'{name}_filter', self.weights)}\n%{name} = {operation}"


def _over(shape: Sequence[int]) -> str:
    return ", ".join(f"{name} = {extent}" for name, extent in zip("nhwc", shape))


@dataclass(frozen=True)
class Norm:
    scale: Array
    shift: Array

    def compute(self, image: Array) -> Array:
        return image * self.scale + self.shift

    def text(self, name: str, source: str, shape: tuple[int, ...]) -> str:
        image, channels = type_text("tensor", shape), type_text("tensor", shape[-1:])
        return f"""\
{constant_text(f"{name}_scale", self.scale)}
{constant_text(f"{name}_shift", self.shift)}
%{name} = conv.elementwise %{source}[n, h, w, c], %{name}_scale[c], %{name}_shift[c]
    over ({_over(shape)}) : {image}, {channels}, {channels} -> {image} {{
^bb0(%x: f32, %scale: f32, %shift: f32):
  %scaled = arith.mulf %x, %scale : f32
  %shifted = arith.addf %scaled, %shift : f32
  conv.yield %shifted : f32
}}"""


class Relu:
    def compute(self, image: Array) -> Array:
        return np.maximum(image, 0)

    def text(self, name: str, source: str, shape: tuple[int, ...]) -> str:
        image = type_text("tensor", shape)
        return f"""\
%{name} = conv.elementwise %{source}[n, h, w, c] over ({_over(shape)})
    : {image} -> {image} {{
^bb0(%x: f32):
  %zero = arith.constant 0.0 : f32
  %positive = arith.maximumf %x, %zero : f32
  conv.yield %positive : f32
}}"""


class Pool:
    def compute(self, image: Array) -> Array:
        batch, height, width, channels = image.shape
        even = image[:, : height // 2 * 2, : width // 2 * 2]
        return even.reshape(batch, height // 2, 2, width // 2, 2, channels).max(axis=(2, 4))

    def text(self, name: str, source: str, shape: tuple[int, ...]) -> str:
        result = self.compute(np.zeros(shape)).shape
        return f"""\
%{name} = conv.reduce %{source}[n, h * 2 + i, w * 2 + j, c] over ({_over(result)}, i = 2, j = 2)
    kind max : {type_text("tensor", shape)} -> {type_text("tensor", result)}"""


Layer = Conv | Norm | Relu | Pool


@dataclass(frozen=True)
class Network:
    """Each layer reads the result of the one before it."""

    image: tuple[int, ...]
    layers: Sequence[Layer]

    def __str__(self) -> str:
        kinds = ", ".join(type(layer).__name__.lower() for layer in self.layers)
        return f"image {'x'.join(map(str, self.image))}; {kinds}"

    def activations(self, image: Array) -> Iterator[Array]:
        """The image, and then the result of each layer."""
        yield image
        for layer in self.layers:
            yield (image := layer.compute(image))

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        return [array.shape for array in self.activations(np.zeros(self.image))]

    @property
    def ir(self) -> str:
        image, *_, result = (type_text("tensor", shape) for shape in self.shapes)
        source, lines = "image", []
        for number, layer, shape in zip(count(1), self.layers, self.shapes):
            name = f"{type(layer).__name__.lower()}{number}"
            lines += layer.text(name, source, shape).splitlines()
            source = name
        body = "\n  ".join([*lines, f"return %{source} : {result}"])
        return f"func.func @main(%image: {image}) -> {result} {{\n  {body}\n}}\n"


def digit_reader(weights: Sequence[Array]) -> Network:
    """`weights` has the filter, the scale and the shift of each of three convolutions."""
    first, second, last = (weights[start : start + 3] for start in (0, 3, 6))
    return Network(
        (1, 12, 12, 1),
        [
            *(Conv(first[0], pads=(1, 1, 1, 1)), Norm(*first[1:]), Relu(), Pool()),
            *(Conv(second[0]), Norm(*second[1:]), Relu(), Pool()),
            *(Conv(last[0]), Norm(*last[1:])),
        ],
    )
