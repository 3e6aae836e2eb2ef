"""How a layer's factors are multiplied. im2col and Winograd take this as a parameter."""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.ir import SSAValue

from convopt.dialects.conv.stages import Loops, Read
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

    rounding: float = 1
    """The rounding errors of a sum, as a multiple of the plain ones."""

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
