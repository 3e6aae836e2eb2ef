"""MLIR's `index` dialect, which xDSL lacks. Each of its ops is an `arith` op by another name."""

from typing import Any, Self

from xdsl.dialects.builtin import BoolAttr, IndexType, IntegerAttr, IntegerType, i1
from xdsl.dialects.utils import EnumAttribute
from xdsl.ir import Dialect, SpacedOpaqueSyntaxAttribute
from xdsl.irdl import (
    IRDLOperation,
    irdl_attr_definition,
    irdl_op_definition,
    operand_def,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import Pure
from xdsl.utils.str_enum import StrEnum

from convopt.dialects.cast_syntax import CastSyntax
from convopt.dialects.list_syntax import print_mixed_list

_INDEX = IndexType()

_SIGNED = ("ceildiv", "div", "max", "min", "rem", "shr")
_BINARY = ["add", "and", "floordivs", "mul", "or", "shl", "sub", "xor"]
_BINARY += [name + sign for name in _SIGNED for sign in "su"]
ARITH_NAMES = {f"index.{name}": f"arith.{name}i" for name in _BINARY} | {
    "index.casts": "arith.index_cast",
    "index.castu": "arith.index_castui",
}
"""The ops that differ from one of `arith` only in their names."""


@irdl_op_definition
class _BinaryOp(IRDLOperation):
    name = "index.binary"

    lhs = operand_def(_INDEX)
    rhs = operand_def(_INDEX)
    result = result_def(_INDEX)

    traits = traits_def(Pure())
    assembly_format = "$lhs `,` $rhs attr-dict"


@irdl_op_definition
class _CastOp(CastSyntax, IRDLOperation):
    name = "index.cast"

    input = operand_def(IntegerType | IndexType)
    result = result_def(IntegerType | IndexType)

    traits = traits_def(Pure())


@irdl_op_definition
class ConstantOp(IRDLOperation):
    name = "index.constant"

    value = prop_def(IntegerAttr.constr(type=_INDEX))
    result = result_def(_INDEX)

    traits = traits_def(Pure())
    assembly_format = "attr-dict $value"


@irdl_op_definition
class BoolConstantOp(IRDLOperation):
    name = "index.bool.constant"

    value = prop_def(BoolAttr)
    result = result_def(i1)

    traits = traits_def(Pure())
    assembly_format = "attr-dict $value"


@irdl_op_definition
class SizeOfOp(IRDLOperation):
    """The number of bits in an index."""

    name = "index.sizeof"

    result = result_def(_INDEX)

    traits = traits_def(Pure())
    assembly_format = "attr-dict"


class Predicate(StrEnum):
    EQ, NE = "eq", "ne"
    SLT, SLE, SGT, SGE = "slt", "sle", "sgt", "sge"
    ULT, ULE, UGT, UGE = "ult", "ule", "ugt", "uge"


@irdl_attr_definition
class PredicateAttr(EnumAttribute[Predicate], SpacedOpaqueSyntaxAttribute):
    name = "index.cmp_predicate"


@irdl_op_definition
class CmpOp(IRDLOperation):
    name = "index.cmp"

    pred = prop_def(PredicateAttr)
    lhs = operand_def(_INDEX)
    rhs = operand_def(_INDEX)
    result = result_def(i1)

    traits = traits_def(Pure())

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return cls.create(
            properties={"pred": PredicateAttr(parser.parse_str_enum(Predicate))},
            operands=parser.parse_comma_separated_list(
                parser.Delimiter.PAREN, lambda: parser.parse_operand(_INDEX)
            ),
            attributes=parser.parse_optional_attr_dict(),
            result_types=[i1],
        )

    def print(self, printer: Printer) -> None:
        print_mixed_list(printer, f" {self.pred.data}", self.operands)
        printer.print_op_attributes(self.attributes)


_RENAMED: list[Any] = [
    type(name, (_CastOp if "cast" in name else _BinaryOp,), {"name": name}) for name in ARITH_NAMES
]
IndexDialect = Dialect(
    "index", [*_RENAMED, ConstantOp, BoolConstantOp, SizeOfOp, CmpOp], [PredicateAttr]
)
