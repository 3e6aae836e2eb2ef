"""Which elements of which buffers an op reads and writes, seen through any views."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from xdsl.dialects import arith, memref
from xdsl.dialects.builtin import SymbolRefAttr
from xdsl.dialects.func import CallOp, FuncOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.traits import SymbolTable

from convopt.analysis.nesting import contains, users
from convopt.analysis.ranges import resolve
from convopt.dialects import affine
from convopt.dialects.index import Index
from convopt.dialects.memref import AnyAlloc
from convopt.dialects.names import name_of, walk
from convopt.dialects.types import is_memref, is_vector, lanes_of, shape_of
from convopt.dialects.unknown import refusal_of
from convopt.dialects.views import source_subscripts
from convopt.errors import Error, locate

# A buffer is an allocation, an argument, or the name of a global.
Buffer = SSAValue | SymbolRefAttr


@dataclass(eq=False)
class Access:
    """A read or a write, traced through any views to the buffer that it reaches."""

    op: Operation
    is_write: bool
    view: SSAValue
    """The memref that the op names."""
    view_subscripts: Sequence[Index]
    buffer: Buffer
    subscripts: Sequence[Index] | None
    """The subscripts of the same element in `buffer`, or None if they are not known."""
    spans: Mapping[str, int] = field(default_factory=dict)
    """Further variables of the subscripts, such as a vector's lane, with their extents."""

    def describe(self) -> str:
        element = f"%{name_of(self.view)}"
        if is_bulk(self.op):
            element += f" in {self.op.name}"
        else:
            shown = (i.substitute(dict.fromkeys(self.spans, 0)) for i in self.view_subscripts)
            subscripts = ", ".join(index.format(lambda v: f"%{name_of(v)}") for index in shown)
            element += f"[{subscripts}]"
        return element + (f" (line {place.line})" if (place := locate(self.op)) else "")


def is_bulk(op: Operation) -> bool:
    """Whether `op` touches all elements of its memrefs at once."""
    return op.name in ("memref.copy", "memref.dealloc")


def is_pure(op: Operation) -> bool:
    """Whether `op` only computes its results from its operands."""
    return op.name in _PURE_OPS or op.name.startswith(("arith.", "math."))


def is_division(op: Operation) -> bool:
    """Whether `op` is an integer division or remainder, which fails for a divisor of zero."""
    return op.name.endswith(("divsi", "divui", "remsi", "remui"))


def is_harmless(op: Operation) -> bool:
    """Whether `op` is scalar arithmetic that cannot fail, so that it may run needlessly."""
    return is_pure(op) and not is_division(op) and not op.name.startswith(("memref.", "vector."))


# These ops are listed by name, because `isinstance` is slow on xDSL's ops.
_PURE_OPS = {
    "conv.dot",
    *(f"affine.{op}" for op in ("apply", "max", "min")),
    *(f"vector.{op}" for op in ("broadcast", "extract", "fma", "insert", "reduction", "shuffle")),
    *(f"memref.{op}" for op in ("cast", "collapse_shape", "dim", "expand_shape", "get_global")),
    *(f"memref.{op}" for op in ("reinterpret_cast", "subview", "view")),
}
_WITHOUT_ACCESS = {
    *(f"affine.{op}" for op in ("for", "if", "prefetch", "yield")),
    *(f"memref.{op}" for op in ("alloc", "alloca")),
}
_LOADS_AND_STORES = {
    prefix + op
    for prefix in ("affine.", "affine.vector_", "memref.", "vector.")
    for op in ("load", "store")
}


class LoadOrStore(NamedTuple):
    """The operands of a load or a store of any dialect, just as the op names them."""

    view: SSAValue
    subscripts: Sequence[Index]
    value: SSAValue
    is_write: bool


def as_load_or_store(op: Operation) -> LoadOrStore | None:
    if op.name not in _LOADS_AND_STORES:
        return None
    value, view, *others = *op.results, *op._operands
    subscripts = op.get_indices() if isinstance(op, affine.AccessOp) else map(Index.of, others)
    return LoadOrStore(view, tuple(subscripts), value, not op.results)


