"""Copying a tensor into another layout or element type."""

from collections.abc import Sequence
from math import prod

from xdsl.ir import Attribute, SSAValue

from convopt.dialects.conv import ElementwiseOp
from convopt.dialects.conv.geometry import Layout
from convopt.dialects.conv.scalar import plain_epilogue
from convopt.dialects.conv.stages import Read
from convopt.dialects.index import Index, delinearize
from convopt.dialects.types import element_of, shape_of, tensor_of


def relayout(
    tensor: SSAValue, old: Layout, new: Layout, batch: int, channels: int, sizes: Sequence[int]
) -> ElementwiseOp:
    """All pixels are one loop, so that a transposition has long runs however small the map is."""
    element, (n, m, c) = element_of(tensor), map(Index.of, "nmc")
    source, target = (layout.subscripts(n, c, delinearize(m, sizes)) for layout in (old, new))
    loops = {"n": batch, "m": prod(sizes), "c": channels}
    result = tensor_of(element, new.shape(batch, channels, sizes))
    copying = plain_epilogue(element, element)
    return ElementwiseOp.get([Read(tensor, source)], loops, copying, result, target)


def converted(tensor: SSAValue, element: Attribute) -> ElementwiseOp:
    loops = {f"d{axis}": extent for axis, extent in enumerate(shape_of(tensor))}
    read, code = (
        Read(tensor, list(map(Index.of, loops))),
        plain_epilogue(element_of(tensor), element),
    )
    return ElementwiseOp.get([read], loops, code, tensor_of(element, loops.values()))
