"""The `arith` dialect, with what xDSL lacks: two ops, and vectors in comparisons and casts."""

from typing import Any, Self

from xdsl.dialects import arith
from xdsl.dialects.builtin import IndexType, IntegerType, VectorType, i1
from xdsl.ir import Block, Dialect, Operation
from xdsl.irdl import IRDLOperation, irdl_op_definition, operand_def, result_def, traits_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import Pure

from convopt.dialects.cast_syntax import CastSyntax
from convopt.dialects.types import element_of, has_signedness, is_vector, shape_of
from convopt.errors import Error


def _with_a_result_per_lane(op: Any) -> Any:
    if is_vector(op.lhs):
        op.result._type = VectorType(i1, shape_of(op.lhs))
    return op


class CmpiOp(arith.CmpiOp):
    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return _with_a_result_per_lane(super().parse(parser))


class CmpfOp(arith.CmpfOp):
    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return _with_a_result_per_lane(super().parse(parser))


class SelectOp(arith.SelectOp):
    @classmethod
    def parse(cls, parser: Parser) -> Self:
        start, no_delimiter = parser.pos, parser.Delimiter.NONE
        operands = parser.parse_comma_separated_list(no_delimiter, parser.parse_unresolved_operand)
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        *condition, result = parser.parse_comma_separated_list(no_delimiter, parser.parse_type)
        resolved = parser.resolve_operands(operands, [*(condition or [i1]), result, result], start)
        return cls.create(operands=resolved, result_types=[result], attributes=attributes)

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_list(self.operands, printer.print_ssa_value)
        printer.print_op_attributes(self.attributes)
        printer.print_string(" : ")
        shown = [self.cond, self.result] if is_vector(self.cond) else [self.result]
        printer.print_list((value.type for value in shown), printer.print_attribute)


@irdl_op_definition
class RemfOp(arith.FloatingPointLikeBinaryOperation):
    name = "arith.remf"

    traits = traits_def(Pure())


@irdl_op_definition
class IndexCastUIOp(CastSyntax, IRDLOperation):
    """No subclass of `IndexCastOp`, which the analyses take to extend the sign."""

    name = "arith.index_castui"

    input = operand_def(IntegerType | IndexType)
    result = result_def(IntegerType | IndexType)

    traits = traits_def(Pure())

    def verify_(self) -> None:
        if (self.input.type == IndexType()) == (self.result.type == IndexType()):
            raise Error(f"'{self.name}' casts between index and an integer type")


_CASTS = "index_cast sitofp uitofp fptosi fptoui extsi extui trunci"
_OWN: dict[str, Any] = {op.name: op for op in (CmpiOp, CmpfOp, SelectOp, RemfOp, IndexCastUIOp)} | {
    op.name: type(op.__name__, (CastSyntax, op), {})
    for op in arith.Arith.operations
    if op.name.removeprefix("arith.") in _CASTS.split()
}


def one_lane(op: Operation) -> Operation:
    """What xDSL can verify in place of `op`: itself, or its scalar form."""
    if op.name not in _OWN or not op.operands or not is_vector(op.operands[0]):
        return op
    values = (*op.operands, *op.results)
    if not all(is_vector(value) and shape_of(value) == shape_of(values[0]) for value in values):
        raise Error(f"'{op.name}' needs the same number of lanes in its operands and its result")
    return op.create(
        operands=Block(arg_types=map(element_of, op.operands)).args,
        result_types=[element_of(result) for result in op.results],
        properties=op.properties,
    )


def require_signless(op: Operation) -> None:
    """As in MLIR, an op's name says whether it takes integers as signed. xDSL does not check."""
    if op._operands and op.name.startswith(("arith.", "math.")) and op.name != SelectOp.name:
        for value in filter(has_signedness, (*op._operands, *op.results)):
            raise Error(
                f"'{op.name}' works on signless integers, not on {value.type}",
                notes=["builtin.unrealized_conversion_cast gives the same bits a signless type"],
            )


Arith = Dialect(
    "arith",
    list(({op.name: op for op in arith.Arith.operations} | _OWN).values()),
    list(arith.Arith.attributes),
    list(arith.Arith._interfaces),
)
