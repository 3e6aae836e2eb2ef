"""Ops whose operands feed affine maps, and the ops that only compute an index."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar, Self, cast

from xdsl.dialects import affine
from xdsl.dialects.builtin import (
    AffineMapAttr,
    IndexType,
)
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import (
    Pure,
)
from xdsl.utils.exceptions import VerifyException

from convopt.dialects.affine_maps import SemiAffineError, from_map, to_map
from convopt.dialects.index import Index, variables_of

INDEX = IndexType()

IndexLike = Index | int | SSAValue


def encode(indices: Iterable[IndexLike]) -> tuple[AffineMapAttr, list[SSAValue]]:
    normal = [Index.of(index) for index in indices]
    dims, symbols = [], []
    for variable in variables_of(normal):
        (symbols if _is_top_level(variable) else dims).append(variable)
    return AffineMapAttr(to_map(normal, dims, symbols)), dims + symbols


def _is_top_level(value: SSAValue) -> bool:
    """Whether it is defined directly in a function, which makes it a symbol."""
    around = value.owner.parent_op()
    return around is not None and around.name == "func.func"


class IndexedOp(Operation):
    """An op whose index operands feed affine maps."""

    PLAIN_OPERANDS: ClassVar[int] = 0
    """How many operands come before those."""

    def _decode(self) -> tuple[Index, ...]:
        raise NotImplementedError

    def set_indices(self, indices: Sequence[Index]) -> None:
        raise NotImplementedError

    def get_indices(self) -> tuple[Index, ...]:
        """Every expression in the op's maps."""
        # Decoding is the compiler's hottest path; it holds until an operand or a map changes.
        operands, properties, indices = getattr(self, "_decoded", (None, None, ()))
        if operands is not self._operands or properties != self.properties:
            self._remember(indices := self._decode())
        return indices

    def _remember(self, indices: Iterable[IndexLike]) -> None:
        self._decoded = self._operands, dict(self.properties), tuple(map(Index.of, indices))

    def update_indices(self, change: Callable[[Index], Index]) -> None:
        old = self.get_indices()
        if (new := tuple(map(change, old))) != old:
            self.set_indices(new)

    def _verify_indices(self, expected_operands: int, operands: int) -> None:
        if expected_operands != operands:
            raise VerifyException(f"its map takes {expected_operands} operands, not {operands}")

    @property
    def is_semi_affine(self) -> bool:
        """Whether it multiplies or divides by a symbol. Then it has no indices to get."""
        try:
            self.get_indices()
        except SemiAffineError:
            return True
        return False

    def verify_indices(self) -> None:
        self._verify_indices(0, 0)


class SingleMapOp(IndexedOp):
    """Has a property `map`, applied to all but the first `PLAIN_OPERANDS` operands."""

    @property
    def _map(self) -> Any:
        return cast(AffineMapAttr, self.properties["map"]).data

    def _decode(self) -> tuple[Index, ...]:
        return from_map(self._map, self._operands[self.PLAIN_OPERANDS :])

    def set_indices(self, indices: Sequence[Index]) -> None:
        self.properties["map"], operands = encode(indices)
        self.operands = (*self._operands[: self.PLAIN_OPERANDS], *operands)
        self._remember(indices)

    def verify_indices(self) -> None:
        operands = len(self._operands) - self.PLAIN_OPERANDS
        self._verify_indices(self._map.num_dims + self._map.num_symbols, operands)

    @classmethod
    def _build(
        cls,
        plain: Sequence[SSAValue],
        indices: Iterable[IndexLike],
        result_types: Sequence[Attribute] = (),
    ) -> Self:
        affine_map, operands = encode(indices := list(indices))
        op = cls.create(
            operands=(*plain, *operands), result_types=result_types, properties={"map": affine_map}
        )
        op._remember(indices)
        return op


def parse_map_operands(parser: Parser) -> list[SSAValue]:
    def operand() -> SSAValue:
        return parser.parse_operand(INDEX)

    dims = parser.parse_optional_comma_separated_list(parser.Delimiter.PAREN, operand)
    symbols = parser.parse_optional_comma_separated_list(parser.Delimiter.SQUARE, operand)
    return [*(dims or ()), *(symbols or ())]


def print_map_operands(printer: Printer, operands: Sequence[SSAValue], dims: int) -> None:
    with printer.in_parens():
        printer.print_list(operands[:dims], printer.print_ssa_value)
    if len(operands) > dims:
        with printer.in_square_brackets():
            printer.print_list(operands[dims:], printer.print_ssa_value)


class ComputeIndexOp(SingleMapOp):
    """Turns affine expressions into one SSA value."""

    @classmethod
    def get(cls, *indices: IndexLike) -> Self:
        return cls._build([], indices, [INDEX])

    def verify_indices(self) -> None:
        super().verify_indices()
        if not self._map.results:
            raise VerifyException("its map needs a result")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        affine_map = parser.parse_attribute()
        operands = parse_map_operands(parser)
        return cls.create(
            operands=operands,
            result_types=[INDEX],
            properties={"map": affine_map},
            attributes=parser.parse_optional_attr_dict(),
        )

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_attribute(self.properties["map"])
        print_map_operands(printer, self._operands, self._map.num_dims)
        printer.print_op_attributes(self.attributes)


class ApplyOp(ComputeIndexOp, affine.ApplyOp):  # pyright: ignore[reportIncompatibleMethodOverride]
    pass


class MinOp(ComputeIndexOp, affine.MinOp):  # pyright: ignore[reportIncompatibleMethodOverride]
    traits = traits_def(Pure())


@irdl_op_definition
class MaxOp(ComputeIndexOp, IRDLOperation):
    name = "affine.max"

    arguments = var_operand_def(IndexType)
    result = result_def(IndexType)
    map = prop_def(AffineMapAttr)

    traits = traits_def(Pure())
