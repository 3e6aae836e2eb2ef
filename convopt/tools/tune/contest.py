"""The search for one kernel: each candidate against the best so far, and against the default."""

from collections import Counter
from collections.abc import Callable, Sequence
from enum import StrEnum
from functools import cached_property

from xdsl.passes import ModulePass

from convopt.errors import Error
from convopt.lowering.planning.choices import Choice, layer_key
from convopt.lowering.planning.selection import Decision
from convopt.tools.tune import race
from convopt.tools.tune.candidates import Candidate, Candidates
from convopt.tools.tune.trial import Testbed, Trial

TakeTurn = Callable[[Sequence[Trial], int], Sequence[float]]
"""Times each trial once, in the turn with that number."""


class Verdict(StrEnum):
    FASTER = "faster"
    NO_FASTER = "no faster"
    INACCURATE = "inaccurate"
    REFUSED = "refused by the compiler"


class Contest:
    """`decisions` are those of equal kernels, which are tuned once."""

    def __init__(
        self, decisions: Sequence[Decision], lowering: Sequence[ModulePass], threads: int
    ) -> None:
        self._layers, self._lowering, self._threads = decisions[0].layers, lowering, threads
        self.key, self.names = layer_key(*self._layers), [decision.name for decision in decisions]
        self.candidates = Candidates(decisions[0])
        self.best = decisions[0].choice
        self.verdicts: Counter[Verdict] = Counter()
        self.default_seconds = 0.0
        """Of all these layers together, in the network."""
        self.share = 1.0
        """The time of `best` against that of the default."""
        self._trials: dict[Choice, Trial] = {}

    @property
    def is_changed(self) -> bool:
        return self.best != self.candidates.default

    @cached_property
    def _testbed(self) -> Testbed:
        return Testbed(self._layers, self._lowering, self._threads)

    def _trial(self, choice: Choice) -> Trial:
        if choice not in self._trials:
            self._trials[choice] = self._testbed.trial(choice)
        return self._trials[choice]

    def urgency(self, candidate: Candidate) -> float:
        """High for a slow layer that has had few tries, and for a promising candidate."""
        return self.default_seconds / (1 + self.verdicts.total()) / candidate.handicap**2

    def fall_back(self) -> None:
        self.best, self.share = self.candidates.default, 1.0

    def challenge(self, candidate: Candidate, take_turn: TakeTurn) -> None:
        self.candidates.cross_off(candidate, self.best)
        if not self._trial(self.best).is_accurate:  # It came from a record.
            self.fall_back()
        self.verdicts[self._judge(candidate.choice, take_turn)] += 1
        # Each trial holds packed weights.
        needed = (self.best, self.candidates.default)
        self._trials = {choice: t for choice, t in self._trials.items() if choice in needed}

    def _judge(self, choice: Choice, take_turn: TakeTurn) -> Verdict:
        try:
            challenger = self._trial(choice)
        except Error:
            return Verdict.REFUSED
        if not challenger.is_accurate:
            return Verdict.INACCURATE
        if challenger.has_code_of(self._trial(self.best)):
            return Verdict.NO_FASTER
        default = self.candidates.default
        times: dict[Choice, list[float]] = {rival: [] for rival in (choice, self.best, default)}
        for turn in range(race.TURNS):
            for own, seconds in zip(times.values(), take_turn([*map(self._trial, times)], turn)):
                own.append(seconds)
            if race.is_hopeless(times[choice], times[self.best]):
                break
        rivals = [rival for rival in times if rival != choice]
        has_won = all(race.beats(times[choice], times[rival]) for rival in rivals)
        self.best = choice if has_won else self.best
        self.share = race.ratio(times[self.best], times[default])
        return Verdict.FASTER if has_won else Verdict.NO_FASTER
