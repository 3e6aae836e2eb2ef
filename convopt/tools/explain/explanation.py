"""All that `convopt explain` knows of a model, as plain data."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from convopt.ports import Port
from convopt.tools.explain.fusion import Fused


@dataclass(frozen=True)
class Option:
    """One algorithm: the cheapest of its plans, or why it has none."""

    algorithm: str
    plan: str = ""
    cycles: float = 0
    plans: int = 0
    unfit: str = ""


@dataclass(frozen=True)
class Selection:
    convolution: str
    options: list[Option]
    choice: str
    reason: str
    is_recorded: bool


@dataclass(frozen=True, eq=False)
class Input:
    name: str


@dataclass(frozen=True, eq=False)
class Concatenation:
    """It is no kernel: each piece is written where it belongs."""

    name: str
    sources: list[Source] = field(repr=False)


@dataclass(eq=False)
class KernelFacts:
    """One call of a kernel."""

    name: str
    algorithm: str = ""
    kind: str = ""
    contents: str = ""
    shape: tuple[int, ...] = ()
    """Of the result, as it is stored."""
    fused: list[Fused] = field(default_factory=list)
    selection: Selection | None = None
    plans: list[str] = field(default_factory=list)
    sources: list[Source] = field(default_factory=list, repr=False)
    flops: int = 0
    operand_bytes: int = 0
    function: str = ""
    """Equal kernels share one."""


Source = Input | Concatenation | KernelFacts
"""Where a tensor comes from."""


@dataclass(frozen=True)
class FunctionFacts:
    first_kernel: int
    """The number of the first kernel that calls it, from 1."""
    steps: list[str]
    plain_loops: str
    scheduled_loops: str


@dataclass
class ArenaBuffer:
    offset: int
    size: int
    first: int
    last: int
    """The numbers of the first and the last kernel that use it."""


@dataclass(frozen=True)
class Explanation:
    inputs: Sequence[Port]
    outputs: dict[str, list[Source]]
    kernels: list[KernelFacts]
    functions: dict[str, FunctionFacts]
    arena: list[ArenaBuffer]

    @property
    def arena_bytes(self) -> int:
        return max((buffer.offset + buffer.size for buffer in self.arena), default=0)
