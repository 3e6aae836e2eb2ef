"""The convolutions of the exercises: their IR, and their results by plain NumPy."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from random import Random
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from xdsl.dialects.builtin import ModuleOp

from convopt.course.checks import RESULT, Array, check_values, random_arrays, small_integers

# A layer with no more multiplications than this can be worked out on paper.
_TINY = 100


def type_text(kind: str, shape: Sequence[int | str], element: str = "f32") -> str:
    return f"{kind}<{'x'.join(map(str, [*shape, element]))}>"


@dataclass(frozen=True)
class Convolution:
    """Of an NHWC image with an HWCF filter. It shares no code with the compiler."""

    image: tuple[int, ...]
    filter: tuple[int, ...]
    strides: tuple[int, ...] = (1, 1)
    dilations: tuple[int, ...] = (1, 1)
    pads: tuple[int, ...] = (0, 0, 0, 0)

    @classmethod
    def draw(cls, random: Random, scale: int, strided: bool = False, padded: bool = False) -> Self:
        """The two axes differ in everything, so that mixing them up shows."""
        kernel, channels = random.sample([2, 3], 2), random.sample(range(2, 4 + scale), 2)
        strides = tuple(random.sample([2, 3], 2)) if strided else (1, 1)
        dilations = tuple(random.sample([1, 2], 2)) if strided else (1, 1)
        pads = tuple(random.sample(range(4), 4)) if padded else (0, 0, 0, 0)
        least = 8 if strided else 4
        image = (scale, *random.sample(range(least, least + 3 * scale), 2), channels[0])
        return cls(image, (*kernel, *channels), strides, dilations, pads)

    @classmethod
    def draw_set(cls, random: Random, strided: bool = False, padded: bool = False) -> list[Self]:
        """A small layer, its transpose and a larger layer.

        One layer leaves a dilation at 1 and a pad at 0, where ignoring them does not show.
        """
        small, large = (cls.draw(random, scale, strided, padded) for scale in (1, 2))
        return [small, small.transposed(), large]

    @classmethod
    def tiny(cls, strided: bool = False, padded: bool = False) -> Self:
        """One channel and one filter, so that a student can work the result out on paper."""
        pads = (1, 0, 0, 1) if padded else (0, 0, 0, 0)
        if strided:
            return cls((1, 4, 4, 1), (2, 2, 1, 1), (2, 1), (1, 2), pads)
        return cls((1, 3, 4, 1), (2, 2, 1, 1), pads=pads)

    def transposed(self) -> Self:
        """With rows and columns exchanged."""
        (batch, height, width, channels), (top, left, bottom, right) = self.image, self.pads
        return type(self)(
            (batch, width, height, channels),
            (self.filter[1], self.filter[0], *self.filter[2:]),
            self.strides[::-1],
            self.dilations[::-1],
            (left, top, right, bottom),
        )

    def __str__(self) -> str:
        image, filter_ = ("x".join(map(str, shape)) for shape in (self.image, self.filter))
        return f"image {image}, filter {filter_}{self._clauses}"

    @property
    def _clauses(self) -> str:
        defaults = {"strides": 1, "dilations": 1, "pads": 0}
        lists = {key: list(getattr(self, key)) for key in defaults}
        return "".join(f" {key} {v}" for key, v in lists.items() if set(v) != {defaults[key]})

    def _windows(self, image: Array) -> Array:
        top, left, bottom, right = self.pads
        padded = np.pad(image, [(0, 0), (top, bottom), (left, right), (0, 0)])
        spans = [(taps - 1) * gap + 1 for taps, gap in zip(self.filter, self.dilations)]
        windows = sliding_window_view(padded, spans, (1, 2))  # pyright: ignore[reportCallIssue, reportArgumentType]
        (down, across), (row_gap, column_gap) = self.strides, self.dilations
        return windows[:, ::down, ::across, :, ::row_gap, ::column_gap]

    def compute(self, image: Array, filter_: Array) -> Array:
        return np.einsum("nyxchw,hwcf->nyxf", self._windows(image.astype(np.float64)), filter_)

    @property
    def result(self) -> tuple[int, ...]:
        return (*self._windows(np.zeros(self.image)).shape[:3], self.filter[3])

    @property
    def multiplications(self) -> int:
        return prod(self.result) * prod(self.filter[:3])

    def operation(self, image: str, filter_: str, clauses: str = "") -> str:
        """The op as text, on the values that have these names."""
        types = ", ".join(type_text("tensor", shape) for shape in (self.image, self.filter))
        head = f"conv.convolution %{image}, %{filter_} layout(nhwc, hwcf)"
        return f"{head}{self._clauses}{clauses}\n      : {types}"

    @property
    def ir(self) -> str:
        image, filter_, result = (
            type_text("tensor", shape) for shape in (self.image, self.filter, self.result)
        )
        return f"""\
func.func @main(%image: {image}, %filter: {filter_}) -> {result} {{
  %out = {self.operation("image", "filter")}
  return %out : {result}
}}
"""

    def check_values(self, module: ModuleOp) -> None:
        draw = small_integers if self.multiplications <= _TINY else random_arrays
        arguments = draw(image=self.image, filter=self.filter)
        check_values(module, arguments, {RESULT: self.compute(*arguments.values())})
