"""Winograd convolution: fewer multiplications, by transforming tiles along each axis.

    patches[h, w, t, c] = the inputs of tile t,  then Bᵀ along h and w
    weights[h, w, c, f] = the filters,           then G  along h and w
    sums[h, w, t, f] = Σ patches[h, w, t, c] * weights[h, w, c, f],  then Aᵀ along h and w

Along an axis whose tile is 1 nothing is transformed, and the contraction sums over the taps.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product
from math import prod

from xdsl.dialects.builtin import f32, f64
from xdsl.ir import SSAValue

from convopt.dialects.conv import TransformOp
from convopt.dialects.conv.geometry import Axis, ceil_div
from convopt.dialects.conv.stages import Read
from convopt.dialects.index import Index, delinearize
from convopt.dialects.types import element_bytes, element_of, shape_of
from convopt.lowering.algorithms.layer import Layer, Plan, Unfit, variables
from convopt.lowering.algorithms.phases import emit_phases, has_phases, phase_cycles, with_phases
from convopt.lowering.algorithms.toom_cook import MAX_PRODUCTS, Matrix, Transforms, transforms
from convopt.lowering.transform_code import count_operations

# F(6x6, 3x3) is just inside this. docs/numerics.md has the errors that were measured.
_MAX_ERROR_GROWTH = 70
_MAX_STRIDE = 2


def _largest_tile(axis: Axis) -> int:
    if axis.dilation > 1 or axis.stride > _MAX_STRIDE or axis.kernel <= axis.stride:
        return 1
    return max(1, MAX_PRODUCTS + 1 - ceil_div(axis.kernel, axis.stride))


def _transforms(layer: Layer, tiles: Sequence[int]) -> dict[str, Transforms]:
    return {
        axis.letter: transforms(tile, axis.kernel, axis.stride)
        for axis, tile in zip(layer.axes, tiles)
        if tile > 1
    }


def _check_fit(layer: Layer) -> None:
    op = layer.op
    if {element_of(op.image), element_of(op.filter), op.accumulator} not in ({f32}, {f64}):
        raise Unfit("its input, filter and sums must all be f32, or all f64")
    if (largest := max(map(_largest_tile, layer.axes))) == 1:
        raise Unfit(
            f"it needs an axis with no dilation, a stride of at most {_MAX_STRIDE}, and a kernel "
            f"longer than the stride but less than {MAX_PRODUCTS} strides long"
        )
    if layer.tile and layer.tile > largest:
        raise Unfit(f"a tile of {layer.tile} would lose too many digits; the largest is {largest}")
    for index in (index for extra in op.extra_reads for index in extra.subscripts):
        is_plain = isinstance((index - index.constant).single_term, str)
        if not is_plain and any(index.uses(axis.letter) for axis in layer.axes):
            raise Unfit(f"the epilogue's subscript {index} cannot be computed for partial tiles")


def plans(layer: Layer) -> list[Plan]:
    regrouped: list[Plan] = []
    if has_phases(layer):
        with suppress(Unfit):
            regrouped = [
                replace(plan, cycles=plan.cycles + phase_cycles(layer), phases=True)
                for plan in plans(with_phases(layer))
            ]
    try:
        return _tilings(layer) + regrouped
    except Unfit:
        if not regrouped:
            raise
        return regrouped


def _tilings(layer: Layer) -> list[Plan]:
    _check_fit(layer)
    if layer.tile:
        options = [[1, layer.tile] if layer.tile <= _largest_tile(a) else [1] for a in layer.axes]
    else:
        options = [range(1, min(_largest_tile(a), max(a.output, 2)) + 1) for a in layer.axes]
    accurate = [
        tiles
        for tiles in product(*options)
        if max(tiles) > 1
        and prod(t.error_growth for t in _transforms(layer, tiles).values()) <= _MAX_ERROR_GROWTH
    ]
    if layer.tile:  # On as many axes as the error allows.
        accurate = [tiles for tiles in accurate if sum(tiles) == max(map(sum, accurate))]
    return [_plan(layer, tiles) for tiles in accurate]


def _plan(layer: Layer, tiles: tuple[int, ...]) -> Plan:
    geometry, matrices = layer.geometry, list(_transforms(layer, tiles).values())
    count = prod(_grid(layer, tiles))
    taps = prod(axis.kernel for axis, tile in zip(layer.axes, tiles) if tile == 1)
    lanes = layer.target.lanes(element_bytes(layer.image))
    groups = prod(layer.group_loop.values())
    vectors_in = groups * ceil_div(geometry.channels // groups, lanes)
    vectors_out = groups * ceil_div(layer.filters, lanes)
    cycles = layer.gather_cycles(count * taps * prod(t.inputs for t in matrices))
    cycles += count * taps * vectors_in * _transform_cycles([t.data for t in matrices])
    cycles += count * vectors_out * _transform_cycles([t.output for t in matrices])
    if not layer.has_constant_filter:
        panels = taps * geometry.group_channels * vectors_out
        cycles += 2 * panels * _transform_cycles([t.filter for t in matrices])
    positions = prod(t.products for t in matrices)
    gemm = layer.gemm(count, taps, taps * geometry.channels)
    return replace(layer.plan(gemm, 1, cycles, positions), tiles=tiles)


def _transform_cycles(matrices: Sequence[Matrix]) -> float:
    """For one tile, in all lanes of a vector."""
    cycles, elements = 0.0, prod(len(matrix[0]) for matrix in matrices)
    for matrix in matrices:
        lines = elements // len(matrix[0])
        cycles += lines * (count_operations(matrix) / 2 + len(matrix))
        elements = lines * len(matrix)
    return cycles


def _grid(layer: Layer, tiles: Sequence[int]) -> list[int]:
    counts = (ceil_div(axis.output, tile) for axis, tile in zip(layer.axes, tiles))
    return [layer.geometry.batch, *counts]


def rewrite(layer: Layer, plan: Plan) -> SSAValue:
    layer = emit_phases(layer) if plan.phases else layer
    along = _transforms(layer, plan.tiles)
    grid = _grid(layer, plan.tiles)
    rows = {"t": prod(grid)}
    batch, *numbers = delinearize(Index.of("t"), grid)
    corners = [number * tile for number, tile in zip(numbers, plan.tiles)]
    cells = [a.letter if a.letter in along else f"k{a.letter}" for a in layer.axes]
    taps = {cell: axis.kernel for cell, axis in zip(cells, layer.axes) if cell not in along}

    def transform(
        source: SSAValue, loops: Sequence[str], matrix_of: Callable[[Transforms], Matrix]
    ) -> SSAValue:
        name = f"{source.name_hint}_"
        for letter, matrices in along.items():
            extents = dict(zip(loops, shape_of(source))) | {letter: len(matrix_of(matrices))}
            name += letter
            source = layer.emit(name, TransformOp.get(source, extents, letter, matrix_of(matrices)))
        return source

    loops = {letter: t.inputs for letter, t in along.items()} | rows | taps | layer.input_channels
    positions = list(map(Axis.padded_position, layer.axes, corners, variables(cells)))
    patches = layer.gather("patches", loops, batch, layer.channel, positions)
    inputs = Read(transform(patches, list(loops), lambda t: t.data), variables(loops))

    weight_loops = list(layer.weight_loops(plan.panel, dict.fromkeys([*along, *taps], 1)))
    packed = layer.packed_weights(plan.panel, [*(f"k{letter}" for letter in along), *taps])
    weights = transform(packed, weight_loops, lambda t: t.filter)

    products = {letter: t.products for letter, t in along.items()} | rows
    sums = layer.contract(
        [inputs, layer.read_weights(weights, plan.panel, [*along, *taps])], products, taps
    )
    outputs = transform(sums, [*products, *layer.group_loop, "f"], lambda t: t.output)

    within: Mapping[str, int] = {letter: len(t.output) for letter, t in along.items()}
    pixel = [c + Index.of(cell if cell in along else 0) for c, cell in zip(corners, cells)]
    return layer.finish(outputs, rows, [batch, *pixel], within)
