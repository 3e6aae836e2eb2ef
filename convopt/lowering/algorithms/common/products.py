"""How a layer's factors are multiplied. im2col and Winograd take this as a parameter."""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.ir import SSAValue

from convopt.dialects.conv.stages import Loops, Read
from convopt.lowering.accuracy.rounding import random_error
from convopt.lowering.algorithms.common import estimate, packing
from convopt.lowering.algorithms.common.algorithm import Estimate, Tuning
from convopt.lowering.algorithms.common.layer import Layer
from convopt.lowering.algorithms.common.stages import Stages


@dataclass(frozen=True)
class Operands:
    """What an algorithm has prepared for its contraction."""

    inputs: Read
    weights: SSAValue
    """As `packing.packed_weights` orders them."""
    panel: int
    positions: Loops
    """The loops within a tile of Winograd's. Each position has weights of its own."""
    rows: Loops
    taps: Loops


class Products:
    """The plain way: each input times its weight, in the type that the layer has for them."""

    budget = 2.6e-5
    """For a layer's `error`. It must stay within 5e-5, and the estimate is no bound."""

    def error(self, depth: int) -> float:
        """The typical error of a sum, as a share of the largest. 32 is for any transforms' own."""
        return random_error(depth + 32)

    def require_depth(self, depth: int) -> None:
        """A long sum of floats is cut into partial sums, so it may have any depth."""

    def view(self, layer: Layer) -> Layer:
        """The layer, with the types in which its factors are to be gathered. May raise `Unfit`."""
        return layer

    def estimate(
        self,
        layer: Layer,
        lhs: estimate.LeftOperand,
        tuning: Tuning,
        others: float,
        share: float = 1,
    ) -> Estimate:
        return estimate.gemm(layer, lhs, tuning, others, share)

    def contract(self, stages: Stages, operands: Operands) -> SSAValue:
        """Emit the stages that give `sums[positions, rows, g, f]`."""
        order: Sequence[str] = [*operands.positions, *operands.taps]
        weights = packing.read_weights(stages.layer, operands.weights, operands.panel, order)
        rows = {**operands.positions, **operands.rows}
        return stages.contract([operands.inputs, weights], rows, operands.taps)
