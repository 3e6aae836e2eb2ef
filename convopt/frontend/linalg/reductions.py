"""Nests that reduce: `conv.convolution`, `conv.contract` or `conv.reduce`.

A term or a factor that the body computes, as in the sum of exp(x), gets a stage of its own first.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from math import prod
from typing import cast

from xdsl.builder import Builder
from xdsl.dialects import arith, math
from xdsl.dialects.builtin import TensorType, f16, f32, i1
from xdsl.ir import Block, SSAValue

from convopt.analysis.accesses import is_division
from convopt.dialects.conv import ContractOp, ReduceOp
from convopt.dialects.conv.scalar import COMBINERS, combine, identity_of
from convopt.dialects.conv.stages import Read
from convopt.dialects.index import variables_of
from convopt.dialects.types import element_of, shape_of, tensor_of
from convopt.frontend.linalg.convolutions import convert_convolution, convert_pointwise
from convopt.frontend.linalg.elementwise import compute, compute_value
from convopt.frontend.linalg.moves import loops_over, whole, window
from convopt.frontend.linalg.nest import Body, Nest
from convopt.frontend.linalg.producers import padding_of, span_of, through_moves, uniform_value
from convopt.sizes import highest

# The terms of all distances between two sets of points would take far more room than the points.
_MOST_STORED_TERMS = 1 << 24


def convert_reduction(builder: Builder, nest: Nest) -> SSAValue | None:
    """None unless the body combines `out`, by one of `COMBINERS`, with a term that lacks it."""
    if (update := _match_update(nest)) is None:
        return None
    kind, terms = update
    body, total, initial = nest.body, nest.yielded.type, nest.body.reads[nest.initial].tensor
    starts_neutral = uniform_value(initial) == identity_of(kind, total)
    if len(terms) == 2:
        lhs, rhs = (_operand(builder, body, _unextended(factor)) for factor in terms)
        addend = None if starts_neutral else initial
        for convert in (convert_convolution, convert_pointwise):
            for image, filter_ in ((lhs, rhs), (rhs, lhs)):
                if convolution := convert(builder, nest, image, filter_, addend):
                    return convolution
        reads = [through_moves(read, body.loops) for read in (lhs, rhs)]
        stage = ContractOp.get(reads, nest.loops, nest.reduced, total)
    else:
        source = through_moves(_operand(builder, body, terms[0]), body.loops)
        stage = ReduceOp.get(
            _with_less_padding(builder, body, source), nest.loops, nest.reduced, kind
        )
    result = builder.insert(stage).result
    if kind == "add" and total == f16:  # A sum in f16 would stop growing at 2048.
        result._type = tensor_of(f32, shape_of(result))
        reads = [whole(result, nest.loops)]
        result = compute(builder, reads, nest.loops, lambda wide: arith.TruncFOp(wide, f16))
    if starts_neutral:
        return result
    reads = [whole(initial, nest.loops), whole(result, nest.loops)]
    return compute(builder, reads, nest.loops, partial(combine, kind))


def _match_update(nest: Nest) -> tuple[str, Sequence[SSAValue]] | None:
    """`kind`, and the term or the two factors that the body combines `out` with."""
    body, update = nest.body, nest.yielded.owner
    if isinstance(update, math.FmaOp) and update.operands[2] is nest.initial:
        kind, terms = "add", list(update.operands[:2])
    else:
        kind = next((k for k, classes in COMBINERS.items() if isinstance(update, classes)), None)
        if kind is None or isinstance(update, Block) or nest.initial not in update.operands:
            return None
        lhs, rhs = update.operands
        terms = [rhs if lhs is nest.initial else lhs]
        if kind == "add" and isinstance(product := terms[0].owner, COMBINERS["mul"]):
            factors = list(product.operands)
            terms = factors if all(_tensors_of(body, f) for f in factors) else terms
    if nest.initial in body.sources(*terms) or not all(_is_storable(body, t) for t in terms):
        return None
    return kind, terms


def _tensors_of(body: Body, value: SSAValue) -> list[SSAValue]:
    """The elements of tensors that `value` depends on."""
    return [v for v in body.sources(value) if isinstance(body.reads[v].tensor.type, TensorType)]


def _loops_of(body: Body, value: SSAValue) -> dict[str, int]:
    used = variables_of(i for v in body.sources(value) for i in body.reads[v].subscripts)
    return {name: extent for name, extent in body.loops.items() if name in used}


def _only_source(body: Body, value: SSAValue) -> SSAValue | None:
    """The element that `value` is a function of, if that can be applied to its whole tensor."""
    varying = [v for v in _tensors_of(body, value) if v is value or body.reads[v].subscripts]
    may_fail = any(map(is_division, body.needed_ops([value])))
    return varying[0] if len(varying) == 1 and not may_fail else None


def _is_storable(body: Body, value: SSAValue) -> bool:
    sizes = [prod(shape_of(body.reads[source].tensor)) for source in body.sources(value)]
    terms = prod(_loops_of(body, value).values())
    fits = any(highest(terms - room) <= 0 for room in (_MOST_STORED_TERMS, *sizes))
    return fits or _only_source(body, value) is not None


def _unextended(factor: SSAValue) -> SSAValue:
    """A contraction extends its narrow operands itself."""
    op = factor.owner
    is_extension = isinstance(op, arith.ExtFOp | arith.ExtSIOp) and element_of(op.input) != i1
    return op.operands[0] if is_extension else factor  # pyright: ignore[reportAttributeAccessIssue]


def _operand(builder: Builder, body: Body, value: SSAValue) -> Read:
    """The read that gives `value`."""
    if (source := _only_source(body, value)) is None:
        loops = _loops_of(body, value)
        return whole(compute_value(builder, body, value, loops), loops)
    read = body.reads[source]
    loops = loops_over(shape_of(read.tensor))
    everywhere = replace(body, reads=body.reads | {source: whole(read.tensor, loops)})
    return Read(compute_value(builder, everywhere, value, loops), read.subscripts)


def _with_less_padding(builder: Builder, body: Body, read: Read) -> Read:
    """A strided pool may never reach the padding at the far end."""
    if padding_of(read.tensor).source is read.tensor:
        return read
    reached = loops_over([cast(int, span_of(i, body.loops).high) + 1 for i in read.subscripts])
    return Read(window(builder, whole(read.tensor, reached), reached), read.subscripts)
