"""Between the subscripts of an element and its position in row-major order.

The basis lists the extents of the axes. It may leave out the first, which neither op needs.
"""

from collections.abc import Sequence
from typing import Any, Self

from xdsl.dialects.builtin import DYNAMIC_INDEX, DenseArrayBase, UnitAttr, i64
from xdsl.dialects.utils import get_dynamic_index_list, split_dynamic_index_list
from xdsl.ir import SSAValue
from xdsl.irdl import (
    AttrSizedOperandSegments,
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException

from convopt.dialects.affine.indexed import INDEX
from convopt.dialects.list_syntax import parse_mixed_list, print_mixed_list


def basis_of(op: Any) -> Sequence[int | SSAValue]:
    return get_dynamic_index_list(op.static_basis.get_values(), op.dynamic_basis, DYNAMIC_INDEX)


def _verify_basis(op: Any, subscripts: int) -> None:
    extents = op.static_basis.get_values()
    if extents.count(DYNAMIC_INDEX) != len(op.dynamic_basis):
        raise VerifyException("its operands do not match its basis")
    if not subscripts or subscripts - len(extents) not in (0, 1):
        raise VerifyException(f"a basis of {len(extents)} does not fit {subscripts} subscripts")
    if any(DYNAMIC_INDEX < extent < 1 for extent in extents):
        raise VerifyException("the extents of its basis must be positive")


def _parse_basis(parser: Parser) -> tuple[DenseArrayBase[Any], Sequence[SSAValue]]:
    static, dynamic = split_dynamic_index_list(parse_mixed_list(parser), DYNAMIC_INDEX)
    return DenseArrayBase.from_list(i64, static), dynamic


@irdl_op_definition
class LinearizeIndexOp(IRDLOperation):
    name = "affine.linearize_index"

    multi_index = var_operand_def(INDEX)
    dynamic_basis = var_operand_def(INDEX)
    linear_index = result_def(INDEX)
    static_basis = prop_def(DenseArrayBase.constr(i64))
    disjoint = opt_prop_def(UnitAttr)

    irdl_options = (AttrSizedOperandSegments(as_property=True),)
    traits = traits_def(Pure())

    def verify_(self) -> None:
        _verify_basis(self, len(self.multi_index))

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        disjoint = UnitAttr() if parser.parse_optional_keyword("disjoint") else None
        subscripts = parser.parse_comma_separated_list(
            parser.Delimiter.SQUARE, lambda: parser.parse_operand(INDEX)
        )
        parser.parse_keyword("by")
        static, dynamic = _parse_basis(parser)
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        return cls.build(
            operands=[subscripts, dynamic],
            result_types=[parser.parse_type()],
            properties={"static_basis": static, "disjoint": disjoint},
            attributes=attributes,
        )

    def print(self, printer: Printer) -> None:
        with printer.delimited(" [" if self.disjoint is None else " disjoint [", "]"):
            printer.print_list(self.multi_index, printer.print_ssa_value)
        print_mixed_list(printer, " by ", basis_of(self))
        printer.print_op_attributes(self.attributes)
        printer.print_string(" : index")


@irdl_op_definition
class DelinearizeIndexOp(IRDLOperation):
    name = "affine.delinearize_index"

    linear_index = operand_def(INDEX)
    dynamic_basis = var_operand_def(INDEX)
    multi_index = var_result_def(INDEX)
    static_basis = prop_def(DenseArrayBase.constr(i64))

    traits = traits_def(Pure())

    def verify_(self) -> None:
        _verify_basis(self, len(self.multi_index))

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        position = parser.parse_operand(INDEX)
        parser.parse_keyword("into")
        static, dynamic = _parse_basis(parser)
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        return cls.create(
            operands=[position, *dynamic],
            result_types=parser.parse_comma_separated_list(
                parser.Delimiter.NONE, parser.parse_type
            ),
            properties={"static_basis": static},
            attributes=attributes,
        )

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_ssa_value(self.linear_index)
        print_mixed_list(printer, " into ", basis_of(self))
        printer.print_op_attributes(self.attributes)
        printer.print_string(" : " + ", ".join(["index"] * len(self.results)))
