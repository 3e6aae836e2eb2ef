"""What an algorithm answers when it is offered a layer."""

from dataclasses import dataclass


class Unfit(Exception):
    """An algorithm cannot compute a layer. The message says why."""


@dataclass(frozen=True)
class Plan:
    cycles: float
    panel: int
    """How many filters are packed side by side: the width of the register tile."""
    tiles: tuple[int, ...] = ()
    """Outputs per tile along each axis, for the algorithms that have tiles."""
    planar: bool = False
    """Whether vectors run along the pixels of channels-first tensors."""
    phases: bool = False
    """Whether the phases of a stride become channels first."""
    parts: tuple[int, ...] = ()
    """Into how many parts a long sum is cut, by channels and by lines of the filter."""
    segment: int = 0
    """The taps in each segment of a long kernel, if it is cut."""
    rounded: bool = False
    """Whether transformed weights are stored as f16."""
    longest_sum: int | None = None
    """How many terms may be added in a row, if fewer than in a plain sum."""
