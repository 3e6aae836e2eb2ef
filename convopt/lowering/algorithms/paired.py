"""Winograd's inner product of 1968, which gives a third of a contraction's work to the adders.

    a0·w0 + a1·w1 = (a0 + w1)(a1 + w0) − a0·a1 − w0·w1

The last term is a constant for each filter, and the one before it is computed once for each row.
A step takes one such pair and one single channel, so 2 additions and 2 FMAs do the work of 3 FMAs.
That pays where adders stand idle beside the FMA units.

The two terms that are added and taken away again leave their rounding errors behind. They are
smallest against the result if they are of one size, so each row is scaled to a largest a0·a1 of 1.
"""

from dataclasses import dataclass, replace
from functools import reduce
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
from convopt.lowering.algorithms.common.factors import Factors
from convopt.lowering.algorithms.common.layer import Layer, Unfit, variables
from convopt.lowering.algorithms.common.scaled_rows import (
    Factor,
    ScaledProducts,
    by_filter,
    divided,
    mapped,
    number,
    substituted,
)
from convopt.lowering.algorithms.im2col import Im2col
from convopt.lowering.algorithms.winograd import Winograd
from convopt.multiples import ceil_div, round_up

_MEAN_WEIGHT = 0.25  # About the mean size in a scaled row of normally distributed inputs.


def _channel(count: int, step: Any, place: Any) -> Any:
    """Pairs come from the first two thirds. The singles end with the last channel."""
    steps = ceil_div(count, PAIR_AND_SINGLE)
    return step + (place + 1) // 2 * steps + place // 2 * (count - 2 * steps)


def _product(*factors: Any) -> Operation:
    return reduce(arith.MulfOp, factors)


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


def _scaled_filters(weights: Factor, steps: Loops, channel: Index) -> tuple[Read, Read, Read]:
    """In the order of use, with their scales, and the sums of their w0·w1."""
    gain = 1 / (_MEAN_WEIGHT * prod(weights.depth.values()))
    scales = weights.statistic("scales", "add", math.AbsFOp, gain)
    channels = _channel(weights.depth["c"], *np.ogrid[: steps["step"], :PAIR_AND_SINGLE])
    balance = weights.balance[:, channels]
    balance[:, channels[:, 2] < 2 * steps["step"], 2] = 0  # These singles are in pairs already.
    table = weights.table(balance, *variables(["step", "place"]))
    *panels, lanes = weights.rows.items()
    loops = dict([*panels, *steps.items(), ("place", PAIR_AND_SINGLE), lanes])
    reads = [substituted(weights.elements, c=channel), table, scales]
    filters = mapped(weights.stages, "weights", reads, loops, divided)
    pair = [substituted(filters, place=Index(place)) for place in (0, 1)]
    return filters, scales, weights.reduced("pairs", "add", pair, steps, _product)


def _scaled_rows(inputs: Factor, steps: Loops) -> tuple[Read, Read, Read]:
    """In the order of the channels, with the bits of their scales, and the sums of their a0·a1."""
    step, count, pairs = Index.of("step"), inputs.depth["c"], steps["step"]
    # The two reductions run on to the end of a vector, which spares them a short last one.
    whole = min(round_up(pairs, inputs.stages.layer.lanes), count - pairs)
    steps, places = {**steps, "step": whole}, (step, step + pairs, step + count - whole)
    factors = [inputs.elements, inputs.table(inputs.balance, Index.of("c"))]
    reads = [substituted(read, c=place) for read in factors for place in places]
    scales = inputs.reduced("scales", "max", reads, steps, _root_of_product)
    loops = {**inputs.rows, **inputs.depth}
    rows = mapped(inputs.stages, "rows", [*factors, scales], loops, _divided_by_bits)
    is_pair = inputs.table(np.tile(np.arange(whole) < pairs, (len(inputs.balance), 1)), step)
    reads = [is_pair, *(substituted(rows, c=place) for place in places[:2])]
    return rows, scales, inputs.reduced("pairs", "add", reads, steps, _product)


class PairedProducts(ScaledProducts):
    rounding = 1.5

    def view(self, layer: Layer) -> Layer:
        if layer.geometry.group_channels < 2:
            raise Unfit("it needs two channels for a pair")
        return super().view(layer)

    def factors(self, layer: Layer) -> Factors:
        return replace(layer.factors, paired=True)

    def balance(self, layer: Layer) -> Any:
        """With signs, so that the products within pairs cancel even where the inputs are flat."""
        balance = layer.balance()
        # The Thue-Morse sequence is as even as alternating signs, and no data follows it.
        odd = np.bitwise_count(channels := np.arange(count := balance.shape[1])) % 2
        return np.where(odd & (channels < ceil_div(count, PAIR_AND_SINGLE)), -balance, balance)

    def multiply(self, inputs: Factor, weights: Factor) -> SSAValue:
        stages, (*taps, (_, count)) = inputs.stages, inputs.depth.items()
        steps = dict(taps, step=ceil_div(count, PAIR_AND_SINGLE))
        channel = _channel(count, *variables(["step", "place"]))
        filters, filter_scales, filter_pairs = _scaled_filters(weights, steps, channel)
        rows, row_scales, row_pairs = _scaled_rows(inputs, steps)

        loops = {**inputs.rows, "f": stages.layer.columns}
        reads = [substituted(rows, c=channel), by_filter(filters, weights)]
        summed = {**steps, "place": PAIR_AND_SINGLE}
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
