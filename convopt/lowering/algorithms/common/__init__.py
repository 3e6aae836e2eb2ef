"""What the algorithms share: the layer, the builder of its stages, and the estimate."""

from convopt.lowering.algorithms.common.algorithm import Algorithm, Estimate, Tuning
from convopt.lowering.algorithms.common.layer import Layer, Unfit, variables
from convopt.lowering.algorithms.common.stages import Stages

__all__ = ["Algorithm", "Estimate", "Layer", "Stages", "Tuning", "Unfit", "variables"]
