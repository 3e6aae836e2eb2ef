"""What the stage ops share. Every algorithm is a short sequence of stages."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any, ClassVar, Self, cast

from xdsl.dialects.builtin import (
    AffineMapAttr,
    ArrayAttr,
    DenseArrayBase,
    IntegerAttr,
    StringAttr,
    TensorType,
    UnitAttr,
    i64,
)
from xdsl.ir import Attribute, Region, SSAValue
from xdsl.irdl import IRDLOperation, prop_def, result_def, traits_def, var_operand_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import Pure

from convopt.dialects.affine_maps import from_map
from convopt.dialects.conv.syntax import (
    named_map,
    parse_operand_types,
    print_read,
    print_types,
    verify_static,
)
from convopt.dialects.index import Division, Index, Interval, Ranges, in_quotients, linearize
from convopt.dialects.index_syntax import format_named_indices, parse_named_indices, parse_size
from convopt.dialects.size_attributes import SizesAttr
from convopt.dialects.types import is_memref, is_vector, shape_of, tensor_of
from convopt.errors import Error
from convopt.sizes import is_symbolic, lowest

Loops = Mapping[str, int]


@dataclass(frozen=True)
class Read:
    """A tensor and the element of it that each iteration reads."""

    tensor: SSAValue
    subscripts: Sequence[Index]

    def stays_in_bounds(self, loops: Loops) -> bool:
        spans = (index.interval(_ranges_of(loops)) for index in self.subscripts)
        return all(map(Interval.within, spans, shape_of(self.tensor)))

    def is_reshape(self, loops: Loops) -> bool:
        """Whether `loops` visit all of the tensor, in the order of its memory."""
        shape, extents = shape_of(self.tensor), list(loops.values())
        if prod(shape) != prod(extents) or not self.stays_in_bounds(loops):
            return False
        visited = linearize(list(map(Index.of, loops)), extents)
        return _is_zero(linearize(self.subscripts, shape) - visited, loops)

    def slice_starts(self, loops: Loops) -> list[int] | None:
        """Where the box starts that `loops` visit, if each runs along its own axis."""
        if len(loops) != len(self.subscripts) or not self.stays_in_bounds(loops):
            return None
        starts = [index.evaluate(lambda _: 0) for index in self.subscripts]
        places = zip(self.subscripts, loops, starts)
        return starts if all(_is_zero(i - Index.of(v) - s, loops) for i, v, s in places) else None

    def is_view(self, loops: Loops) -> bool:
        """Whether what `loops` visit is in memory already, under other sizes or strides."""
        has_axes = bool(loops and self.subscripts)
        return has_axes and (self.is_reshape(loops) or self.slice_starts(loops) is not None)


def _ranges_of(loops: Loops) -> Ranges:
    return lambda name: Interval(0, loops[name] - 1)


def within_loops(index: Index, loops: Loops) -> Index:
    """Without the divisions that the extents of the loops decide."""
    return index.simplify(_ranges_of(loops))


def has_sizes(subscripts: Iterable[Index], loops: Loops) -> bool:
    """Whether any number in them is symbolic."""

    def is_open(index: Index) -> bool:
        divisions = (term for term in index.terms if isinstance(term, Division))
        return is_symbolic(index.constant, *index.terms.values()) or any(
            is_symbolic(term.divisor) or is_open(term.dividend) for term in divisions
        )

    return is_symbolic(*loops.values()) or any(map(is_open, subscripts))


def substituted(read: Read, indices: Mapping[str, Index], loops: Loops) -> Read:
    return Read(read.tensor, [within_loops(i.substitute(indices), loops) for i in read.subscripts])


def _is_zero(index: Index, loops: Loops) -> bool:
    quotients = within_loops(in_quotients(within_loops(index, loops)), loops)
    return quotients.interval(_ranges_of(loops)) == (0, 0)


class StageOp(IRDLOperation):
    """A stage is a loop nest in one line.

        %r = conv.STAGE %a[subscripts], ... over (loop = extent, ...) CLAUSES : types -> type

    `over` names the loops and gives their extents. Subscripts are affine in those names, with
    `floordiv`, `ceildiv` and `mod`. The first loops subscript the result, and `conv.contract` and
    `conv.reduce` combine over the rest. Except in `conv.window`, the verifier requires every
    subscript to stay in bounds.
    """

    inputs = var_operand_def()
    result = result_def(TensorType)
    loop_names = prop_def(ArrayAttr[StringAttr])
    extents = prop_def(DenseArrayBase | SizesAttr)
    maps = prop_def(ArrayAttr[AffineMapAttr])

    traits = traits_def(Pure())

    # The optional clauses, in order: keyword, and how the property of that name is written.
    CLAUSES: ClassVar[Mapping[str, str]] = {}

    @classmethod
    def _build(
        cls,
        reads: Sequence[Read],
        loops: Loops,
        result: Attribute,
        regions: Sequence[Region] = (),
        **clauses: Attribute | None,
    ) -> Self:
        names = list(loops)
        properties: dict[str, Attribute] = {
            "loop_names": ArrayAttr(map(StringAttr, names)),
            "extents": extents_attr(list(loops.values())),
            "maps": ArrayAttr(named_map(read.subscripts, names) for read in reads),
            **{key: value for key, value in clauses.items() if value is not None},
        }
        operands = [read.tensor for read in reads]
        return cls.create(
            operands=operands, result_types=[result], properties=properties, regions=regions
        )

    @property
    def loops(self) -> dict[str, int]:
        return dict(zip((name.data for name in self.loop_names), self._extents))

    @property
    def _extents(self) -> Sequence[int]:
        extents: Any = self.extents
        return extents.data if type(extents) is SizesAttr else extents.get_values()

    @property
    def result_loops(self) -> dict[str, int]:
        """The loops that subscript the result. Any others are reduced over."""
        return dict(list(self.loops.items())[: len(shape_of(self.result))])

    @property
    def reduced_loops(self) -> dict[str, int]:
        return dict(list(self.loops.items())[len(self.result_loops) :])

    @property
    def reads(self) -> list[Read]:
        return [Read(tensor, self._decode(m)) for tensor, m in zip(self.operands, self.maps)]

    @property
    def guards(self) -> tuple[Index, ...]:
        """The expressions of the clause `where`."""
        return self._decode(cast(Any, self.properties.get("where")))

    def _decode(self, affine_map: AffineMapAttr | None) -> tuple[Index, ...]:
        return () if affine_map is None else from_map(affine_map.data, list(self.loops))

    def interval(self, index: Index) -> Interval:
        return index.interval(_ranges_of(self.loops))

    def may_be_negative(self, index: Index) -> bool:
        return lowest(self.interval(index).low) < 0

    def _verify_common(self, arity: Sequence[int] | None) -> None:
        verify_static([*self.operands, self.result])
        if arity is not None and len(self.operands) not in arity:
            wanted = " or ".join(map(str, arity))
            raise Error(f"{self.name} takes {wanted} operands, not {len(self.operands)}")
        if not len(self.loops) == len(self.loop_names) == len(self._extents):
            raise Error("each loop needs a name of its own and an extent")
        if empty := [name for name, extent in self.loops.items() if extent < 1]:
            raise Error(f"the loop '{empty[0]}' needs a positive extent")
        if len(self.maps) != len(self.operands):
            raise Error("each operand needs its subscripts")
        if any(is_memref(value) or is_vector(value) for value in self.operands):
            raise Error(f"{self.name} reads tensors and scalars")

    def _verify_result_loops(self, reduces: bool) -> None:
        extents = tuple(self.loops.values())
        if shape_of(self.result) != (extents[: len(shape_of(self.result))] if reduces else extents):
            shape = "x".join(map(str, extents))
            raise Error(f"the loops run over {shape}, which does not match {self.result.type}")

    def _verify_rank(self, read: Read) -> None:
        if len(read.subscripts) != (rank := len(shape_of(read.tensor))):
            found = format_named_indices(read.subscripts)
            raise Error(f"{read.tensor.type} takes {rank} subscripts, not {found}")

    def _verify_in_bounds(self, read: Read, guards: Sequence[Index] = ()) -> None:
        self._verify_rank(read)
        for index, extent in zip(read.subscripts, shape_of(read.tensor)):
            for constraint in (index, extent - 1 - index):
                if all(self.may_be_negative(constraint - guard) for guard in (0, *guards)):
                    span = self.interval(index)
                    raise Error(
                        f"the subscript {index} runs from {span.low} to {span.high}, "
                        f"outside {read.tensor.type}"
                    )

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        def parse_loop() -> tuple[str, int]:
            name = parser.parse_identifier()
            parser.parse_punctuation("=")
            return name, parse_size(parser)

        operands, subscripts = [], []
        while not parser.parse_optional_keyword("over"):
            if operands:
                parser.parse_punctuation(",", " or 'over'")
            operands.append(parser.parse_unresolved_operand())
            subscripts.append(parse_named_indices(parser))
        listed = parser.parse_comma_separated_list(parser.Delimiter.PAREN, parse_loop)
        if len(loops := dict(listed)) != len(listed):
            parser.raise_error("each loop needs a name of its own")
        clauses = {
            keyword: _parse_clause(parser, form, list(loops))
            for keyword, form in cls.CLAUSES.items()
            if parser.parse_optional_keyword(keyword)
        }
        attributes, tensors = parse_operand_types(parser, operands)
        parser.parse_punctuation("->")
        result = parser.parse_type()
        found = (parser.parse_optional_region() for _ in cls.get_irdl_definition().regions)
        regions = [region for region in found if region is not None]
        op = cls._build(list(map(Read, tensors, subscripts)), loops, result, regions, **clauses)
        op.attributes.update(attributes)
        return op

    def print(self, printer: Printer) -> None:
        printer.print_string(" " if self.operands else "")
        printer.print_list(
            self.reads, lambda read: print_read(printer, read.tensor, read.subscripts)
        )
        loops = ", ".join(f"{name} = {extent}" for name, extent in self.loops.items())
        printer.print_string(f" over ({loops})")
        for keyword, form in self.CLAUSES.items():
            if (value := cast(Any, self.properties.get(keyword))) is None:
                continue
            printer.print_string(f" {keyword}")
            if form == "flag":
                continue
            printer.print_string(" ")
            if form == "indices":
                printer.print_string(format_named_indices(self._decode(value)))
            elif form == "word":
                printer.print_string(value.data)
            elif form == "integer":
                printer.print_int(value.value.data)
            else:
                with printer.in_parens():
                    printer.print_attribute(value)
        print_types(printer, self, self.operands)
        for region in self.regions:
            printer.print_string(" ")
            printer.print_region(region)


def _parse_clause(parser: Parser, form: str, loops: Sequence[str]) -> Attribute:
    if form == "flag":
        return UnitAttr()
    if form == "indices":
        return named_map(parse_named_indices(parser), loops)
    if form == "word":
        return StringAttr(parser.parse_identifier())
    if form == "integer":
        return IntegerAttr(parser.parse_integer(allow_boolean=False), i64)
    with parser.in_parens():
        return parser.parse_attribute()


def extents_attr(extents: Sequence[int]) -> Attribute:
    if is_symbolic(*extents):
        return SizesAttr(tuple(extents))
    return DenseArrayBase.from_list(i64, extents)


def tensor_over(loops: Loops, element: Attribute) -> TensorType[Any]:
    return tensor_of(element, loops.values())
