"""Translating the ops that make, view, read and write memrefs."""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xdsl.dialects import memref, vector
from xdsl.dialects.builtin import DYNAMIC_INDEX
from xdsl.dialects.utils import get_dynamic_index_list
from xdsl.ir import Operation, SSAValue

from convopt.dialects import affine
from convopt.dialects.index import variables_of
from convopt.dialects.names import name_of
from convopt.dialects.types import element_bytes, is_vector, lanes_of, shape_of
from convopt.dialects.views import is_static, offset_of, span_of, stated_strides
from convopt.errors import Error
from convopt.runtime.interpreter import dynamic
from convopt.runtime.interpreter.accesses import Accessor, format_element
from convopt.runtime.interpreter.batch import Retry, value_in
from convopt.runtime.interpreter.frame import Frame
from convopt.runtime.interpreter.machine import Step
from convopt.runtime.interpreter.memory import Either, View, allocate, map_views
from convopt.runtime.interpreter.registers import Register, loops_between, registers_of
from convopt.runtime.interpreter.scalars import storage_type


def _access(frame: Frame, op: Operation, position: int, moved: SSAValue) -> Accessor:
    """The memref is the operand at `position`, and the subscripts follow it."""
    buffer = op.operands[position]
    subscripts: Sequence[affine.IndexLike] = (
        op.get_indices() if isinstance(op, affine.AccessOp) else op.operands[position + 1 :]
    )
    if not is_vector(moved):
        return frame.access(op, buffer, subscripts)
    if not subscripts:
        raise Error(f"{buffer.type} has no dimension for the lanes of {moved.type}")
    return frame.access(op, buffer, subscripts, (1,) * (len(subscripts) - 1) + (lanes_of(moved),))


def whole(frame: Frame, op: Operation, buffer: SSAValue) -> Accessor:
    """All elements of a memref, as if they were the lanes of one vector."""
    return frame.access(op, buffer, [0] * len(shape_of(buffer)), shape_of(buffer))


def contents(frame: Frame, op: Operation, buffer: SSAValue, view: View) -> NDArray[Any]:
    """A copy of all elements of a memref."""
    copy = np.empty(shape := dynamic.layout_of(buffer, view).sizes, storage_type(buffer))
    if prod(shape):
        copy[...] = whole(frame, op, buffer).load(view, frame.machine.batch).reshape(shape)
    return copy


def _load(frame: Frame, op: Operation) -> Step:
    if register := frame.registers.get(op):
        return _load_register(frame, op, register)
    load, machine = _access(frame, op, 0, op.results[0]).load, frame.machine
    source, result = frame.cell(op.operands[0]), frame.cell(op.results[0])

    def step() -> None:
        result.value = load(source.value, machine.batch)

    return step


def _load_register(frame: Frame, op: Operation, register: Register) -> Step:
    result, machine = frame.cell(op.results[0]), frame.machine

    def step() -> None:
        if register.unwritten is not False and machine.batch.where(register.unwritten):
            machine.batch.require_order()
            element = format_element(op.operands[0], register.corner, register.box)
            raise Error(f"the read of {element} finds uninitialised memory", op)
        result.value = register.value

    return step


def _store(frame: Frame, op: Operation) -> Step:
    stored, machine = frame.cell(op.operands[0]), frame.machine
    if register := frame.registers.get(op):
        frame.storing_registers.update(loops_between(op.operands[1], op))
        return lambda: register.store(machine.batch, stored.value)
    access, target = _access(frame, op, 1, op.operands[0]), frame.cell(op.operands[1])
    counters = set(variables_of(access.addressing.terms))
    for loop in loops_between(op.operands[1], op):
        if counters.isdisjoint(frame.indices[loop.iv].terms):
            frame.overwriting.add(loop)
    return lambda: access.store(target.value, machine.batch, stored.value)


def _copy(frame: Frame, op: memref.CopyOp) -> Step | None:
    if (is_plain := all(map(is_static, op.operands))) and not prod(shape_of(op.source)):
        return None
    load, store = whole(frame, op, op.source).load, whole(frame, op, op.destination).store
    source, target, machine = frame.cell(op.source), frame.cell(op.destination), frame.machine

    def copy() -> None:
        store(target.value, machine.batch, load(source.value, machine.batch))

    if not is_plain:
        return dynamic.copy(frame, op, copy)
    frame.memory += 24 * prod(shape_of(op.source))  # The values, and the addresses on both sides.
    return copy


def _allocate(frame: Frame, op: Operation) -> Step:
    result, machine = op.results[0], frame.machine
    if not is_static(result):
        return dynamic.allocation(frame, op)
    name, shape, dtype = f"%{name_of(result)}", shape_of(result), storage_type(result)
    length = span_of(result)
    frame.memory += length * (element_bytes(result) + 1)
    if not (registers := registers_of(result)):
        return frame.assign(result, lambda: allocate(name, shape, length, dtype, machine.batch), [])
    frame.registers.update(registers)
    distinct = set(registers.values())

    def step() -> None:
        for register in distinct:
            register.allocate(machine.batch)

    return step


