"""The data layouts that C front ends put on a module. They are kept as text and not used.

xDSL reads only the latest of their spellings, and Polygeist writes an older one.
"""

from typing import Any

from xdsl.ir import Data, Dialect
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.utils.mlir_lexer import MLIRTokenKind


class _Text(Data[str]):
    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> str:
        start, depth = parser.pos, 1
        parser.parse_punctuation("<")
        while True:
            if (token := parser._consume_token()).kind is MLIRTokenKind.EOF:
                parser.raise_error("this < is never closed", start)
            if not (depth := depth + (token.text == "<") - (token.text == ">")):
                return token.span.input.content[start : token.span.end]

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(self.data)


_ATTRIBUTES: list[Any] = [
    irdl_attr_definition(type(name, (_Text,), {"name": f"dlti.{name}"}))
    for name in ("dl_entry", "dl_spec", "map", "target_device_spec", "target_system_spec")
]
Dlti = Dialect("dlti", [], _ATTRIBUTES)
