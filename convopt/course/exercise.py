"""What the `exercise.py` of an exercise describes: its parts, and their test cases."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random

from xdsl.dialects.builtin import ModuleOp

from convopt.errors import Error


class Mistake(Exception):
    """What is wrong with a submission, in words for its author."""


@dataclass(frozen=True)
class Case:
    """One input for the student's pass."""

    label: str
    size: int
    """Of the cases that fail, the student is shown the smallest."""
    ir: str
    check: Callable[[ModuleOp], str | None] | None = None
    """Raises a `Mistake` if the pass's output is wrong. It may return a figure to show."""
    options: str = ""
    """For the pass, such as `loop=i factor=4`."""
    refuse_because: str = ""
    """If given, the pass must raise `convopt.Error`. This is the reason that a student is told."""
    refusal_mentions: Sequence[str] = ()
    flops: int = 0
    """If given, the output is timed for the leaderboard."""


@dataclass(frozen=True)
class Part:
    """Its points are earned if all its cases pass."""

    name: str
    points: int
    cases: Sequence[Case]

    def __post_init__(self) -> None:
        if not self.cases:
            raise Error(f"the part '{self.name}' has no case, so every submission would pass it")


@dataclass(frozen=True)
class Exercise:
    summary: str
    parts: Callable[[Random], Sequence[Part]]
    forbidden: Sequence[str] = ("convopt.lowering",)
    """The modules and packages of convopt that would do the student's job."""
    files: Sequence[str] = ()
    """Further files of the folder that students get, such as data. Pictures need no mention."""
    seconds: float = 5
    """The pass's CPU time for all cases of one seed."""

    def __post_init__(self) -> None:
        # A name that is misspelt, or whose module has moved, would forbid nothing.
        for module in self.forbidden:
            path = Path(__file__).parents[2].joinpath(*module.split("."))
            if not path.is_dir() and not path.with_suffix(".py").is_file():
                raise Error(f"the exercise forbids '{module}', which is no module of convopt")
