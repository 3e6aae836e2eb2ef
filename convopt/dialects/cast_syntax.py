"""The syntax `%x : source to target`, which casts and `memref.copy` share."""

from typing import Self

from xdsl.ir import Attribute, Operation
from xdsl.parser import Parser
from xdsl.printer import Printer


def parse_conversion(parser: Parser) -> tuple[dict[str, Attribute], Attribute, Attribute]:
    attributes = parser.parse_optional_attr_dict()
    parser.parse_punctuation(":")
    source = parser.parse_type()
    parser.parse_keyword("to")
    return attributes, source, parser.parse_type()


def print_conversion(printer: Printer, op: Operation) -> None:
    printer.print_string(" ")
    printer.print_list(op.operands, printer.print_ssa_value)
    printer.print_op_attributes(op.attributes)
    printer.print_string(" : ")
    printer.print_list((*op.operand_types, *op.result_types), printer.print_attribute, " to ")


class CastSyntax(Operation):
    @classmethod
    def parse(cls, parser: Parser) -> Self:
        source = parser.parse_unresolved_operand()
        attributes, source_type, result_type = parse_conversion(parser)
        operand = parser.resolve_operand(source, source_type)
        return cls.create(operands=[operand], result_types=[result_type], attributes=attributes)

    def print(self, printer: Printer) -> None:
        print_conversion(printer, self)
