"""Indirect convolution: im2col, with a table of row numbers in place of the copied rows.

    table[m, kh, kw] = the number of the input pixel at pixel m + (kh, kw), or -1 in the padding
    sums[m, f] = Σ image[table[m, kh, kw]][c] * weights[kh, kw, c, f]

All of the padding is one shared row. The table depends on the shapes alone, so it is a constant.
"""

from dataclasses import replace
from math import prod

import numpy as np
from xdsl.dialects import arith
from xdsl.dialects.builtin import i32
from xdsl.ir import SSAValue

from convopt.dialects.constants import from_array
from convopt.dialects.conv import WindowOp
from convopt.dialects.conv.stages import Read
from convopt.dialects.index import Index
from convopt.lowering import cost
from convopt.lowering.algorithms import estimate, packing
from convopt.lowering.algorithms.layer import Layer, variables
from convopt.lowering.algorithms.plan import Plan, Unfit

_MAX_TABLE_ENTRIES = 1 << 28
_LOOKUP_CYCLES = 2.5  # Load an entry, clamp it, scale it, and choose between two rows.


def _input_shape(layer: Layer) -> list[int]:
    return [layer.geometry.batch, *(axis.size for axis in layer.axes)]


def plans(layer: Layer) -> list[Plan]:
    geometry, cells = layer.geometry, prod(_input_shape(layer))
    entries = geometry.pixels * geometry.taps
    if max(entries, cells) > _MAX_TABLE_ENTRIES:
        raise Unfit(f"its table would have more than {_MAX_TABLE_ENTRIES} entries")
    gemm = estimate.gemm(layer, geometry.pixels, geometry.taps, geometry.channels)
    gemm = replace(gemm, max_rows=cost.MAX_SCATTERED_ROWS)
    panels = geometry.filters / cost.register_tile(gemm, layer.target).columns
    copying = (
        0
        if layer.is_channels_last and not layer.needs_conversion
        else estimate.gather_cycles(layer, cells)
    )
    return [estimate.plan(layer, gemm, 1, copying + entries * max(panels, 1) * _LOOKUP_CYCLES)]


def _rows(layer: Layer) -> SSAValue:
    if not layer.needs_conversion:
        return layer.image_in(layer.channels_last)
    sizes = {axis.letter: axis.size for axis in layer.axes}
    loops = {"n": layer.geometry.batch, **sizes, "c": layer.channels_read}
    cells = [cell + axis.before for cell, axis in zip(variables(sizes), layer.axes)]
    return layer.gather("converted", loops, Index.of("n"), Index.of("c"), cells)


def rewrite(layer: Layer, plan: Plan) -> SSAValue:
    shape, rows = _input_shape(layer), {"m": layer.geometry.pixels}
    numbering = from_array(np.arange(prod(shape), dtype=np.int32).reshape(shape), i32)
    numbers = layer.emit("numbers", arith.ConstantOp(numbering))
    batch, *outputs = pixel = layer.pixel(Index.of("m"))
    positions = [
        axis.padded_position(output, tap) - axis.before
        for axis, output, tap in zip(layer.axes, outputs, variables(layer.taps))
    ]
    loops = {**rows, **layer.taps}
    table = layer.emit("table", WindowOp.get(Read(numbers, [batch, *positions]), loops, fill=-1))
    reads = [
        Read(_rows(layer), [layer.channel]),
        packing.read_weights(
            layer, packing.packed_weights(layer, plan.panel), plan.panel, list(layer.taps)
        ),
        Read(table, variables(loops)),
    ]
    sums = layer.contract(reads, rows, layer.taps, layer.pad_value)
    return layer.finish(sums, rows, pixel)
