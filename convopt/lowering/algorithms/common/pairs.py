"""Which channels are paired in Winograd's inner product, for any element type."""

from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from xdsl.ir import Attribute, Operation, SSAValue

from convopt.dialects.conv.reductions import PAIR_AND_SINGLE
from convopt.dialects.conv.scalar import combine, conversions
from convopt.dialects.conv.stages import Read
from convopt.dialects.index import Index
from convopt.lowering.algorithms.common.layer import variables
from convopt.lowering.algorithms.common.scaled_rows import Factor, substituted, table
from convopt.multiples import ceil_div, round_up


def product(*factors: Any) -> Operation:
    return reduce(lambda lhs, rhs: combine("mul", SSAValue.get(lhs), SSAValue.get(rhs)), factors)


@dataclass(frozen=True)
class Pairing:
    """The first third of the channels is paired with the second. The singles end with the last.

    For 8 channels, the steps take (0, 3, 5), (1, 4, 6) and (2, 5, 7). Channel 5 is in a pair
    already, so as a single it gets a weight of zero. A dot product takes a `group` in each place.
    """

    channels: int
    group: int = 1

    @property
    def steps(self) -> int:
        return ceil_div(self.channels // self.group, PAIR_AND_SINGLE)

    @property
    def pairs(self) -> int:
        return self.steps * self.group

    def channel(self, step: Any, place: Any) -> Any:
        """The first of its group. Both terms grow with `place`, so their range is easy to bound."""
        to_single = self.channels - 2 * self.pairs
        return step * self.group + (place + 1) // 2 * self.pairs + place // 2 * to_single

    def counts(self, factor: Factor, element: Attribute) -> Read:
        """By `step` and `place`: 0 for a single that is in a pair already, and otherwise 1."""
        step, place = np.ogrid[: self.steps, :PAIR_AND_SINGLE]
        counts = (place < 2) | (self.channel(step, place) >= 2 * self.pairs)
        return table(factor.stages, "counts", counts, element, *variables(["step", "place"]))

    def in_whole_vectors(self, lanes: int) -> int:
        """A reduction over the pairs runs on to the end of a vector, to spare a short last one."""
        return min(round_up(self.pairs, lanes), self.channels - self.pairs)

    def own_products(self, factor: Factor, scaled: Read, total: Attribute) -> Read:
        """The sum of a0·a1 for each row."""
        c, length = Index.of("c"), self.in_whole_vectors(factor.stages.layer.lanes)
        is_pair = table(factor.stages, "is_pair", np.arange(length) < self.pairs, total, c)

        def term(mask: SSAValue, *pair: SSAValue) -> Operation:
            return product(mask, *(SSAValue.get([x, *conversions(x, total)][-1]) for x in pair))

        reads = [is_pair, scaled, substituted(scaled, c=c + self.pairs)]
        return factor.reduced("pairs", "add", reads, {**factor.depth, "c": length}, term)
