"""Nests that reduce: `conv.convolution`, `conv.contract` or `conv.reduce`."""

from functools import partial

from xdsl.builder import Builder
from xdsl.dialects import arith
from xdsl.dialects.builtin import TensorType, f16, f32, i1
from xdsl.ir import Operation, SSAValue

from convopt.dialects.conv import ContractOp, ReduceOp
from convopt.dialects.conv.scalar import COMBINERS, combine, identity_of
from convopt.dialects.conv.stages import Read
from convopt.dialects.types import element_of, shape_of
from convopt.errors import Error
from convopt.frontend.linalg.convolutions import convert_convolution
from convopt.frontend.linalg.elementwise import compute, whole
from convopt.frontend.linalg.nest import Nest, numbered_loops
from convopt.frontend.linalg.producers import uniform_value

_FORMS = (
    "a reduction must yield out + a * b, or combine out and a with add, mul, maximum or minimum "
    "(signed, for integers), where a and b are inputs, perhaps cast"
)


def convert_reduction(builder: Builder, nest: Nest) -> SSAValue:
    kind, term = _match_update(nest)
    total, initial = nest.yielded.type, nest.reads[nest.initial].tensor
    starts_neutral = uniform_value(initial) == identity_of(kind, total)
    if kind == "add" and isinstance(product := term.owner, COMBINERS["mul"]):
        lhs, rhs = (_input(builder, nest, factor, widens=True) for factor in product.operands)
        addend = None if starts_neutral else initial
        for image, filter_ in ((lhs, rhs), (rhs, lhs)):
            if convolution := convert_convolution(builder, nest, image, filter_, addend):
                return convolution
        stage = ContractOp.get([lhs, rhs], nest.loops, nest.reduced, total)
    else:
        source = _input(builder, nest, term, widens=False)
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


def _match_update(nest: Nest) -> tuple[str, SSAValue]:
    """`kind` and `term` such that the body yields `kind(out, term)`."""
    for op in list(nest.body.ops)[:-1]:
        if op.dialect_name() != "arith":
            raise Error(f"its body holds '{op.name}'", op, [_FORMS])
    update = nest.yielded.owner
    for kind, classes in COMBINERS.items():
        if isinstance(update, classes) and nest.initial in update.operands:
            lhs, rhs = update.operands
            return kind, rhs if lhs is nest.initial else lhs
    found = f"with '{update.name}'" if isinstance(update, Operation) else "to a single element"
    raise Error(f"it reduces {found}", notes=[_FORMS])


def _input(builder: Builder, nest: Nest, value: SSAValue, widens: bool) -> Read:
    """The read that gives `value`. `widens` says that the stage extends narrow operands itself."""
    cast = value.owner if isinstance(value.owner, Operation) else None
    argument = cast.operands[0] if cast and len(cast.operands) == 1 else value
    read = nest.reads.get(argument)
    if read is None or argument is nest.initial or not isinstance(read.tensor.type, TensorType):
        raise Error("it reduces something other than its inputs", notes=[_FORMS])
    is_extension = isinstance(cast, arith.ExtFOp | arith.ExtSIOp) and element_of(argument) != i1
    if cast is None or (widens and is_extension):
        return read
    shape = shape_of(read.tensor)
    loops = dict(zip(numbered_loops(len(shape)), shape))
    converted = compute(
        builder, [whole(read.tensor, loops)], loops, lambda x: cast.clone({argument: x})
    )
    return Read(converted, read.subscripts)
