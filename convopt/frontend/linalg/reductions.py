"""Nests that reduce: `conv.convolution`, `conv.contract` or `conv.reduce`."""

from collections.abc import Sequence
from functools import partial

from xdsl.builder import Builder
from xdsl.dialects import arith
from xdsl.dialects.builtin import TensorType, f16, f32, i1
from xdsl.ir import Operation, SSAValue

from convopt.dialects.conv import ContractOp, ReduceOp
from convopt.dialects.conv.scalar import COMBINERS, combine, identity_of
from convopt.dialects.conv.stages import Read
from convopt.dialects.linalg import numbered_loops
from convopt.dialects.types import element_of, shape_of
from convopt.frontend.linalg.convolutions import convert_convolution
from convopt.frontend.linalg.elementwise import compute, whole
from convopt.frontend.linalg.nest import Nest
from convopt.frontend.linalg.producers import uniform_value


def convert_reduction(builder: Builder, nest: Nest) -> SSAValue | None:
    """None unless the body yields `out + a * b`, or combines `out` and `a` by one of `COMBINERS`.

    `a` and `b` are inputs, perhaps cast.
    """
    if (update := _match_update(nest)) is None:
        return None
    kind, terms = update
    total, initial = nest.yielded.type, nest.reads[nest.initial].tensor
    starts_neutral = uniform_value(initial) == identity_of(kind, total)
    if len(terms) == 2:
        lhs, rhs = (_input(builder, nest, factor, widens=True) for factor in terms)
        addend = None if starts_neutral else initial
        for image, filter_ in ((lhs, rhs), (rhs, lhs)):
            if convolution := convert_convolution(builder, nest, image, filter_, addend):
                return convolution
        stage = ContractOp.get([lhs, rhs], nest.loops, nest.reduced, total)
    else:
        source = _input(builder, nest, terms[0], widens=False)
        stage = ReduceOp.get(source, nest.loops, nest.reduced, kind)
    result = builder.insert(stage).result
    if kind == "add" and total == f16:  # A sum in f16 would stop growing at 2048.
        result._type = TensorType(f32, shape_of(result))
        reads = [whole(result, nest.loops)]
        result = compute(builder, reads, nest.loops, lambda wide: arith.TruncFOp(wide, f16))
    if starts_neutral:
        return result
    reads = [whole(initial, nest.loops), whole(result, nest.loops)]
    return compute(builder, reads, nest.loops, partial(combine, kind))


def _match_update(nest: Nest) -> tuple[str, Sequence[SSAValue]] | None:
    """`kind`, and the term or the two factors that the body combines `out` with."""
    if any(op.dialect_name() != "arith" for op in list(nest.body.ops)[:-1]):
        return None
    update = nest.yielded.owner
    for kind, classes in COMBINERS.items():
        if isinstance(update, classes) and nest.initial in update.operands:
            lhs, rhs = update.operands
            terms = [rhs if lhs is nest.initial else lhs]
            if kind == "add" and isinstance(product := terms[0].owner, COMBINERS["mul"]):
                terms = list(product.operands)
            return (kind, terms) if all(_is_input(nest, term) for term in terms) else None
    return None


def _uncast(value: SSAValue) -> SSAValue:
    cast = value.owner
    return cast.operands[0] if isinstance(cast, Operation) and len(cast.operands) == 1 else value


def _is_input(nest: Nest, value: SSAValue) -> bool:
    read = nest.reads.get(argument := _uncast(value))
    is_tensor = read is not None and isinstance(read.tensor.type, TensorType)
    return is_tensor and argument is not nest.initial


def _input(builder: Builder, nest: Nest, value: SSAValue, widens: bool) -> Read:
    """The read that gives `value`. `widens` says that the stage extends narrow operands itself."""
    cast = value.owner if isinstance(value.owner, Operation) else None
    read = nest.reads[argument := _uncast(value)]
    is_extension = isinstance(cast, arith.ExtFOp | arith.ExtSIOp) and element_of(argument) != i1
    if cast is None or (widens and is_extension):
        return read
    shape = shape_of(read.tensor)
    loops = dict(zip(numbered_loops(len(shape)), shape))
    converted = compute(
        builder, [whole(read.tensor, loops)], loops, lambda x: cast.clone({argument: x})
    )
    return Read(converted, read.subscripts)
