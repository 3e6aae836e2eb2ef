"""Where the elements of each value are, once its transposes and reshapes are no longer copies."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import prod

from xdsl.ir import Operation, SSAValue

from convopt.analysis.digits import BROADCAST, Digit, digits_of
from convopt.dialects.conv import ElementwiseOp, WindowOp
from convopt.dialects.conv.scalar import plain_epilogue
from convopt.dialects.conv.stages import Loops, Read, substituted, within_loops
from convopt.dialects.index import Index, delinearize, linearize
from convopt.dialects.names import fresh_name
from convopt.dialects.types import element_of, shape_of, tensor_of
from convopt.ir.editing import emit
from convopt.multiples import ceil_div
from convopt.sizes import highest


def axes_of(shape: Sequence[int]) -> dict[str, int]:
    """A loop for each axis."""
    return {f"d{axis}": extent for axis, extent in enumerate(shape)}


@dataclass(frozen=True)
class Order:
    """The axes of a value, from the outermost in memory. With a `block`, axis 1 is cut in two."""

    axes: tuple[int, ...]
    block: int | None = None

    @staticmethod
    def plain(rank: int, block: int | None = None) -> Order:
        return Order(tuple(range(rank)), block)

    @staticmethod
    def channels_last(rank: int) -> Order:
        """Of a value whose channels are its axis 1."""
        return Order((0, *range(2, rank), 1))

    def subscripts(self, logical: Sequence[Index]) -> list[Index]:
        if self.block:
            return [logical[0], logical[1] // self.block, *logical[2:], logical[1] % self.block]
        return [logical[axis] for axis in self.axes]

    def loops(
        self, loops: Loops, taken: Iterable[str] = ()
    ) -> tuple[dict[str, int], dict[str, Index]]:
        """The loops that walk a value in this order, and any of its own `loops` in their terms."""
        names = list(loops)
        if not self.block:
            return {names[axis]: loops[names[axis]] for axis in self.axes}, {}
        channel, lane = names[1], fresh_name(f"{names[1]}i", [*loops, *taken])
        blocked = {**loops, channel: ceil_div(loops[channel], self.block), lane: self.block}
        return blocked, {channel: Index.of(channel) * self.block + Index.of(lane)}

    def view(self, tensor: SSAValue, shape: Sequence[int]) -> View:
        """Of a value of that `shape`, which `tensor` holds in this order."""
        place = self.subscripts(list(map(Index.of, axes := axes_of(shape))))
        return View(Read(tensor, place), axes, self.block)


@dataclass(frozen=True)
class View:
    """The element of a value at `axes` is the one that `read` gives."""

    read: Read
    axes: Loops
    block: int | None = None
    """If the tensor holds the channels in blocks, of which the last may be partial."""

    def at(self, subscripts: Sequence[Index], loops: Loops) -> Read:
        return substituted(self.read, dict(zip(self.axes, subscripts)), loops)

    @property
    def order(self) -> Order:
        """The nearest one to how the value is stored."""
        if self.block:
            return Order.plain(len(self.axes), self.block)
        places = {
            name: (a, 0) for a, i in enumerate(self.read.subscripts) for name in i.variables()
        }
        digits = digits_of(self.read.subscripts, self.axes) or ()
        places |= {d.loop: (d.axis, -highest(d.step)) for d in digits if d.axis != BROADCAST}
        keys = [(BROADCAST, 0)]
        for name in self.axes:  # An axis that has no place stays behind the one before it.
            keys.append(places.get(name, keys[-1]))
        return Order(tuple(sorted(range(len(self.axes)), key=keys[1:].__getitem__)))

    def in_order(self, order: Order) -> tuple[Read, Loops]:
        """The read and the loops of a window that would store the value in that order."""
        loops, whole = order.loops(self.axes)
        return self.at([whole.get(name, Index.of(name)) for name in self.axes], loops), loops

    def joined_with(self, other: View, axis: int) -> View | None:
        """The view of both side by side, if `other` goes on where this one ends along `axis`."""
        if other.read.tensor is not self.read.tensor or self.block:
            return None
        name, places = list(self.axes)[axis], list(map(Index.of, self.axes))
        joined = View(
            self.read, {**self.axes, name: self.axes[name] + list(other.axes.values())[axis]}
        )
        later = [*places[:axis], places[axis] + self.axes[name], *places[axis + 1 :]]
        loops = dict(zip(self.axes, other.axes.values()))
        is_next = joined.at(later, loops) == other.at(places, loops)
        is_linear = not any(index.slope(name) is None for index in self.read.subscripts)
        return joined if is_next and is_linear else None

    def is_stored_in(self, order: Order) -> bool:
        """Whether the tensor holds the value in that order, and nothing else."""
        if self.block or order.block:
            return self.block == order.block
        return is_identity(*self.in_order(order))


def is_identity(read: Read, loops: Loops) -> bool:
    return shape_of(read.tensor) == tuple(loops.values()) and read.is_reshape(loops)


@dataclass(frozen=True)
class Walk:
    """New loops that count through the digits of old ones, each through a run of them."""

    runs: dict[str, Sequence[Digit]]

    @staticmethod
    def of(runs: Sequence[Sequence[Digit]], taken: Sequence[str] = ()) -> Walk:
        named: dict[str, Sequence[Digit]] = {}
        for run in runs:
            named[fresh_name(run[0].loop if run else "one", [*named, *taken])] = run
        return Walk(named)

    @property
    def loops(self) -> dict[str, int]:
        return {name: _extent(run) for name, run in self.runs.items()}

    def old_loops(self, old: Loops) -> dict[str, Index]:
        """In terms of the new."""
        indices = dict.fromkeys(old, Index())
        for name, run in self.runs.items():
            for digit, index in zip(run, delinearize(Index.of(name), [d.extent for d in run])):
                indices[digit.loop] += index * digit.unit
        loops = self.loops
        return {name: within_loops(index, loops) for name, index in indices.items()}

    def new_loops(self, old: Loops) -> list[Index]:
        """In terms of the old."""

        def index_of(run: Sequence[Digit]) -> Index:
            digits = [Index.of(digit.loop) // digit.unit % digit.extent for digit in run]
            return within_loops(linearize(digits, [digit.extent for digit in run]), old)

        return list(map(index_of, self.runs.values()))


def _extent(run: Sequence[Digit]) -> int:
    return prod(digit.extent for digit in run)


class Storage:
    """The views of a block's values. A value that has none is its own tensor."""

    def __init__(self) -> None:
        self.views: dict[SSAValue, View] = {}
        self._copies: dict[tuple[SSAValue, Order], SSAValue] = {}

    def view_of(self, value: SSAValue) -> View:
        shape = shape_of(value)
        return self.views.get(value) or Order.plain(len(shape)).view(value, shape)

    def tensor_of(self, value: SSAValue, order: Order, before: Operation) -> SSAValue:
        """One that holds `value` in that order. If there is none yet, a window makes it."""
        view = self.view_of(value)
        if view.is_stored_in(order):
            return view.read.tensor
        if (value, order) not in self._copies:
            self._copies[value, order] = gathered(*view.in_order(order), before)
            self._copies[value, order].name_hint = value.name_hint
        return self._copies[value, order]

    def whole_view_of(self, value: SSAValue, before: Operation) -> View:
        """One in which each axis of the value is a whole axis of the tensor."""
        order = self.view_of(value).order
        return order.view(self.tensor_of(value, order, before), shape_of(value))


def gathered(read: Read, loops: Loops, before: Operation) -> SSAValue:
    """A tensor of what `loops` visit. A copy runs along digits, which need no divisions."""
    if is_identity(read, loops):
        return read.tensor
    digits = digits_of(read.subscripts, loops) or []
    offset = within_loops(linearize(read.subscripts, shape_of(read.tensor)), loops)
    if not digits or not offset.divides or read.is_view(loops):
        return emit(before, WindowOp.get(read, loops))
    names = list(loops)
    walk = Walk.of(
        [[d] for d in sorted(digits, key=lambda d: (names.index(d.loop), -highest(d.unit)))]
    )
    old, element = walk.old_loops(loops), element_of(read.tensor)
    reads, result = [substituted(read, old, walk.loops)], tensor_of(element, loops.values())
    code = plain_epilogue(element, element)
    return emit(before, ElementwiseOp.get(reads, walk.loops, code, result, list(old.values())))
