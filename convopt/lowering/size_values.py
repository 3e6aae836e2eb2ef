"""Symbolic sizes as index values, and the buffers that have such sizes.

The function that calls the kernels reads the symbols off its arguments, and does all arithmetic on
them. A kernel is given each size that it needs, so its own bounds are affine in its arguments.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import reduce
from math import gcd, prod
from typing import Any

from xdsl.dialects import arith, cf, memref
from xdsl.dialects.builtin import (
    ArrayAttr,
    MemRefType,
    NoneAttr,
    StridedLayoutAttr,
)
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Operation, SSAValue

from convopt.dialects import affine
from convopt.dialects.affine import INDEX
from convopt.dialects.constants import number_op
from convopt.dialects.index import Division, Index, Multiple, SemiAffine
from convopt.dialects.layouts import Layout
from convopt.dialects.memref import allocate, collapsed, expanded
from convopt.dialects.names import name_of
from convopt.dialects.nominal import NOMINAL, nominal_attr
from convopt.dialects.size_attributes import symbols_of
from convopt.dialects.types import element_of, is_memref, shape_of, without_sizes
from convopt.dialects.views import strides_of
from convopt.errors import Error
from convopt.ir.editing import emit, erase, insert_before
from convopt.multiples import ceil_div
from convopt.sizes import Atom, Symbol, as_line, is_symbolic, lowest, nominal, split_constant

# An argument must be positive, so a difference of sizes is shifted up. Its proved bound can be far
# too low to add. This is enough for any tensor that fits in memory, and the kernel checks it.
_MOST_SHIFT = 1 << 44
_LONGEST_TILE = 512


class SizeValues(ABC):
    """Those of one function. It remembers the sizes that stand behind each `?` of a memref."""

    def __init__(self) -> None:
        self.layouts: dict[SSAValue, Layout] = {}

    @abstractmethod
    def value(self, size: Any, before: Operation) -> SSAValue: ...

    def layout(self, buffer: SSAValue) -> Layout:
        return self.layouts.get(buffer) or Layout(shape_of(buffer), strides_of(buffer))

    def _values(self, sizes: Sequence[int], before: Operation) -> list[SSAValue]:
        return [self.value(size, before) for size in sizes if is_symbolic(size)]

    def _emit(self, before: Operation, op: Operation, layout: Layout) -> SSAValue:
        self.layouts[op.results[0]] = layout
        return emit(before, op)

    def allocate(
        self,
        before: Operation,
        name: str,
        shape: Sequence[int],
        element: Attribute,
        on_stack: bool = False,
    ) -> SSAValue:
        op = allocate(name, without_sizes(shape), element, on_stack, self._values(shape, before))
        if op.operands and not on_stack:
            op.attributes[NOMINAL] = nominal_attr(shape)
        return self._emit(before, op, Layout.row_major(shape))

    def collapsed(
        self, before: Operation, buffer: SSAValue, groups: Sequence[Sequence[int]]
    ) -> SSAValue:
        old = self.layout(buffer)
        sizes = [prod(old.sizes[axis] for axis in group) for group in groups]
        layout = Layout(sizes, [old.strides[group[-1]] for group in groups])
        return self._emit(before, collapsed(buffer, groups, f"{name_of(buffer)}_flat"), layout)

    def reshaped(self, before: Operation, buffer: SSAValue, shape: Sequence[int]) -> SSAValue:
        if (rank := len(shape_of(buffer))) > 1:
            buffer = self.collapsed(before, buffer, [range(rank)])
        if len(shape) <= 1:
            return buffer
        op = expanded(buffer, without_sizes(shape), self._values(shape, before))
        return self._emit(before, op, Layout.row_major(shape))

    def sliced(
        self, before: Operation, whole: SSAValue, starts: Sequence[int], shape: Sequence[int]
    ) -> SSAValue:
        assert isinstance(type_ := whole.type, MemRefType)
        strides, steps = self.layout(whole).strides, [1] * len(shape)
        if is_symbolic(*self.layout(whole).sizes, *strides) or type_.get_offset() is None:
            stated = [NoneAttr() if is_symbolic(stride) else stride for stride in strides]
            layout = StridedLayoutAttr(stated, NoneAttr())
            part = MemRefType(element_of(whole), without_sizes(shape), layout)
            offsets, sizes = (
                [self.value(n, before) if is_symbolic(n) else n for n in numbers]
                for numbers in (starts, shape)
            )
            op = memref.SubviewOp.get(whole, offsets, sizes, steps, part)
        elif is_symbolic(*starts, *shape):
            raise Error(f"a slice of {type_} cannot have a symbolic size", before)
        else:
            op = memref.SubviewOp.from_static_parameters(whole, type_, starts, shape, steps)
        return self._emit(before, op, Layout(shape, strides))


class CallerSizes(SizeValues):
    """All are computed at the top of the function, after its arguments have been checked."""

    def __init__(self, function: FuncOp) -> None:
        super().__init__()
        self._function, self._known = function, dict[Any, SSAValue]()
        assert function.body.blocks[0].first_op is not None
        # The ops of the function come and go, so a spare constant marks the end of the sizes.
        insert_before(function.body.blocks[0].first_op, top := number_op(0, INDEX))
        self._top: Operation = top

    def read_arguments(self, shapes: Mapping[Any, Sequence[int]]) -> None:
        """`shapes` are those of the tensors that the arguments were."""
        self.layouts |= {argument: Layout.row_major(shape) for argument, shape in shapes.items()}
        extents = [
            (size, argument, self._add(memref.DimOp(argument, self._number(axis))))
            for argument, shape in shapes.items()
            for axis, size in enumerate(shape)
            if is_symbolic(size)
        ]
        for size, _, extent in extents:
            if (line := as_line(size)) and line[0] in symbols_of(self._function):
                self._solve(*line, extent)
        for size, argument, extent in extents:
            message = f"%{name_of(argument)} needs an extent of {size}"
            self._require("eq", extent, self._number(size), message)

    def finish(self) -> None:
        erase(self._top)

    def _solve(self, symbol: Symbol, slope: int, constant: int, extent: SSAValue) -> None:
        if symbol in self._known:
            return
        value = self._add(arith.SubiOp(extent, self._number(constant))) if constant else extent
        if slope != 1:
            value = self._add(arith.FloorDivSIOp(value, self._number(slope)))
        self._known[symbol], value.name_hint = value, symbol.name
        message = f"{symbol} must be from {symbol.least} to {symbol.most}"
        self._require("sge", value, self._number(symbol.least), message)
        self._require("sle", value, self._number(symbol.most), message)

    def _require(self, relation: str, lhs: SSAValue, rhs: SSAValue, message: str) -> None:
        if lhs is not rhs:
            holds = self._add(arith.CmpiOp(lhs, rhs, relation))
            insert_before(self._top, cf.AssertOp(holds, message))

    def _add(self, op: Operation) -> SSAValue:
        return emit(self._top, op)

    def value(self, size: Any, before: Operation) -> SSAValue:
        return self._number(size)

    def _number(self, size: Any) -> SSAValue:
        if size not in self._known and not is_symbolic(size):
            self._known[size] = self._add(number_op(size, INDEX))
        elif size not in self._known:
            terms = [
                self._fold(arith.MuliOp, [*map(self._atom, atoms), *self._factor(factor, atoms)])
                for atoms, factor in size.terms.items()
            ]
            self._known[size] = self._fold(arith.AddiOp, terms)
        return self._known[size]

    def _factor(self, factor: int, atoms: Sequence[Atom]) -> list[SSAValue]:
        return [] if atoms and factor == 1 else [self._number(factor)]

    def _fold(self, kind: Any, values: Sequence[SSAValue]) -> SSAValue:
        def apply(lhs: SSAValue, rhs: SSAValue) -> SSAValue:
            if (key := (kind, lhs, rhs)) not in self._known:
                self._known[key] = self._add(kind(lhs, rhs))
            return self._known[key]

        return reduce(apply, values)

    def _atom(self, atom: Atom) -> SSAValue:
        if atom not in self._known:
            if isinstance(atom, Symbol):
                raise Error(
                    f"{atom} must be declared, and be in an argument's type", self._function
                )
            operands = self._number(atom.dividend), self._number(atom.divisor)
            self._known[atom] = self._add(arith.FloorDivSIOp(*operands))
        return self._known[atom]


class KernelSizes(SizeValues):
    """A size becomes an argument when it is first needed. These stand before the results."""

    def __init__(self, function: FuncOp, layouts: Sequence[Layout | None], inputs: int) -> None:
        super().__init__()
        self.layouts |= {a: layout for a, layout in zip(function.args, layouts) if layout}
        self._function, self._inputs = function, inputs
        results = (layout for layout in layouts[inputs:] if layout)
        self._extents_of_result = [n for layout in results for n in layout.sizes if is_symbolic(n)]
        self.arguments: dict[Any, SSAValue] = {}

    def _argument(self, size: Any) -> SSAValue:
        if size not in self.arguments:
            block, position = self._function.body.block, self._inputs + len(self.arguments)
            self.arguments[size] = block.insert_arg(INDEX, position)
            sizes = {argument: [size] for size, argument in self.arguments.items()}
            self._function.attributes[NOMINAL] = ArrayAttr(
                nominal_attr(self.layout(a).sizes if is_memref(a) else sizes.get(a, ()))
                for a in block.args
            )
            self._function.update_function_type()
        return self.arguments[size]

    def index(self, size: Any, may_divide: bool = True) -> Index:
        """Sizes such as `2 * w` and `w + 2` share an argument, so steps can compare them."""
        varying, constant = split_constant(size)
        if not varying:
            return Index(constant)
        factor = gcd(*varying.terms.values()) * (1 if nominal(varying) >= 0 else -1)
        unit = varying * (1 if factor > 0 else -1) // abs(factor)
        if may_divide and (tiles := self._as_tiles(unit, abs(factor))) is not None:
            return tiles * factor + constant
        shift = min(max(1 - lowest(unit), 0), _MOST_SHIFT)
        return (Index.of(self._argument(unit + shift)) - shift) * factor + constant

    def _as_tiles(self, count: Any, length: int) -> Index | None:
        """If it counts tiles along an axis of the result, steps must know that they cover it."""
        for extent in self._extents_of_result:
            for tile in (n for n in range(2, min(length, _LONGEST_TILE) + 1) if length % n == 0):
                surplus = count - ceil_div(extent, tile)
                if not is_symbolic(surplus) and split_constant(extent)[0] % tile != 0:
                    return self.index(extent).ceildiv(tile) + surplus
        return None

    def value(self, size: Any, before: Operation) -> SSAValue:
        index = self.index(size)
        is_argument = isinstance(index.single_term, SSAValue)
        return index.single_term if is_argument else emit(before, affine.ApplyOp.get(index))

    def lower(self, index: Index, loops: dict[str, Index]) -> Index:
        """A subscript of a stage, in terms of induction variables and arguments."""
        total = self.index(index.constant)
        for term, factor in index.terms.items():
            if not isinstance(term, Division):
                part = loops[term]
            elif is_symbolic(term.divisor):
                dividend, divisor = self.lower(term.dividend, loops), self._argument(term.divisor)
                part = Index.of(SemiAffine(dividend, divisor, term.remainder))
            else:
                part = term.of(self.lower(term.dividend, loops))
            scale = self.index(factor, may_divide=False)
            total += part * scale.constant
            for size, times in scale.terms.items():
                total += Index.of(Multiple(part, size, remainder=False)) * times
        return total
