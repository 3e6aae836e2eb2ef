"""Memrefs that have a `?` in their types.

As in MLIR, such a memref is a *descriptor*: its address, then its sizes, then its strides. Its
memory comes from the C library, since the workspace is planned at compile time. The exception is an
entry function with symbolic sizes, whose caller provides the results and the arena.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from llvmlite import ir
from xdsl.ir import SSAValue

from convopt.dialects.layouts import Layout, LayoutRules
from convopt.dialects.types import element_bytes, shape_of
from convopt.dialects.views import stated_strides
from convopt.runtime.native.arithmetic import Require
from convopt.runtime.native.indices import IndexEmitter, advance
from convopt.runtime.native.types import BYTE, INDEX, POINTER, Value, call_external, llvm_type
from convopt.target import LINE_BYTES


def _operator(name: str, emit: Callable[[Descriptors, Value, Value], Value]) -> Any:
    """The views of a network share a few sizes, so most of their arithmetic repeats."""

    def apply(a: _Number, b: Any) -> _Number:
        operands = a.value, raw(b)
        return _Number(
            a.at, a.at.indices.once_here((name, *operands), partial(emit, a.at, *operands))
        )

    return apply


def _comparison(relation: str) -> Callable[[_Number, Any], _Number]:
    return _operator(relation, lambda at, a, b: at.builder.icmp_signed(relation, a, b))


def _checked(name: str) -> Callable[[_Number, Any], _Number]:
    return _operator(name, lambda at, a, b: at.indices.checked(name, [a, b]))


@dataclass(frozen=True, eq=False)
class _Number:
    """An LLVM value with Python's operators, for `LayoutRules`."""

    at: Descriptors
    value: Value

    __add__ = __radd__ = _checked("arith.addi")
    __mul__ = __rmul__ = _checked("arith.muli")
    __lt__, __le__, __ge__ = map(_comparison, ("<", "<=", ">="))
    __eq__ = _comparison("==")  # pyright: ignore[reportAssignmentType]
    __and__ = _operator("&", lambda at, a, b: at.builder.and_(a, b))
    __or__ = _operator("|", lambda at, a, b: at.builder.or_(a, b))


def raw(number: _Number | int) -> Value:
    if isinstance(number, _Number):
        return number.value
    return ir.IntType(1)(number) if isinstance(number, bool) else INDEX(number)


class Descriptors:
    """Reads and makes the descriptors of one function."""

    def __init__(
        self,
        builder: Any,
        values: Mapping[SSAValue, Value],
        indices: IndexEmitter,
        require: Require,
    ) -> None:
        self.builder, self.indices, self._values, self._require = builder, indices, values, require
        self.rules = LayoutRules(
            lambda n: _Number(self, INDEX(n) if isinstance(n, int) else values[n]),
            lambda condition, message: indices.once_here(
                ("required", raw(condition)), partial(require, raw(condition), message)
            ),
        )
        self._fields: dict[Value, Sequence[Value]] = {}
        """Of the descriptors that are made here."""
        self.owned: list[Value] = []
        """The addresses that have to be freed before the function returns."""

    def layout(self, memref: SSAValue) -> Layout:
        """Of any memref. What its type states is a constant."""
        stated = [*(n if n >= 0 else None for n in shape_of(memref)), *stated_strides(memref)]
        known, rank = self._values[memref], len(stated) // 2

        def field(number: int) -> Value:
            made = self._fields.get(known)
            return made[number] if made else self.builder.extract_value(known, number)

        numbers = [
            _Number(self, field(k) if n is None else INDEX(n)) for k, n in enumerate(stated, 1)
        ]
        return Layout(numbers[:rank], numbers[rank:])

    def make(self, memref: SSAValue, address: Value, layout: Layout) -> Value:
        """The value of any memref, which for a static one is just the address."""
        if (type_ := llvm_type(memref.type)) == POINTER:
            return address
        descriptor = ir.Constant(type_, ir.Undefined)
        fields = [address, *map(raw, (*layout.sizes, *layout.strides))]
        for field, value in enumerate(fields):
            descriptor = self.builder.insert_value(descriptor, value, field)
        self._fields[descriptor] = fields
        return descriptor

    def view(self, op: Any) -> Value:
        source = op.operands[0]
        distance, layout = self.rules.of_view(op, self.layout(source))
        shift = raw(distance * element_bytes(source))
        address = advance(self.builder, self.indices.start_of(source), shift, BYTE)
        return self.make(op.results[0], address, layout)

    def view_of_bytes(self, op: Any) -> Value:
        start, layout = self.rules.of_bytes(op, self.layout(op.source))
        address = advance(self.builder, self.indices.start_of(op.source), raw(start), BYTE)
        return self.make(op.result, address, layout)

    def given(self, memref: SSAValue, place: Value, layout: Layout) -> Value:
        """The address of a result that the caller has allocated, and described at `place`."""
        descriptor = self.builder.load(place, typ=llvm_type(memref.type))
        for field, size in enumerate(layout.sizes, 1):
            fits = size == _Number(self, self.builder.extract_value(descriptor, field))
            self._require(raw(fits), "the array for a result has the wrong shape")
        return self.builder.extract_value(descriptor, 0)

    def allocate(self, memref: SSAValue, layout: Layout) -> Value:
        """The address of new memory for a row-major layout."""
        size = self.rules.number(element_bytes(memref))
        for extent in layout.sizes:
            size *= extent
        # The size must be a multiple of the alignment, and a size of zero may give no address.
        rounded = self.builder.and_(raw(size + LINE_BYTES), INDEX(-LINE_BYTES))
        address = call_external(self.builder, "aligned_alloc", POINTER, INDEX(LINE_BYTES), rounded)
        exists = self.builder.icmp_unsigned("!=", address, POINTER(None))
        self._require(exists, f"there is not enough memory for this {memref.type}")
        self.owned.append(address)
        return address

    def free(self, first: int = 0) -> None:
        """Emit the calls that free `owned[first:]`."""
        for address in self.owned[first:]:
            call_external(self.builder, "free", ir.VoidType(), address)
