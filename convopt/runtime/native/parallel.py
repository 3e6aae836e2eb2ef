"""A parallel loop as a task for the thread pool."""

from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir

from convopt.runtime.native.control import emit_branch
from convopt.runtime.native.indices import advance
from convopt.runtime.native.pool import RUN, TASK, Field, call_pointer
from convopt.runtime.native.table import Slot, table_entry
from convopt.runtime.native.types import BYTE, INDEX, POINTER, Value


def emit_parallel(
    builder: Any,
    table: Value,
    bounds: tuple[Value, Value, int],
    body: Any,
    captured: Sequence[Value],
    stack_slot: Callable[[Any], Value],
) -> Value:
    """Has threads call `body(*captured, lower, upper, table, scratch)` on parts of the bounds.

    The values reach them in a closure on the caller's stack. Returns the loop's status.
    """
    lower, upper, stride = bounds
    fields = [*captured, lower, table]
    record = ir.Constant(ir.LiteralStructType([field.type for field in fields]), ir.Undefined)
    for position, field in enumerate(fields):
        record = builder.insert_value(record, field, position)
    builder.store(record, closure := stack_slot(record.type))
    task = _emit_task(body, record.type, stride)
    span = builder.add(builder.sub(upper, lower), INDEX(stride - 1))
    iterations = builder.sdiv(span, INDEX(stride))
    pool = table_entry(builder, table, Slot.POOL)

    def shared() -> list[Value]:
        run = builder.load(advance(builder, pool, INDEX(int(Field.RUN)), BYTE), typ=POINTER)
        threads = table_entry(builder, table, Slot.THREADS, INDEX)
        return [call_pointer(builder, run, RUN, pool, threads, task, closure, iterations)]

    def alone() -> list[Value]:
        return [builder.call(task, [closure, INDEX(0), iterations, INDEX(0)])]

    has_pool = builder.icmp_unsigned("!=", pool, POINTER(None))
    return emit_branch(builder, has_pool, [shared, alone])[0]


def _emit_task(body: Any, closure_type: Value, stride: int) -> Value:
    """Unpacks the closure, and gives the body its bounds and its worker's scratch."""
    task = ir.Function(body.module, TASK, f"{body.name}.task")
    task.linkage = "internal"
    builder, (closure, first, end, worker) = ir.IRBuilder(task.append_basic_block()), task.args
    record = builder.load(closure, typ=closure_type)
    *values, lower, table = (builder.extract_value(record, n) for n in range(len(closure_type)))
    bounds = [builder.add(lower, builder.mul(number, INDEX(stride))) for number in (first, end)]
    start = builder.mul(worker, table_entry(builder, table, Slot.PRIVATE_BYTES, INDEX))
    scratch = advance(builder, table_entry(builder, table, Slot.PRIVATE), start, BYTE)
    builder.ret(builder.call(body, [*values, *bounds, table, scratch]))
    return task
