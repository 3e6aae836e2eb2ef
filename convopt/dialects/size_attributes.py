"""How the text of the IR holds symbolic sizes.

    func.func @main(%x: tensor<?x3x?xf32, #conv.sizes<[@n, @w * 2]>>)
        attributes {conv.symbols = #conv.symbols<@n near 1 from 1, @w near 56 from 3>}

The encoding of a tensor's type has a size for each `?`. The function says what values the symbols
can take, and for which the code is to be fastest.
"""

from __future__ import annotations

from typing import Any

from xdsl.ir import Data, Operation
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from convopt.dialects.index_syntax import parse_size, parse_symbol
from convopt.limits import MAX_ELEMENTS
from convopt.sizes import Symbol

SYMBOLS = "conv.symbols"
TENSOR_TYPE = "conv.tensor_type"
"""On a function with symbols whose tensors have become memrefs: the type that it had before."""


@irdl_attr_definition
class SizesAttr(Data[tuple[Any, ...]]):
    name = "conv.sizes"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> tuple[Any, ...]:
        with parser.in_angle_brackets():
            listed = parser.parse_comma_separated_list
            return tuple(listed(parser.Delimiter.SQUARE, lambda: parse_size(parser)))

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{list(self.data)}>")


@irdl_attr_definition
class SymbolsAttr(Data[tuple[Symbol, ...]]):
    name = SYMBOLS

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> tuple[Symbol, ...]:
        def parse_declaration() -> Symbol:
            symbol = parse_symbol(parser) or parser.raise_error("expected a symbol, such as @n")
            for keyword, field in (("near", "nominal"), ("from", "least"), ("to", "most")):
                if parser.parse_optional_keyword(keyword):
                    setattr(symbol, field, parser.parse_integer(False, False))
            if not symbol.least <= symbol.nominal <= symbol.most <= MAX_ELEMENTS:
                parser.raise_error(f"{symbol} must be near a value in its range, of at most 2^48")
            return symbol

        return tuple(parser.parse_comma_separated_list(parser.Delimiter.ANGLE, parse_declaration))

    def print_parameter(self, printer: Printer) -> None:
        declarations = (
            f"{s} near {s.nominal} from {s.least}" + f" to {s.most}" * (s.most < MAX_ELEMENTS)
            for s in self.data
        )
        printer.print_string(f"<{', '.join(declarations)}>")


def symbols_of(function: Operation) -> tuple[Symbol, ...]:
    found = function.attributes.get(SYMBOLS)
    return found.data if isinstance(found, SymbolsAttr) else ()
