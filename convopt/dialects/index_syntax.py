"""Subscripts as text: `[%i + 1, symbol(%n)]` in affine ops, `[oh + kh, c]` in `conv` ops."""

import re
from collections.abc import Sequence
from typing import Any

from xdsl.dialects.builtin import AffineMapAttr, IndexType
from xdsl.ir import SSAValue
from xdsl.ir.affine import AffineExpr, AffineMap
from xdsl.parser import AttrParser, Parser
from xdsl.printer import Printer

from convopt.dialects.affine_maps import from_expr
from convopt.dialects.affine_syntax import ExpressionParser, format_expr
from convopt.dialects.index import Index
from convopt.sizes import Size, Symbol


class SsaMapParser:
    """Reads expressions that name SSA values, and makes one map of them."""

    def __init__(self, parser: Parser) -> None:
        self._parser = parser
        self._dims: dict[SSAValue, int] = {}
        self._symbols: dict[SSAValue, int] = {}

    def parse_expr(self) -> AffineExpr:
        return ExpressionParser(self._parser._parser_state)._parse_affine_expr(self._parse_value)

    def _parse_value(self) -> AffineExpr | None:
        if self._parser.parse_optional_keyword("symbol"):
            with self._parser.in_parens():
                value = self._parser.parse_operand(IndexType())
            return AffineExpr.symbol(self._symbols.setdefault(value, len(self._symbols)))
        if (value := self._parser.parse_optional_operand(IndexType())) is None:
            return None
        return AffineExpr.dimension(self._dims.setdefault(value, len(self._dims)))

    def map_of(self, exprs: Sequence[AffineExpr]) -> tuple[AffineMapAttr, list[SSAValue]]:
        affine_map = AffineMap(len(self._dims), len(self._symbols), tuple(exprs))
        return AffineMapAttr(affine_map), [*self._dims, *self._symbols]


def parse_subscripts(parser: Parser) -> tuple[AffineMapAttr, list[SSAValue]]:
    reader = SsaMapParser(parser)
    exprs = parser.parse_comma_separated_list(parser.Delimiter.SQUARE, reader.parse_expr)
    return reader.map_of(exprs)


def print_ssa_exprs(
    printer: Printer, exprs: Sequence[AffineExpr], operands: Sequence[SSAValue], dims: int
) -> None:
    """The first `dims` operands are dimensions, and the others symbols."""
    # Only the printer knows the values' names, so leave a numbered hole in the text for each.
    holes = [f"<{position}>" for position in range(len(operands))]
    symbols = [f"symbol({hole})" for hole in holes[dims:]]
    text = ", ".join(format_expr(expr, holes, symbols) for expr in exprs)
    first, *pieces = re.split("[<>]", text)
    printer.print_string(first)
    for position, piece in zip(pieces[::2], pieces[1::2]):
        printer.print_ssa_value(operands[int(position)])
        printer.print_string(piece)


def parse_symbol(parser: AttrParser) -> Symbol | None:
    """`@name`, if that comes next. One name is one symbol throughout a text."""
    if (name := parser.parse_optional_symbol_name()) is None:
        return None
    known = vars(parser).setdefault("size_symbols", {})
    return known.setdefault(name.data, Symbol(name.data, nominal=1))


def parse_size(parser: AttrParser) -> Any:
    """An int or a `Size`."""
    if not (index := _parse_named_index(parser)).is_constant:
        parser.raise_error(f"a size cannot use '{index.variables()[0]}'; a symbol starts with @")
    return index.constant


def parse_named_indices(parser: Parser) -> list[Index]:
    square = parser.Delimiter.SQUARE
    return parser.parse_comma_separated_list(square, lambda: _parse_named_index(parser))


def _parse_named_index(parser: AttrParser) -> Index:
    names: list[str] = []
    sizes: list[Size] = []

    def parse_name() -> AffineExpr | None:
        if symbol := parse_symbol(parser):
            sizes.append(Size.of(symbol))
            return AffineExpr.symbol(len(sizes) - 1)
        if (name := parser.parse_optional_identifier()) is None:
            return None
        names.append(name)
        return AffineExpr.dimension(len(names) - 1)

    expr = ExpressionParser(parser._parser_state)._parse_affine_expr(parse_name)
    return from_expr(expr, names, sizes)


def format_named_indices(indices: Sequence[Index]) -> str:
    return "[" + ", ".join(index.format() for index in indices) + "]"
