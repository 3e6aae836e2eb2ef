"""Resize and Upsample, nearest and linear.

Along each axis, output cell i samples the input at `slope * i + offset`. Rounding that down is a
subscript of the form `(a * i + b) floordiv c`, so no table of positions is needed.
"""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from math import floor, lcm

import numpy as np
from xdsl.dialects.math import RoundEvenOp

from convopt.dialects.index import Index
from convopt.errors import Error
from convopt.frontend.onnx.builder import Builder, filled, require_storable
from convopt.frontend.onnx.node import Converter, Node
from convopt.frontend.onnx.ops.slicing import take
from convopt.frontend.onnx.scalars import Scalar
from convopt.frontend.onnx.tensors import Tensor, indices_over

_HALF = Fraction(1, 2)


@dataclass(frozen=True)
class _Stretch:
    """One axis, from `size` cells to `length`. The scale is not always their ratio."""

    size: int
    length: int
    scale: Fraction


@dataclass(frozen=True)
class _Samples:
    """The points `slope * i + offset`, for i below `count`."""

    count: int
    slope: Fraction
    offset: Fraction = Fraction(0)

    def floor(self, i: Index) -> Index:
        # Dropping the offset's finer part changes nothing: the other term is a multiple of 1 / c.
        a, c = self.slope.as_integer_ratio()
        return (i * a + floor(self.offset * c)) // c

    def shifted(self, by: Fraction) -> "_Samples":
        return _Samples(self.count, self.slope, self.offset + by)

    @property
    def ends(self) -> tuple[int, int]:
        """The first and the last point, rounded down."""
        return floor(self.offset), floor(self.slope * (self.count - 1) + self.offset)

    @property
    def are_whole(self) -> bool:
        return self.slope.denominator == self.offset.denominator == 1


def _half_pixel(axis: _Stretch) -> _Samples:
    return _Samples(axis.length, 1 / axis.scale, _HALF / axis.scale - _HALF)


def _align_corners(axis: _Stretch) -> _Samples:
    return _Samples(axis.length, Fraction(axis.size - 1, axis.length - 1 or 1))


_COORDINATES: dict[str, Callable[[_Stretch], _Samples]] = {
    "half_pixel": _half_pixel,
    "half_pixel_symmetric": lambda a: _half_pixel(a).shifted((a.size - a.length / a.scale) / 2),
    "pytorch_half_pixel": lambda a: _half_pixel(a) if a.length > 1 else _align_corners(a),
    "tf_half_pixel_for_nn": lambda a: _half_pixel(a).shifted(_HALF),
    "align_corners": _align_corners,
    "asymmetric": lambda a: _Samples(a.length, 1 / a.scale),
}

# What to add to a point before it is rounded down. `tick` is the resolution of the points.
_ROUNDINGS: dict[str, Callable[[Fraction], Fraction]] = {
    "round_prefer_floor": lambda tick: _HALF - tick,
    "round_prefer_ceil": lambda tick: _HALF,
    "floor": lambda tick: Fraction(0),
    "ceil": lambda tick: 1 - tick,
}


def _intended(scale: float) -> Fraction:
    """The simplest fraction that is stored as this f32, such as 1/3 for 0.33333334."""
    candidates = (Fraction(scale).limit_denominator(1 << bits) for bits in range(4, 200, 2))
    return next(ratio for ratio in candidates if np.float32(ratio) == np.float32(scale))


def _stretches(node: Node) -> dict[int, _Stretch]:
    shape = node[0].shape
    axes = node[0].axes(node.attribute("axes", range(len(shape))))
    given = node.known(1 if node.opset < 11 else 2)
    if given is not None and given.ndim != 1:
        raise Error(f"its scales must be a list, not a tensor of shape {given.shape}")
    scales, lengths = [] if given is None else given.tolist(), node.integers("sizes", 3) or []
    if sorted([len(scales), len(lengths)]) != [0, len(axes)]:
        raise Error(f"it needs either {len(axes)} scales or {len(axes)} sizes")
    if not all(0 < number < np.inf for number in scales or lengths):
        raise Error(f"its scales or sizes must be positive, not {scales or lengths}")
    policy = node.choice("keep_aspect_ratio_policy", ("stretch", "not_larger", "not_smaller"))
    sizes = [shape[axis] for axis in axes]
    if scales:
        ratios = [_intended(scale) for scale in scales]
        lengths = [floor(np.float32(size) * np.float32(s)) for size, s in zip(sizes, scales)]
    else:
        ratios = [Fraction(length, size or 1) for length, size in zip(lengths, sizes)]
        if policy != "stretch":
            ratios = [(min if policy == "not_larger" else max)(ratios)] * len(axes)
            lengths = [floor(size * ratios[0] + _HALF) for size in sizes]
    return dict(zip(axes, map(_Stretch, sizes, lengths, ratios)))


