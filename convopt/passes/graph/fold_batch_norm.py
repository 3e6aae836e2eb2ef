"""`conv-fold-batch-norm`: move a constant scale and shift per channel into the filter and bias.

    %a = conv.convolution %x, %w bias(%b)             %y = conv.convolution %x, (%w * %s)
    %y = conv.elementwise %a[..], %s[c], %t[c]   ->        bias(%b * %s + %t)
         { a * s + t }

A convolution is linear in its filter, so only the rounding changes. The new constants are computed
in float64, and the old ones are left to whatever else reads them.

The scalar code is evaluated symbolically, so `x * s + t` and `(x - mean) / sqrt(variance)` both
fold, and an activation after them stays. A convolution is left alone if its result has another use,
if its filter is narrower than the accumulator, or if a new constant is not finite.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from xdsl.context import Context
from xdsl.dialects import arith
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.passes import ModulePass

from convopt.analysis.nesting import users
from convopt.dialects.constants import constant_elements, from_array, to_array
from convopt.dialects.conv import ConvolutionOp, ElementwiseOp
from convopt.dialects.conv.stages import Read
from convopt.dialects.index import Index, variables_of
from convopt.dialects.names import walk
from convopt.dialects.types import element_of, is_float, shape_of
from convopt.ir.editing import emit, erase, replace
from convopt.runtime.interpreter.scalars import semantics

Array = NDArray[Any]


@dataclass(frozen=True)
class _Linear:
    """The linear function `scale * accumulator + shift` of a convolution's accumulator.

    The scale and the shift each have a number for each channel, or one for all.
    """

    scale: Any
    shift: Any


_Known = _Linear | Array
"""What scalar code computes: a linear function, or a constant for each channel."""


def _evaluate(op: Operation, operands: Sequence[_Known]) -> _Known | None:
    """The result of one scalar op; None if it is neither a constant nor a linear function."""
    if not any(isinstance(operand, _Linear) for operand in operands):
        return semantics(op, wide=True)(*operands)
    linears = [x if isinstance(x, _Linear) else _Linear(0.0, x) for x in operands]
    if op.name == "math.fma":
        product = _product(*operands[:2])
        return None if product is None else _sum(product, linears[2])
    if op.name in ("arith.addf", "arith.subf", "arith.negf"):
        apply = semantics(op, wide=True)
        return _Linear(apply(*(x.scale for x in linears)), apply(*(x.shift for x in linears)))
    if op.name == "arith.divf" and not isinstance(operands[1], _Linear):
        return _product(operands[0], 1 / operands[1])
    return _product(*operands) if op.name == "arith.mulf" else None


def _product(lhs: _Known, rhs: _Known) -> _Linear | None:
    if isinstance(rhs, _Linear):
        return None if isinstance(lhs, _Linear) else _product(rhs, lhs)
    if isinstance(lhs, _Linear):
        return _Linear(lhs.scale * rhs, lhs.shift * rhs)
    return _Linear(0.0, lhs * rhs)


def _sum(lhs: _Linear, rhs: _Linear) -> _Linear:
    return _Linear(lhs.scale + rhs.scale, lhs.shift + rhs.shift)


def _linear_start(
    code: Block, arguments: Sequence[_Known | None]
) -> tuple[SSAValue, _Linear] | None:
    """The longest linear start of `code`: its last value, and the function that it computes.

    It is None unless the rest of `code` reaches the accumulator through that one value.
    """
    known: dict[SSAValue, _Known] = {
        value: given for value, given in zip(code.args, arguments) if given is not None
    }
    exits: dict[SSAValue, _Linear] = {}
    for op in code.ops:
        if op.results and all(operand in known for operand in op.operands):
            result = _evaluate(op, [known[operand] for operand in op.operands])
            if result is not None:
                known[op.results[0]] = result
                continue
        exits |= {v: linear for v in op.operands if isinstance(linear := known.get(v), _Linear)}
    return exits.popitem() if len(exits) == 1 else None


def _per_channel(read: Read, channel: str, channels: int) -> Array | None:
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


def _bias_of(op: ConvolutionOp) -> _Linear | None:
    """The convolution's epilogue as a linear function; None if it is not linear."""
    extras = [_per_channel(read, "c", op.geometry.filters) for read in op.extra_reads]
    found = _linear_start(op.epilogue.block, [_Linear(1.0, 0.0), *extras])
    return found[1] if found and _is_only_yielded(found[0]) else None


def _is_only_yielded(value: SSAValue) -> bool:
    return [op.name for op in users(value)] == ["conv.yield"]


