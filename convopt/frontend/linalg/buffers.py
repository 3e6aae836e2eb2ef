"""Tensors as parts of buffers, and the loops that fill and copy them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from math import inf

from xdsl.dialects import arith, memref
from xdsl.ir import Attribute, Operation, SSAValue

from convopt.analysis.ranges import interval, is_affine, resolve
from convopt.dialects import affine
from convopt.dialects.affine import INDEX, ForOp
from convopt.dialects.constants import number_op
from convopt.dialects.index import Index
from convopt.dialects.linalg import numbered_loops
from convopt.dialects.memref import allocate
from convopt.dialects.types import element_of, shape_of
from convopt.errors import Error
from convopt.ir.editing import emit, insert_before

Size = tuple[Index, ...]
"""The least of these, as in the size of a last tile: min(4, 10 - i)."""


def size_of(index: Index) -> Size:
    index = resolve(index)
    for term, factor in index.terms.items():
        op = getattr(term, "owner", None)
        if factor > 0 and isinstance(op, affine.MinOp | arith.MinSIOp):
            parts = op.get_indices() if isinstance(op, affine.MinOp) else map(Index.of, op.operands)
            sizes = [size_of(index + (part - Index.of(term)) * factor) for part in parts]
            return tuple(dict.fromkeys(bound for size in sizes for bound in size))
    return (index,)


def fixed(size: Size) -> int | None:
    return min(bound.constant for bound in size) if all(b.is_constant for b in size) else None


def largest_shape(sizes: Sequence[Size]) -> list[int]:
    shape = [min(interval(bound).high for bound in size) for size in sizes]
    if inf in shape:
        raise Error("it makes a tensor whose size depends on data, and has no upper bound")
    return [max(int(extent), 0) for extent in shape]


@dataclass(frozen=True)
class View:
    """The elements of `buffer` that hold a tensor."""

    buffer: SSAValue
    subscripts: tuple[Index, ...]
    """Of the buffer, in terms of the tensor's own, which are called d0, d1 and so on."""
    sizes: tuple[Size, ...]

    @staticmethod
    def whole(buffer: SSAValue, sizes: Sequence[Size] = ()) -> View:
        shape = shape_of(buffer)
        subscripts = tuple(map(Index.of, numbered_loops(len(shape))))
        return View(buffer, subscripts, tuple(sizes or [(Index(n),) for n in shape]))

    def at(self, place: Sequence[Index]) -> tuple[Index, ...]:
        given = dict(zip(numbered_loops(len(self.sizes)), place, strict=True))
        return tuple(index.substitute(given) for index in self.subscripts)


class Writer:
    """Adds ops in front of `end`."""

    def __init__(self, end: Operation) -> None:
        self.end = end
        self.allocated: list[SSAValue] = []

    def add(self, op: Operation) -> SSAValue:
        return emit(self.end, op)

    @contextmanager
    def inside(self, end: Operation) -> Iterator[None]:
        outer, self.end = self.end, end
        yield
        self.end = outer

    @contextmanager
    def loops(self, sizes: Mapping[str, Size]) -> Iterator[list[Index]]:
        with self.inside(self.end):
            place: list[Index] = []
            for name, size in sizes.items():
                insert_before(self.end, loop := ForOp.get(name, [0], size))
                place.append(Index.of(loop.iv))
                self.end = loop.terminator
            yield place

    def each(self, sizes: Sequence[Size]) -> AbstractContextManager[list[Index]]:
        return self.loops({f"i{axis}": size for axis, size in enumerate(sizes)})

    def new(self, sizes: Sequence[Size], element: Attribute) -> View:
        """A buffer that is large enough for the tensor in every iteration of the loops around."""
        self.allocated.append(buffer := self.add(allocate("buffer", largest_shape(sizes), element)))
        return View.whole(buffer, sizes)

    def uniform(self, sizes: Sequence[Size], value: SSAValue) -> View:
        """Every element is the same one of a buffer, so the view cannot be written."""
        cell = self.new([], value.type)
        self.store(value, cell, [])
        return View(cell.buffer, (), tuple(sizes))

    def load(self, view: View, place: Sequence[Index]) -> SSAValue:
        if is_affine(*(subscripts := view.at(place))):
            return self.add(affine.load(view.buffer, subscripts))
        return self.add(memref.LoadOp.get(view.buffer, list(map(self.value_of, subscripts))))

    def store(self, value: SSAValue, view: View, place: Sequence[Index]) -> None:
        if is_affine(*(subscripts := view.at(place))):
            return insert_before(self.end, affine.store(value, view.buffer, subscripts))
        indices = list(map(self.value_of, subscripts))
        insert_before(self.end, memref.StoreOp.get(value, view.buffer, indices))

    def value_of(self, index: Index, *others: Index) -> SSAValue:
        """The least of them."""
        if others:
            return self.add(affine.MinOp.get(index, *others))
        if isinstance(term := index.single_term, SSAValue):
            return term
        if index.is_constant:
            return self.add(number_op(index.constant, INDEX))
        return self.add(affine.ApplyOp.get(index))

    def fill(self, view: View, element_at: Callable[[Sequence[Index]], SSAValue]) -> View:
        with self.each(view.sizes) as place:
            self.store(element_at(place), view, place)
        return view

    def copy(self, source: View, target: View) -> View:
        return target if source == target else self.fill(target, lambda p: self.load(source, p))

    def duplicate(self, source: View) -> View:
        return self.copy(source, self.new(source.sizes, element_of(source.buffer)))
