"""Writing `scf` loops and index arithmetic in front of an op."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

from xdsl.dialects import arith, memref
from xdsl.dialects.scf import YieldOp
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.ir.affine import AffineBinaryOpExpr, AffineBinaryOpKind, AffineExpr, AffineMap

from convopt.dialects import scf
from convopt.dialects.affine import INDEX, ApplyOp
from convopt.dialects.affine_maps import from_expr
from convopt.dialects.arith import CmpiOp
from convopt.dialects.constants import number_op
from convopt.dialects.index import Index
from convopt.dialects.names import set_name
from convopt.dialects.types import shape_of
from convopt.ir.editing import emit, insert_before

Number = int | SSAValue
Values = Sequence[SSAValue]

_ARITHMETIC: dict[AffineBinaryOpKind, Any] = {
    AffineBinaryOpKind.Add: arith.AddiOp,
    AffineBinaryOpKind.Mul: arith.MuliOp,
    AffineBinaryOpKind.FloorDiv: arith.FloorDivSIOp,
    AffineBinaryOpKind.CeilDiv: arith.CeilDivSIOp,
}


class Writer:
    def __init__(self, anchor: Operation) -> None:
        self.anchor = anchor

    def add(self, op: Operation) -> None:
        insert_before(self.anchor, op)

    def emit(self, op: Operation) -> SSAValue:
        return emit(self.anchor, op)

    def value(self, number: Number) -> SSAValue:
        return self.emit(number_op(number, INDEX)) if isinstance(number, int) else number

    def compute(self, kind: Any, *operands: Number) -> SSAValue:
        """A binary op such as `arith.AddiOp`, over all of the operands from left to right."""
        return reduce(lambda a, b: self.emit(kind(a, b)), map(self.value, operands))

    def compare(self, lhs: Number, predicate: str, rhs: Number) -> SSAValue:
        return self.emit(CmpiOp(self.value(lhs), self.value(rhs), predicate))

    def divide(self, dividend: SSAValue, divisor: Number) -> tuple[SSAValue, SSAValue]:
        """The quotient, rounded down, and the remainder."""
        quotient = self.compute(arith.FloorDivSIOp, dividend, divisor)
        if isinstance(divisor, int):
            return quotient, self.emit(ApplyOp.get(Index.of(dividend) % divisor))
        whole = self.compute(arith.MuliOp, quotient, divisor)
        return quotient, self.compute(arith.SubiOp, dividend, whole)

    def evaluate(self, affine_map: AffineMap, operands: Values) -> list[SSAValue]:
        """The results of a map, which may be semi-affine."""
        dims, symbols = operands[: affine_map.num_dims], operands[affine_map.num_dims :]

        def evaluate(expr: AffineExpr) -> SSAValue:
            if expr.is_pure_affine() or not isinstance(expr, AffineBinaryOpExpr):
                return self.index(from_expr(expr, dims, symbols))
            lhs, rhs = evaluate(expr.lhs), evaluate(expr.rhs)
            if expr.kind is AffineBinaryOpKind.Mod:
                return self.divide(lhs, rhs)[1]
            return self.compute(_ARITHMETIC[expr.kind], lhs, rhs)

        return list(map(evaluate, affine_map.results))

    def index(self, index: Index) -> SSAValue:
        if isinstance(index.single_term, SSAValue):
            return index.single_term
        return self.value(index.constant) if index.is_constant else self.emit(ApplyOp.get(index))

    def extent(self, buffer: SSAValue, axis: int) -> SSAValue:
        if (extent := shape_of(buffer)[axis]) >= 0:
            return self.value(extent)
        return self.emit(memref.DimOp(buffer, self.value(axis)))

    def load(self, buffer: SSAValue, subscripts: Values) -> SSAValue:
        return self.emit(memref.LoadOp.get(buffer, subscripts))

    def store(self, value: SSAValue, buffer: SSAValue, subscripts: Values) -> None:
        self.add(memref.StoreOp.get(value, buffer, subscripts))

    def loop(
        self, name: str, lower: Number, upper: Number, step: Number = 1, inits: Values = ()
    ) -> tuple[Writer, Values, Values]:
        """An `scf.for`. Returns a writer for its body, the body's arguments, and its results."""
        block = Block(arg_types=[INDEX, *(init.type for init in inits)])
        block.args[0].name_hint = name if SSAValue.is_valid_name(name) else None
        loop = scf.ForOp(self.value(lower), self.value(upper), self.value(step), inits, block)
        set_name(loop, name)
        self.add(loop)
        return self._inside(block), block.args, loop.results

    def branch(
        self, condition: SSAValue, types: Sequence[Attribute] = ()
    ) -> tuple[Writer, Writer, Values]:
        """An `scf.if`. Returns a writer for each branch, and its results."""
        then, otherwise = Block(), Block()
        self.add(op := scf.IfOp(condition, types, Region(then), Region(otherwise)))
        return self._inside(then), self._inside(otherwise), op.results

    def _inside(self, block: Block) -> Writer:
        block.add_op(end := YieldOp())
        end.location = self.anchor.location
        return Writer(end)

    def give(self, *values: SSAValue) -> None:
        """Have the loop or the branch that this writes yield `values`."""
        self.anchor.operands = values

    def inline(self, block: Block, arguments: Values = ()) -> Values:
        """Move the ops of `block` here, and return what it yielded."""
        for old, new in zip(block.args, arguments):
            old.replace_all_uses_with(new)
        *statements, end = block.ops
        insert_before(self.anchor, *statements)
        return list(end.operands)


Expansion = Callable[[Writer, Any], Values]
"""Writes the ops that stand for an op, and returns its results."""
