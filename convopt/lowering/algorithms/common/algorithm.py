"""What an algorithm is: its knobs, the plan and the cycles that they lead to, and its stages."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.ir import SSAValue

from convopt.dialects.conv.plans import Plan
from convopt.lowering.algorithms.common.layer import Layer
from convopt.lowering.algorithms.common.stages import Stages


@dataclass(frozen=True)
class Tuning:
    """The knobs that all algorithms have. What is not set is left to the cost model."""

    panel: int | None = None
    rows: int | None = None
    """With `panel`, the size of the register tile."""
    block_percent: int = 100
    """The size of a block, against the cost model's."""
    block: int | None = None
    """The size itself, which a chain of layers sets."""


@dataclass(frozen=True)
class Estimate:
    plan: Plan
    cycles: float
    weight_bytes: int = 0
    """As the contraction reads them."""


@dataclass(frozen=True)
class Strip:
    """The least part of a block that makes whole lines of the result."""

    rows: int
    lines: int = 1
    copies_input: bool = False
    """Whether all of the input is rearranged first, so that the layer can only start a chain."""


@dataclass(frozen=True)
class Algorithm(ABC):
    """The fields of a subclass are its own knobs. Tuning records store them under those names."""

    @classmethod
    def variants(cls, layer: Layer) -> Sequence[Algorithm]:
        """The settings of the knobs that are worth pricing. May raise `Unfit`."""
        return [cls()]

    def strip(self, layer: Layer) -> Strip | None:
        """None unless its blocks go down the image, reading no more of the input than they need."""
        return None

    @abstractmethod
    def estimate(self, layer: Layer, tuning: Tuning) -> Estimate: ...

    @abstractmethod
    def rewrite(self, stages: Stages, plan: Plan) -> SSAValue:
        """Emit the stages, and return the result."""
