"""Translating a function into closures, once, so that no op is decoded inside a loop."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from xdsl.dialects import arith
from xdsl.dialects.builtin import TensorType
from xdsl.dialects.func import CallOp, FuncOp
from xdsl.ir import Block, Operation, SSAValue

from convopt.analysis.accesses import is_division
from convopt.analysis.calls import callee_of
from convopt.dialects import affine
from convopt.dialects.conv import KernelOp
from convopt.dialects.index import Index
from convopt.dialects.names import name_of
from convopt.dialects.types import is_vector, lanes_of, shape_of
from convopt.dialects.unknown import refusal_of
from convopt.errors import BAD_DIVISION, Error, failed_assertion
from convopt.runtime.interpreter import memrefs, vectors
from convopt.runtime.interpreter.batch import Cell, value_in
from convopt.runtime.interpreter.frame import Frame
from convopt.runtime.interpreter.loops import Loop, extreme
from convopt.runtime.interpreter.machine import Code, Machine, Step
from convopt.runtime.interpreter.memory import Buffer, View, choose
from convopt.runtime.interpreter.scalars import (
    constant_value,
    has_no_quotient,
    semantics,
    storage_type,
)
from convopt.runtime.interpreter.tensors import EVALUATORS, evaluate

_GUESSED_TRIP_COUNT = 8
_TERMINATORS = ("affine.yield", "func.return", "scf.condition", "scf.yield")


class Function:
    def __init__(self, machine: Machine, op: FuncOp, callers: tuple[FuncOp, ...] = ()) -> None:
        self.frame = Frame(machine, (*callers, op))
        self.parameters = [self.frame.cell(argument) for argument in op.body.blocks[0].args]
        self.code = _block(self.frame, op.body.blocks[0])

    def __call__(self, arguments: Sequence[Any]) -> list[Any]:
        for cell, value in zip(self.parameters, arguments, strict=True):
            cell.value = value
        return self.code.run()


def _block(frame: Frame, block: Block) -> Code:
    work, memory, nests = frame.work, frame.memory, len(frame.nests)
    *ops, terminator = block.ops
    translated = [_translate(frame, op) for op in ops]
    if terminator.name not in _TERMINATORS:
        raise refusal_of(terminator, "the interpreter cannot execute {}")
    yielded = [frame.cell(value) for value in terminator.operands]
    # An index that only subscripts use has no cell, and is never computed on its own.
    defined = [*block.args, *(op.results[0] for op in ops if isinstance(op, affine.ApplyOp))]
    computed = {v: _compute(frame, v) for v in defined if v in frame.indices and v in frame.cells}
    steps = [computed.get(argument) for argument in block.args]
    for op, step in zip(ops, translated):
        steps.append(computed.get(op.results[0]) if isinstance(op, affine.ApplyOp) else step)
    _, breadth = max(frame.nests[nests:], default=(0, 1))
    work, memory = frame.work - work, frame.memory - memory
    return Code(list(filter(None, steps)), yielded, work, memory, breadth)


def _compute(frame: Frame, value: SSAValue) -> Step:
    index = frame.indices[value]
    return frame.assign(value, lambda: np.int64(index.evaluate(value_in)), [])


def _translate(frame: Frame, op: Operation) -> Step | None:
    makes_tensor = False
    for result in op.results:
        if is_vector(result) and len(shape_of(result)) != 1:
            raise Error(f"'{op.name}' makes a {result.type}; vectors must have one dimension", op)
        makes_tensor |= isinstance(result.type, TensorType)
        frame.memory += 8 * (lanes := lanes_of(result))
        frame.lanes = max(frame.lanes, lanes)
    frame.work += 1
    try:
        step = _TRANSLATIONS.get(op.name, _elementwise)(frame, op)
    except Error as error:
        raise Error(error.message, error.location or op, error.notes) from None
    return _in_order(frame.machine, step) if step and makes_tensor else step


def _in_order(machine: Machine, step: Step) -> Step:
    """A tensor's axes are its own, so it cannot vary in a batch."""

    def guarded() -> None:
        machine.batch.require_order()
        step()

    return guarded


def _elementwise(frame: Frame, op: Operation) -> Step:
    function = semantics(op)

    def divide(a: Any, b: Any) -> Any:
        fails = has_no_quotient(op, a, b)
        if is_vector(op.results[0]):
            fails = fails.any(axis=-1, keepdims=fails.ndim > 1)
        _fail_where(frame.machine, fails, BAD_DIVISION, op)
        return function(a, b)

    return frame.assign(op.results[0], divide if is_division(op) else function, op.operands)


def _fail_where(machine: Machine, fails: Any, message: str, op: Operation) -> None:
    if machine.batch.where(fails):
        machine.batch.require_order()
        raise Error(message, op)


def _constant(frame: Frame, op: arith.ConstantOp) -> None:
    frame.cell(op.result).value = constant_value(op)


def _empty_tensor(frame: Frame, op: Operation) -> None:
    if op.operands:
        raise Error(f"{op.results[0].type} cannot be executed: it needs a static shape")
    zero = storage_type(op.results[0]).type(0)
    frame.cell(op.results[0]).value = np.broadcast_to(zero, shape_of(op.results[0]))


def _tensor_op(frame: Frame, op: Operation) -> Step:
    return frame.assign(op.results[0], lambda *operands: evaluate(op, operands), op.operands)


def _to_buffer(frame: Frame, op: Operation) -> Step:
    def view(tensor: Any) -> View:
        buffer = Buffer(f"%{name_of(op.results[0])}", np.ravel(tensor), np.shape(tensor))
        buffer.is_constant = True
        return View(buffer)

    return frame.assign(op.results[0], view, op.operands)


