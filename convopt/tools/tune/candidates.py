"""The order in which one kernel's choices are tried."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import log2

from convopt.lowering import cost
from convopt.lowering.planning.choices import BLOCK_PERCENTS, Choice, panel_widths
from convopt.lowering.planning.selection import Decision

_HOPELESS = 3.0  # Times the lowest estimate.
_PER_DOUBLING = 1.04  # The cost model tells little of a block's size, so this stands in for it.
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
        self._decision = decision
        self._tried: set[Choice] = set()
        self._repeats: Counter[str] = Counter()
        self._neighbours: dict[Choice, list[Candidate]] = {}
        self.default = decision.found[0]

    def most_promising(self, best: Choice) -> Candidate | None:
        if best not in self._neighbours:
            self._neighbours[best] = list(self._around(best))
        untried = (
            replace(c, handicap=c.handicap * _PER_REPEAT ** self._repeats[c.kind])
            for c in self._neighbours[best]
            if c.choice != best and c.choice not in self._tried and c.handicap <= _HOPELESS
        )
        return min(untried, key=lambda candidate: candidate.handicap, default=None)

    def cross_off(self, candidate: Candidate, best: Choice) -> None:
        self._tried |= {candidate.choice, best}
        self._repeats[candidate.kind] += 1

    def _around(self, best: Choice) -> Iterator[Candidate]:
        for choice in self._decision.found:
            yield Candidate(choice, choice.algorithm, choice.cycles / self.default.cycles)
        # A record names its panel, so the other knobs are turned with the panel held.
        tuning = replace(best.tuning, panel=best.knobs["panel"])
        knobs = {
            "panel": panel_widths(self._decision.main),
            "rows": range(1, cost.MAX_ROWS + 1),
            "block_percent": BLOCK_PERCENTS,
        }
        for knob, values in knobs.items():
            for turned in (replace(tuning, **{knob: value}) for value in values):
                choice = self._decision.tuned(best, turned)
                doubt = _PER_DOUBLING ** abs(log2(turned.block_percent / tuning.block_percent))
                yield Candidate(choice, knob, doubt * max(choice.cycles / best.cycles, 1))