def _deallocate(frame: Frame, op: Operation) -> Step:
    freed, machine = frame.cell(op.operands[0]), frame.machine

    def step() -> None:
        view, batch = freed.value, machine.batch
        # A batch can free only its own copies, and only all of them.
        if batch.shape and (isinstance(view, Either) or view.buffer.allocated_in is not batch):
            raise Retry
        if view.buffer.is_freed:
            raise Error(f"{view.buffer.name} is deallocated twice", op)
        view.buffer.is_freed = True

    return step


def _get_global(frame: Frame, op: memref.GetGlobalOp) -> None:
    view = frame.machine.global_named(op.name_.string_value())
    if view.buffer.shape != shape_of(op.memref) or view.buffer.data.dtype != storage_type(
        op.memref
    ):
        raise Error(f"{view.buffer.name} is not a {op.memref.type}")
    frame.cell(op.memref).value = view


def _subview(frame: Frame, op: memref.SubviewOp) -> Step:
    if not (is_static(op.source) and is_static(op.result)):
        return dynamic.view(frame, op)
    listed = get_dynamic_index_list(op.static_offsets.get_values(), op.offsets, DYNAMIC_INDEX)
    corner, machine = [frame.index(offset) for offset in listed], frame.machine
    distance, shape = offset_of(op.source, corner), shape_of(op.source)
    sizes, steps = op.static_sizes.get_values(), op.static_strides.get_values()
    reaches = [(size - 1) * step for size, step in zip(sizes, steps)]

    def subview(source: View | Either) -> View | Either:
        spans = [machine.batch.span(index.evaluate(value_in)) for index in corner]
        if all(sizes) and not all(
            least + min(reach, 0) >= 0 and greatest + max(reach, 0) < extent
            for (least, greatest), reach, extent in zip(spans, reaches, shape)
        ):
            machine.batch.require_order()
            part = format_element(op.source, [i for i, _ in spans], [r + 1 for r in reaches])
            raise Error(f"the view of {part} is out of bounds of {op.source.type}", op)
        moved = distance.evaluate(value_in)
        return map_views(source, lambda view: View(view.buffer, view.offset + moved))

    return frame.assign(op.result, subview, [op.source])


def _view(frame: Frame, op: memref.ViewOp) -> Step:
    if not (is_static(op.source) and is_static(op.result)):
        return dynamic.view_of_bytes(frame, op)
    dtype, machine = storage_type(op.result), frame.machine
    end = shape_of(op.source)[0] - prod(shape_of(op.result)) * dtype.itemsize

    def view(source: View, shift: Any) -> View:
        machine.batch.require_order()
        if not 0 <= shift <= end or (start := source.offset + int(shift)) % dtype.itemsize:
            raise Error(f"the view at byte {shift} is misaligned, or leaves {op.source.type}", op)
        return View(source.buffer.retyped(dtype), start // dtype.itemsize)

    return frame.assign(op.result, view, [op.source, op.byte_shift])


def _reinterpret(frame: Frame, op: Operation) -> Step | None:
    """The first element stays where it is, and the result's type says the rest."""
    if not (is_static(op.operands[0]) and is_static(op.results[0])):
        return dynamic.view(frame, op)
    frame.cells[op.results[0]] = frame.cell(op.operands[0])
    return None


def _dim(frame: Frame, op: Operation) -> Step:
    stated_strides(op.operands[0])  # Refuses a memref that has no rank.
    machine = frame.machine

    def dim(source: View | Either, axis: Any) -> Any:
        extents = np.array(dynamic.layout_of(op.operands[0], source).sizes, np.int64)
        least, greatest = machine.batch.span(axis)
        if least < 0 or greatest >= len(extents):
            raise Error(f"{op.operands[0].type} has no dimension {axis}", op)
        return extents.take(axis, mode="clip")

    return frame.assign(op.results[0], dim, op.operands)


LOADS = (affine.LoadOp, affine.VectorLoadOp, memref.LoadOp, vector.LoadOp)
_STORES = (affine.StoreOp, affine.VectorStoreOp, memref.StoreOp, vector.StoreOp)
_REINTERPRETATIONS = (memref.CastOp, memref.CollapseShapeOp, memref.ExpandShapeOp)

TRANSLATIONS: dict[str, Callable[[Frame, Any], Step | None]] = {
    **{kind.name: _load for kind in LOADS},
    **{kind.name: _store for kind in _STORES},
    **{kind.name: _reinterpret for kind in _REINTERPRETATIONS},
    "affine.prefetch": lambda frame, op: None,
    "memref.alloc": _allocate,
    "memref.alloca": _allocate,
    "memref.copy": _copy,
    "memref.dealloc": _deallocate,
    "memref.dim": _dim,
    "memref.get_global": _get_global,
    "memref.reinterpret_cast": dynamic.view,
    "memref.subview": _subview,
    "memref.view": _view,
}
