"""`plan-memory`: all buffers between kernels in one arena, reused when they are dead."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial, reduce
from itertools import takewhile
from math import prod
from typing import Any, cast

from xdsl.context import Context
from xdsl.dialects import arith, memref
from xdsl.dialects.builtin import DYNAMIC_INDEX, DenseArrayBase, ModuleOp, NoneAttr, i8
from xdsl.dialects.func import CallOp, FuncOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass

from convopt.analysis.calls import IN_PLACE, functions_of
from convopt.analysis.nesting import users
from convopt.analysis.ranges import likely_bytes
from convopt.dialects.affine import INDEX
from convopt.dialects.constants import number_op
from convopt.dialects.memref import allocate
from convopt.dialects.names import name_of, set_name, settle_names
from convopt.dialects.nominal import NOMINAL
from convopt.dialects.types import element_bytes, shape_of
from convopt.dialects.views import ViewOp, is_static
from convopt.ir.editing import drop_deallocation, emit, insert_before, replace
from convopt.multiples import round_up

_ALIGNMENT = 64


@dataclass(eq=False)
class Lifetime:
    """A buffer, and the places in the function of the calls that it is passed to."""

    buffer: SSAValue
    first: int
    last: int

    def meets(self, other: "Lifetime") -> bool:
        return other.first <= self.last and self.first <= other.last

    @property
    def sizes(self) -> tuple[SSAValue, ...]:
        """A value for each `?`."""
        return tuple(cast(Operation, self.buffer.owner).operands)

    @cached_property
    def size(self) -> int:
        """With symbolic sizes, at their nominal values."""
        return round_up(likely_bytes(self.buffer), _ALIGNMENT)


def _final_users(buffer: SSAValue) -> Iterator[Operation]:
    for op in users(buffer):
        if isinstance(op, ViewOp):
            yield from _final_users(op.results[0])
        elif not isinstance(op, memref.DeallocOp):
            yield op


def _size_arithmetic(ops: Sequence[Operation]) -> list[Operation]:
    """The ops with which a function on symbolic sizes starts."""
    return list(takewhile(lambda op: op.name.startswith(("arith.", "cf.", "memref.dim")), ops))


def _is_sized_first(buffer: SSAValue, arithmetic: Collection[Operation]) -> bool:
    allocation: Any = buffer.owner
    return NOMINAL in allocation.attributes and all(
        size.owner in arithmetic for size in allocation.operands
    )


def find_lifetimes(ops: Sequence[Operation]) -> dict[SSAValue, Lifetime]:
    """The lifetimes of the buffers that only calls use, in the order of their first calls."""
    place: dict[Operation, int] = {
        op: n for n, op in enumerate(ops) if isinstance(op, CallOp) and not op.results
    }
    found: list[Lifetime] = []
    sizes = set(_size_arithmetic(ops))
    for buffer in (op.memref for op in ops if isinstance(op, memref.AllocOp)):
        places = [place.get(user, -1) for user in _final_users(buffer)]
        is_sized = is_static(buffer) or _is_sized_first(buffer, sizes)
        is_plain = is_sized and isinstance(buffer.type.layout, NoneAttr)
        if is_plain and min(places, default=-1) >= 0:
            found.append(Lifetime(buffer, min(places), max(places)))
    return {life.buffer: life for life in sorted(found, key=lambda life: life.first)}


def _work_in_place(
    ops: Sequence[Operation], lives: dict[SSAValue, Lifetime], functions: Mapping[str, FuncOp]
) -> None:
    """Let a kernel write its result over an input that dies in it, where the kernel allows that."""
    for result in list(lives.values()):
        call = ops[result.first]
        assert isinstance(call, CallOp)
        callee = functions.get(call.callee.string_value())
        allowed = callee.attributes.get(IN_PLACE) if callee else None
        if not isinstance(allowed, DenseArrayBase) or call.operands[-1] is not result.buffer:
            continue
        for position, operand in enumerate(call.operands):
            dying = lives.get(operand) if position in allowed.get_values() else None
            is_whole = not any(isinstance(op, ViewOp) for op in users(operand))
            is_passed_once = list(call.operands).count(operand) == 1
            if (
                dying
                and dying.last == result.first
                and is_whole
                and is_passed_once
                and dying.sizes == result.sizes
            ):
                dying.last = result.last
                drop_deallocation(lives.pop(result.buffer).buffer)
                assert isinstance(result.buffer.owner, Operation)
                replace(result.buffer.owner, [dying.buffer])
                break


def _place(lives: Iterable[Lifetime], ceiling: int = 0) -> dict[Lifetime, int]:
    """Give each buffer in turn the first offset that is free for its whole lifetime.

    It tries 0, then the place that ends at `ceiling`, and then the gaps from the lowest up.
    """
    offsets: dict[Lifetime, int] = {}
    for life in lives:
        taken = [(at, at + other.size) for other, at in offsets.items() if life.meets(other)]
        offsets[life] = next(
            at
            for at in (0, max(ceiling - life.size, 0), *sorted(end for _, end in taken))
            if all(at + life.size <= start or end <= at for start, end in taken)
        )
    return offsets


def _extent(offsets: Mapping[Lifetime, int]) -> int:
    return max(offset + life.size for life, offset in offsets.items())


def assign_offsets(lives: Sequence[Lifetime]) -> dict[Lifetime, int]:
    """The offset of each buffer in an arena that is as small as a few greedy orders can make it.

    The best packing is NP-hard to find. Placing the largest first suits branching networks. In
    order of time, a chain of layers takes turns at the two ends of an arena that just holds the
    peak, which cannot be beaten.
    """
    peak = max(sum(b.size for b in lives if b.first <= a.first <= b.last) for a in lives)
    by_size = sorted(lives, key=lambda life: -life.size)
    by_time = sorted(lives, key=lambda life: life.first)
    by_length = sorted(lives, key=lambda life: life.first - life.last)
    orders = by_size, by_time, by_length
    return min((_place(order, ceiling) for order in orders for ceiling in (0, peak)), key=_extent)


def _stack(offsets: Mapping[Lifetime, int], before: Operation) -> dict[Lifetime | None, SSAValue]:
    """Offsets for any size, and under None the end of the arena.

    The buffers keep the order that they have at the nominal sizes. Each starts where the highest
    ends of those that are below it and alive at the same time.
    """

    @cache
    def number(value: int) -> SSAValue:
        return emit(before, number_op(value, INDEX))

    @cache
    def apply(kind: Any, lhs: SSAValue, rhs: SSAValue) -> SSAValue:
        return emit(before, kind(lhs, rhs))

    def size_of(life: Lifetime) -> SSAValue:
        unit = prod(n for n in shape_of(life.buffer) if n >= 0) * element_bytes(life.buffer)
        size = reduce(partial(apply, arith.MuliOp), life.sizes, number(unit))
        if unit % _ALIGNMENT == 0:
            return size
        return apply(
            arith.AndIOp, apply(arith.AddiOp, size, number(_ALIGNMENT - 1)), number(-_ALIGNMENT)
        )

    def top_of(lives: Iterable[Lifetime]) -> SSAValue:
        tops = list(dict.fromkeys(ends[life] for life in lives)) or [number(0)]
        return reduce(partial(apply, arith.MaxSIOp), tops)

    starts: dict[Lifetime | None, SSAValue] = {}
    ends: dict[Lifetime, SSAValue] = {}
    for life in sorted(offsets, key=offsets.__getitem__):
        starts[life] = top_of(filter(life.meets, ends))
        ends[life] = apply(arith.AddiOp, starts[life], size_of(life))
    return starts | {None: top_of(ends)}


def _plan(function: FuncOp, functions: Mapping[str, FuncOp]) -> None:
    ops = list(function.body.blocks[0].ops)
    if not (lives := find_lifetimes(ops)):
        return
    start = emit(ops[0], number_op(0, INDEX))
    _work_in_place(ops, lives, functions)
    assert isinstance(start.owner, Operation)
    offsets = assign_offsets(list(lives.values()))
    if any(life.sizes for life in offsets):
        first = _size_arithmetic(ops)[-1].next_op
        assert first is not None
        shifts = _stack(offsets, first)
        arena = emit(first, allocate("arena", [DYNAMIC_INDEX], i8, sizes=[shifts[None]]))
    else:
        shifts, arena = {}, emit(start.owner, allocate("arena", [_extent(offsets)], i8))
    for buffer, life in lives.items():
        allocation = buffer.owner
        assert isinstance(allocation, Operation)
        if not (shift := shifts.get(life)):
            shift = emit(allocation, number_op(offsets[life], INDEX)) if offsets[life] else start
        view = memref.ViewOp.create(
            operands=[arena, shift, *life.sizes], result_types=[buffer.type]
        )
        set_name(view, name_of(buffer))
        drop_deallocation(buffer)
        replace(allocation, [emit(allocation, view)])
    insert_before(ops[-1], memref.DeallocOp.get(arena))
    settle_names(function)


@dataclass(frozen=True)
class PlanMemory(ModulePass):
    """Put the buffers that pass between kernels in one arena. It comes after all loop passes."""

    name = "plan-memory"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        functions = functions_of(op)
        for function in functions.values():
            if len(function.body.blocks) == 1:
                _plan(function, functions)
