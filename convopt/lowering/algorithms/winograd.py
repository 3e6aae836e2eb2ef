"""Winograd convolution: fewer multiplications, by transforming tiles along each axis.

    patches[h, w, t, c] = the inputs of tile t,  then Bᵀ along h and w
    weights[h, w, c, f] = the filters,           then G  along h and w
    sums[h, w, t, f] = Σ patches[h, w, t, c] * weights[h, w, c, f],  then Aᵀ along h and w

Along an axis whose tile is 1 nothing is transformed, and the contraction sums over the taps.
A dilated axis is several undilated ones whose pixels are interleaved, and so are its tiles.

Bytes are transformed to i16 by matrices of integers, and summed modulo 2^32. That is exact while
nothing outgrows its type, which is proved from the types and the constant weights.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from math import inf, prod
from typing import ClassVar

from xdsl.dialects.builtin import f16, i8, i16, i32
from xdsl.ir import SSAValue

from convopt.dialects.conv.geometry import Axis
from convopt.dialects.conv.plans import Plan
from convopt.dialects.conv.stages import Read
from convopt.dialects.index import Index
from convopt.dialects.types import element_bytes, element_of, is_float
from convopt.lowering.accuracy.rounding import equal_terms_within
from convopt.lowering.algorithms.common import estimate, half_precision, packing
from convopt.lowering.algorithms.common.algorithm import Algorithm, Estimate, Strip, Tuning
from convopt.lowering.algorithms.common.corrections import trailing_zeros
from convopt.lowering.algorithms.common.factors import Factors, for_dot_products
from convopt.lowering.algorithms.common.layer import Layer, Unfit, variables
from convopt.lowering.algorithms.common.phases import (
    emit_phases,
    has_phases,
    phase_cycles,
    with_phases,
)
from convopt.lowering.algorithms.common.products import Operands, Products
from convopt.lowering.algorithms.common.segments import in_segments, segment_lengths
from convopt.lowering.algorithms.common.stages import Stages
from convopt.lowering.algorithms.toom_cook import (
    MAX_INTEGER_PRODUCTS,
    MAX_PRODUCTS,
    Transforms,
    growth,
    transforms,
)
from convopt.lowering.relayout import converted
from convopt.multiples import ceil_div

_LEEWAY_IF_ASKED = 1.5  # A tile that the user has named may exceed the error budget by this factor.
_PARTIAL_SUM_STEPS = 3  # Adding a partial sum to its total costs about so many steps of the sum.
_MAX_STRIDE = 2
_LARGEST_BYTE = 128


def _is_integer(layer: Layer) -> bool:
    return not is_float(layer.op.accumulator)


def _is_plain(products: Products) -> bool:
    return type(products) is Products


def _most_products(layer: Layer) -> int:
    return MAX_INTEGER_PRODUCTS if _is_integer(layer) else MAX_PRODUCTS


def _with_room_to_transform(layer: Layer, products: Products) -> Layer:
    if not _is_integer(layer):
        return layer.with_float_factors()
    image, filter_ = map(element_of, (layer.image, layer.filter))
    if image != i8 or filter_ not in (i8, i16) or layer.op.accumulator != i32:
        raise Unfit("in integers it needs an input of i8, a filter of i8 or i16, and sums of i32")
    is_grouped = not layer.is_depthwise and _is_plain(products)  # Pairs are grouped later.
    dots = for_dot_products(layer.target, 2) if is_grouped else None
    return replace(layer, factors=dots or Factors(i16, i16))


def _largest_tile(layer: Layer, axis: Axis) -> int:
    if axis.stride > (_MAX_STRIDE if axis.dilation == 1 else 1) or axis.kernel <= axis.stride:
        return 1
    return max(1, _most_products(layer) + 1 - ceil_div(axis.kernel, axis.stride))


def _gaps(layer: Layer, tiles: Sequence[int]) -> list[int]:
    """How far apart the outputs of a tile lie along each axis."""
    return [axis.dilation if tile > 1 else 1 for axis, tile in zip(layer.axes, tiles)]


def _count(layer: Layer, tiles: Sequence[int]) -> int:
    return prod(layer.grid(tiles, _gaps(layer, tiles)))


def _transforms(layer: Layer, tiles: Sequence[int]) -> dict[str, Transforms]:
    return {
        axis.letter: transforms(tile, axis.kernel, axis.stride, _is_integer(layer))
        for axis, tile in zip(layer.axes, tiles)
        if tile > 1
    }


def _error(layer: Layer, tiles: Sequence[int], products: Products) -> float:
    """Rounding errors add up like a random walk, and the output transforms magnify them."""
    growth = prod(t.error_growth for t in _transforms(layer, tiles).values())
    depth = layer.geometry.group_channels * _untransformed_taps(layer, tiles)
    return growth * products.error(depth)


def _longest_sum(layer: Layer, tiles: Sequence[int]) -> int:
    """Equal terms have errors that add up faster than `_error` says. 0 if there are too few."""
    if _is_integer(layer):
        return 0
    growth = prod(t.error_growth for t in _transforms(layer, tiles).values())
    longest = equal_terms_within(Products.budget / growth)
    taps = _untransformed_taps(layer, tiles)
    return longest if (layer.equal_channels * taps) > longest else 0


def _accuracy_test(layer: Layer, products: Products) -> Callable[[Sequence[int]], bool]:
    """Tells whether tiles of some sizes give results that are exact, or close enough."""
    if not _is_integer(layer):
        limit = products.budget * (_LEEWAY_IF_ASKED if layer.tile else 1)
        return lambda tiles: _error(layer, tiles, products) <= limit
    weight = 1 << 8 * element_bytes(layer.filter) - 1
    weights = weight * layer.geometry.taps * layer.geometry.group_channels
    if layer.has_constant_filter:
        sizes = abs(layer.constant_filter().astype("int32"))
        weight, weights = int(sizes.max()), int(sizes.sum(axis=1).max())

    def is_exact(tiles: Sequence[int]) -> bool:
        along = _transforms(layer, tiles).values()
        data = _LARGEST_BYTE * prod(growth(t.data) for t in along)
        filter_ = weight * prod(growth(t.filter) for t in along)
        total = _LARGEST_BYTE * weights << trailing_zeros(prod(t.divisor for t in along))
        factor = max(data, filter_) if _is_plain(products) else data + filter_
        return factor < 1 << 15 and total < 1 << 31

    return is_exact


def _untransformed_taps(layer: Layer, tiles: Sequence[int]) -> int:
    taps = prod(axis.kernel for axis, tile in zip(layer.axes, tiles) if tile == 1)
    return taps * prod(layer.segments.values())


def _check_fit(layer: Layer) -> None:
    if (largest := max(_largest_tile(layer, axis) for axis in layer.axes)) == 1:
        raise Unfit(
            f"it needs an axis with a stride of at most {_MAX_STRIDE} (1 if dilated), and a kernel "
            f"longer than the stride but less than {_most_products(layer)} strides long"
        )
    if layer.tile and layer.tile > largest:
        raise Unfit(f"a tile of {layer.tile} would lose too many digits; the largest is {largest}")
    layer.require_plain_extras()


def _accurate_tiles(layer: Layer, products: Products) -> list[tuple[int, ...]]:
    _check_fit(layer)
    largest = {axis: _largest_tile(layer, axis) for axis in layer.axes}
    if layer.tile:
        options = [[1, layer.tile] if layer.tile <= most else [1] for most in largest.values()]
    else:
        options = [range(1, min(most, max(a.output, 2)) + 1) for a, most in largest.items()]
    is_accurate = _accuracy_test(layer, products)
    accurate = [tiles for tiles in product(*options) if max(tiles) > 1 and is_accurate(tiles)]
    if not accurate:
        raise Unfit("its sums are so long that the transforms would lose too many digits")
    most = max(map(sum, accurate))  # A tile that was asked for goes on as many axes as can take it.
    return [tiles for tiles in accurate if not layer.tile or sum(tiles) == most]


def _can_round(layer: Layer, tiles: Sequence[int], room: float) -> bool:
    along = _transforms(layer, tiles).values()
    fits = prod(growth(t.filter) for t in along) <= room
    return fits and prod(t.error_growth for t in along) <= half_precision.MAX_ERROR_GROWTH


@dataclass(frozen=True)
class Winograd(Algorithm):
    tiles: tuple[int, ...]
    """The outputs of a tile along each axis."""
    phases: bool = False
    """Whether the phases of a stride become channels first."""
    segment: int = 0
    """The taps in each segment of a long kernel, if it is cut."""
    rounded: bool = False
    """Whether the transformed weights are stored as f16."""
    products: ClassVar[Products] = Products()

    @classmethod
    def variants(cls, layer: Layer) -> Sequence[Algorithm]:
        layer, found, reasons = (
            _with_room_to_transform(cls.products.view(layer), cls.products),
            [],
            [],
        )
        is_plain = _is_plain(cls.products)
        room = is_plain and half_precision.room_to_grow(layer)
        for phases in (False, True)[: 1 + (is_plain and has_phases(layer))]:
            regrouped = with_phases(layer) if phases else layer
            for segment in (0, *segment_lengths(regrouped)):
                try:
                    cut = in_segments(regrouped, segment) if segment else regrouped
                    for tiles in _accurate_tiles(cut, cls.products):
                        found.append(cls(tiles, phases, segment))
                        if room and _can_round(cut, tiles, room):
                            found.append(cls(tiles, phases, segment, rounded=True))
                except Unfit as reason:
                    reasons.append(reason)
        if not found:
            raise reasons[0]
        return found

    def strip(self, layer: Layer) -> Strip | None:
        gaps = _gaps(layer, self.tiles)
        rows = prod(layer.grid(self.tiles, gaps)[2:])
        return None if self.segment else Strip(rows, gaps[0] * self.tiles[0], self.phases)

    def estimate(self, layer: Layer, tuning: Tuning) -> Estimate:
        layer = _with_room_to_transform(layer, self.products)
        cycles, layer = (phase_cycles(layer), with_phases(layer)) if self.phases else (0, layer)
        layer = in_segments(layer, self.segment) if self.segment else layer
        layer = half_precision.with_rounded_weights(layer) if self.rounded else layer
        along, count = _transforms(layer, self.tiles).values(), _count(layer, self.tiles)
        taps, products = _untransformed_taps(layer, self.tiles), prod(t.products for t in along)
        data, filter_, output = zip(*(t.in_floats for t in along))
        cycles += estimate.gather_cycles(layer, count * taps * prod(t.inputs for t in along))
        cycles += estimate.transform_cycles(layer, data, filter_, output, count, taps)
        row, depth = taps * prod(layer.input_channels.values()), _longest_sum(layer, self.tiles)
        elements = products * count * row
        lhs = estimate.LeftOperand({"t": count}, elements, taps, row, positions=products)
        share = 1 + _PARTIAL_SUM_STEPS / (depth or inf)
        found = self.products.estimate(layer, lhs, tuning, cycles, share)
        return replace(found, plan=replace(found.plan, depth=depth))

    def rewrite(self, stages: Stages, plan: Plan) -> SSAValue:
        layer = _with_room_to_transform(stages.layer, self.products)
        layer = emit_phases(stages.of(layer)) if self.phases else layer
        stages = stages.of(layer := in_segments(layer, self.segment) if self.segment else layer)
        along, rows = _transforms(layer, self.tiles), {"t": _count(layer, self.tiles)}
        batch, *corners = layer.corner(Index.of("t"), self.tiles, gaps := _gaps(layer, self.tiles))
        cells = [a.letter if a.letter in along else f"k{a.letter}" for a in layer.axes]
        taps = {cell: axis.kernel for cell, axis in zip(cells, layer.axes) if cell not in along}
        taps |= layer.segments

        loops = {letter: t.inputs for letter, t in along.items()}
        loops |= rows | taps | layer.input_channels
        positions = map(Axis.padded_position, layer.axes, corners, variables(cells))
        positions = list(map(layer.in_segment, layer.axes, positions))
        patches = stages.gather("patches", loops, batch, layer.channel, positions)
        patches = stages.transform(patches, list(loops), {a: t.data for a, t in along.items()})

        weights = packing.packed_weights(stages, plan.panel, [*(f"k{a}" for a in along), *taps])
        names = list(packing.weight_loops(layer, plan.panel, dict.fromkeys([*along, *taps], 1)))
        weights = stages.transform(weights, names, {a: t.filter for a, t in along.items()})
        if self.rounded:
            weights = stages.emit("rounded", converted(weights, f16))

        products = {letter: t.products for letter, t in along.items()}
        operands = Operands(
            Read(patches, variables(loops)), weights, plan.panel, products, rows, taps
        )
        sums = self.products.contract(stages, operands)
        names = [*products, *rows, *layer.group_loop, "f"]
        outputs = stages.transform(sums, names, {a: t.output for a, t in along.items()})

        within = {letter: len(t.output) for letter, t in along.items()}
        steps = (Index.of(cell if cell in along else 0) * gap for cell, gap in zip(cells, gaps))
        pixel = list(map(Index.__add__, corners, steps))
        divisor = prod(t.divisor for t in along.values())
        return stages.finish(outputs, rows, [batch, *pixel], within, divisor)