def accesses_of(op: Operation) -> list[Access]:
    """The accesses of `op`, without those of the ops inside it.

    Raises an `Error` for an op whose effects are not known.
    """
    if access := as_load_or_store(op):
        subscripts, spans = [resolve(index) for index in access.subscripts], {}
        if is_vector(access.value):
            if len(shape_of(access.value)) != 1 or not subscripts:
                raise Error("only vectors of one dimension can be loaded and stored", op)
            spans = {"lane": lanes_of(access.value)}
            subscripts[-1] += Index.of("lane")
        return list(_trace(op, access.is_write, access.view, subscripts, spans))
    if is_bulk(op):
        found: list[Access] = []
        for position, view in enumerate(op.operands):
            spans = {f"d{axis}": extent for axis, extent in enumerate(shape_of(view))}
            is_write = position == len(op.operands) - 1
            found += _trace(op, is_write, view, [Index.of(name) for name in spans], spans)
        return found
    if op.name in _WITHOUT_ACCESS or is_pure(op):
        return []
    raise refusal_of(op, "cannot tell what {} reads and writes, so nothing can move past it")


def accesses_in(*roots: Operation) -> list[Access]:
    """The accesses of the roots and of all ops inside them, in the order of the text."""
    return [access for root in roots for op in walk(root) for access in accesses_of(op)]


def buffers_read(*roots: Operation) -> set[Buffer]:
    return _buffers_accessed(roots, is_write=False)


def buffers_written(*roots: Operation) -> set[Buffer]:
    return _buffers_accessed(roots, is_write=True)


def _buffers_accessed(roots: Sequence[Operation], is_write: bool) -> set[Buffer]:
    """The buffers that are read, or written. This is `accesses_in` without its slow subscripts."""
    views: dict[SSAValue, None] = {}
    for op in (op for root in roots for op in walk(root)):
        for access in [single] if (single := as_load_or_store(op)) else accesses_of(op):
            if access.is_write == is_write:
                views[access.view] = None
    return {buffer for view in views for buffer in buffers_of(view)}


def _trace(
    op: Operation, is_write: bool, view: SSAValue, subscripts: list[Index], spans: dict[str, int]
) -> Iterator[Access]:
    is_dynamic = min(spans.values(), default=0) < 0
    for buffer, found in trace(view, None if is_dynamic else subscripts):
        yield Access(op, is_write, view, subscripts, buffer, found, {} if is_dynamic else spans)


def trace(
    view: SSAValue, subscripts: Sequence[Index] | None = None
) -> Iterator[tuple[Buffer, Sequence[Index] | None]]:
    """Each buffer that `view` may refer to, with the place in it of an element of the view."""
    owner = view.owner
    op = owner.parent_op() if isinstance(owner, Block) else owner
    is_argument = isinstance(op, FuncOp) and owner is op.body.first_block
    if is_argument or isinstance(op, AnyAlloc) or (op is not None and _gives_own_buffers(op)):
        yield view, subscripts
    elif isinstance(op, memref.GetGlobalOp):
        yield op.name_, subscripts
    elif isinstance(op, arith.SelectOp):
        yield from trace(op.lhs)
        yield from trace(op.rhs)
    elif op is not None and is_pure(op) and is_memref(op.operands[0]):
        found = None if subscripts is None else source_subscripts(op, subscripts)
        yield from trace(op.operands[0], found and [resolve(index) for index in found])
    else:
        raise Error(f"cannot tell which buffer %{name_of(view)} refers to", op)


def _gives_own_buffers(op: Operation) -> bool:
    """Whether `op` gives a tensor's buffer, or calls a function that allocates what it returns."""
    if not isinstance(op, CallOp):
        return op.name == "bufferization.to_buffer"
    callee = SymbolTable.lookup_symbol(op, op.callee)
    if not isinstance(callee, FuncOp) or len(callee.body.blocks) != 1:
        return False
    *_, end = callee.body.block.ops
    returned = list(filter(is_memref, end.operands))
    return len(set(returned)) == len(returned) and all(map(allocation_of, returned))


def buffers_of(view: SSAValue) -> set[Buffer]:
    return {buffer for buffer, _ in trace(view)}


def allocation_of(buffer: Buffer) -> Operation | None:
    if isinstance(buffer, SSAValue) and isinstance(buffer.owner, AnyAlloc):
        return buffer.owner
    return None


def direct_users(buffer: SSAValue, within: Operation | None = None) -> list[Operation]:
    """The ops that have `buffer` itself as an operand, except its deallocation."""
    return [
        op
        for op in users(buffer)
        if not isinstance(op, memref.DeallocOp) and (within is None or contains(within, op))
    ]


def loads_and_stores_in(root: Operation) -> list[LoadOrStore]:
    return [transfer for op in walk(root) if (transfer := as_load_or_store(op))]
