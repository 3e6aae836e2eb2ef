"""Seeing through the fills, broadcasts and pads that linalg code spells out as separate ops."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from xdsl.ir import SSAValue

from convopt.dialects.constants import constant_elements, constant_number, splat_number
from convopt.dialects.conv import ElementwiseOp, WindowOp
from convopt.dialects.conv.stages import Loops, Read, has_sizes
from convopt.dialects.index import Division, Index, Interval
from convopt.dialects.types import shape_of
from convopt.sizes import is_symbolic, nominal

_MOST_PADDING = 128  # Before a symbolic extent. More than that is left to a copy.


def uniform_value(value: SSAValue) -> float | None:
    """The number that every element is, if it is known."""
    if isinstance(op := value.owner, ElementwiseOp) and op.is_plain:
        *_, end = op.body.block.ops
        return constant_number(end.operands[0])
    if (elements := constant_elements(value)) is not None:
        return splat_number(elements)
    return constant_number(value)


def span_of(index: Index, loops: Loops) -> Interval:
    return index.interval(lambda name: Interval(0, loops[name] - 1))


def is_inside(read: Read, loops: Loops) -> bool:
    extents = shape_of(read.tensor)
    return all(span_of(i, loops).within(n) for i, n in zip(read.subscripts, extents))


def count_divisions(indices: Iterable[Index]) -> int:
    terms = (term for index in indices for term in index.terms)
    return sum(1 + count_divisions([t.dividend]) for t in terms if isinstance(t, Division))


def substituted(read: Read, values: dict[str, Index], loops: Loops) -> Read:
    """`read`, with `values` in place of its loops. Those are in terms of `loops`."""

    def range_of(name: str) -> Interval:
        return Interval(0, loops[name] - 1)

    return Read(read.tensor, [i.substitute(values).simplify(range_of) for i in read.subscripts])


def through(window: WindowOp, read: Read, loops: Loops) -> Read:
    """The element of the window's source that `read` finds in its result."""
    return substituted(window.reads[0], dict(zip(window.loops, read.subscripts)), loops)


def through_moves(read: Read, loops: Loops) -> Read:
    """The same element, read from before any broadcasts, transposes and splits of dimensions."""
    while isinstance(window := read.tensor.owner, WindowOp) and window.only_moves:
        source = window.reads[0]
        spans = [span_of(index, window.loops) for index in source.subscripts]
        is_whole = spans == [Interval(0, extent - 1) for extent in shape_of(source.tensor)]
        if not is_whole or count_divisions(source.subscripts):
            break
        earlier = through(window, read, loops)
        if not is_inside(
            earlier, loops
        ):  # Intervals are not tight, and a stage is verified by them.
            break
        read = earlier
    return read


@dataclass(frozen=True)
class Padding:
    """`source`, with cells that hold `value` around its elements and perhaps between them."""

    source: SSAValue
    before: tuple[int, ...]
    after: tuple[int, ...]
    strides: tuple[int, ...]
    """How far apart the elements of `source` are."""
    value: float = 0

    @staticmethod
    def none(tensor: SSAValue) -> "Padding":
        rank = len(shape_of(tensor))
        return Padding(tensor, (0,) * rank, (0,) * rank, (1,) * rank)

    @property
    def has_gaps(self) -> bool:
        return any(stride > 1 for stride in self.strides)

    @property
    def dimensions(self) -> set[int]:
        """Those that it changes."""
        amounts = zip(self.before, self.after, self.strides)
        return {axis for axis, amount in enumerate(amounts) if amount != (0, 0, 1)}


def padding_of(tensor: SSAValue) -> Padding:
    window = tensor.owner
    if not isinstance(window, WindowOp) or not window.only_moves:
        return Padding.none(tensor)
    source, loops = window.reads[0], window.loops
    axes = list(map(_placement, source.subscripts, shape_of(source.tensor), loops, loops.values()))
    if not axes or len(loops) != len(source.subscripts) or None in axes:
        return Padding.none(tensor)
    before, after, strides = zip(*filter(None, axes))
    return Padding(source.tensor, before, after, strides, window.fill_value)


def spread_subscript(loop: str, before: int, stride: int, size: int) -> Index:
    """Reads `size` elements with gaps. A cell in a gap gets a subscript that is out of bounds."""
    place = Index.of(loop) - before
    return place // stride + place % stride * (size + before + 1)


def _symbolic_placement(
    index: Index, size: int, loop: str, extent: int
) -> tuple[int, int, int] | None:
    """The cells cannot be tried one by one. So the subscript has to be one that a pad gives."""
    stride = max(
        (t.divisor for t in index.terms if isinstance(t, Division)), key=nominal, default=1
    )
    if is_symbolic(stride):
        return None
    at_nominal = np.array([nominal(index.evaluate(lambda _, i=i: i)) for i in range(_MOST_PADDING)])
    for before in map(int, np.flatnonzero(at_nominal == 0)):
        expected, after = spread_subscript(loop, before, stride, size), extent - before - 1
        after -= (size - 1) * stride
        forms = expected, expected.simplify(lambda _: Interval(0, extent - 1))
        if index in forms and not is_symbolic(after) and after >= 0:
            return before, after, stride
    return None


def _placement(index: Index, size: int, loop: str, extent: int) -> tuple[int, int, int] | None:
    """The cells before and after, and the stride, if `index` reads each of `size` once in order."""
    if not set(index.variables()) <= {loop}:
        return None
    if has_sizes([index], {loop: extent}) or is_symbolic(size):
        return _symbolic_placement(index, size, loop, extent)
    read = np.broadcast_to(index.evaluate(lambda _: np.arange(extent)), extent)
    (places,) = np.nonzero((read >= 0) & (read < size))
    if not np.array_equal(read[places], np.arange(size)) or len(set(np.diff(places))) > 1:
        return None
    first, last = int(places[0]), int(places[-1])
    return first, extent - 1 - last, (last - first) // (size - 1) if size > 1 else 1
