"""Proving that memory has been written, so that a step may read more of it than the loops did.

Reading an uninitialised element is an error. The proof looks for writes that surely come earlier,
and follows an argument to the calls of its function.
"""

from collections.abc import Sequence
from contextlib import suppress

from xdsl.dialects import memref
from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, ModuleOp, SymbolRefAttr
from xdsl.dialects.func import CallOp, FuncOp
from xdsl.ir import Operation, SSAValue
from xdsl.traits import SymbolTable

from convopt.analysis.accesses import (
    Access,
    Buffer,
    accesses_in,
    allocation_of,
    buffers_of,
    buffers_written,
)
from convopt.analysis.calls import ALGORITHM, functions_of
from convopt.analysis.footprints import Elements
from convopt.analysis.nesting import ancestors, enclosing_loops
from convopt.dialects.index import Index
from convopt.dialects.names import function_of, walk
from convopt.dialects.types import shape_of
from convopt.errors import Error

Box = tuple[Sequence[Index], Sequence[Sequence[Index]]]
"""For each axis its first subscript, and the bounds that its subscripts stay below."""


def is_initialized(
    view: SSAValue, box: Box, at: Operation, before: Operation, callees: Sequence[FuncOp] = ()
) -> bool:
    """Whether all elements that `box` holds, whenever `at` runs, are written before `before`.

    `before` is `at` or an op around it. A box of a view stands for the whole of its buffer.
    `callees` are the functions that the question has come up from, so that a recursion ends.
    """
    return all(
        _starts_initialized(buffer, before, callees)
        or _is_written_earlier(buffer, box if buffer is view else _whole(buffer, at), at, before)
        for buffer in buffers_of(view)
    )


def _global(name: SymbolRefAttr, user: Operation) -> memref.GlobalOp:
    if not isinstance(found := SymbolTable.lookup_symbol(user, name), memref.GlobalOp):
        raise Error(f"there is no global {name}", user)
    return found


def _whole(buffer: Buffer, user: Operation) -> Box:
    shape = shape_of(buffer if isinstance(buffer, SSAValue) else _global(buffer, user).type)
    ends = [[Index(extent)] if extent >= 0 else [] for extent in shape]
    return [Index()] * len(ends), ends


def _starts_initialized(buffer: Buffer, user: Operation, callees: Sequence[FuncOp]) -> bool:
    """Whether the buffer is wholly initialised when the function around `user` is entered."""
    if isinstance(buffer, SymbolRefAttr):
        return isinstance(_global(buffer, user).initial_value, DenseIntOrFPElementsAttr)
    if allocation_of(buffer) or not isinstance(function := function_of(user), FuncOp):
        return False
    if ALGORITHM in function.attributes:
        # A kernel's inputs were tensors, which have no holes. It writes only its result.
        return buffer not in buffers_written(*list(function.body.ops)[:-1])
    # If nothing calls the function, its arguments are the user's arrays.
    calls = (op for op in walk(function.parent_op() or function) if isinstance(op, CallOp))
    position = function.args.index(buffer)
    return function not in callees and all(
        is_initialized(
            passed := call.operands[position],
            _whole(passed, call),
            call,
            call,
            (*callees, function),
        )
        for call in calls
        if call.callee.string_value() == function.sym_name.data
    )


def _is_written_earlier(buffer: Buffer, box: Box, at: Operation, before: Operation) -> bool:
    """Whether the statements before `before`, or before an op around it, write the whole box."""
    for statement in (before, *ancestors(before)):
        if isinstance(statement, FuncOp):
            break
        earlier = _statements_before(statement)
        if any(isinstance(op, CallOp) and _fills(op, buffer) for op in earlier):
            return True
        elements = Elements(enclosing_loops(statement))
        if elements.covers(_writes(earlier, buffer), elements.box(at, *box)):
            return True
    return False


def _statements_before(op: Operation) -> list[Operation]:
    statements = list(op.parent.ops) if op.parent else [op]
    return statements[: statements.index(op)]


def _writes(statements: Sequence[Operation], buffer: Buffer) -> list[Access]:
    found: list[Access] = []
    for statement in statements:
        with suppress(Error):  # What has unknown effects is not relied on.
            found += [a for a in accesses_in(statement) if a.is_write and a.buffer == buffer]
    return found


def _fills(call: CallOp, buffer: Buffer) -> bool:
    """Whether the called function surely writes all of `buffer`."""
    module = function_of(call).parent_op()
    functions = functions_of(module) if isinstance(module, ModuleOp) else {}
    callee = functions.get(call.callee.string_value())
    if callee is None or not isinstance(buffer, SSAValue) or buffer not in call.operands:
        return False
    parameter, elements = callee.args[call.operands.index(buffer)], Elements([])
    *statements, end = callee.body.blocks[0].ops
    return elements.covers(
        _writes(statements, parameter), elements.box(end, *_whole(parameter, end))
    )