def _to_tensor(frame: Frame, op: Operation) -> Step:
    (source,) = op.operands
    return frame.assign(
        op.results[0], lambda view: memrefs.contents(frame, op, source, view), [source]
    )


def _kernel(frame: Frame, op: KernelOp) -> Step:
    inputs, results = ([frame.cell(v) for v in values] for values in (op.operands, op.results))

    def step() -> None:
        values: dict[SSAValue, Any] = dict(zip(op.body.block.args, (c.value for c in inputs)))
        for stage in op.stages:
            values[stage.result] = evaluate(stage, [values[value] for value in stage.operands])
        for cell, value in zip(results, op.yielded):
            cell.value = values[value]

    return step


def _select(frame: Frame, op: arith.SelectOp) -> Step:
    return frame.assign(op.result, choose, op.operands)


def _apply(frame: Frame, op: affine.ApplyOp) -> None:
    frame.indices[op.result] = frame.index(op.get_indices()[0])


def _min_or_max(frame: Frame, op: affine.ComputeIndexOp) -> Step:
    indices = [frame.index(index) for index in op.get_indices()]
    pick = np.minimum if isinstance(op, affine.MinOp) else np.maximum
    return frame.assign(op.results[0], lambda: np.int64(extreme(indices, pick)), [])


def _for(frame: Frame, op: affine.ForOp) -> Step:
    counter = Cell()
    frame.indices[op.iv] = Index.of(counter)
    body = _block(frame, op.block)
    trips = _GUESSED_TRIP_COUNT if op.trip_count is None else op.trip_count
    frame.work += body.work * (trips - 1)
    loop = Loop(frame, op, counter, body)
    at_once = 1 if op in frame.overwriting else max(1, min(trips, loop.widest))
    frame.nests.append((body.work * trips + 1, body.breadth * at_once))
    return loop


def _if(frame: Frame, op: affine.IfOp) -> Step:
    conditions = [(frame.index(c.index), c.equality) for c in op.conditions]
    branches = [_block(frame, block) for region in op.regions for block in region.blocks]
    results, machine = [frame.cell(result) for result in op.results], frame.machine

    def step() -> None:
        holds: Any = True
        for index, equality in conditions:
            value = index.evaluate(value_in)
            holds = holds & (value == 0 if equality else value >= 0)
        outcomes = [
            machine.run_in(batch, code)
            for code, condition in zip(branches, (holds, holds ^ True))
            if (batch := machine.batch.where(condition))
        ]
        for cell, *values in zip(results, *outcomes):
            cell.value = choose(holds, *values) if len(values) == 2 else values[0]

    return step


def _while(frame: Frame, op: Operation) -> Step:
    inits, results = ([frame.cell(v) for v in values] for values in (op.operands, op.results))
    test, body = (
        (_block(frame, region.block), [frame.cell(argument) for argument in region.block.args])
        for region in op.regions
    )

    def run(code: Code, arguments: Sequence[Cell], values: Sequence[Any]) -> list[Any]:
        for cell, value in zip(arguments, values):
            cell.value = value
        return code.run()

    def step() -> None:
        frame.machine.batch.require_order()  # A lost bet could make it go on for ever.
        goes_on, *values = run(*test, [cell.value for cell in inits])
        while goes_on:
            goes_on, *values = run(*test, run(*body, values))
        for cell, value in zip(results, values):
            cell.value = value

    return step


def _assert(frame: Frame, op: Operation) -> Step:
    condition, message = frame.cell(op.operands[0]), failed_assertion(op)
    return lambda: _fail_where(frame.machine, np.logical_not(condition.value), message, op)


def _call(frame: Frame, op: CallOp) -> Step:
    machine, callers = frame.machine, frame.callers
    if (callee := callee_of(op, machine.functions)) in callers:
        raise Error(f"@{callee.sym_name.data} calls itself, which is not supported")
    arguments, results = ([frame.cell(v) for v in values] for values in (op.operands, op.results))
    kept = None
    if len(callers) > 1 or not isinstance(op.parent_op(), FuncOp):
        kept = Function(machine, callee, callers)
        frame.work += kept.code.work
        frame.memory += kept.code.memory
    else:
        frame.calls_left[callee] += 1

    def kernel() -> Callable[[Sequence[Any]], list[Any]]:
        """It lives from its first call to its last, so that its values are freed early."""
        function = frame.callees.pop(callee, None) or Function(machine, callee, callers)
        frame.calls_left[callee] -= 1
        if frame.calls_left[callee]:
            frame.callees[callee] = function
        return function

    def step() -> None:
        function = kept or kernel()
        for cell, value in zip(results, function([cell.value for cell in arguments])):
            cell.value = value

    return step


_TRANSLATIONS: dict[str, Callable[[Frame, Any], Step | None]] = {
    **memrefs.TRANSLATIONS,
    **vectors.TRANSLATIONS,
    **{kind.name: _tensor_op for kind in EVALUATORS},
    "affine.apply": _apply,
    "affine.for": _for,
    "affine.if": _if,
    "affine.max": _min_or_max,
    "affine.min": _min_or_max,
    "arith.constant": _constant,
    "arith.select": _select,
    "bufferization.to_buffer": _to_buffer,
    "bufferization.to_tensor": _to_tensor,
    "cf.assert": _assert,
    "conv.kernel": _kernel,
    "func.call": _call,
    "scf.while": _while,
    "tensor.empty": _empty_tensor,
}
