"""Translating the ops on memrefs that have a `?` in their types.

A layout is the same throughout a batch. Where it would vary, the loop runs in order.
"""

from dataclasses import replace
from math import prod
from typing import Any

from xdsl.ir import Operation, SSAValue

from convopt.dialects.layouts import Layout, LayoutRules
from convopt.dialects.names import name_of
from convopt.dialects.types import is_memref, shape_of
from convopt.dialects.views import is_static, strides_of
from convopt.errors import Error
from convopt.runtime.interpreter.batch import Retry
from convopt.runtime.interpreter.frame import Frame
from convopt.runtime.interpreter.machine import Step
from convopt.runtime.interpreter.memory import Either, View, allocate
from convopt.runtime.interpreter.scalars import storage_type


def layout_of(memref: SSAValue, value: View | Either) -> Layout:
    if is_static(memref):
        return Layout(shape_of(memref), strides_of(memref))
    if isinstance(value, Either):
        raise Retry
    assert value.layout is not None
    return value.layout


def _rules(frame: Frame, op: Operation) -> LayoutRules:
    machine = frame.machine
    cells = {value: frame.cell(value) for value in op.operands if not is_memref(value)}

    def number(subject: int | SSAValue) -> int:
        if isinstance(subject, int):
            return subject
        least, greatest = machine.batch.span(cells[subject].value)
        if least != greatest:
            raise Retry
        return least

    def require(holds: bool, message: str) -> None:
        if not holds:
            machine.batch.require_order()
            raise Error(message, op)

    return LayoutRules(number, require)


def allocation(frame: Frame, op: Any) -> Step:
    rules, machine, result = _rules(frame, op), frame.machine, op.results[0]
    name, dtype = f"%{name_of(result)}", storage_type(result)

    def new() -> View:
        machine.batch.require_order()  # No loop has counted these bytes in choosing its batch.
        shape = tuple((layout := rules.of_allocation(op)).sizes)
        return replace(allocate(name, shape, prod(shape), dtype, machine.batch), layout=layout)

    return frame.assign(result, new, [])


def view(frame: Frame, op: Operation) -> Step:
    rules, is_plain = _rules(frame, op), is_static(op.results[0])

    def derive(source: View | Either) -> View:
        if isinstance(source, Either):
            raise Retry
        distance, layout = rules.of_view(op, layout_of(op.operands[0], source))
        return View(source.buffer, source.offset + distance, None if is_plain else layout)

    return frame.assign(op.results[0], derive, op.operands[:1])


def view_of_bytes(frame: Frame, op: Any) -> Step:
    rules, dtype, is_plain = _rules(frame, op), storage_type(op.result), is_static(op.result)

    def derive(source: View) -> View:
        frame.machine.batch.require_order()
        start, layout = rules.of_bytes(op, layout_of(op.source, source))
        first, misalignment = divmod(source.offset + start, dtype.itemsize)
        rules.require(not misalignment, f"the view at byte {start} is misaligned")
        return View(source.buffer.retyped(dtype), first, None if is_plain else layout)

    return frame.assign(op.result, derive, [op.source])


def copy(frame: Frame, op: Operation, copy_elements: Step) -> Step:
    rules, cells = _rules(frame, op), [frame.cell(operand) for operand in op.operands]

    def step() -> None:
        frame.machine.batch.require_order()
        source, target = (layout_of(side, cell.value) for side, cell in zip(op.operands, cells))
        rules.require_same_sizes(source, target)
        if prod(source.sizes):
            copy_elements()

    return step
