"""Resize and Upsample.

Along each axis, output cell i samples the input at `slope * i + offset`. Rounding that down is a
subscript of the form `(a * i + b) floordiv c`, so no table of positions is needed.
The linear and cubic modes then blend the cells around that one, an axis at a time.
"""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import partial, reduce
from math import ceil, floor
from operator import add
from typing import Any

import numpy as np
from xdsl.dialects.math import RoundEvenOp

from convopt.dialects.index import Index
from convopt.errors import Error
from convopt.frontend.onnx.builder import Builder, filled, require_storable
from convopt.frontend.onnx.files import Array
from convopt.frontend.onnx.node import Converter, Node
from convopt.frontend.onnx.ops.slicing import take
from convopt.frontend.onnx.ratios import Ratio, ratio
from convopt.frontend.onnx.scalars import Scalar
from convopt.frontend.onnx.tensors import Element, Tensor, indices_over
from convopt.sizes import SizeError, common_factor, is_symbolic, nominal, symbols_in

_HALF = Fraction(1, 2)
_MOST_UNROLLED_TAPS = 32  # More are summed in a loop, so that the code stays short.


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
        if isinstance(self.slope, Ratio) or isinstance(self.offset, Ratio):
            numerator, denominator = self.at(i)
            return numerator // denominator
        # Dropping the offset's finer part changes nothing: the other term is a multiple of 1 / c.
        a, c = self.slope.as_integer_ratio()
        return (i * a + floor(self.offset * c)) // c

    def at(self, i: Index) -> tuple[Index, int]:
        """The numerator and the denominator of a point."""
        slope, offset = self.slope, self.offset
        common = common_factor(slope.denominator, offset.denominator)
        for_slope, for_offset = offset.denominator // common, slope.denominator // common
        numerator = i * (slope.numerator * for_slope) + offset.numerator * for_offset
        return numerator, slope.denominator * for_slope

    def shifted(self, by: Fraction) -> "_Samples":
        return _Samples(self.count, self.slope, self.offset + by)

    @property
    def ends(self) -> tuple[int, int]:
        """The first and the last point, rounded down."""
        return self.floor(Index()).constant, self.floor(Index(self.count - 1)).constant

    @property
    def are_whole(self) -> bool:
        return self.slope.denominator == self.offset.denominator == 1


def _half_pixel(axis: _Stretch) -> _Samples:
    return _Samples(axis.length, 1 / axis.scale, _HALF / axis.scale - _HALF)


def _align_corners(axis: _Stretch) -> _Samples:
    return _Samples(axis.length, ratio(axis.size - 1, max(axis.length - 1, 1)))


