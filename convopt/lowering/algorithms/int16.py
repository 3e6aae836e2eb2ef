"""Products of 16-bit integers, of which one instruction does twice as many as of floats.

Each row and each filter is scaled to a length of just under 2^15.5, and rounded. By the inequality
of Cauchy and Schwarz, their dot product then fits 32 bits, whatever the data. So there is nothing
to calibrate, and the tensors between layers stay f32.

Integers can be multiplied in pairs too, as in `paired.py`, and that adds no error.
"""

from dataclasses import dataclass
from functools import partial
from math import prod, sqrt
from typing import Any

import numpy as np
from xdsl.dialects import arith, math
from xdsl.dialects.builtin import f32, i16, i32
from xdsl.ir import Operation, SSAValue

from convopt.dialects.conv import ContractOp, WindowOp
from convopt.dialects.conv.reductions import PAIR_AND_SINGLE
from convopt.dialects.conv.stages import Read
from convopt.lowering import cost
from convopt.lowering.algorithms.common.factors import Factors
from convopt.lowering.algorithms.common.layer import Layer, Unfit, variables
from convopt.lowering.algorithms.common.pairs import Pairing, product
from convopt.lowering.algorithms.common.scaled_rows import (
    Factor,
    ScaledProducts,
    by_filter,
    divided,
    mapped,
    number,
    result_loops,
    substituted,
)
from convopt.lowering.algorithms.im2col import Im2col
from convopt.lowering.algorithms.winograd import Winograd
from convopt.target.dot_products import best_dot_product

_GROUP = 2  # So many products make one dot product.
# Rounding may add half of √depth to a length, and the square of that must stay under 2^31.
_LENGTH = 46_200
_LARGEST = 16_380  # The sum of two fits an i16 too, as a pair needs.
# Between these, a sum of squares has lost nothing that counts.
_LEAST_ENERGY, _GREATEST_ENERGY = 2.0**-100, 2.0**127


def _bits_of_size(element: Operation) -> Operation:
    """They are ordered as the sizes are, and a maximum of integers is one instruction."""
    return arith.BitcastOp(math.AbsFOp(element), i32)


def _scale(depth: int, energy: SSAValue, bits: SSAValue) -> Operation:
    """Where the squares have vanished or overflowed, the peak gives a bound on the length."""
    peak = arith.BitcastOp(bits, f32)
    is_sound = arith.AndIOp(
        arith.CmpfOp(energy, number(_LEAST_ENERGY), "ogt"),
        arith.CmpfOp(energy, number(_GREATEST_ENERGY), "olt"),
    )
    by_length = arith.SelectOp(
        is_sound,
        arith.MulfOp(math.SqrtOp(energy), number(1 / _LENGTH)),
        arith.MulfOp(peak, number(sqrt(depth) / _LENGTH)),
    )
    return arith.MaximumfOp(by_length, arith.MulfOp(peak, number(1 / _LARGEST)))


def _rounded(element: SSAValue, balance: SSAValue, scale: SSAValue) -> Operation:
    nearest = math.RoundEvenOp(divided(element, balance, scale))
    return arith.TruncIOp(arith.FPToSIOp(nearest, i32), i16)


def _less_own_products(total: SSAValue, of_filter: SSAValue, of_row: SSAValue) -> Operation:
    """With pairs, the total may have wrapped around. Less those products, it is exact."""
    return arith.SubiOp(arith.SubiOp(total, of_filter), of_row)


def _scaled_back(
    total: SSAValue, row_scale: SSAValue, filter_scale: SSAValue, *own: SSAValue
) -> Operation:
    total = _less_own_products(total, *own).results[0] if own else total
    return arith.MulfOp(arith.MulfOp(arith.SIToFPOp(total, f32), row_scale), filter_scale)


def _in_integers(factor: Factor, name: str) -> tuple[Read, Read]:
    """Its elements, and the scale of each row."""
    energies = factor.statistic("energies", "add", lambda x: arith.MulfOp(x, x))
    peaks = factor.statistic("peaks", "max", _bits_of_size)
    stages, scale = factor.stages, partial(_scale, prod(factor.depth.values()))
    scales = mapped(stages, f"{factor.name}_scales", [energies, peaks], factor.rows, scale)
    return mapped(stages, name, [*factor.balanced(), scales], factor.loops, _rounded), scales


