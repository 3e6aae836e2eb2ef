"""Loading, storing and copying the elements of buffers."""

from collections.abc import Sequence
from math import prod
from typing import Any

from llvmlite import ir
from xdsl.ir import SSAValue

from convopt.analysis.accesses import as_load_or_store
from convopt.analysis.nesting import users
from convopt.dialects.layouts import Layout
from convopt.dialects.types import (
    element_bytes,
    element_of,
    is_memref,
    is_vector,
    lanes_of,
    row_major_strides,
    shape_of,
)
from convopt.dialects.views import ViewOp, is_static, span_of, strides_of
from convopt.errors import Error
from convopt.runtime.native.control import emit_loop
from convopt.runtime.native.descriptors import raw
from convopt.runtime.native.indices import advance
from convopt.runtime.native.types import BIT, INDEX, Value, call_external, llvm_type, stored_type


def load(builder: Any, address: Value, type_: Any, alignment: int) -> Value:
    return builder.trunc(builder.load(address, align=alignment, typ=stored_type(type_)), type_)


def store(builder: Any, value: Value, address: Value, alignment: int) -> None:
    builder.store(builder.zext(value, stored_type(value.type)), address, align=alignment)


def move_bytes(builder: Any, source: Value, target: Value, count: int) -> None:
    arguments = target, source, INDEX(count), BIT(0)
    call_external(builder, "llvm.memmove.p0.p0.i64", ir.VoidType(), *arguments)


def copy_elements(
    builder: Any, source: SSAValue, starts: Sequence[Value], layouts: tuple[Layout, Layout]
) -> None:
    """`starts` and `layouts` are those of the source and of the target."""
    element, size = llvm_type(element_of(source)), element_bytes(source)
    given, wanted = layouts
    axes = [list(map(raw, axis)) for axis in zip(given.sizes, given.strides, wanted.strides)]

    def copy_axes(depth: int, *pointers: Value) -> list[Value]:
        if depth == len(axes):
            store(builder, load(builder, pointers[0], element, size), pointers[1], size)
            return []
        extent, *strides = axes[depth]

        def body(iv: Value, _: Sequence[Value]) -> list[Value]:
            offsets = (builder.mul(iv, stride) for stride in strides)
            moved = (
                advance(builder, p, o, stored_type(element)) for p, o in zip(pointers, offsets)
            )
            return copy_axes(depth + 1, *moved)

        return emit_loop(builder, (INDEX(0), extent, 1), [], body)

    copy_axes(0, *starts)


def is_dense(buffer: SSAValue) -> bool:
    return is_static(buffer) and strides_of(buffer) == row_major_strides(shape_of(buffer))


def is_read_across_stores(buffer: SSAValue) -> bool:
    """Whether a load is wider than all the vectors that are stored.

    On the stack, LLVM 22 would join those by shuffles, which it may put before their operands.
    """
    views, widths = [buffer], {False: 0, True: 0}
    for op in (op for view in views for op in users(view)):
        if isinstance(op, ViewOp):
            views.append(op.results[0])
        elif (access := as_load_or_store(op)) and is_vector(access.value):
            widths[access.is_write] = max(widths[access.is_write], lanes_of(access.value))
    return widths[False] > widths[True] > 0


def bytes_of(value: SSAValue) -> int:
    """From a buffer's first element to its last."""
    shape = shape_of(value)
    if not is_memref(value) or not all(shape):
        return prod(shape) * element_bytes(value)
    if any(stride < 0 for stride in strides_of(value)):
        raise Error(f"cannot allocate {value.type}: its strides are negative")
    return span_of(value) * element_bytes(value)