_COORDINATES: dict[str, Callable[[_Stretch], _Samples]] = {
    "half_pixel": _half_pixel,
    "half_pixel_symmetric": lambda a: _half_pixel(a).shifted(
        (ratio(a.size, 1) - ratio(a.length, 1) / a.scale) / 2
    ),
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
    return next(near for near in candidates if np.float32(near) == np.float32(scale))


def _scaled(size: int, scale: float) -> int:
    """As onnxruntime rounds it. A symbolic size needs a scale that an f32 holds exactly."""
    if is_symbolic(size) and (exact := Fraction(scale)) == _intended(scale):
        return size * exact.numerator // exact.denominator
    return floor(np.float32(float(size)) * np.float32(scale))


def _stretches(node: Node) -> dict[int, _Stretch]:
    shape = node[0].shape
    axes = node[0].axes(node.attribute("axes", range(len(shape))))
    given = node.known(1 if node.opset < 11 else 2)
    if node.opset < 9:
        given = np.array(node.attribute("scales", []))
    if given is not None and given.ndim != 1:
        raise Error(f"its scales must be a list, not a tensor of shape {given.shape}")
    scales, lengths = [] if given is None else given.tolist(), node.integers("sizes", 3) or []
    if sorted([len(scales), len(lengths)]) != [0, len(axes)]:
        raise Error(f"it needs either {len(axes)} scales or {len(axes)} sizes")
    if not all(number > 0 and number != np.inf for number in scales or lengths):
        raise Error(f"its scales or sizes must be positive, not {scales or lengths}")
    policy = node.choice("keep_aspect_ratio_policy", ("stretch", "not_larger", "not_smaller"))
    sizes = [shape[axis] for axis in axes]
    if scales:
        ratios = [_intended(scale) for scale in scales]
        lengths = list(map(_scaled, sizes, scales))
    else:
        ratios = [ratio(length, size or 1) for length, size in zip(lengths, sizes)]
        if policy != "stretch":
            ratios = [(min if policy == "not_larger" else max)(ratios)] * len(axes)
            lengths = [floor(size * ratios[0] + _HALF) for size in sizes]
    return dict(zip(axes, map(_Stretch, sizes, lengths, ratios)))


def _stays_inside(samples: _Samples, size: int) -> bool:
    (first, denominator), (last, _) = (samples.at(Index(i)) for i in (0, samples.count - 1))
    return first.constant >= 0 and last.constant < size * denominator


def _nearest(build: Builder, tensor: Tensor, points: dict[int, _Samples]) -> Tensor:
    """One window for all axes. A point beyond an end reads a copy of that end."""
    shape, subscripts = list(tensor.shape), indices_over(tensor.shape)
    for axis, samples in points.items():
        start, size = 0, tensor.shape[axis]
        if not _stays_inside(samples, size):
            first, last = samples.ends
            start = (cells := range(min(first, 0), max(last + 1, size))).start
            tensor = take(build, tensor, {axis: np.clip(cells, 0, size - 1).tolist()})
        shape[axis], subscripts[axis] = samples.count, samples.floor(subscripts[axis]) - start
    return build.window(tensor[subscripts], shape)


@dataclass(frozen=True)
class _Filter:
    """The weight of a cell is `curve` of its distance from the point, and 0 from `radius` on."""

    curve: Callable[[Array], Array]
    radius: int
    is_antialiased: bool
    excludes_outside: bool

    @property
    def is_plain_linear(self) -> bool:
        return self.radius == 1 and not self.is_antialiased

    def spread(self, axis: _Stretch) -> Fraction:
        """Antialiasing widens the filter by the factor by which an axis shrinks."""
        return max(1 / axis.scale, Fraction(1)) if self.is_antialiased else Fraction(1)


def _cubic(a: float, x: Array) -> Array:
    """Keys' cubic convolution."""
    return np.where(x <= 1, ((a + 2) * x - (a + 3)) * x * x + 1, (((x - 5) * x + 8) * x - 4) * a)


def _filter_of(node: Node) -> _Filter | None:
    mode, a = node.choice("mode", ("nearest", "linear", "cubic")), node.attribute("cubic_coeff_a")
    flags = (bool(node.attribute(name)) for name in ("antialias", "exclude_outside"))
    if mode == "cubic":
        return _Filter(partial(_cubic, -0.75 if a is None else a), 2, *flags)
    if mode == "linear":
        return _Filter(lambda x: 1 - x, 1, *flags)
    node.choice("antialias", (0,))
    node.without_effect("exclude_outside")
    return None


def _taps(filter_: _Filter, axis: _Stretch, samples: _Samples) -> tuple[Array, Array]:
    """The cells that each output blends, and their weights, both as [taps, outputs].

    A cell that lies outside has no weight. Its share goes to the edge, or else to all others.
    """
    if is_symbolic(axis.size, axis.length):
        message = f"its weights for {axis.size} cells must be known at compile time"
        raise SizeError(message, symbols_in(axis.size, axis.length))
    reach = ceil(filter_.radius * (spread := filter_.spread(axis)))
    require_storable([2 * reach, samples.count], np.dtype(np.float64))
    points = [divmod(samples.slope * i + samples.offset, 1) for i in range(samples.count)]
    steps = np.arange(1 - reach, reach + 1)[:, np.newaxis]
    cells = steps + np.array([whole for whole, _ in points])
    distances = abs(steps - np.array([float(part) for _, part in points])) / float(spread)
    shares = np.where(distances < filter_.radius, filter_.curve(distances), 0)
    nearest = np.clip(cells, 0, axis.size - 1)
    if filter_.excludes_outside:
        shares[cells != nearest] = 0
    weights = np.zeros_like(shares)
    np.add.at(weights, (nearest - cells[0], np.arange(samples.count)), shares)
    first, last = np.flatnonzero(weights.any(axis=1))[[0, -1]]
    return cells[first : last + 1], weights[first : last + 1] / weights.sum(axis=0)


def _blend(
    build: Builder, tensor: Tensor, axis: int, samples: _Samples, cells: Array, weights: Array
) -> Tensor:
    """A weighted sum of neighbours along one axis. Those that lie outside are padding."""
    size, untouched = tensor.shape[axis], [0] * (tensor.rank - 1 - axis)
    before, after = max(-int(cells.min()), 0), max(int(cells.max()) + 1 - size, 0)
    padded = build.pad(tensor, [before, *untouched], [after, *untouched])
    shape = [*tensor.shape[:axis], samples.count, *tensor.shape[axis + 1 :]]
    indices = indices_over(shape)
    output = indices[axis]
    start = samples.floor(output) + (int(cells[0, 0]) - samples.ends[0] + before)

    def neighbour(tap: Index | int) -> Element:
        return padded[[*indices[:axis], start + tap, *indices[axis + 1 :]]]

    if (taps := len(weights)) > _MOST_UNROLLED_TAPS:
        table, tap = Tensor.constant(weights, tensor.dtype, "weights"), Index.of("k")
        return build.contract(neighbour(tap), table[[tap, output]], shape, {"k": taps})
    may_idle = ((weights == 0) & (cells >= 0) & (cells < size)).any(axis=1)

    def total(*values: Scalar) -> Scalar:
        terms = zip(values, values[taps:], may_idle)
        return reduce(
            add, (_share(x, weight) if idles else x * weight for x, weight, idles in terms)
        )

    rows = [Tensor.constant(row, tensor.dtype, "weights")[[output]] for row in weights]
    return build.elementwise(total, [*map(neighbour, range(taps)), *rows], shape)


def _blend_two(build: Builder, tensor: Tensor, axis: int, samples: _Samples) -> Tensor:
    """The linear mode for symbolic sizes. Each call computes the weights."""
    shape = [*tensor.shape[:axis], samples.count, *tensor.shape[axis + 1 :]]
    indices, line = indices_over(shape), [samples.count]
    numerator, denominator = samples.at(indices_over(line)[0])
    last = (tensor.shape[axis] - 1) * denominator
    numbers = (numerator, numerator % denominator, Index(last), Index(denominator))

    def second_weight(point: Scalar, rest: Scalar, end: Scalar, whole: Scalar) -> Scalar:
        rest = point.compare("lt", 0).select(whole, point.compare("lt", end).select(rest, 0))
        return rest.cast(tensor.dtype) / whole.cast(tensor.dtype)

    weights = build.map(second_weight, *(build.iota(number, line) for number in numbers))
    cells = (samples.floor(indices[axis]) + tap for tap in (0, 1))
    pair = (build.window(tensor[[*indices[:axis], c, *indices[axis + 1 :]]], shape) for c in cells)
    return build.elementwise(
        lambda first, second, weight: (
            _share(first, weight.like(1) - weight) + _share(second, weight)
        ),
        [*(neighbour[indices] for neighbour in pair), weights[[indices[axis]]]],
        shape,
    )


def _share(neighbour: Scalar, weight: Scalar) -> Scalar:
    """A neighbour that has no weight must not pass on a NaN or an infinity."""
    return weight.compare("eq", 0).select(weight, neighbour * weight)


def _to_blend(build: Builder, tensor: Tensor) -> Tensor:
    if tensor.dtype.kind != "f" and tensor.dtype not in (np.int8, np.uint8):
        raise Error(f"blending is supported on floats and 8-bit integers, not on {tensor.dtype}")
    return build.cast(tensor, np.promote_types(tensor.dtype, np.float32))


def _rounded(dtype: np.dtype[Any], x: Scalar) -> Scalar:
    if dtype.kind != "f":  # A cubic overshoots at an edge in the image.
        x = x.apply(RoundEvenOp).max(np.iinfo(dtype).min).min(np.iinfo(dtype).max)
    return x.cast(dtype)


def _in_cheapest_order(stretches: dict[int, _Stretch]) -> list[tuple[int, _Stretch]]:
    """The last axis has no whole vectors, so its turn comes while the tensor is smallest."""
    changing = [(axis, s) for axis, s in sorted(stretches.items()) if s.scale != 1]
    shrinking = [
        (axis, s) for axis, s in changing if nominal(s.scale.numerator - s.scale.denominator) < 0
    ]
    growing = [pair for pair in changing if pair not in shrinking]
    return [*shrinking, *reversed(growing)]


def _resize(node: Node, build: Builder) -> Tensor:
    tensor, filter_ = node[0], _filter_of(node)
    node.without_effect("extrapolation_value")  # It concerns the crop mode, which is refused.
    coordinates = node.choice("coordinate_transformation_mode", _COORDINATES)
    rounding, is_old = node.choice("nearest_mode", _ROUNDINGS), node.opset < 11
    stretches = _stretches(node)
    shape = [stretches[a].length if a in stretches else n for a, n in enumerate(tensor.shape)]
    if 0 in shape or tensor.size == 0:
        return filled(shape, 0, tensor.dtype)

    dtype = tensor.dtype
    picked: dict[int, _Samples] = {}
    for axis, stretch in _in_cheapest_order(stretches):
        if is_old:  # The old opsets leave this open; it is what onnxruntime does.
            coordinates, rounding = "asymmetric", "ceil" if stretch.scale < 1 else "floor"
        samples = _COORDINATES[coordinates](stretch)
        if filter_ is None or (samples.are_whole and filter_.spread(stretch) == 1):
            tick = ratio(1, 2 * samples.at(Index())[1])
            picked[axis] = samples.shifted(_ROUNDINGS[rounding](tick))
        elif is_symbolic(stretch.size, stretch.length) and filter_.is_plain_linear:
            tensor = _blend_two(build, _to_blend(build, tensor), axis, samples)
        else:
            taps = _taps(filter_, stretch, samples)
            tensor = _blend(build, _to_blend(build, tensor), axis, samples, *taps)
    if tensor.dtype != dtype:
        tensor = build.map(partial(_rounded, dtype), tensor)
    return _nearest(build, tensor, picked)


CONVERTERS: dict[str, Converter] = {"Resize": _resize, "Upsample": _resize}
