"""A parallel loop as a task for the thread pool."""

from __future__ import annotations

from typing import TYPE_CHECKING

from llvmlite import ir

from convopt.analysis.nesting import free_values
from convopt.dialects.affine import ForOp
from convopt.dialects.names import name_of
from convopt.runtime.native.control import emit_branch
from convopt.runtime.native.indices import advance
from convopt.runtime.native.pool import RUN, TASK, Field, call_pointer
from convopt.runtime.native.table import Slot, table_entry
from convopt.runtime.native.types import BYTE, INDEX, INT32, POINTER, Value

if TYPE_CHECKING:
    from convopt.runtime.native.function import FunctionEmitter


def emit_parallel(caller: FunctionEmitter, loop: ForOp, lower: Value, upper: Value) -> None:
    """The loop moves to a function of its own, and what it uses from outside into a closure."""
    builder, module = caller.builder, caller.module
    outside = {value: caller.values[value] for value in free_values(loop)}
    captured = [value for value, known in outside.items() if not isinstance(known, ir.Constant)]
    fields = [*(outside[value] for value in captured), lower, caller.table]

    types = [*(field.type for field in fields[:-2]), INDEX, INDEX]
    body = type(caller)(module, f"loop.{name_of(loop)}", types, is_task=True)
    body.values.update(outside | dict(zip(captured, body.parameters)))
    body.emit_iterations(loop, *body.parameters[-2:])
    body.builder.ret(INT32(0))
    module.private_bytes = max(module.private_bytes, body.workspace_bytes)

    record = ir.Constant(ir.LiteralStructType([field.type for field in fields]), ir.Undefined)
    for position, field in enumerate(fields):
        record = builder.insert_value(record, field, position)
    builder.store(record, closure := caller.stack_slot(record.type))
    task = _emit_task(body, record.type, loop.stride)
    span = builder.add(builder.sub(upper, lower), INDEX(loop.stride - 1))
    iterations = builder.sdiv(span, INDEX(loop.stride))
    pool = table_entry(builder, caller.table, Slot.POOL)

    def shared() -> list[Value]:
        run = builder.load(advance(builder, pool, INDEX(int(Field.RUN)), BYTE), typ=POINTER)
        threads = table_entry(builder, caller.table, Slot.THREADS, INDEX)
        return [call_pointer(builder, run, RUN, pool, threads, task, closure, iterations)]

    def alone() -> list[Value]:
        return [builder.call(task, [closure, INDEX(0), iterations, INDEX(0)])]

    has_pool = builder.icmp_unsigned("!=", pool, POINTER(None))
    caller.leave_on_failure(*emit_branch(builder, has_pool, [shared, alone]))


def _emit_task(body: FunctionEmitter, closure_type: Value, stride: int) -> Value:
    """Unpacks the closure, and gives the body its bounds and its worker's scratch."""
    task = ir.Function(body.module.llvm, TASK, f"{body.function.name}.task")
    task.linkage = "internal"
    builder, (closure, first, end, worker) = ir.IRBuilder(task.append_basic_block()), task.args
    record = builder.load(closure, typ=closure_type)
    *values, lower, table = (builder.extract_value(record, n) for n in range(len(closure_type)))
    bounds = [builder.add(lower, builder.mul(number, INDEX(stride))) for number in (first, end)]
    start = builder.mul(worker, table_entry(builder, table, Slot.PRIVATE_BYTES, INDEX))
    scratch = advance(builder, table_entry(builder, table, Slot.PRIVATE), start, BYTE)
    builder.ret(builder.call(body.function, [*values, *bounds, table, scratch]))
    return task
