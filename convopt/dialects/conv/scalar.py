"""The scalar code inside an epilogue or an element-wise stage."""

from collections.abc import Sequence

from xdsl.dialects import arith
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.irdl import IRDLOperation, irdl_op_definition, operand_def, traits_def
from xdsl.traits import IsTerminator, Pure

from convopt.dialects.constants import number_op
from convopt.dialects.types import element_bytes, element_of, is_float, shape_of
from convopt.errors import Error


@irdl_op_definition
class YieldOp(IRDLOperation):
    """Ends scalar code with the value of one element of the result."""

    name = "conv.yield"

    value = operand_def()

    traits = traits_def(IsTerminator(), Pure())
    assembly_format = "$value attr-dict `:` type($value)"

    def __init__(self, value: SSAValue) -> None:
        super().__init__(operands=[value])


def append(block: Block, op: Operation) -> SSAValue:
    block.add_op(op)
    return op.results[0]


def conversion(value: SSAValue, to: Attribute) -> Operation | None:
    """The op that turns `value` into a `to`, taking integers as signed; None if it is one."""
    if value.type == to:
        return None
    wider = element_bytes(to) > element_bytes(value)
    if is_float(value):
        kind = (arith.ExtFOp if wider else arith.TruncFOp) if is_float(to) else arith.FPToSIOp
    else:
        kind = arith.SIToFPOp if is_float(to) else arith.ExtSIOp if wider else arith.TruncIOp
    return kind.build(operands=[value], result_types=[to])


def convert(block: Block, value: SSAValue, to: Attribute) -> SSAValue:
    return append(block, op) if (op := conversion(value, to)) else value


COMBINERS: dict[str, tuple[type[Operation], type[Operation]]] = {
    "add": (arith.AddfOp, arith.AddiOp),
    "mul": (arith.MulfOp, arith.MuliOp),
    "max": (arith.MaximumfOp, arith.MaxSIOp),
    "min": (arith.MinimumfOp, arith.MinSIOp),
}


def combine(kind: str, lhs: SSAValue, rhs: SSAValue) -> Operation:
    """The float or the integer op for one of `COMBINERS`."""
    return COMBINERS[kind][not is_float(lhs)](lhs, rhs)  # pyright: ignore[reportCallIssue]


def identity_of(kind: str, element: Attribute) -> float:
    """The value that `combine(kind, ...)` leaves the other operand unchanged with."""
    if kind in ("add", "mul"):
        return int(kind == "mul")
    if is_float(element):
        return float("-inf" if kind == "max" else "inf")
    half = 1 << (8 * element_bytes(element) - 1)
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
    for addend in block.args[1:]:
        value = append(block, combine("add", value, convert(block, addend, total)))
    for kind, limit in ACTIVATIONS[activation] if activation else ():
        value = append(block, combine(kind, value, append(block, number_op(limit, total))))
    block.add_op(YieldOp(convert(block, value, result)))
    return Region(block)


def verify_scalar_code(region: Region, arguments: Sequence[Attribute], result: SSAValue) -> None:
    def listed(types: Sequence[Attribute]) -> str:
        return ", ".join(map(str, types))

    if len(region.blocks) != 1 or not isinstance(last := region.block.last_op, YieldOp):
        raise Error("the scalar code must be one block that ends in conv.yield")
    if (found := region.block.arg_types) != tuple(arguments):
        raise Error(f"the scalar code must take ({listed(arguments)}), not ({listed(found)})")
    if last.value.type != element_of(result):
        raise Error(f"the scalar code yields {last.value.type} for a {result.type}", last)
    for op in list(region.block.ops)[:-1]:
        if op.dialect_name() not in ("arith", "math") or any(map(shape_of, op.results)):
            raise Error(f"'{op.name}' is not scalar arith or math code", op)
