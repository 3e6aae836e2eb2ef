"""Translating the ops that move values between the lanes of a vector."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
from xdsl.dialects import vector
from xdsl.ir import SSAValue

from convopt.dialects.conv import DotOp
from convopt.dialects.types import is_float, is_vector, lanes_of
from convopt.errors import Error
from convopt.runtime.interpreter.batch import value_in
from convopt.runtime.interpreter.frame import Frame
from convopt.runtime.interpreter.machine import Step
from convopt.runtime.interpreter.scalars import FUNCTIONS, as_unsigned, function_named, storage_type


def _all_lanes(value: Any, lanes: int) -> Any:
    """A vector whose lanes are equal may hold only one of them."""
    shape = np.shape(value)
    return value if shape[-1:] == (lanes,) else np.broadcast_to(value, (*shape[:-1], lanes))


def _lane(value: Any, position: int) -> Any:
    return value[position] if value.ndim == 1 else value[..., position, np.newaxis]


def _broadcast(frame: Frame, op: vector.BroadcastOp) -> None:
    """NumPy repeats the value when it meets a vector."""
    frame.cells[op.results[0]] = frame.cell(op.operands[0])


def _position(
    frame: Frame, op: vector.ExtractOp | vector.InsertOp, of: SSAValue
) -> Callable[[], Any]:
    if len(listed := op.get_mixed_position()) != 1:
        raise Error(f"'{op.name}' needs the position of one lane, not {len(listed)} positions")
    index, lanes, machine = frame.index(listed[0]), lanes_of(of), frame.machine

    def position() -> Any:
        least, greatest = machine.batch.span(lane := index.evaluate(value_in))
        if least < 0 or greatest >= lanes:
            raise Error(f"{of.type} has no lane {lane}", op)
        return lane

    return position


def _extract(frame: Frame, op: vector.ExtractOp) -> Step:
    position, lanes = _position(frame, op, op.vector), lanes_of(op.vector)

    def extract(value: Any) -> Any:
        value, lane = _all_lanes(value, lanes), position()
        if not isinstance(lane, np.ndarray):
            return _lane(value, lane)
        value, lane = np.broadcast_arrays(value, np.clip(lane, 0, lanes - 1))
        return np.take_along_axis(value, lane[..., :1], -1)

    return frame.assign(op.result, extract, [op.vector])


def _insert(frame: Frame, op: vector.InsertOp) -> Step:
    position, numbers = _position(frame, op, op.dest), np.arange(lanes_of(op.dest))

    def insert(element: Any, value: Any) -> Any:
        return np.where(numbers == position(), element, value)

    return frame.assign(op.result, insert, [op.source, op.dest])


def _shuffle(frame: Frame, op: vector.ShuffleOp) -> Step:
    # A lane of -1 is poison, for which any lane will do.
    picked, counts = np.array(op.mask.get_values()), [lanes_of(side) for side in op.operands]

    def shuffle(*sides: Any) -> Any:
        batch = np.broadcast_shapes(*(np.shape(side)[:-1] for side in sides))
        full = [np.broadcast_to(side, (*batch, count)) for side, count in zip(sides, counts)]
        return np.concatenate(full, axis=-1)[..., picked]

    return frame.assign(op.results[0], shuffle, op.operands)


def _reduction(frame: Frame, op: vector.ReductionOp) -> Step:
    kind, lanes = op.kind.data.value, lanes_of(op.vector)
    if kind in ("add", "mul", "and", "or", "xor"):
        kind += "f" if is_float(op.vector) else "i"
    if (name := f"arith.{kind}") not in FUNCTIONS:
        raise Error(f"{op.vector.type} cannot be reduced with '{op.kind.data.value}'")
    combine = function_named(name, dtype := storage_type(op.vector))
    start = [dtype.type(0)] if kind == "addf" else []  # So a sum of negative zeros is 0.0.

    def reduction(value: Any, *initial: Any) -> Any:
        value = _all_lanes(value, lanes)
        return reduce(
            combine, [*(initial or start), *(_lane(value, lane) for lane in range(lanes))]
        )

    return frame.assign(op.results[0], reduction, op.operands)


def _dot(frame: Frame, op: DotOp) -> Step:
    group, lengths = op.group, [lanes_of(op.lhs), lanes_of(op.rhs)]
    has_lanes, unsigned = is_vector(op.total), op.unsigned

    def dot(*values: Any) -> Any:
        lhs, rhs = (
            (as_unsigned(factor) if is_unsigned else factor).astype(np.int32)
            for factor, is_unsigned in zip(map(_all_lanes, values, lengths), unsigned)
        )
        sums = reduce(np.add, (lhs[..., q::group] * rhs[..., q::group] for q in range(group)))
        return values[2] + (sums if has_lanes else _lane(sums, 0))

    return frame.assign(op.result, dot, op.operands)


TRANSLATIONS: dict[str, Callable[[Frame, Any], Step | None]] = {
    "conv.dot": _dot,
    "vector.broadcast": _broadcast,
    "vector.extract": _extract,
    "vector.insert": _insert,
    "vector.reduction": _reduction,
    "vector.shuffle": _shuffle,
}
