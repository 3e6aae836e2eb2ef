"""The lists of values and of types that the headers of loops and conditions have."""

from collections.abc import Sequence

from xdsl.dialects.builtin import IndexType
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.parser import Parser
from xdsl.printer import Printer


def parse_induction_variables(parser: Parser) -> list[Parser.Argument]:
    return parser.parse_comma_separated_list(
        parser.Delimiter.PAREN,
        lambda: parser.parse_argument(expect_type=False).resolve(IndexType()),
    )


def parse_result_types(parser: Parser) -> list[Attribute]:
    """`-> (f32, i32)`, `-> f32`, or nothing."""
    if not parser.parse_optional_punctuation("->"):
        return []
    listed = parser.parse_optional_comma_separated_list(parser.Delimiter.PAREN, parser.parse_type)
    return [parser.parse_type()] if listed is None else list(listed)


def print_result_types(printer: Printer, op: Operation) -> None:
    if op.results:
        with printer.delimited(" -> (", ")"):
            printer.print_list(op.result_types, printer.print_attribute)


def parse_mixed_list(parser: Parser) -> list[int | SSAValue]:
    """Indices that are numbers or values, as in `(4, %n)`."""
    return parser.parse_comma_separated_list(
        parser.Delimiter.PAREN,
        lambda: parser.parse_optional_operand(IndexType()) or parser.parse_integer(),
    )


def print_mixed_list(printer: Printer, lead: str, items: Sequence[int | SSAValue]) -> None:
    with printer.delimited(f"{lead}(", ")"):
        printer.print_list(
            items,
            lambda i: printer.print_int(i) if isinstance(i, int) else printer.print_ssa_value(i),
        )
