"""Affine expressions and addresses as LLVM instructions.

Each is computed once, and outside as many loops as its variables allow.
"""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

from llvmlite import ir
from xdsl.ir import Block, SSAValue

from convopt.analysis.checks import Extent
from convopt.analysis.ranges import interval, loop_of, machine_interval, simplified
from convopt.dialects.affine import UNROLL
from convopt.dialects.index import Division, Index, Multiple
from convopt.dialects.types import element_of
from convopt.dialects.views import stated_strides
from convopt.limits import MAX_BOUND
from convopt.runtime.native.arithmetic import Require
from convopt.runtime.native.types import INDEX, Value, llvm_type, stored_type

CHECKED_ARITHMETIC = {f"arith.{kind}i": f"s{kind}_with_overflow" for kind in ("add", "sub", "mul")}
"""The analyses look through these ops on indices."""
_OVERFLOW = "an index overflows"
_MAX_WORD = 1 << 63


@dataclass
class _Level:
    """A block of the loop IR that is being emitted."""

    block: Block | None
    entered_from: Any
    """The LLVM block, one level further out, that leads into it."""
    known: dict[Hashable, Value] = field(default_factory=dict)


class IndexEmitter:
    """Proofs take indices for whole numbers. So wherever wrapping around at 64 bits would show,
    in a comparison or a division, an index that is not known to be small is checked.
    """

    def __init__(self, builder: Any, values: Mapping[SSAValue, Value], require: Require) -> None:
        self._builder, self._values, self._require = builder, values, require
        self._levels = [_Level(None, None)]
        self._simple: dict[Index, Index] = {}

    @contextmanager
    def nested(self, block: Block, entered_from: Any) -> Iterator[None]:
        """What is computed inside a loop or a branch is not there after it."""
        self._levels.append(_Level(block, entered_from))
        yield
        self._levels.pop()

    def _depth(self, term: Any) -> int:
        """The outermost level at which a variable or a division can be computed."""
        if isinstance(term, Division):
            # A check must fail only where the program would have reached it.
            is_checked = not _is_within(term.dividend, _MAX_WORD)
            return len(self._levels) - 1 if is_checked else self._deepest(term.dividend)
        block = owner if isinstance(owner := term.owner, Block) else owner.parent
        return next((n for n, level in enumerate(self._levels) if level.block is block), 0)

    def _deepest(self, index: Index) -> int:
        return max(map(self._depth, index.terms), default=0)

    def _once(self, key: Hashable, depth: int, compute: Callable[[], Value]) -> Value:
        known, inner = self._levels[depth].known, self._levels[depth + 1 :]
        if key not in known and inner:
            here = self._builder.block
            _resume(self._builder, inner[0].entered_from)
            known[key] = compute()
            _resume(self._builder, here)
        elif key not in known:
            known[key] = compute()
        return known[key]

    def once_here(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """Computed where it is first needed in this block."""
        return self._once(key, len(self._levels) - 1, compute)

    def value(self, index: Index) -> Value:
        if index.is_constant:
            return INDEX(index.constant)
        return self._once(index, self._deepest(index), lambda: self._sum(index))

    def _sum(self, index: Index) -> Value:
        """The term that changes most often is added last, so the others' sum stays outside."""
        if index.constant:
            return self._builder.add(self.value(index - index.constant), INDEX(index.constant))
        term = max(index.terms, key=self._depth)
        factor, part = index.terms[term], self._term(term)
        if len(index.terms) > 1:
            last = Index.of(term) * factor
            return self._builder.add(self.value(index - last), self.value(last))
        return part if factor == 1 else self._builder.mul(part, INDEX(factor))

    def exact(self, index: Index) -> Value:
        """`value(index)`, or a failed run if that would wrap around."""
        if _is_within(index, _MAX_WORD):
            return self.value(index)
        total = INDEX(index.constant)
        for term, factor in index.terms.items():
            part = self.checked("arith.muli", [self._term(term), INDEX(factor)])
            total = self.checked("arith.addi", [total, part])
        return total

    def checked(self, name: str, operands: Sequence[Value]) -> Value:
        builder = self._builder
        pair = getattr(builder, CHECKED_ARITHMETIC[name])(*operands)
        self._require(builder.not_(builder.extract_value(pair, 1)), _OVERFLOW)
        return builder.extract_value(pair, 0)

    def require_small(self, bound: Value, indices: Sequence[Index]) -> None:
        """`bound` is one of `indices`. A loop adds its step to it, and subtracts the other."""
        if not all(_is_within(index, MAX_BOUND) for index in indices):
            moved = self._builder.add(bound, INDEX(MAX_BOUND))
            self._require(self._builder.icmp_unsigned("<", moved, INDEX(2 * MAX_BOUND)), _OVERFLOW)

    def _term(self, term: Any) -> Value:
        if isinstance(term, Extent):
            return self._builder.extract_value(self._values[term.view], 1 + term.axis)
        if not isinstance(term, Division):
            return self._values[term]
        return self._once(term, self._depth(term), lambda: self._divide(term))

    def _divide(self, term: Division) -> Value:
        builder, dividend = self._builder, self.exact(term.dividend)
        divisor = self.value(Index.of(term.divisor))
        if isinstance(term, Multiple):
            return builder.mul(dividend, divisor)
        if interval(term.dividend).low >= 0:
            return (builder.urem if term.remainder else builder.udiv)(dividend, divisor)
        # Rounding down: for a negative x, x floordiv d is ~(~x / d).
        sign = builder.ashr(dividend, INDEX(63))
        quotient = builder.xor(builder.udiv(builder.xor(dividend, sign), divisor), sign)
        return builder.sub(dividend, builder.mul(quotient, divisor)) if term.remainder else quotient

    def extreme(self, indices: Sequence[Index], comparison: str) -> Value:
        """The least of `indices` for "<", the greatest for ">"."""
        builder = self._builder
        return reduce(
            lambda a, b: builder.select(builder.icmp_signed(comparison, a, b), a, b),
            map(self.exact, indices),
        )

    def address(self, view: SSAValue, subscripts: Sequence[Index]) -> Value:
        """Accesses that differ by a constant share a pointer, which saves registers."""
        axes = list(zip(subscripts, stated_strides(view)))
        offset = sum((index * stride for index, stride in axes if stride is not None), Index())
        rows = tuple((n, index) for n, (index, stride) in enumerate(axes) if stride is None)
        if (varying := offset - offset.constant) not in self._simple:
            simple = simplified(varying)
            # Looking through a value can lead to others that an outlined loop was not given.
            is_usable = all(variable in self._values for variable in simple.variables())
            self._simple[varying] = simple if is_usable else varying
        offset = self._simple[varying] + offset.constant
        element = stored_type(llvm_type(element_of(view)))
        # After unrolling, these terms are constants too.
        near = Index(offset.constant, {t: f for t, f in offset.terms.items() if _is_unrolled(t)})
        far = offset - near

        def shared_address() -> Value:
            address, builder = self.start_of(view), self._builder
            for axis, index in rows:
                stride = builder.extract_value(self._values[view], 1 + len(axes) + axis)
                address = advance(builder, address, builder.mul(self.value(index), stride), element)
            return advance(builder, address, self.value(far), element)

        depth = max(self._depth(view), self._deepest(far), *(self._deepest(i) for _, i in rows))
        shared = self._once((view, far, rows), depth, shared_address)
        return advance(self._builder, shared, self.value(near), element)

    def start_of(self, view: SSAValue) -> Value:
        """The address of a memref's first element."""
        value = self._values[view]
        is_described = isinstance(value.type, ir.LiteralStructType)
        return self._builder.extract_value(value, 0) if is_described else value


def _resume(builder: Any, block: Any) -> None:
    """Go on emitting at the end of `block`, before its branch if it has one already."""
    if block.is_terminated:
        builder.position_before(block.terminator)
    else:
        builder.position_at_end(block)


def _is_unrolled(term: Any) -> bool:
    return (loop := loop_of(term)) is not None and UNROLL in loop.attributes


def _is_within(index: Index, limit: int) -> bool:
    span = machine_interval(index)
    return span.low > -limit and span.high < limit


def advance(builder: Any, pointer: Value, count: Value, element: Any) -> Value:
    if getattr(count, "constant", None) == 0:
        return pointer
    return builder.gep(pointer, [count], source_etype=element)
