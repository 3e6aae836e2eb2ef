"""`ins` and `outs`, and the forms of `linalg.generic` that MLIR prints and xDSL does not read."""

from collections.abc import Sequence
from typing import Any, Self, cast

from xdsl.dialects.builtin import ArrayAttr, IndexType, StringAttr
from xdsl.dialects.linalg import ops
from xdsl.dialects.linalg.attrs import IteratorType, IteratorTypeAttr
from xdsl.ir import SSAValue
from xdsl.irdl import traits_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import NoMemoryEffect

from convopt.dialects.conv.syntax import parse_types
from convopt.errors import Error


def parse_operands(parser: Parser, keyword: str) -> Sequence[SSAValue]:
    if not parser.parse_optional_keyword(keyword):
        return []
    with parser.in_parens():
        names = parser.parse_comma_separated_list(
            parser.Delimiter.NONE, parser.parse_unresolved_operand
        )
        parser.parse_punctuation(":")
        return parser.resolve_operands(names, parse_types(parser), parser.pos)


def print_operands(
    printer: Printer, inputs: Sequence[SSAValue], outputs: Sequence[SSAValue]
) -> None:
    for keyword, values in (("ins", inputs), ("outs", outputs)):
        if values:
            printer.print_string(f" {keyword}")
            with printer.in_parens():
                printer.print_list(values, printer.print_ssa_value)
                printer.print_string(" : ")
                printer.print_list((value.type for value in values), printer.print_attribute)


def _iterator(kind: Any) -> Any:
    if not isinstance(kind, StringAttr):
        return kind
    if kind.data not in (known := list(map(str, IteratorType))):
        raise Error(f"{kind} is not an iterator type; those are {', '.join(known)}")
    return IteratorTypeAttr(IteratorType(kind.data))


class GenericOp(ops.GenericOp):
    """Several result types may stand in parentheses."""

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        start = parser.pos
        given: dict[str, Any] = parser.parse_optional_attr_dict()
        maps, kinds = given.pop("indexing_maps", None), given.pop("iterator_types", None)
        if not isinstance(maps, ArrayAttr) or not isinstance(kinds, ArrayAttr):
            parser.raise_error("expected {indexing_maps = [...], iterator_types = [...]}", start)
        iterators = [_iterator(kind) for kind in kinds]
        inputs, outputs = parse_operands(parser, "ins"), parse_operands(parser, "outs")
        if parser.parse_optional_keyword("attrs"):
            parser.parse_punctuation("=")
            given |= parser.parse_optional_attr_dict()
        body = parser.parse_region()
        results = []
        if parser.parse_optional_punctuation("->"):
            results = parser.parse_optional_comma_separated_list(
                parser.Delimiter.PAREN, parser.parse_type
            ) or parse_types(parser)
        doc, call = given.pop("doc", None), given.pop("library_call", None)
        op = cls(inputs, outputs, body, cast(Any, maps), iterators, results, doc, call)
        op.attributes.update(given)
        return op


class IndexOp(ops.IndexOp):
    """xDSL allows it only in `linalg.generic`, but bufferizing puts it in `linalg.map` too."""

    traits = traits_def(NoMemoryEffect())

    def verify_(self) -> None:
        around = self.parent_op()
        while around is not None and around.dialect_name() != "linalg":
            around = around.parent_op()
        if around is None:
            raise Error(f"'{self.name}' must be in the body of a linalg op")
        if self.dim.value.data < 0 or self.operands or self.result_types != (IndexType(),):
            raise Error(f"'{self.name}' takes the number of a loop, and gives an index")
