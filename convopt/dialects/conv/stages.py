"""The stage ops. Every algorithm is a short sequence of these.

A stage is a loop nest in one line: it names its loops and their extents, and subscripts its
operands with affine expressions of those names.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self, cast

from xdsl.dialects.builtin import (
    AffineMapAttr,
    ArrayAttr,
    DenseArrayBase,
    DenseIntOrFPElementsAttr,
    FloatAttr,
    IntegerAttr,
    IntegerType,
    StringAttr,
    TensorType,
    UnitAttr,
    f64,
    i64,
)
from xdsl.ir import Attribute, Region, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    opt_prop_def,
    prop_def,
    region_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import IsolatedFromAbove, Pure

from convopt.dialects.constants import number_attr
from convopt.dialects.conv.scalar import COMBINERS, verify_scalar_code
from convopt.dialects.conv.syntax import (
    named_map,
    parse_types,
    print_read,
    print_types,
    verify_number,
    verify_static,
)
from convopt.dialects.index import Index, Interval, from_map
from convopt.dialects.index_syntax import format_named_indices, parse_named_indices
from convopt.dialects.types import (
    element_bytes,
    element_of,
    is_float,
    is_memref,
    is_vector,
    shape_of,
)
from convopt.errors import Error

Loops = Mapping[str, int]


@dataclass(frozen=True)
class Read:
    """A tensor and the element of it that each iteration reads."""

    tensor: SSAValue
    subscripts: Sequence[Index]


class StageOp(IRDLOperation):
    inputs = var_operand_def()
    result = result_def(TensorType)
    loop_names = prop_def(ArrayAttr[StringAttr])
    extents = prop_def(DenseArrayBase.constr(i64))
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
            "extents": DenseArrayBase.from_list(i64, list(loops.values())),
            "maps": ArrayAttr(named_map(read.subscripts, names) for read in reads),
            **{key: value for key, value in clauses.items() if value is not None},
        }
        operands = [read.tensor for read in reads]
        return cls.create(
            operands=operands, result_types=[result], properties=properties, regions=regions
        )

    @property
    def loops(self) -> dict[str, int]:
        return dict(zip((name.data for name in self.loop_names), self.extents.get_values()))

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
        loops = self.loops
        return index.interval(lambda name: Interval(0, loops[name] - 1))

    def _verify_common(self, arity: Sequence[int] | None) -> None:
        verify_static([*self.operands, self.result])
        if arity is not None and len(self.operands) not in arity:
            wanted = " or ".join(map(str, arity))
            raise Error(f"{self.name} takes {wanted} operands, not {len(self.operands)}")
        if not len(self.loops) == len(self.loop_names) == len(self.extents):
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
            for slack in (index, extent - 1 - index):
                if all(self.interval(slack - guard).low < 0 for guard in (0, *guards)):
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
            return name, parser.parse_integer(allow_boolean=False)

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
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        types = parse_types(parser) if operands else []
        tensors = parser.resolve_operands(operands, types, parser.pos)
        parser.parse_punctuation("->")
        result = parser.parse_type()
        regions = [parser.parse_region()] if cls is ElementwiseOp else []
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
            else:
                with printer.in_parens():
                    printer.print_attribute(value)
        printer.print_op_attributes(self.attributes)
        print_types(printer, self.operands, self.result)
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
    with parser.in_parens():
        return parser.parse_attribute()


def _tensor(loops: Loops, element: Attribute) -> TensorType[Any]:
    return TensorType(element, loops.values())


@irdl_op_definition
class WindowOp(StageOp):
    """Gathers elements. A subscript that is out of bounds gives `fill`, or zero.

    This one op pads, transposes, packs weights, cuts tiles and builds the im2col matrix. The result
    may have a wider element type. To each integer that is read it adds `offset`, with wrap-around.
    """

    name = "conv.window"

    fill = opt_prop_def(FloatAttr | IntegerAttr)
    offset = opt_prop_def(IntegerAttr)

    CLAUSES: ClassVar[Mapping[str, str]] = {"fill": "attribute", "offset": "attribute"}

    @classmethod
    def get(
        cls,
        source: Read,
        loops: Loops,
        fill: float = 0,
        element: Attribute | None = None,
        offset: int = 0,
    ) -> Self:
        element = element or element_of(source.tensor)
        numbers = {"fill": fill, "offset": offset}
        clauses = {key: number_attr(value, element) for key, value in numbers.items() if value}
        return cls._build([source], loops, _tensor(loops, element), (), **clauses)

    @property
    def offset_value(self) -> int:
        return 0 if self.offset is None else self.offset.value.data

    @property
    def only_moves(self) -> bool:
        """Whether each element that is read stays as it is."""
        return self.offset is None and element_of(self.result) == element_of(self.operands[0])

    @property
    def fill_value(self) -> float:
        return 0 if self.fill is None else self.fill.value.data

    def verify_(self) -> None:
        self._verify_common([1])
        self._verify_result_loops(reduces=False)
        self._verify_rank(self.reads[0])
        source, element = self.operands[0], element_of(self.result)
        is_alike = is_float(source) == is_float(element)
        if element != element_of(source) and not (
            is_alike and element_bytes(element) > element_bytes(source)
        ):
            raise Error(f"a window of {source.type} cannot hold {element}")
        verify_number(self.fill, element, "fill value")
        verify_number(self.offset, element, "offset")


@irdl_op_definition
class TransformOp(StageOp):
    """Multiplies by a constant matrix along one axis: `out[.., i, ..] = Σ by[i, j] in[.., j, ..]`.

    The operand's subscripts are the loops in order, with `along` standing for all of its axis.
    """

    name = "conv.transform"

    along = prop_def(StringAttr)
    by = prop_def(DenseIntOrFPElementsAttr)

    CLAUSES: ClassVar[Mapping[str, str]] = {"along": "word", "by": "attribute"}

    @classmethod
    def get(cls, source: SSAValue, loops: Loops, along: str, by: Sequence[Sequence[float]]) -> Self:
        entries = [float(entry) for row in by for entry in row]
        matrix = DenseIntOrFPElementsAttr.from_list(TensorType(f64, [len(by), len(by[0])]), entries)
        read = Read(source, [Index.of(name) for name in loops])
        result = _tensor(loops, element_of(source))
        return cls._build([read], loops, result, along=StringAttr(along), by=matrix)

    @property
    def axis(self) -> int:
        return list(self.loops).index(self.along.data)

    @property
    def matrix(self) -> list[list[float]]:
        entries, (rows, columns) = cast(Any, self.by).get_values(), shape_of(self.by.type)
        return [list(entries[row * columns : (row + 1) * columns]) for row in range(rows)]

    def verify_(self) -> None:
        self._verify_common([1])
        self._verify_result_loops(reduces=False)
        source = self.operands[0]
        if self.along.data not in self.loops:
            raise Error(f"'{self.along.data}' is none of the loops {', '.join(self.loops)}")
        if list(self.reads[0].subscripts) != [Index.of(name) for name in self.loops]:
            raise Error(f"the operand's subscripts must be [{', '.join(self.loops)}]")
        if element_of(source) != element_of(self.result):
            raise Error("the operand and the result must have the same element type")
        matrix, expected = shape_of(self.by.type), list(shape_of(self.result))
        if len(matrix) != 2 or matrix[0] != expected[self.axis]:
            raise Error(f"the matrix must have {expected[self.axis]} rows, not be {self.by.type}")
        expected[self.axis] = matrix[1]
        if list(shape_of(source)) != expected:
            raise Error(f"the operand must be {'x'.join(map(str, expected))}, not {source.type}")
        if not is_float(source):
            limit = 1 << 8 * element_bytes(source) - 1
            if not all(abs(x) < limit and x % 1 == 0 for row in self.matrix for x in row):
                raise Error(f"each entry of the matrix must be an {element_of(source)}")


@irdl_op_definition
class ContractOp(StageOp):
    """Sums the products of two operands over the loops that the result does not have.

    A third operand is an indirection table. The first operand is then a stack of rows: the table
    gives the row, and the operand's own subscript the place in it. Its other dimensions, all but
    the last, count as one. An entry that is no row's number picks a row of `fill`, or of zeros.

    Integers are signed, but for a first operand that is marked `unsigned`. Where an expression of
    `where` is negative, the first operand counts as zero, and the product is left out.
    """

    name = "conv.contract"

    fill = opt_prop_def(FloatAttr | IntegerAttr)
    unsigned = opt_prop_def(UnitAttr)
    where = opt_prop_def(AffineMapAttr)

    CLAUSES: ClassVar[Mapping[str, str]] = {
        "fill": "attribute",
        "unsigned": "flag",
        "where": "indices",
    }

    @classmethod
    def get(
        cls,
        reads: Sequence[Read],
        loops: Loops,
        summed: Loops,
        total: Attribute,
        fill: float = 0,
        unsigned: bool = False,
        where: Sequence[Index] = (),
    ) -> Self:
        return cls._build(
            reads,
            {**loops, **summed},
            _tensor(loops, total),
            fill=number_attr(fill, element_of(reads[0].tensor)) if fill else None,
            unsigned=UnitAttr() if unsigned else None,
            where=named_map(where, [*loops, *summed]) if where else None,
        )

    @property
    def is_indirect(self) -> bool:
        return len(self.operands) == 3

    @property
    def fill_value(self) -> float:
        return 0 if self.fill is None else self.fill.value.data

    def verify_(self) -> None:
        self._verify_common([2, 3])
        self._verify_result_loops(reduces=True)
        lhs, *others = self.reads
        verify_number(self.fill, element_of(lhs.tensor), "fill value")
        if self.unsigned is not None and (
            is_float(lhs.tensor)
            or is_float(self.result)
            or element_bytes(lhs.tensor) >= element_bytes(self.result)
        ):
            raise Error("an unsigned operand must hold integers that are narrower than the sums")
        for read in others:
            self._verify_in_bounds(read)
        if not self.is_indirect:
            return self._verify_in_bounds(lhs)
        if not isinstance(element_of(self.operands[2]), IntegerType):
            raise Error(f"an indirection table holds integers, not {self.operands[2].type}")
        shape = shape_of(lhs.tensor)
        if len(shape) < 2 or len(lhs.subscripts) != 1:
            raise Error("with a table, the first operand needs rows, and takes one subscript")
        if not self.interval(lhs.subscripts[0]).within(shape[-1]):
            raise Error(f"the subscript {lhs.subscripts[0]} leaves a row of {lhs.tensor.type}")


@irdl_op_definition
class ReduceOp(StageOp):
    """Combines elements with add, mul, max or min over the loops that the result does not have."""

    name = "conv.reduce"

    kind = prop_def(StringAttr)

    CLAUSES: ClassVar[Mapping[str, str]] = {"kind": "word"}

    @classmethod
    def get(
        cls, source: Read, loops: Loops, reduced: Loops, kind: str, element: Attribute | None = None
    ) -> Self:
        result = _tensor(loops, element or element_of(source.tensor))
        return cls._build([source], {**loops, **reduced}, result, kind=StringAttr(kind))

    def verify_(self) -> None:
        self._verify_common([1])
        self._verify_result_loops(reduces=True)
        self._verify_in_bounds(self.reads[0])
        if self.kind.data not in COMBINERS:
            raise Error(f"unknown kind '{self.kind.data}'; the kinds are {', '.join(COMBINERS)}")


@irdl_op_definition
class ElementwiseOp(StageOp):
    """Runs scalar code on one element of each operand, in each iteration.

    The value goes to the element `into`, by default the one that the loops name. Iterations in
    which an expression of `where` is negative are skipped. Elements never written are zero.
    """

    name = "conv.elementwise"

    into = opt_prop_def(AffineMapAttr)
    where = opt_prop_def(AffineMapAttr)
    body = region_def()

    traits = traits_def(IsolatedFromAbove())

    CLAUSES: ClassVar[Mapping[str, str]] = {"into": "indices", "where": "indices"}

    @classmethod
    def get(
        cls,
        reads: Sequence[Read],
        loops: Loops,
        body: Region,
        result: Attribute,
        into: Sequence[Index] | None = None,
        where: Sequence[Index] = (),
    ) -> Self:
        names = list(loops)
        is_plain = into is None or list(into) == [Index.of(name) for name in names]
        return cls._build(
            reads,
            loops,
            result,
            [body],
            into=None if is_plain or into is None else named_map(into, names),
            where=named_map(where, names) if where else None,
        )

    @property
    def result_loops(self) -> dict[str, int]:
        return self.loops

    @property
    def destination(self) -> tuple[Index, ...]:
        return tuple(map(Index.of, self.loops)) if self.into is None else self._decode(self.into)

    @property
    def is_plain(self) -> bool:
        """Whether each iteration writes the element that it names, and that covers the result."""
        is_whole = self.extents.get_values() == shape_of(self.result)
        return is_whole and self.into is None and self.where is None

    def verify_(self) -> None:
        self._verify_common(None)
        for read in (*self.reads, Read(self.result, self.destination)):
            self._verify_in_bounds(read, self.guards)
        verify_scalar_code(self.body, [element_of(value) for value in self.operands], self.result)
