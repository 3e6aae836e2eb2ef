"""Finding the inputs that Winograd must not see: NaN, infinity, and no-data values such as -9999.

A transform spreads the rounding error of its largest input over the whole tile. That harms the
neighbours only if that input is far larger than the rest of the data. Measured data has values of
every size just below its peak, however dark or quiet most of it is. A no-data value has none:

    a photo      ▁▂▃▅▇█▇▅▂|            the number of values of each size, by powers of two
    with -9999   ▁▂▃▅▇█▇▅▂          ▁|

So each channel of each sample is read twice: for its peak, and to count the values below it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from pathlib import Path
from string import Template

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import CallOp
from xdsl.ir import Operation, SSAValue

from convopt.analysis.calls import entry_function
from convopt.analysis.nesting import users
from convopt.dialects.conv import ConvolutionOp, ElementwiseOp, WindowOp
from convopt.dialects.parser import parse_module
from convopt.dialects.types import element_bytes, element_of, is_float, shape_of
from convopt.lowering.recipes.threads import share_among_threads
from convopt.schedule import Schedule
from convopt.sizes import highest, is_symbolic
from convopt.target import Target

_CONVERSIONS = {"f16": "extf", "f32": "bitcast", "f64": "truncf"}


@dataclass(frozen=True)
class Scanned:
    """An argument, seen as an array of shape [outer, cells, inner]. The scan runs along `cells`.

    A symbolic size is -1.
    """

    position: int
    outer: int
    cells: int
    inner: int
    element: str
    axes: tuple[int, int] = (1, 2)
    """Those of the argument from the first up to the second make up the cells."""


def inputs_to_scan(module: ModuleOp) -> tuple[Scanned, ...]:
    """The arguments that reach a convolution of floats. Bytes have no extreme values."""
    entry, reached = entry_function(module), set()
    for op in reversed(entry.body.blocks[0].ops):
        is_layer = isinstance(op, ConvolutionOp) and is_float(op.accumulator)
        if is_layer or isinstance(op, CallOp) or reached.intersection(op.results):
            reached.update(_data_operands(op))
    return tuple(
        _scanned(position, argument)
        for position, argument in enumerate(entry.args)
        if argument in reached
        and highest(prod(shape_of(argument))) > 1
        and element_bytes(argument) > 1
    )


def _data_operands(op: Operation) -> Sequence[SSAValue]:
    """A filter or a bias reaches every result of its channel anyway."""
    if isinstance(op, ConvolutionOp):
        return [op.image, *(extra for extra in op.extras if len(shape_of(extra)) > 1)]
    return op.operands


def _scanned(position: int, argument: SSAValue) -> Scanned:
    """Samples and channels are scanned apart, since each may have a scale of its own."""
    shape, apart = shape_of(argument), _sample_and_channel_axes(argument) or {0}
    spatial = [axis for axis in range(len(shape)) if axis not in apart] or [len(shape) - 1]
    axes = spatial[0], spatial[-1] + 1
    outer, cells, inner = (-1 if is_symbolic(n) else n for n in scanned_shape(shape, axes))
    return Scanned(position, outer, cells, inner, str(element_of(argument)), axes)


def scanned_shape(shape: Sequence[int], axes: tuple[int, int]) -> tuple[int, int, int]:
    first, end = axes
    return prod(shape[:first]), prod(shape[first:end]), prod(shape[end:])


def _sample_and_channel_axes(tensor: SSAValue, depth: int = 8) -> set[int]:
    """As a convolution sees them, after at most `depth` copies and element-wise ops."""
    for op in users(tensor):
        if isinstance(op, ConvolutionOp) and op.image is tensor:
            return set(map(op.settings.input_layout.order.index, "nc"))
        is_plain = isinstance(op, WindowOp) or (isinstance(op, ElementwiseOp) and op.is_plain)
        if depth and is_plain and (later := _sample_and_channel_axes(op.results[0], depth - 1)):
            assert isinstance(op, WindowOp | ElementwiseOp)
            loops = [list(op.loops)[axis] for axis in later]
            read = next(read for read in op.reads if read.tensor is tensor)
            return {
                axis
                for axis, index in enumerate(read.subscripts)
                if index.is_constant or set(index.variables()) <= set(loops)
            }
    return set()


def scan_module(scanned: Scanned, target: Target) -> ModuleOp:
    """Its @main takes the argument, and tells whether it has an extreme value."""
    extents = {"outer": scanned.outer, "cells": scanned.cells, "inner": scanned.inner}
    outer, cells, inner = ("?" if n < 0 else n for n in extents.values())
    is_open = {name: axis for axis, (name, n) in enumerate(extents.items()) if n < 0}
    array = f"memref<{outer}x{cells}x{inner}x{scanned.element}>"
    dimensions = (
        f"%axis{axis} = arith.constant {axis} : index\n"
        f"%{name}_count = memref.dim %x, %axis{axis} : {array}\n"
        for name, axis in is_open.items()
    )
    conversion = _CONVERSIONS.get(scanned.element, "sitofp")
    to_f32 = f"arith.{conversion} %element : {scanned.element} to f32"
    template = Template(Path(__file__).with_name("scan.mlir").read_text())
    text = template.substitute(
        extents | {name: f"%{name}_count" for name in is_open},
        array=array,
        dimensions="".join(dimensions),
        verdicts=f"memref<{outer}x{inner}xi32>",
        sizes=", ".join(f"%{name}_count" for name in is_open if name != "cells"),
        to_f32=to_f32,
    )
    module = parse_module(text)
    s = Schedule(entry_function(module), target=target)
    for loop in ["inner"] if scanned.inner != 1 else ["searched", "counted"]:
        if s.loop(loop).op.trip_count != 1:
            s.vectorize(loop, target.lanes(4))
    share_among_threads(s)
    return module