def _dot_products(
    inputs: Factor, rows: Read, weights: Factor, filters: Read, paired: bool
) -> list[Read]:
    """The totals of `rows` and `filters`. With pairs, also the own products that they include."""
    stages, pairing = inputs.stages, Pairing(inputs.depth["c"], _GROUP)
    f, q, step, place = variables(["f", "q", "step", "place"])
    steps = inputs.taps | {"step": pairing.steps if paired else pairing.channels // _GROUP}
    places = {"place": PAIR_AND_SINGLE} if paired else {}
    channel = pairing.channel(step, place) if paired else step * _GROUP

    # The two weights of one filter for one dot product lie side by side.
    source = substituted(filters, c=channel + f % _GROUP, f=f // _GROUP)
    order, own = weights.packed(steps | places, _GROUP), list[Read]()
    if paired:
        packed = mapped(stages, "weights", [source, pairing.counts(weights, i16)], order, product)
        own += [by_filter(pairing.own_products(weights, filters, i32), weights)]
        own += [pairing.own_products(inputs, rows, i32)]
    else:
        packed = Read(stages.emit("weights", WindowOp.get(source, order)), variables(order))

    grouped = by_filter(substituted(packed, f=f * _GROUP + q), weights)
    reads, loops = [substituted(rows, c=channel + q), grouped], result_loops(inputs)
    op = ContractOp.get(reads, loops, steps | {"q": _GROUP} | places, i32, paired=paired)
    return [Read(stages.emit("totals", op), variables(loops)), *own]


@dataclass(frozen=True)
class Int16Products(ScaledProducts):
    paired: bool

    budget = 2e-3  # In bf16, a layer has 3e-3. Most of ours have a tenth of that.

    def view(self, layer: Layer) -> Layer:
        self.require_groups(layer)
        return super().view(layer)

    def require_groups(self, layer: Layer) -> None:
        if layer.geometry.group_channels % _GROUP:
            raise Unfit("it needs an even number of channels in each group")
        if self.paired and layer.geometry.group_channels < 2 * _GROUP:
            raise Unfit("a pair needs two groups of channels")

    def factors(self, layer: Layer) -> Factors:
        return Factors(i16, i16, _GROUP, paired=self.paired)

    def error(self, depth: int) -> float:
        """Rounding adds √(1/12) to each element of both factors, whose size is length / √depth."""
        return sqrt(2 * depth / 12) / _LENGTH

    def require_depth(self, depth: int) -> None:
        if self.error(depth) > self.budget:
            raise Unfit("its sums are so long that 16 bits would leave too few digits")

    def multiply(self, inputs: Factor, weights: Factor) -> SSAValue:
        filters, filter_scales = _in_integers(weights, "filters")
        rows, row_scales = _in_integers(inputs, "rows")
        totals, *own = _dot_products(inputs, rows, weights, filters, self.paired)
        reads = [totals, row_scales, by_filter(filter_scales, weights), *own]
        return mapped(inputs.stages, "sums", reads, result_loops(inputs), _scaled_back).tensor


@dataclass(frozen=True)
class ExactPairs(Int16Products):
    """For the transformed bytes of a quantised layer. They are i16 already, so none is rounded."""

    paired: bool = True

    def view(self, layer: Layer) -> Layer:
        if layer.op.accumulator != i32 or not layer.has_constant_filter:
            raise Unfit("in integers it needs a constant filter, and sums of i32")
        if not best_dot_product(layer.target, _GROUP):
            raise Unfit("the target has no dot product of i16")
        self.require_groups(layer)
        return layer

    def balance(self, layer: Layer) -> Any:
        return np.ones(())

    def preparing_cycles(self, layer: Layer, taps: int) -> float:
        return cost.pairing_cycles(taps, layer.summed_channels["c"], layer.columns, layer.target)

    def multiply(self, inputs: Factor, weights: Factor) -> SSAValue:
        stages, loops = inputs.stages, inputs.loops
        # The copy lets the rows lie apart in the cache, as scaled ones do.
        rows = Read(stages.emit("rows", WindowOp.get(inputs.elements, loops)), variables(loops))
        reads = _dot_products(inputs, rows, weights, weights.elements, paired=True)
        return mapped(stages, "sums", reads, result_loops(inputs), _less_own_products).tensor


@dataclass(frozen=True)
class Int16Im2col(Im2col):
    products = Int16Products(paired=False)


@dataclass(frozen=True)
class Int16Winograd(Winograd):
    products = Int16Products(paired=False)


@dataclass(frozen=True)
class PairedInt16Im2col(Im2col):
    paired: bool = True
    products = Int16Products(paired=True)


@dataclass(frozen=True)
class PairedInt16Winograd(Winograd):
    paired: bool = True
    products = Int16Products(paired=True)


@dataclass(frozen=True)
class PairedIntegerWinograd(Winograd):
    products = ExactPairs()