def _reader_of(op: ConvolutionOp) -> ElementwiseOp | None:
    """The only user of the result, if it is element-wise with one iteration for each element."""
    reader, *others = users(op.result) or [None]
    if others or not isinstance(reader, ElementwiseOp) or reader.into or reader.where:
        return None
    loops = reader.loops
    is_plain = all(
        index == Index.of(name) or (index == 0 and loops[name] == 1)
        for read in reader.reads
        if read.tensor is op.result
        for index, name in zip(read.subscripts, loops)
    )
    is_whole = tuple(loops.values()) == shape_of(op.result) == shape_of(reader.result)
    return reader if is_plain and is_whole else None


def fold_batch_norm(op: ConvolutionOp) -> ConvolutionOp | None:
    """The convolution that replaces `op`; None if no scale or shift can be folded into it."""
    layout, channels = op.settings.output_layout, op.geometry.filters
    weights, reader = constant_elements(op.filter), _reader_of(op)
    # A narrow filter would lose accuracy. The reader also computes pad lanes and halos.
    is_uniform = element_of(op.filter) == op.accumulator == element_of(op.result)
    if not (is_uniform and is_float(op.filter) and layout.is_plain):
        return None
    if weights is None or reader is None or (bias := _bias_of(op)) is None:
        return None
    channel = list(reader.loops)[layout.order.index("c")]
    arguments = [
        bias if read.tensor is op.result else _per_channel(read, channel, channels)
        for read in reader.reads
    ]
    found = _linear_start(reader.body.block, arguments)
    if found is None or found[0] in reader.body.block.args:
        return None
    value, linear = found
    filter_ = _scaled(to_array(weights), linear.scale, op.settings.filter_layout.order.index("f"))
    shift = np.broadcast_to(linear.shift, channels).astype(filter_.dtype)
    if not (np.isfinite(filter_).all() and np.isfinite(shift).all()):
        return None  # An infinite scale gives infinities, but in the filter it would give NaN.
    _skip_to(reader, value, op.result)
    return _with_constants(op, filter_, shift)


def _scaled(filter_: Array, scale: Any, axis: int) -> Array:
    """`filter_ * scale` along `axis`, computed in float64 without a float64 copy of the filter."""
    column = np.reshape(scale, [-1, *[1] * (filter_.ndim - 1 - axis)])
    return np.multiply(filter_, column, out=np.empty_like(filter_), dtype=np.float64)


def _with_constants(op: ConvolutionOp, filter_: Array, bias: Array) -> ConvolutionOp:
    def constant(array: Array, name: str | None) -> SSAValue:
        value = emit(op, arith.ConstantOp(from_array(array, op.accumulator)))
        value.name_hint = name
        return value

    weights = constant(filter_, op.filter.name_hint)
    extras = [Read(constant(bias, "bias"), [Index.of("c")])]
    folded = ConvolutionOp.get(op.image, weights, op.settings, extras, result=op.result.type)
    folded.attributes.update(op.attributes)
    folded.result.name_hint = op.result.name_hint
    _replace(op, emit(op, folded))
    return folded


def _skip_to(reader: ElementwiseOp, value: SSAValue, source: SSAValue) -> None:
    """Drop the code that leads to `value`, which `source` now holds."""
    if _is_only_yielded(value):
        return _replace(reader, source)
    code = reader.body.block
    value.replace_all_uses_with(code.args[list(reader.operands).index(source)])
    for op in reversed(list(code.ops)):
        if op.results and op.results[0].first_use is None:
            erase(op)
    reads = [read for read, argument in zip(reader.reads, code.args) if argument.first_use]
    for argument in [argument for argument in code.args if argument.first_use is None]:
        code.erase_arg(argument)
    rest = ElementwiseOp.get(reads, reader.loops, reader.detach_region(0), reader.result.type)
    rest.attributes.update(reader.attributes)
    rest.result.name_hint = reader.result.name_hint
    _replace(reader, emit(reader, rest))


def _replace(op: Operation, value: SSAValue) -> None:
    """Replace `op`, and erase the constants that only it read, so that no filter is held twice."""
    constants = {operand for operand in op.operands if constant_elements(operand) is not None}
    replace(op, [value])
    for constant in constants:
        if constant.first_use is None:
            erase(owner := cast(Operation, constant.owner))
            owner.properties.clear()  # An op is part of a cycle, so it is not freed at once.


@dataclass(frozen=True)
class ConvFoldBatchNorm(ModulePass):
    """Fold a constant scale and shift per channel into the convolution that feeds them."""

    name = "conv-fold-batch-norm"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        pending = [inner for inner in walk(op) if isinstance(inner, ConvolutionOp)]
        with np.errstate(all="ignore"):
            while pending:
                if folded := fold_batch_norm(pending.pop()):
                    pending.append(folded)
