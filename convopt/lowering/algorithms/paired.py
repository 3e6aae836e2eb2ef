"""Winograd's inner product of 1968, which gives a third of a contraction's work to the adders.

    a0·w0 + a1·w1 = (a0 + w1)(a1 + w0) − a0·a1 − w0·w1

The last term is a constant for each filter, and the one before it is computed once for each row.
A step takes one such pair and one single channel, so 2 additions and 2 FMAs do the work of 3 FMAs.
That pays where adders stand idle beside the FMA units.

The two terms that are added and taken away again leave their rounding errors behind. They are
smallest against the result if they are of one size, so each row is scaled to a largest a0·a1 of 1.
"""

from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np
from xdsl.dialects import arith, math
from xdsl.dialects.builtin import f32, i32
from xdsl.ir import Operation, SSAValue

from convopt.dialects.conv import ContractOp
from convopt.dialects.conv.reductions import PAIR_AND_SINGLE
from convopt.dialects.conv.stages import Loops, Read
from convopt.dialects.index import Index
from convopt.dialects.types import element_of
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

_MEAN_WEIGHT = 0.25  # About the mean size in a scaled row of normally distributed inputs.


def _root_of_product(*factors: SSAValue) -> Operation:
    """The bits of about √|a0·a1|, which no size of input can make overflow or vanish.

    A float's bits are nearly its logarithm, so their mean gives the geometric mean. A single counts
    as a pair with zero. That gives it a tiny scale, but one by which it can still be divided.
    """
    balanced = map(arith.MulfOp, factors[:PAIR_AND_SINGLE], factors[PAIR_AND_SINGLE:])
    a0, a1, a2 = (arith.BitcastOp(math.AbsFOp(product), i32) for product in balanced)
    return arith.ShRUIOp(arith.MaxUIOp(arith.AddiOp(a0, a1), a2), number(1, i32))


def _divided_by_bits(element: SSAValue, balance: SSAValue, scale: SSAValue) -> Operation:
    return divided(element, balance, arith.BitcastOp(scale, f32).result)


def _corrected(total: SSAValue, *numbers: SSAValue) -> Operation:
    row_pairs, filter_pairs, row_scale, filter_scale = numbers
    plain = arith.SubfOp(arith.SubfOp(total, row_pairs), filter_pairs)
    return arith.MulfOp(arith.MulfOp(plain, arith.BitcastOp(row_scale, f32)), filter_scale)


def _scaled_filters(weights: Factor, pairing: Pairing, summed: Loops) -> tuple[Read, Read, Read]:
    """In the order of use, with their scales, and the sums of their w0·w1."""
    gain = 1 / (_MEAN_WEIGHT * prod(weights.depth.values()))
    scales = weights.statistic("scales", "add", math.AbsFOp, gain)
    scaled = mapped(weights.stages, "scaled", [*weights.balanced(), scales], weights.loops, divided)
    channel = pairing.channel(*variables(["step", "place"]))
    reads = [substituted(scaled, c=channel), pairing.counts(weights, f32)]
    packed = mapped(weights.stages, "weights", reads, weights.packed(summed), product)
    return packed, scales, pairing.own_products(weights, scaled, f32)


def _scaled_rows(inputs: Factor, pairing: Pairing) -> tuple[Read, Read, Read]:
    """In the order of the channels, with the bits of their scales, and the sums of their a0·a1."""
    c, length = Index.of("c"), pairing.in_whole_vectors(inputs.stages.layer.lanes)
    factors, starts = inputs.balanced(), (0, pairing.pairs, pairing.channels - length)
    reads = [substituted(read, c=c + start) for read in factors for start in starts]
    scales = inputs.reduced("scales", "max", reads, {**inputs.depth, "c": length}, _root_of_product)
    rows = mapped(inputs.stages, "rows", [*factors, scales], inputs.loops, _divided_by_bits)
    return rows, scales, pairing.own_products(inputs, rows, f32)


class PairedProducts(ScaledProducts):
    def error(self, depth: int) -> float:
        return 1.5 * super().error(depth)  # Measured with normally distributed data.

    def view(self, layer: Layer) -> Layer:
        if layer.geometry.group_channels < 2:
            raise Unfit("it needs two channels for a pair")
        if element_of(layer.filter) != f32:
            raise Unfit("it keeps its weights as f32, which this filter is not")
        return super().view(layer)

    def factors(self, layer: Layer) -> Factors:
        return replace(layer.factors, paired=True)

    def balance(self, layer: Layer) -> Any:
        """With signs, so that the products within pairs cancel even where the inputs are flat."""
        balance = layer.balance()
        # The Thue-Morse sequence is as even as alternating signs, and no data follows it.
        odd = np.bitwise_count(channels := np.arange(count := balance.shape[1])) % 2
        return np.where(odd & (channels < Pairing(count).pairs), -balance, balance)

    def multiply(self, inputs: Factor, weights: Factor) -> SSAValue:
        stages, pairing, loops = inputs.stages, Pairing(inputs.depth["c"]), result_loops(inputs)
        summed = inputs.taps | {"step": pairing.steps, "place": PAIR_AND_SINGLE}
        filters, filter_scales, filter_pairs = _scaled_filters(weights, pairing, summed)
        rows, row_scales, row_pairs = _scaled_rows(inputs, pairing)
        channel = pairing.channel(*variables(["step", "place"]))
        reads = [substituted(rows, c=channel), by_filter(filters, weights)]
        totals = stages.emit("totals", ContractOp.get(reads, loops, summed, f32, paired=True))
        reads = [Read(totals, variables(loops)), row_pairs, by_filter(filter_pairs, weights)]
        reads += [row_scales, by_filter(filter_scales, weights)]
        return mapped(stages, "sums", reads, loops, _corrected).tensor


@dataclass(frozen=True)
class PairedIm2col(Im2col):
    products = PairedProducts()


@dataclass(frozen=True)
class PairedWinograd(Winograd):
    products = PairedProducts()
