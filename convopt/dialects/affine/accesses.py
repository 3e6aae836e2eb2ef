"""Loads, stores and prefetches with affine subscripts."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import ClassVar, Self, cast

from xdsl.dialects import affine
from xdsl.dialects.builtin import (
    AffineMapAttr,
    BoolAttr,
    IndexType,
    IntegerAttr,
    MemRefType,
    i32,
)
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    prop_def,
    traits_def,
    var_operand_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import (
    MemoryReadEffect,
    MemoryWriteEffect,
)
from xdsl.utils.exceptions import VerifyException

from convopt.dialects.affine.indexed import (
    IndexLike,
    SingleMapOp,
)
from convopt.dialects.index import Index
from convopt.dialects.index_syntax import parse_subscripts, print_ssa_exprs
from convopt.dialects.types import element_of, is_vector, shape_of, vector_of


class AccessOp(SingleMapOp):
    """Names an element of a memref with affine subscripts."""

    PLAIN_OPERANDS: ClassVar[int] = 1

    @property
    def buffer(self) -> SSAValue:
        return self._operands[self.PLAIN_OPERANDS - 1]

    def retarget(self, buffer: SSAValue, subscripts: Sequence[Index]) -> None:
        self.operands[self.PLAIN_OPERANDS - 1] = buffer
        self.set_indices(subscripts)

    def verify_indices(self) -> None:
        super().verify_indices()
        if (count := len(self._map.results)) != (rank := len(shape_of(self.buffer))):
            raise VerifyException(f"{self.buffer.type} takes {rank} subscripts, not {count}")

    def _print_element(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_list(self._operands[: self.PLAIN_OPERANDS], printer.print_ssa_value)
        with printer.in_square_brackets():
            operands = self._operands[self.PLAIN_OPERANDS :]
            print_ssa_exprs(printer, self._map.results, operands, self._map.num_dims)


class _LoadOrStoreOp(AccessOp):
    """The syntax that the four loads and stores share."""

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        is_store = cls.PLAIN_OPERANDS == 2
        stored = parser.parse_unresolved_operand() if is_store else None
        if is_store:
            parser.parse_punctuation(",")
        buffer = parser.parse_unresolved_operand()
        affine_map, indices = parse_subscripts(parser)
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        start = parser.pos
        if not isinstance(buffer_type := parser.parse_type(), MemRefType):
            parser.raise_error(f"expected a memref type, found {buffer_type}", start)
        moved_type = element_of(buffer_type)
        if "vector" in cls.name:
            parser.parse_punctuation(",")
            moved_type = parser.parse_type()
        plain = [parser.resolve_operand(stored, moved_type)] if stored else []
        plain.append(parser.resolve_operand(buffer, cast(Attribute, buffer_type)))
        return cls.create(
            operands=[*plain, *indices],
            result_types=() if is_store else (moved_type,),
            properties={"map": affine_map},
            attributes=attributes,
        )

    def print(self, printer: Printer) -> None:
        self._print_element(printer)
        printer.print_op_attributes(self.attributes)
        printer.print_string(" : ")
        printer.print_attribute(self.buffer.type)
        if "vector" in self.name:
            printer.print_string(", ")
            printer.print_attribute((self.results or self.operands)[0].type)


class LoadOp(_LoadOrStoreOp, affine.LoadOp):  # pyright: ignore[reportIncompatibleMethodOverride]
    traits = traits_def(MemoryReadEffect())


class VectorLoadOp(_LoadOrStoreOp, affine.VectorLoadOp):  # pyright: ignore[reportIncompatibleMethodOverride]
    traits = traits_def(MemoryReadEffect())


class StoreOp(_LoadOrStoreOp, affine.StoreOp):  # pyright: ignore[reportIncompatibleMethodOverride]
    PLAIN_OPERANDS: ClassVar[int] = 2
    traits = traits_def(MemoryWriteEffect())


class VectorStoreOp(_LoadOrStoreOp, affine.VectorStoreOp):  # pyright: ignore[reportIncompatibleMethodOverride]
    PLAIN_OPERANDS: ClassVar[int] = 2
    traits = traits_def(MemoryWriteEffect())


AnyLoad = LoadOp | VectorLoadOp
AnyStore = StoreOp | VectorStoreOp


def load(buffer: SSAValue, subscripts: Iterable[IndexLike], lanes: int | None = None) -> AnyLoad:
    if lanes is None:
        return LoadOp._build([buffer], subscripts, [element_of(buffer)])
    return VectorLoadOp._build([buffer], subscripts, [vector_of(element_of(buffer), lanes)])


def store(value: SSAValue, buffer: SSAValue, subscripts: Iterable[IndexLike]) -> AnyStore:
    if not isinstance(getattr(buffer, "type", None), MemRefType):
        raise TypeError("the order is store(value, buffer, subscripts), and the buffer is a memref")
    return (VectorStoreOp if is_vector(value) else StoreOp)._build([value, buffer], subscripts)


@irdl_op_definition
class PrefetchOp(AccessOp, IRDLOperation):
    """A hint that an element will be used soon. It may be out of bounds."""

    name = "affine.prefetch"

    memref = operand_def(MemRefType)
    indices = var_operand_def(IndexType)
    map = prop_def(AffineMapAttr)
    isWrite = prop_def(BoolAttr)
    localityHint = prop_def(IntegerAttr)
    isDataCache = prop_def(BoolAttr)

    @classmethod
    def get(
        cls, buffer: SSAValue, subscripts: Iterable[IndexLike], write: bool, locality: int
    ) -> Self:
        op = cls._build([buffer], subscripts)
        op.properties["isWrite"] = BoolAttr.from_bool(write)
        op.properties["localityHint"] = IntegerAttr(locality, i32)
        op.properties["isDataCache"] = BoolAttr.from_bool(True)
        return op

    def verify_(self) -> None:
        if not 0 <= self.localityHint.value.data <= 3:
            raise VerifyException("the locality must be 0, 1, 2 or 3")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        def either(first: str, second: str) -> bool:
            parser.parse_punctuation(",")
            if parser.parse_optional_keyword(first):
                return True
            parser.parse_keyword(second, f" or '{first}'")
            return False

        buffer = parser.parse_unresolved_operand()
        affine_map, indices = parse_subscripts(parser)
        write = either("write", "read")
        parser.parse_punctuation(",")
        parser.parse_keyword("locality")
        with parser.in_angle_brackets():
            locality = parser.parse_integer()
        is_data = either("data", "instr")
        parser.parse_punctuation(":")
        op = cls.get(parser.resolve_operand(buffer, parser.parse_type()), (), write, locality)
        op.operands, op.properties["map"] = (op.buffer, *indices), affine_map
        op.properties["isDataCache"] = BoolAttr.from_bool(is_data)
        return op

    def print(self, printer: Printer) -> None:
        self._print_element(printer)
        kind = "write" if self.isWrite.value.data else "read"
        cache = "data" if self.isDataCache.value.data else "instr"
        printer.print_string(f", {kind}, locality<{self.localityHint.value.data}>, {cache} : ")
        printer.print_attribute(self.buffer.type)
