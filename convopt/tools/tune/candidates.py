"""The order in which one layer's choices are tried."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import log2

from convopt.lowering.choices import BLOCK_PERCENTS, Choice, panel_widths
from convopt.lowering.select import Decision

_HOPELESS = 3.0  # Times the lowest estimate.
_PER_DOUBLING = 1.04  # The cost model has no estimate for a turned knob, so this stands in for one.
_PER_REPEAT = 1.04  # Keeps one algorithm's many tilings from crowding out all else.


@dataclass(frozen=True)
class Candidate:
    choice: Choice
    kind: str
    """The algorithm whose plan it is, or the knob that was turned."""
    handicap: float
    """Its expected time against that of the most promising choice."""


class Candidates:
    """The cost model's plans, and the best choice so far with one knob turned."""

    def __init__(self, decision: Decision) -> None:
        self._plans = decision.found
        self._panels = panel_widths(decision.layer)
        self._tried: set[Choice] = set()
        self._repeats: Counter[str] = Counter()
        self.default = self._plans[0]

    def most_promising(self, best: Choice) -> Candidate | None:
        untried = (
            replace(c, handicap=c.handicap * _PER_REPEAT ** self._repeats[c.kind])
            for c in self._around(best)
            if c.choice != best and c.choice not in self._tried
        )
        return min(untried, key=lambda candidate: candidate.handicap, default=None)

    def cross_off(self, candidate: Candidate, best: Choice) -> None:
        self._tried |= {candidate.choice, best}
        self._repeats[candidate.kind] += 1

    def _around(self, best: Choice) -> Iterator[Candidate]:
        lowest = self.default.plan.cycles
        for choice in self._plans:
            if choice.plan.cycles <= _HOPELESS * lowest:
                yield Candidate(choice, choice.algorithm, choice.plan.cycles / lowest)
        for panel in self._panels:
            yield Candidate(best.with_panel(panel), "panel", _turned(best.plan.panel, panel))
        for percent in BLOCK_PERCENTS:
            turned = replace(best, block_percent=percent)
            yield Candidate(turned, "block", _turned(best.block_percent, percent))


def _turned(old: int, new: int) -> float:
    return _PER_DOUBLING ** abs(log2(new / old))
