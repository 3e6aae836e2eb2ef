"""The scalar code inside an epilogue or an element-wise stage."""

from collections.abc import Iterable, Sequence

from xdsl.dialects import arith, math
from xdsl.dialects.builtin import IndexType, UnrealizedConversionCastOp, i64
from xdsl.dialects.utils import FastMathFlag
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.irdl import IRDLOperation, irdl_op_definition, traits_def, var_operand_def
from xdsl.traits import IsTerminator, Pure

from convopt.dialects.constants import number_op
from convopt.dialects.types import (
    element_bits,
    element_of,
    is_float,
    is_unsigned,
    shape_of,
    signless,
)
from convopt.dialects.unknown import refusal_of
from convopt.errors import Error


@irdl_op_definition
class YieldOp(IRDLOperation):
    """Ends scalar code or a kernel, and names the values that it gives."""

    name = "conv.yield"

    values = var_operand_def()

    traits = traits_def(IsTerminator(), Pure())
    assembly_format = "$values attr-dict `:` type($values)"

    def __init__(self, *values: SSAValue) -> None:
        super().__init__(operands=[values])


def append(block: Block, op: Operation) -> SSAValue:
    block.add_op(op)
    return op.results[0]


_ON_UNSIGNED: dict[type[Operation], type[Operation]] = {
    arith.ExtSIOp: arith.ExtUIOp,
    arith.SIToFPOp: arith.UIToFPOp,
    arith.FPToSIOp: arith.FPToUIOp,
    arith.MaxSIOp: arith.MaxUIOp,
    arith.MinSIOp: arith.MinUIOp,
}


def conversions(value: SSAValue, to: Attribute, unsigned: bool = False) -> list[Operation]:
    """The ops that turn `value` into a `to`. Signless integers are signed, unless `unsigned`."""
    if value.type == to:
        return []
    unsigned = unsigned or is_unsigned(to if is_float(value) else value)
    # `arith` converts only between signless types, and an index only to or from an integer.
    source, target = (i64 if t == IndexType() else signless(t) for t in (value.type, to))
    ops: list[Operation] = []
    for step in (source, target, to):
        if step != value.type:
            kind = _cast_between(value.type, step)
            kind = _ON_UNSIGNED.get(kind, kind) if unsigned else kind
            ops.append(kind.create(operands=[value], result_types=[step]))
            value = ops[-1].results[0]
    return ops


def _cast_between(source: Attribute, target: Attribute) -> type[Operation]:
    if IndexType() in (source, target):
        return arith.IndexCastOp
    if signless(source) == signless(target):
        return UnrealizedConversionCastOp
    wider = element_bits(target) > element_bits(source)
    if is_float(source):
        return (arith.ExtFOp if wider else arith.TruncFOp) if is_float(target) else arith.FPToSIOp
    return arith.SIToFPOp if is_float(target) else arith.ExtSIOp if wider else arith.TruncIOp


def convert(block: Block, value: SSAValue, to: Attribute, unsigned: bool = False) -> SSAValue:
    for op in conversions(value, to, unsigned):
        value = append(block, op)
    return value


COMBINERS: dict[str, tuple[type[Operation], type[Operation]]] = {
    "add": (arith.AddfOp, arith.AddiOp),
    "mul": (arith.MulfOp, arith.MuliOp),
    "max": (arith.MaximumfOp, arith.MaxSIOp),
    "min": (arith.MinimumfOp, arith.MinSIOp),
}


def softmax_exp(x: SSAValue) -> Operation:
    """exp with the flag `afn`: a softmax does not need the last digits of its smallest terms."""
    return math.ExpOp(x, arith.FastMathFlagsAttr([FastMathFlag.APPROX_FUNC]))


def combine(kind: str, lhs: SSAValue, rhs: SSAValue, unsigned: bool = False) -> Operation:
    """The float or the integer op for one of `COMBINERS`."""
    signed = COMBINERS[kind][not is_float(lhs)]
    return (_ON_UNSIGNED.get(signed, signed) if unsigned else signed)(lhs, rhs)  # pyright: ignore[reportCallIssue]


def identity_of(kind: str, element: Attribute) -> float:
    """The value that `combine(kind, ...)` leaves the other operand unchanged with."""
    if kind in ("add", "mul"):
        return int(kind == "mul")
    if is_float(element):
        return float("-inf" if kind == "max" else "inf")
    half = 1 << (element_bits(element) - 1)
    return -half if kind == "max" else half - 1


ACTIVATIONS: dict[str, tuple[tuple[str, float], ...]] = {
    "relu": (("max", 0),),
    "relu6": (("max", 0), ("min", 6)),
}


def plain_epilogue(
    total: Attribute, result: Attribute, addends: Sequence[Attribute] = (), activation: str = ""
) -> Region:
    """Scalar code that adds each further argument to the first, activates it, and converts it."""
    block = Block(arg_types=[total, *addends])
    value: SSAValue = block.args[0]
    value.name_hint = "sum"
    bits, unsigned = signless(total), is_unsigned(total)
    if addends or activation:
        value = convert(block, value, bits)
    for addend in block.args[1:]:
        value = append(block, combine("add", value, convert(block, addend, bits)))
    for kind, limit in ACTIVATIONS[activation] if activation else ():
        bound = append(block, number_op(limit, bits))
        value = append(block, combine(kind, value, bound, unsigned))
    block.add_op(YieldOp(convert(block, value, result, unsigned)))
    return Region(block)


def yielded_by(code: Region) -> Sequence[SSAValue]:
    if len(code.blocks) != 1 or not isinstance(last := code.block.last_op, YieldOp):
        raise Error("the scalar code must be one block that ends in conv.yield")
    return last.values


def verify_scalar_code(code: Region, arguments: Sequence[Attribute], *results: SSAValue) -> None:
    def listed(types: Iterable[Attribute]) -> str:
        return ", ".join(map(str, types))

    yielded = [value.type for value in yielded_by(code)]
    *statements, last = code.block.ops
    if (found := code.block.arg_types) != tuple(arguments):
        raise Error(f"the scalar code must take ({listed(arguments)}), not ({listed(found)})")
    if yielded != list(map(element_of, results)):
        wanted = listed(result.type for result in results)
        raise Error(f"the scalar code yields {listed(yielded)} for a {wanted}", last)
    for op in statements:
        is_arithmetic = op.dialect_name() in ("arith", "math") or _changes_signedness(op)
        if not is_arithmetic or any(map(shape_of, op.results)):
            raise refusal_of(op, "{} is not scalar arith or math code")


def _changes_signedness(op: Operation) -> bool:
    sides = [list(map(signless, types)) for types in (op.operand_types, op.result_types)]
    return isinstance(op, UnrealizedConversionCastOp) and sides[0] == sides[1]
