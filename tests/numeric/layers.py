"""Convolution layers for tests: as MLIR text, with inputs and the float64 answer."""

from dataclasses import dataclass, replace

import numpy as np
from filters import FILTER_KINDS, filter_of
from hypothesis import strategies as st
from judge import TOLERANCE, allowed_error, share_of
from reference import convolve

import convopt
from convopt.tools.sample_data import EXTREME_VALUES, INPUTS, one_pixel, sample_input

ALGORITHMS = ("direct", "im2col", "indirect", "winograd", "spatial-pack", "strassen")
PRIMES = (1, 2, 3, 5, 7, 11, 13, 17)


def tensor(shape, element="f32"):
    return f"tensor<{''.join(f'{extent}x' for extent in shape)}{element}>"


@dataclass(frozen=True)
class Case:
    channels: int
    filters: int
    sizes: tuple
    kernel: tuple
    pads: tuple = ()
    strides: tuple = ()
    dilations: tuple = ()
    groups: int = 1
    batch: int = 1
    channels_last: bool = True
    activation: bool = False
    constant: bool = True
    data: str = "noise"
    weights: str = "noise"
    extreme: float | None = None

    def __post_init__(self):
        rank = len(self.sizes)
        defaults = {"pads": (0,) * 2 * rank, "strides": (1,) * rank, "dilations": (1,) * rank}
        for name, default in defaults.items():
            object.__setattr__(self, name, getattr(self, name) or default)

    def fits(self, algorithm):
        if algorithm == "strassen":
            return self.groups == 1 and min(self.channels, self.filters) > 1
        axes = zip(self.kernel, self.strides, self.dilations)
        return algorithm != "winograd" or any(
            s <= (2 if d == 1 else 1) and s < k <= 7 * s for k, s, d in axes
        )

    def _channels_first(self):
        """The operands, the expected result, and the error allowed in each sample and channel.

        The result is NaN in the receptive field of an `extreme` value, where it is not judged.
        """
        random = np.random.default_rng(0)
        image = sample_input(self.data, (self.batch, self.channels, *self.sizes), random)
        shape = (self.filters, self.channels // self.groups, *self.kernel)
        filter = filter_of(self.weights, shape, random)
        bias = np.abs(random.standard_normal(self.filters, np.float32)) / 10
        damaged = one_pixel(image.shape, random) & (self.extreme is not None)
        operands = np.where(damaged, np.nan, image), filter
        image[damaged] = self.extreme or 0
        window = self.strides, self.dilations, self.pads, self.groups
        expected, magnitude = (
            convolve(*factors, *window) + bias.reshape(-1, *[1] * len(self.sizes))
            for factors in (operands, map(np.abs, operands))
        )
        allowed = allowed_error(expected, magnitude)
        expected = np.maximum(expected, 0) if self.activation else expected
        return image, filter, bias, expected, allowed

    def arrays(self):
        """The inputs by name, and the expected result."""
        image, filter, bias, expected, _ = self._channels_first()
        if self.channels_last:
            image, expected = np.moveaxis(image, 1, -1), np.moveaxis(expected, 1, -1)
            filter = np.moveaxis(filter, (0, 1), (-1, -2))
        return {"image": image, "filter": filter, "bias": bias}, expected

    def promised_by(self, algorithm):
        """Without the data for which a named algorithm is not held to the contract."""
        if algorithm == "strassen":
            return replace(self, data="noise", weights="noise", extreme=None)
        return replace(self, extreme=None) if algorithm in ("winograd", "paired", "int16") else self

    def text(self):
        inputs, expected = self.arrays()
        image, filter, bias, result = (tensor(a.shape) for a in (*inputs.values(), expected))
        axes = "dhw"[-len(self.sizes) :]
        layouts = f"n{axes}c, {axes}cf" if self.channels_last else f"nc{axes}, fc{axes}"
        return f"""
            func.func @main(%image: {image}, %filter: {filter}, %bias: {bias}) -> {result} {{
              %layer = conv.convolution %image, %filter layout({layouts})
                  strides {list(self.strides)} dilations {list(self.dilations)}
                  pads {list(self.pads)} groups {self.groups} bias(%bias : {bias})
                  {"activation(relu)" if self.activation else ""} : {image}, {filter} -> {result}
              return %layer : {result}
            }}"""

    def error(self, algorithm, backend="native", tile=None, target="host", threads=1, cache=True):
        """Compile with a forced algorithm, check that it is what runs, and compare.

        The error is scaled so that the contract allows `TOLERANCE` in each sample and channel.
        """
        case = self.promised_by(algorithm)
        (inputs, _), (*_, expected, allowed) = case.arrays(), case._channels_first()
        constants = {"filter": inputs.pop("filter")} if self.constant else {}
        options = f"algorithm={algorithm} target={target}" + (f" tile={tile}" if tile else "")
        pipeline = (
            f"conv-select-algorithm{{{options}}},convert-conv-to-affine,"
            f"auto-schedule{{target={target}}}"
        )
        model = convopt.compile(
            self.text(),
            backend=backend,
            constants=constants,
            pipeline=pipeline,
            threads=threads,
            cache=cache,
        )
        (layer,) = model.layers
        assert algorithm in (layer.algorithm, "auto")
        found = np.moveaxis(model(**inputs), -1 if self.channels_last else 1, 1)
        return TOLERANCE * share_of(allowed, found, expected)


class Pointwise:
    """`rows @ weights`, compiled as one layer."""

    def __init__(self, count, weights, **options):
        self.weights = weights.astype(np.float32)
        x, w, y = (
            tensor((1, *s)) for s in ((count, len(weights)), weights.shape, (count, len(weights.T)))
        )
        text = f"""func.func @main(%x: {x}, %w: {w}) -> {y} {{
          %y = conv.convolution %x, %w layout(nwc, wcf) : {x}, {w}
          return %y : {y}
        }}"""
        self.model = convopt.compile(text, constants={"w": self.weights[None]}, **options)
        assert options.get("algorithm") in (None, self.model.layers[0].algorithm)

    def __call__(self, rows):
        return self.model(rows.astype(np.float32)[None])[0]

    def errors(self, rows):
        """The largest, as a share of the Σ|x||w| of its row, and of that of its channel."""
        rows = rows.astype(np.float32).astype(np.float64)
        error, size = abs(self(rows) - rows @ self.weights), abs(rows) @ abs(self.weights)
        return [(error.max(axis) / (size.max(axis) + 1e-300)).max() for axis in (1, 0)]


def integer_layer(case, image, filter, pad):
    """The text, its inputs, its constants, and the exact result."""
    axes = "dhw"[-len(case.sizes) :]
    layouts = f"n{axes}c, fc{axes}, nc{axes}" if case.channels_last else f"nc{axes}, fc{axes}"
    expected = convolve(image, filter, case.strides, case.dilations, case.pads, case.groups, pad)
    image = np.moveaxis(image, 1, -1) if case.channels_last else image
    bias = np.arange(case.filters, dtype=np.int32) * 1001 - 5000
    x, w = (tensor(a.shape, f"i{8 * a.itemsize}") for a in (image, filter))
    b, y = tensor(bias.shape, "i32"), tensor(expected.shape, "i32")
    text = f"""func.func @main(%x: {x}, %w: {w}, %b: {b}) -> {y} {{
      %y = conv.convolution %x, %w layout({layouts}) strides {list(case.strides)}
          dilations {list(case.dilations)} pads {list(case.pads)} groups {case.groups}
          pad_value({pad} : i8) bias(%b : {b}) : {x}, {w} -> {y}
      return %y : {y}
    }}"""
    arrays = {"x": image, "w": filter, "b": bias}
    constants = {name: arrays.pop(name) for name in "wb" if case.constant}
    return text, arrays, constants, expected + bias.reshape(-1, *[1] * len(axes))


@st.composite
def cases(draw):
    rank = draw(st.sampled_from((1, 2, 2, 2, 3)))
    axes = []
    for _ in range(rank):
        kernel = draw(st.sampled_from((3, 3, 3, 1, 2, 4, 5, 7) if rank < 3 else (3, 1, 2)))
        stride, dilation = (draw(st.sampled_from((1, 1, 1, 1, 2, 3))) for _ in range(2))
        size = draw(st.sampled_from(PRIMES if rank < 3 else PRIMES[:5]))
        before, after = (draw(st.sampled_from((1, 0, 0, 2, kernel + 1))) for _ in range(2))
        after = max(after, (kernel - 1) * dilation + 1 - size - before)
        axes.append((size, kernel, before, after, stride, dilation))
    sizes, kernel, befores, afters, strides, dilations = zip(*axes)
    groups = draw(st.sampled_from((1, 1, 1, 2, 3, "depthwise")))
    if groups == "depthwise":
        channels = groups = draw(st.integers(2, 70))
        filters = groups * draw(st.sampled_from((1, 1, 2)))
    else:
        channels, filters = (groups * draw(st.integers(1, 70 // groups)) for _ in range(2))
    batch, *flags = draw(st.tuples(st.sampled_from((1, 1, 2, 3)), *[st.booleans()] * 3))
    return Case(
        channels,
        filters,
        sizes,
        kernel,
        befores + afters,
        strides,
        dilations,
        groups,
        batch,
        *flags,
        data=draw(st.sampled_from(list(INPUTS))),
        weights=draw(st.sampled_from(FILTER_KINDS)),
        extreme=draw(st.sampled_from((*[None] * 8, *EXTREME_VALUES))),
    )
