"""Indirect convolution: im2col, with a table of row numbers in place of the copied rows.

    table[m, kh, kw] = the number of the input pixel at pixel m + (kh, kw), or -1 in the padding
    sums[m, f] = Σ image[table[m, kh, kw]][c] * weights[kh, kw, c, f]

All of the padding is one shared row. The table depends on the shapes alone, so it is a constant.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

import numpy as np
from xdsl.dialects import arith
from xdsl.dialects.builtin import i32
from xdsl.ir import SSAValue

from convopt.dialects.constants import from_array
from convopt.dialects.conv import WindowOp
from convopt.dialects.conv.geometry import Axis
from convopt.dialects.conv.plans import Plan
from convopt.dialects.conv.stages import Read
from convopt.dialects.index import Index
from convopt.lowering.algorithms.common import estimate, packing
from convopt.lowering.algorithms.common.algorithm import Algorithm, Estimate, Tuning
from convopt.lowering.algorithms.common.layer import Layer, Unfit, variables
from convopt.lowering.algorithms.common.stages import Stages

_MAX_TABLE_ENTRIES = 1 << 28
_LOOKUP_CYCLES = 2.5  # Load an entry, clamp it, scale it, and choose between two rows.


def _input_shape(layer: Layer) -> list[int]:
    return [layer.geometry.batch, *(axis.size for axis in layer.axes)]


def _rows(stages: Stages) -> SSAValue:
    layer = stages.layer
    if not layer.needs_conversion:
        return stages.image_in(layer.channels_last)
    sizes = {axis.letter: axis.size for axis in layer.axes}
    loops = {"n": layer.geometry.batch, **sizes, "c": layer.channels_read}
    cells = [cell + axis.before for cell, axis in zip(variables(sizes), layer.axes)]
    return stages.gather("converted", loops, Index.of("n"), Index.of("c"), cells)


@dataclass(frozen=True)
class Indirect(Algorithm):
    @classmethod
    def variants(cls, layer: Layer) -> Sequence[Algorithm]:
        entries = layer.geometry.pixels * layer.geometry.taps
        if max(entries, prod(_input_shape(layer))) > _MAX_TABLE_ENTRIES:
            raise Unfit(f"its table would have more than {_MAX_TABLE_ENTRIES} entries")
        return [cls()]

    def estimate(self, layer: Layer, tuning: Tuning) -> Estimate:
        pixels, taps = layer.geometry.pixels, layer.geometry.taps
        is_ready = layer.is_channels_last and not layer.needs_conversion
        copying = 0 if is_ready else estimate.gather_cycles(layer, prod(_input_shape(layer)))
        lhs = estimate.LeftOperand({"m": pixels}, pixels * layer.channels_read, taps, None, False)
        found = estimate.gemm(layer, lhs, tuning, copying)
        lookups = pixels * taps * max(layer.geometry.filters / found.plan.panel, 1)
        return Estimate(found.plan, found.cycles + lookups * _LOOKUP_CYCLES)

    def rewrite(self, stages: Stages, plan: Plan) -> SSAValue:
        layer = stages.layer
        shape, rows = _input_shape(layer), {"m": layer.geometry.pixels}
        numbering = from_array(np.arange(prod(shape), dtype=np.int32).reshape(shape), i32)
        numbers = stages.emit("numbers", arith.ConstantOp(numbering))
        batch, *outputs = pixel = layer.pixel(Index.of("m"))
        padded = map(Axis.padded_position, layer.axes, outputs, variables(layer.taps))
        cells = [cell - axis.before for cell, axis in zip(padded, layer.axes)]
        loops = {**rows, **layer.taps}
        table = stages.emit("table", WindowOp.get(Read(numbers, [batch, *cells]), loops, fill=-1))
        reads = [Read(_rows(stages), [layer.channel]), packing.weights(stages, plan.panel)]
        reads.append(Read(table, variables(loops)))
        sums = stages.contract(reads, rows, layer.taps, layer.pad_value)
        return stages.finish(sums, rows, pixel)