def _nearest(build: Builder, tensor: Tensor, points: dict[int, _Samples]) -> Tensor:
    """One window for all axes. A point beyond an end reads a copy of that end."""
    shape, subscripts = list(tensor.shape), indices_over(tensor.shape)
    for axis, samples in points.items():
        (first, last), size = samples.ends, tensor.shape[axis]
        cells = range(min(first, 0), max(last + 1, size))
        if len(cells) > size:
            tensor = take(build, tensor, axis, np.clip(cells, 0, size - 1).tolist())
        shape[axis], subscripts[axis] = samples.count, samples.floor(subscripts[axis]) - cells.start
    return build.window(tensor[subscripts], shape)


def _linear(build: Builder, tensor: Tensor, axis: int, samples: _Samples) -> Tensor:
    """Blend two neighbours along one axis. One that lies outside is padding, with weight zero."""
    (first, last), size = samples.ends, tensor.shape[axis]
    require_storable([samples.count], np.dtype(np.float64))
    points = [samples.slope * i + samples.offset for i in range(samples.count)]
    upper = np.array([float(min(max(point, 0), size - 1) - floor(point)) for point in points])
    weights = [Tensor.constant(array, tensor.dtype, "weights") for array in (1 - upper, upper)]

    before, untouched = max(-first, 0), [0] * (tensor.rank - 1 - axis)
    padded = build.pad(tensor, [before, *untouched], [max(last + 2 - size, 0), *untouched])
    shape = [*tensor.shape[:axis], samples.count, *tensor.shape[axis + 1 :]]
    indices = indices_over(shape)
    lower = samples.floor(indices[axis]) + before
    elements = [padded[[*indices[:axis], i, *indices[axis + 1 :]]] for i in (lower, lower + 1)]
    elements += [weight[[indices[axis]]] for weight in weights]
    cells = np.array([floor(point) for point in points])
    if ((upper == 0) & (cells < size - 1) | (upper == 1) & (cells >= 0)).any():
        return build.elementwise(lambda a, b, u, v: _share(a, u) + _share(b, v), elements, shape)
    return build.elementwise(lambda a, b, u, v: a * u + b * v, elements, shape)


def _share(neighbour: Scalar, weight: Scalar) -> Scalar:
    """A neighbour that has no weight must not pass on a NaN or an infinity."""
    return weight.compare("eq", 0).select(weight, neighbour * weight)


def _resize(node: Node, build: Builder) -> Tensor:
    tensor, mode = node[0], node.choice("mode", ("nearest", "linear"))
    node.choice("antialias", (0,))
    # These concern the cubic and crop modes; for two neighbours, excluding one is clamping.
    node.without_effect("cubic_coeff_a", "extrapolation_value", "exclude_outside")
    coordinates = node.choice("coordinate_transformation_mode", _COORDINATES)
    rounding, is_old = node.choice("nearest_mode", _ROUNDINGS), node.opset < 11
    stretches = _stretches(node)
    shape = [stretches[a].length if a in stretches else n for a, n in enumerate(tensor.shape)]
    if 0 in shape or tensor.size == 0:
        return filled(shape, 0, tensor.dtype)

    dtype = tensor.dtype
    picked: dict[int, _Samples] = {}
    for axis, stretch in sorted(stretches.items(), reverse=True):
        if stretch.scale == 1:
            continue
        if is_old:  # The old opsets leave this open; it is what onnxruntime does.
            coordinates, rounding = "asymmetric", "ceil" if stretch.scale < 1 else "floor"
        samples = _COORDINATES[coordinates](stretch)
        if mode == "nearest" or samples.are_whole:
            tick = Fraction(1, lcm(2, samples.slope.denominator, samples.offset.denominator))
            picked[axis] = samples.shifted(_ROUNDINGS[rounding](tick))
        elif dtype.kind == "f":
            tensor = _linear(build, tensor, axis, samples)
        elif dtype in (np.int8, np.uint8):
            tensor = _linear(build, build.cast(tensor, np.dtype(np.float32)), axis, samples)
        else:
            raise Error(f"linear mode is supported on floats and 8-bit integers, not on {dtype}")
    if tensor.dtype != dtype:
        tensor = build.map(lambda x: x.apply(RoundEvenOp).cast(dtype), tensor)
    return _nearest(build, tensor, picked)


CONVERTERS: dict[str, Converter] = {"Resize": _resize, "Upsample": _resize}
