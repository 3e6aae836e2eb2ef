"""Evaluating scalar code symbolically, for as long as it is linear in each channel."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xdsl.ir import Block, Operation, SSAValue

from convopt.analysis.nesting import users
from convopt.dialects.constants import constant_elements, to_array
from convopt.dialects.conv import ConvolutionOp
from convopt.dialects.conv.stages import Read
from convopt.dialects.index import Index, variables_of
from convopt.dialects.types import is_float, shape_of
from convopt.runtime.interpreter.scalars import semantics

Array = NDArray[Any]


@dataclass(frozen=True)
class Linear:
    """The linear function `scale * accumulator + shift` of a convolution's accumulator.

    The scale and the shift each have a number for each channel, or one for all. For a function of
    several accumulators, the scale has a row for each.
    """

    scale: Any
    shift: Any


_Known = Linear | Array
"""What scalar code computes: a linear function, or a constant for each channel."""


def _evaluate(op: Operation, operands: Sequence[_Known]) -> _Known | None:
    """The result of one scalar op; None if it is neither a constant nor a linear function."""
    if not any(isinstance(operand, Linear) for operand in operands):
        return semantics(op, wide=True)(*operands)
    linears = [x if isinstance(x, Linear) else Linear(0.0, x) for x in operands]
    if op.name == "math.fma":
        product = _product(*operands[:2])
        return None if product is None else _sum(product, linears[2])
    if op.name in ("arith.addf", "arith.subf", "arith.negf"):
        apply = semantics(op, wide=True)
        return Linear(apply(*(x.scale for x in linears)), apply(*(x.shift for x in linears)))
    if op.name == "arith.divf" and not isinstance(operands[1], Linear):
        return _product(operands[0], 1 / operands[1])
    return _product(*operands) if op.name == "arith.mulf" else None


def _product(lhs: _Known, rhs: _Known) -> Linear | None:
    if isinstance(rhs, Linear):
        return None if isinstance(lhs, Linear) else _product(rhs, lhs)
    if isinstance(lhs, Linear):
        return Linear(lhs.scale * rhs, lhs.shift * rhs)
    return Linear(0.0, lhs * rhs)


def _sum(lhs: Linear, rhs: Linear) -> Linear:
    return Linear(lhs.scale + rhs.scale, lhs.shift + rhs.shift)


def linear_start(code: Block, arguments: Sequence[_Known | None]) -> tuple[SSAValue, Linear] | None:
    """The longest linear start of `code`: its last value, and the function that it computes.

    It is None unless the rest of `code` reaches the accumulator through that one value.
    """
    known: dict[SSAValue, _Known] = {
        value: given for value, given in zip(code.args, arguments) if given is not None
    }
    exits: dict[SSAValue, Linear] = {}
    for op in code.ops:
        if op.results and all(operand in known for operand in op.operands):
            result = _evaluate(op, [known[operand] for operand in op.operands])
            if result is not None:
                known[op.results[0]] = result
                continue
        exits |= {v: linear for v in op.operands if isinstance(linear := known.get(v), Linear)}
    return exits.popitem() if len(exits) == 1 else None


def per_channel(read: Read, channel: str, channels: int) -> Array | None:
    """What `read` gives in each channel, if that is constant."""
    elements = constant_elements(read.tensor)
    if elements is None or not is_float(read.tensor):
        return None
    # In bounds, a dimension of size one can only be read at 0, whichever loop subscripts it.
    subscripts = [i if n > 1 else Index() for i, n in zip(read.subscripts, shape_of(read.tensor))]
    if not set(variables_of(subscripts)) <= {channel}:
        return None
    places = tuple(index.evaluate(lambda _: np.arange(channels)) for index in subscripts)
    return to_array(elements)[places].astype(np.float64)


def bias_of(op: ConvolutionOp, accumulator: Linear) -> Linear | None:
    """The convolution's epilogue as a linear function; None if it is not linear."""
    extras = [per_channel(read, "c", op.geometry.filters) for read in op.extra_reads]
    found = linear_start(op.epilogue.block, [accumulator, *extras])
    return found[1] if found and is_only_yielded(found[0]) else None


def is_only_yielded(value: SSAValue) -> bool:
    return [op.name for op in users(value)] == ["conv.yield"]
