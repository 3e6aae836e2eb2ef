"""Forms of `linalg.generic` and `linalg.reduce` that MLIR prints and xDSL does not read."""

from collections.abc import Sequence
from typing import Any, Self, cast

from xdsl.dialects.builtin import ArrayAttr, DenseArrayBase, StringAttr, i64
from xdsl.dialects.linalg import ops
from xdsl.dialects.linalg.attrs import IteratorType, IteratorTypeAttr
from xdsl.ir import Block, Region, SSAValue
from xdsl.parser import Parser

from convopt.dialects.conv.scalar import append
from convopt.dialects.conv.syntax import parse_types
from convopt.dialects.types import element_of
from convopt.errors import Error


def _parse_operands(parser: Parser, keyword: str) -> Sequence[SSAValue]:
    if not parser.parse_optional_keyword(keyword):
        return []
    with parser.in_parens():
        names = parser.parse_comma_separated_list(
            parser.Delimiter.NONE, parser.parse_unresolved_operand
        )
        parser.parse_punctuation(":")
        return parser.resolve_operands(names, parse_types(parser), parser.pos)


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
        inputs, outputs = _parse_operands(parser, "ins"), _parse_operands(parser, "outs")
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


def _is_binary(kind: Any) -> bool:
    is_scalar = kind.dialect_name() in ("arith", "math")
    return is_scalar and len(kind.get_irdl_definition().operands) == 2


class ReduceOp(ops.ReduceOp):
    """A body of one op may be written `linalg.reduce { arith.addf } ins(...)`."""

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        if not parser.parse_optional_punctuation("{"):
            return super().parse(parser)
        kind: Any = parser.ctx.get_optional_op(name := parser.parse_identifier())
        if kind is None or not _is_binary(kind):
            raise Error(f"'{cls.name}' needs an op of two scalars such as arith.addf, not '{name}'")
        parser.parse_optional_attr_dict()  # Only flags, which permit less exact arithmetic.
        parser.parse_punctuation("}")
        inputs, outputs = _parse_operands(parser, "ins"), _parse_operands(parser, "outs")
        if (len(inputs), len(outputs)) != (1, 1):
            raise Error(f"this form of '{cls.name}' takes one operand in ins, and one in outs")
        (source,), (init,) = inputs, outputs
        parser.parse_keyword("dimensions")
        parser.parse_punctuation("=")
        axes = parser.parse_comma_separated_list(parser.Delimiter.SQUARE, parser.parse_integer)
        block = Block(arg_types=[element_of(source), element_of(init)])
        block.add_op(ops.YieldOp(append(block, kind(*reversed(block.args)))))
        return cls(source, init, DenseArrayBase.from_list(i64, axes), Region(block))
