"""Loops and conditions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any, Self, cast

from xdsl.dialects import affine
from xdsl.dialects.affine import YieldOp
from xdsl.dialects.builtin import (
    AffineSetAttr,
    DenseArrayBase,
    IntegerAttr,
    UnitAttr,
    i32,
)
from xdsl.ir import Block, Operation, Region, SSAValue, SSAValues
from xdsl.ir.affine import AffineConstraintExpr, AffineConstraintKind, AffineExpr, AffineSet
from xdsl.irdl import (
    traits_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import (
    RecursiveMemoryEffect,
)
from xdsl.utils.exceptions import VerifyException

from convopt.dialects.affine.indexed import (
    INDEX,
    IndexedOp,
    IndexLike,
    encode,
    parse_map_operands,
    print_map_operands,
)
from convopt.dialects.affine_maps import from_expr, from_map
from convopt.dialects.affine_syntax import constraints_of
from convopt.dialects.index import Index
from convopt.dialects.list_syntax import parse_result_types, print_result_types
from convopt.dialects.names import NAME, name_attr

PARALLEL = "conv.parallel"
UNROLL = "conv.unroll"


@cache
def _segment_sizes(*sizes: int) -> DenseArrayBase[Any]:
    return DenseArrayBase.from_list(i32, sizes)


@lru_cache(maxsize=256)
def _step(stride: int) -> IntegerAttr[Any]:
    return IntegerAttr(stride, INDEX)


class ForOp(IndexedOp, affine.ForOp):
    """Runs `iv` from the greatest lower bound up to, and not including, the least upper bound."""

    traits = traits_def(RecursiveMemoryEffect())

    @classmethod
    def get(
        cls,
        name: str,
        lower: Sequence[IndexLike],
        upper: Sequence[IndexLike],
        stride: int = 1,
        inits: Sequence[SSAValue] = (),
    ) -> Self:
        """A loop whose body is empty, and for now yields `inits` unchanged."""
        types = [init.type for init in inits]
        block = Block(arg_types=[INDEX, *types])
        block.add_op(YieldOp.get(*block.args[1:]))
        loop = cls.create(
            result_types=types, attributes={NAME: name_attr(name)}, regions=[Region(block)]
        )
        loop.properties["step"] = _step(stride)
        loop._set_operands(lower, upper, inits)
        return loop

    @staticmethod
    def from_region(*args: Any, **kwargs: Any) -> ForOp:
        loop = affine.ForOp.from_region(*args, **kwargs)
        loop.__class__ = ForOp
        return cast(ForOp, loop)

    def _set_operands(
        self, lower: Sequence[IndexLike], upper: Sequence[IndexLike], inits: Sequence[SSAValue]
    ) -> None:
        self.properties["lowerBoundMap"], lower_operands = encode(lower)
        self.properties["upperBoundMap"], upper_operands = encode(upper)
        sizes = _segment_sizes(len(lower_operands), len(upper_operands), len(inits))
        self.properties["operandSegmentSizes"] = sizes
        self.operands = (*lower_operands, *upper_operands, *inits)
        self._remember([*lower, *upper])

    def set_bounds(
        self, lower: Sequence[IndexLike], upper: Sequence[IndexLike], stride: int | None = None
    ) -> None:
        if stride is not None:
            self.properties["step"] = _step(stride)
        self._set_operands(lower, upper, self.inits)

    def drop_carried(self, position: int) -> None:
        """Remove one of the `iter_args`, once nothing uses it and the body does not yield it."""
        inits = [init for kept, init in enumerate(self.inits) if kept != position]
        self.block.erase_arg(self.block.args[1 + position])
        self.results = SSAValues(result for result in self.results if result.index != position)
        for index, result in enumerate(self.results):
            result.index = index
        self._set_operands(self.lower, self.upper, inits)

    def _decode(self) -> tuple[Index, ...]:
        lower = from_map(self.lowerBoundMap.data, self.lowerBoundOperands)
        return lower + from_map(self.upperBoundMap.data, self.upperBoundOperands)

    def set_indices(self, indices: Sequence[Index]) -> None:
        self.set_bounds(indices[: len(self.lower)], indices[len(self.lower) :])

    def verify_indices(self) -> None:
        super().verify_indices()
        if not self.lowerBoundMap.data.results or not self.upperBoundMap.data.results:
            raise VerifyException("each bound needs at least one expression")
        if self.stride < 1:
            raise VerifyException(f"the step must be positive, not {self.stride}")
        verify_yield(self, self.body)

    # xDSL's accessors for properties are slow, and the analyses ask for these all the time.
    @property
    def _lower_count(self) -> int:
        return len(cast(Any, self.properties["lowerBoundMap"]).data.results)

    @property
    def lower(self) -> tuple[Index, ...]:
        return self.get_indices()[: self._lower_count]

    @property
    def upper(self) -> tuple[Index, ...]:
        return self.get_indices()[self._lower_count :]

    @property
    def stride(self) -> int:
        return cast(Any, self.properties["step"]).value.data

    @property
    def block(self) -> Block:
        return cast(Block, self.regions[0].first_block)

    @property
    def iv(self) -> SSAValue:
        return cast(Block, self.regions[0]._first_block)._args[0]

    @property
    def terminator(self) -> Operation:
        return cast(Operation, self.block.last_op)

    @property
    def statements(self) -> list[Operation]:
        return list(self.block.ops)[:-1]

    @property
    def trip_count(self) -> int | None:
        """The number of iterations, if the bounds alone show it."""
        spans = [upper - lower for upper in self.upper for lower in self.lower]
        if all(span.is_constant for span in spans):
            return max(0, min(span.ceildiv(self.stride).constant for span in spans))
        return None

    @property
    def is_parallel(self) -> bool:
        return PARALLEL in self.attributes

    def mark_parallel(self) -> None:
        self.attributes[PARALLEL] = UnitAttr()

    def mark_unrolled(self) -> None:
        self.attributes[UNROLL] = UnitAttr()


def verify_yield(op: Operation, region: Region) -> None:
    if len(region.blocks) != 1 or not isinstance(last := region.block.last_op, YieldOp):
        raise VerifyException("its body must be one block that ends in affine.yield")
    if last.operand_types != op.result_types:
        found, expected = (", ".join(map(str, t)) for t in (last.operand_types, op.result_types))
        raise VerifyException(f"its body yields ({found}), but its results are ({expected})")


@dataclass(frozen=True)
class Condition:
    """`index >= 0`, or `index == 0` if `equality` is set."""

    index: Index
    equality: bool = False


def conditions_of(affine_set: AffineSet, operands: Sequence[Any]) -> list[Condition]:
    dims, symbols = operands[: affine_set.num_dims], operands[affine_set.num_dims :]
    return [
        Condition(from_expr(expr, dims, symbols), is_equality)
        for expr, is_equality in constraints_of(affine_set)
    ]


class IfOp(IndexedOp, affine.IfOp):
    @classmethod
    def get(
        cls,
        conditions: Sequence[Condition],
        then_ops: Sequence[Operation] = (),
        else_ops: Sequence[Operation] = (),
    ) -> Self:
        """A branch's `affine.yield` may be left out when it yields nothing."""
        regions = [terminated(Region(Block(then_ops))), Region()]
        if else_ops:
            regions[1] = terminated(Region(Block(else_ops)))
        result_types = cast(Operation, regions[0].block.last_op).operand_types
        op = cls.create(result_types=result_types, regions=regions)
        op.set_conditions(conditions)
        return op

    @property
    def conditions(self) -> list[Condition]:
        return [
            Condition(index, constraint.kind is AffineConstraintKind.eq)
            for index, constraint in zip(self.get_indices(), self.condition.data.constraints)
        ]

    def set_conditions(self, conditions: Sequence[Condition]) -> None:
        affine_map, self.operands = encode(condition.index for condition in conditions)
        constraints = tuple(
            AffineConstraintExpr(
                AffineConstraintKind.eq if condition.equality else AffineConstraintKind.ge,
                expr,
                AffineExpr.constant(0),
                canonicalize=False,
            )
            for condition, expr in zip(conditions, affine_map.data.results)
        )
        space = affine_map.data.num_dims, affine_map.data.num_symbols
        self.properties["condition"] = AffineSetAttr(AffineSet(*space, constraints))

    def _decode(self) -> tuple[Index, ...]:
        return tuple(c.index for c in conditions_of(self.condition.data, self._operands))

    def set_indices(self, indices: Sequence[Index]) -> None:
        self.set_conditions([Condition(i, c.equality) for i, c in zip(indices, self.conditions)])

    def verify_indices(self) -> None:
        affine_set = self.condition.data
        self._verify_indices(affine_set.num_dims + affine_set.num_symbols, len(self._operands))
        verify_yield(self, self.then_region)
        if self.results or self.else_region.blocks:
            verify_yield(self, self.else_region)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        condition = parser.parse_attribute()
        operands = parse_map_operands(parser)
        types = parse_result_types(parser)
        regions = [terminated(parser.parse_region(())), Region()]
        if parser.parse_optional_keyword("else"):
            regions[1] = terminated(parser.parse_region(()))
        return cls.create(
            operands=operands,
            result_types=types,
            properties={"condition": condition},
            attributes=parser.parse_optional_attr_dict(),
            regions=regions,
        )

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_attribute(self.condition)
        print_map_operands(printer, self._operands, self.condition.data.num_dims)
        print_result_types(printer, self)
        for keyword, region in ((" ", self.then_region), (" else ", self.else_region)):
            if region.blocks:
                printer.print_string(keyword)
                printer.print_region(region, False, False, bool(self.results))
        printer.print_op_attributes(self.attributes)


def terminated(region: Region) -> Region:
    if not isinstance(region.blocks[0].last_op, YieldOp):
        region.blocks[0].add_op(YieldOp.get())
    return region
