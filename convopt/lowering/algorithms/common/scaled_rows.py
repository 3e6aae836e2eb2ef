"""Products that need both factors on one scale. Each row of each factor is scaled on its own.

    scales[m] = a norm of inputs[m, :] * balance[:]
    rows[m, c] = inputs[m, c] * balance[c] / scales[m]

The filters get the same stages at compile time, with 1 / balance. After the contraction, each sum
is multiplied by the scales of its row and its filter. So no row moves another, and a row of zeros
gives zeros.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np
from xdsl.builder import ImplicitBuilder
from xdsl.dialects import arith
from xdsl.dialects.builtin import f32
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from convopt.dialects.constants import from_array, number_op
from convopt.dialects.conv import ElementwiseOp, ReduceOp, YieldOp
from convopt.dialects.conv.stages import Loops, Read, tensor_over
from convopt.dialects.index import Index
from convopt.dialects.types import element_of
from convopt.lowering import cost
from convopt.lowering.algorithms.common import packing
from convopt.lowering.algorithms.common.algorithm import Estimate, Tuning
from convopt.lowering.algorithms.common.estimate import LeftOperand, gemm
from convopt.lowering.algorithms.common.factors import Factors
from convopt.lowering.algorithms.common.layer import Layer, Unfit, variables
from convopt.lowering.algorithms.common.products import Operands, Products
from convopt.lowering.algorithms.common.stages import Stages

Formula = Callable[..., Operation]
"""Builds the scalar code of a stage from its arguments."""

_LEAST_NORMAL = 2.0**-126


def number(value: float, element: Attribute = f32) -> SSAValue:
    return number_op(value, element).result


def _code(reads: Sequence[Read], formula: Formula) -> Region:
    with ImplicitBuilder(block := Block(arg_types=[element_of(r.tensor) for r in reads])):
        YieldOp(formula(*block.args).results[0])
    return Region(block)


def mapped(
    stages: Stages, name: str, reads: Sequence[Read], loops: Loops, formula: Formula
) -> Read:
    """Emit an element-wise stage, and give the read of its elements."""
    assert (end := (code := _code(reads, formula)).block.last_op) is not None
    op = ElementwiseOp.get(reads, loops, code, tensor_over(loops, end.operand_types[0]))
    return Read(stages.emit(name, op), variables(loops))


def table(stages: Stages, name: str, array: Any, element: Attribute, *subscripts: Index) -> Read:
    return Read(stages.emit(name, arith.ConstantOp(from_array(array, element))), subscripts)


def divided(element: SSAValue, balance: SSAValue, scale: SSAValue) -> Operation:
    """There is one division for each row, and a row of zeros stays zeros."""
    reciprocal = arith.DivfOp(number(1), arith.MaximumfOp(scale, number(_LEAST_NORMAL)))
    return arith.MulfOp(arith.MulfOp(element, balance), reciprocal)


@dataclass(frozen=True)
class Factor:
    """One side of a contraction, as `rows` that are summed along `depth`."""

    stages: Stages
    name: str
    elements: Read
    loops: dict[str, int]
    """All of them, in the order in which its elements are stored."""
    rows: Loops
    depth: Loops
    balance: Any
    """An array with a factor for each group and channel."""

    @property
    def taps(self) -> dict[str, int]:
        return {name: extent for name, extent in self.depth.items() if name != "c"}

    def packed(self, summed: Loops, group: int = 1) -> dict[str, int]:
        """The loops over weights in the order of use. A filter has a `group` side by side."""
        *panels, (f, panel) = self.rows.items()
        return {**dict(panels), **summed, f: panel * group}

    def balanced(self, gain: float = 1) -> list[Read]:
        """The reads of an element, and of its channel's factor times `gain`."""
        group = Index.of("g" if "g" in self.rows else 0)
        factors = table(self.stages, "balance", self.balance * gain, f32, group, Index.of("c"))
        return [self.elements, factors]

    def reduced(
        self, name: str, kind: str, reads: Sequence[Read], depth: Loops, formula: Formula
    ) -> Read:
        """A number for each row."""
        op = ReduceOp.of_terms(reads, self.rows, depth, kind, _code(reads, formula))
        return Read(self.stages.emit(f"{self.name}_{name}", op), variables(self.rows))

    def statistic(self, name: str, kind: str, term: Formula, gain: float = 1) -> Read:
        """Combine a `term` of each balanced element of a row, times `gain`."""
        reads = self.balanced(gain)
        return self.reduced(name, kind, reads, self.depth, lambda x, b: term(arith.MulfOp(x, b)))


class ScaledProducts(Products, ABC):
    def view(self, layer: Layer) -> Layer:
        if layer.op.accumulator != f32 or not layer.has_constant_filter:
            raise Unfit("it needs a constant filter, and sums of f32")
        if layer.is_depthwise:
            raise Unfit("a depthwise layer has no rows of channels to scale")
        if layer.balance() is None:
            raise Unfit("some filters ignore channels, whose rounding errors they would get")
        return layer.with_float_factors()

    def estimate(
        self, layer: Layer, lhs: LeftOperand, tuning: Tuning, others: float, share: float = 1
    ) -> Estimate:
        each, groups = self.preparing_cycles(layer, lhs.taps), prod(layer.group_loop.values())
        others += each * prod(lhs.rows.values()) * lhs.positions * groups
        copy = replace(lhs, row_step=lhs.row_step and lhs.row_step + layer.lanes, is_copy=True)
        found = gemm(replace(layer, factors=self.factors(layer)), copy, tuning, others, share)
        return replace(found, plan=replace(found.plan, scaled=True))

    def preparing_cycles(self, layer: Layer, taps: int) -> float:
        """For one row."""
        return cost.scaling_cycles(taps, layer.summed_channels["c"], layer.columns, layer.target)

    def contract(self, stages: Stages, operands: Operands) -> SSAValue:
        layer, positions, taps = stages.layer, operands.positions, operands.taps
        depth, balance = {**taps, **layer.summed_channels}, self.balance(layer)
        rows = {**operands.rows, **positions, **layer.group_loop}
        stored = {**positions, **rows, **depth}
        packed = packing.weight_loops(layer, operands.panel, {**positions, **taps})
        filters = {name: extent for name, extent in packed.items() if name not in depth}
        inverse = np.divide(1, balance, out=np.zeros_like(balance), where=balance != 0)
        weights = Read(operands.weights, variables(packed))
        return self.multiply(
            Factor(stages, "row", operands.inputs, stored, rows, depth, balance),
            Factor(stages, "filter", weights, packed, filters, depth, inverse),
        )

    def balance(self, layer: Layer) -> Any:
        return layer.balance()

    @abstractmethod
    def factors(self, layer: Layer) -> Factors:
        """What the contraction takes, once the rows are scaled."""

    @abstractmethod
    def multiply(self, inputs: Factor, weights: Factor) -> SSAValue: ...


def result_loops(inputs: Factor) -> dict[str, int]:
    rows = {name: extent for name, extent in inputs.loops.items() if name in inputs.rows}
    return rows | {"f": inputs.stages.layer.columns}


def by_filter(read: Read, weights: Factor) -> Read:
    """From the loops of the packed weights to those of the contraction."""
    f, panel = Index.of("f"), weights.rows["f"]
    return substituted(read, panel=f // panel, f=f % panel)


def substituted(read: Read, **indices: Index) -> Read:
    return replace(read, subscripts=[index.substitute(indices) for index in read.subscripts])
