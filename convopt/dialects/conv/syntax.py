"""Pieces of syntax that several `conv` ops share."""

from collections.abc import Sequence

from xdsl.dialects.builtin import AffineMapAttr, FloatAttr, IntegerAttr
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.printer import Printer

from convopt.dialects.affine_maps import to_map
from convopt.dialects.index import Index, variables_of
from convopt.dialects.index_syntax import format_named_indices
from convopt.dialects.sizes import require_modest_type
from convopt.dialects.types import dtype_of, shape_of
from convopt.errors import Error


def named_map(indices: Sequence[Index], loops: Sequence[str]) -> AffineMapAttr:
    if unknown := [name for name in variables_of(indices) if name not in loops]:
        raise Error(f"unknown index '{unknown[0]}'; the indices are {', '.join(loops)}")
    return AffineMapAttr(to_map(indices, loops))


def parse_types(parser: Parser) -> list[Attribute]:
    return list(parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type))


def parse_operands(parser: Parser, count: int) -> list[UnresolvedOperand]:
    """`%a, %b`"""
    names = parser.parse_comma_separated_list(
        parser.Delimiter.NONE, parser.parse_unresolved_operand
    )
    if len(names) != count:
        parser.raise_error(f"expected {count} operands, not {len(names)}")
    return names


def print_operands(printer: Printer, operands: Sequence[SSAValue]) -> None:
    printer.print_string(" ")
    printer.print_list(operands, printer.print_ssa_value)


def parse_operand_types(
    parser: Parser, names: Sequence[UnresolvedOperand]
) -> tuple[dict[str, Attribute], Sequence[SSAValue]]:
    """`{attributes} : types`. Returns the attributes and the operands."""
    attributes = parser.parse_optional_attr_dict()
    parser.parse_punctuation(":")
    types = parse_types(parser) if names else []
    return attributes, parser.resolve_operands(names, types, parser.pos)


def print_types(printer: Printer, op: Operation, operands: Sequence[SSAValue]) -> None:
    """`{attributes} : types -> type`"""
    printer.print_op_attributes(op.attributes)
    printer.print_string(" : ")
    if operands:
        printer.print_list((operand.type for operand in operands), printer.print_attribute)
        printer.print_string(" ")
    printer.print_string("-> ")
    printer.print_attribute(op.results[0].type)


def print_read(printer: Printer, value: SSAValue, subscripts: Sequence[Index]) -> None:
    printer.print_ssa_value(value)
    printer.print_string(format_named_indices(subscripts))


def verify_static(values: Sequence[SSAValue]) -> None:
    for value in values:
        dtype_of(value)
        if any(extent < 1 for extent in shape_of(value)):
            raise Error(f"{value.type} needs a static shape with no empty dimension")
        require_modest_type(value.type)


def verify_number(number: Attribute | None, element: Attribute, what: str) -> None:
    if isinstance(number, FloatAttr | IntegerAttr) and number.type != element:
        raise Error(f"the {what} is an {number.type}, but the elements are {element}")
