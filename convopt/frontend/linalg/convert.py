"""Replacing each linalg or tensor op in turn, and the conversions of the tensor ops."""

from collections.abc import Sequence
from math import prod

from xdsl.builder import Builder
from xdsl.dialects import arith, tensor
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from convopt.dialects.constants import constant_number, number_op
from convopt.dialects.conv import ConcatOp, WindowOp
from convopt.dialects.conv.stages import Read
from convopt.dialects.conv.syntax import verify_static
from convopt.dialects.index import Index, Interval, delinearize, linearize
from convopt.dialects.linalg import QUANTIZED, numbered_loops
from convopt.dialects.names import walk
from convopt.dialects.types import element_of, is_memref, shape_of
from convopt.dialects.verifier import verify
from convopt.errors import Error
from convopt.frontend.linalg.elementwise import compute, convert_elementwise
from convopt.frontend.linalg.nest import Nest, nests_of
from convopt.frontend.linalg.recurrences import convert_recurrence
from convopt.frontend.linalg.reductions import convert_reduction


def convert(ops: Sequence[Operation]) -> None:
    """`ops` come in program order, so each sees its operands already converted."""
    nested = {inner for op in ops for inner in walk(op) if inner is not op}
    made: list[Operation] = []
    constants: dict[Operation, None] = {}
    for op in (op for op in ops if op not in nested):
        used = (operand.owner for inner in walk(op) for operand in inner.operands)
        constants |= {c: None for c in used if isinstance(c, arith.ConstantOp) and c not in nested}
        try:
            made += _replace(op)
        except Error as error:
            message = f"cannot convert '{op.name}': {error.message}"
            raise Error(message, error.location or op, error.notes) from None
    # Most fills, pads and broadcasts have by now been absorbed by the ops that read them.
    for op in (*reversed(made), *constants):
        if op.parent is not None and op.results[0].first_use is None:
            Rewriter.erase_op(op)


def _replace(op: Operation) -> list[Operation]:
    """Returns the ops that now stand in the place of `op`."""
    if any(map(is_memref, op.operands)):
        raise Error(
            "it works on memrefs, and the conv dialect on tensors",
            notes=["mlir-opt --convert-linalg-to-affine-loops gives loops that convopt takes"],
        )
    verify_static([*op.operands, *op.results])
    made: list[Operation] = []
    builder = Builder(InsertPoint.before(op), operation_insertion_handler=[made.append])
    values = (
        _convert_linalg(builder, op)
        if op.dialect_name() == "linalg"
        else [_convert_tensor(builder, op)]
    )
    for new in made:
        new.location = op.location
        verify(new)
    for result, value in zip(op.results, values, strict=True):
        value.name_hint = value.name_hint or result.name_hint
        result.replace_all_uses_with(value)
    Rewriter.erase_op(op)
    return made


def _convert_linalg(builder: Builder, op: Operation) -> list[SSAValue]:
    if (name := op.name.removeprefix("linalg.")) in QUANTIZED:
        raise Error(
            "zero points are not supported; "
            f"subtract them in a linalg.generic, and use linalg.{QUANTIZED[name]}"
        )
    if not op.results or not op.regions:
        raise Error("it has no tensor result")
    return [_convert_nest(builder, nest) for nest in nests_of(op)]


def _convert_nest(builder: Builder, nest: Nest) -> SSAValue:
    if len(nest.states) > 1:
        return convert_recurrence(builder, nest)
    if not nest.reduced:
        return convert_elementwise(builder, nest)
    return convert_reduction(builder, nest) or convert_recurrence(builder, nest)


def _convert_tensor(builder: Builder, op: Operation) -> SSAValue:
    shape = shape_of(op.results[0]) if op.results else ()
    loops = dict(zip(numbered_loops(len(shape)), shape))
    position = [Index.of(name) for name in loops]
    if isinstance(op, tensor.EmptyOp):
        # Its content is unspecified, and zeros are what a sum would want.
        return compute(builder, [], loops, lambda: number_op(0, element_of(op.tensor)))
    if isinstance(op, tensor.CastOp):
        return op.source
    if isinstance(op, tensor.ConcatOp):
        return builder.insert(ConcatOp.get(op.operands, op.dim.value.data)).result
    if isinstance(op, tensor.PadOp):
        source, before = op.source, op.static_low.get_values()
        padded = tuple(map(sum, zip(before, shape_of(source), op.static_high.get_values())))
        if padded != shape:
            raise Error(f"the pads give {'x'.join(map(str, padded))}, not {op.result.type}")
        *others, end = op.region.block.ops
        value = constant_number(end.operands[0])
        if value is None or any(other.dialect_name() != "arith" for other in others):
            raise Error("its body must yield an arith.constant")
        read = Read(source, [index - start for index, start in zip(position, before)])
        return builder.insert(WindowOp.get(read, loops, value)).result
    if isinstance(op, tensor.CollapseShapeOp | tensor.ExpandShapeOp):
        if prod(shape_of(op.src)) != prod(shape):
            raise Error(f"{op.src.type} and {op.result.type} differ in their number of elements")
        subscripts = [
            index.simplify(lambda name: Interval(0, loops[name] - 1))
            for index in delinearize(linearize(position, shape), shape_of(op.src))
        ]
        return builder.insert(WindowOp.get(Read(op.src, subscripts), loops)).result
    raise Error("only tensor.empty, pad, concat, cast, collapse_shape and expand_shape convert")
