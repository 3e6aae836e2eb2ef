"""Subscripts as text: `[%i + 1, symbol(%n)]` in affine ops, `[oh + kh, c]` in `conv` ops."""

from collections.abc import Callable, Sequence

from xdsl.dialects.builtin import IndexType
from xdsl.ir.affine import AffineExpr
from xdsl.parser import AffineParser, Parser
from xdsl.printer import Printer

from convopt.dialects.index import Index, Variable, from_expr


def parse_index(parser: Parser, parse_variable: Callable[[], Variable | None]) -> Index:
    variables: list[Variable] = []

    def parse_dimension() -> AffineExpr | None:
        if (variable := parse_variable()) is None:
            return None
        variables.append(variable)
        return AffineExpr.dimension(len(variables) - 1)

    start = parser.pos
    try:
        expr = AffineParser(parser._parser_state)._parse_affine_expr(parse_dimension)
        return from_expr(expr, variables, ())
    except (NotImplementedError, ValueError, ZeroDivisionError):
        parser.raise_error(
            "this is not affine: multiply by constants only, and divide by positive constants",
            start,
        )


def parse_ssa_indices(parser: Parser) -> list[Index]:
    def parse_variable() -> Variable | None:
        if parser.parse_optional_keyword("symbol"):
            with parser.in_parens():
                return parser.parse_operand(IndexType())
        return parser.parse_optional_operand(IndexType())

    return parser.parse_comma_separated_list(
        parser.Delimiter.SQUARE, lambda: parse_index(parser, parse_variable)
    )


def parse_named_indices(parser: Parser) -> list[Index]:
    return parser.parse_comma_separated_list(
        parser.Delimiter.SQUARE, lambda: parse_index(parser, parser.parse_optional_identifier)
    )


def print_ssa_indices(printer: Printer, indices: Sequence[Index]) -> None:
    """Every value prints as a dimension, which is valid wherever a symbol is."""
    # Only the printer knows the values' names, so leave a hole in the text for each.
    values: list[Variable] = []

    def hole(value: Variable) -> str:
        values.append(value)
        return "\0"

    first, *pieces = ("[" + ", ".join(index.format(hole) for index in indices) + "]").split("\0")
    printer.print_string(first)
    for value, piece in zip(values, pieces):
        printer.print_ssa_value(value)
        printer.print_string(piece)


def format_named_indices(indices: Sequence[Index]) -> str:
    return "[" + ", ".join(index.format() for index in indices) + "]"
