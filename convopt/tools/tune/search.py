"""Spending a time budget on the layers of a network."""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from convopt.errors import Error, ignoring_remarks
from convopt.lowering.planning.choices import layer_key
from convopt.lowering.planning.records import Machine
from convopt.lowering.planning.selection import Decision
from convopt.lowering.select import ConvSelectAlgorithm
from convopt.model.build import Builder
from convopt.pipeline import run_passes
from convopt.ports import Array
from convopt.runtime.native.thread_settings import choose_threads
from convopt.tools.check import TOLERANCES, observe, relative_errors
from convopt.tools.tune import race
from convopt.tools.tune.candidates import Candidate
from convopt.tools.tune.contest import Contest
from convopt.tools.tune.store import require_usable_records, save_record
from convopt.tools.tune.trial import Trial


@dataclass
class Outcome:
    """It is kept up to date, so it holds whenever the search is cut short."""

    machine: Machine
    contests: list[Contest] = field(default_factory=list)
    default_seconds: float = 0.0
    """Of the whole network."""
    tuned_seconds: float | None = None
    """None unless the tuned network was compiled and timed."""
    withdrawals: list[str] = field(default_factory=list)
    """What the whole network did not confirm, and why."""


class Network:
    def __init__(self, module: ModuleOp, builder: Builder, inputs: Sequence[Array]) -> None:
        with ignoring_remarks():
            self.runner = builder.build_natively(module.clone())
        self.arrays = [*(array.copy() for array in inputs), *self.runner.new_outputs()]

    def time_again(self, timer: race.Timer) -> Array:
        """The seconds of each kernel, with the caches as an earlier inference leaves them."""
        timer(self.runner, self.arrays)
        return timer(self.runner, self.arrays)

    def seconds_of(self, contest: Contest, turns: Sequence[Array]) -> list[float]:
        is_own = [kernel.name in contest.names for kernel in self.runner.interface.layers]
        return [float(times[is_own].sum()) for times in turns]


class Search:
    def __init__(
        self,
        module: ModuleOp,
        builder: Builder,
        inputs: Sequence[Array],
        timer: race.Timer = race.time_kernels,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._module, self._builder, self._inputs = module, builder, inputs
        self._timer, self._clock = timer, clock
        self._place, self._selection = _find_selection(builder)
        self.outcome = Outcome(Machine.here(choose_threads(builder.threads)))
        require_usable_records()

    def run(self, seconds: float, announce: Callable[[str], None] = lambda _: None) -> None:
        """Each winner is saved at once, so that an interruption loses nothing."""
        start = self._clock()
        announce("compiling the network")
        contests, default = self._find_contests(), self._default_network()
        # Compiling it again takes as long. That is set aside, unless it would halve the search.
        confirming = self._clock() - start
        if not (can_confirm := 3 * confirming <= seconds):
            confirming = 0
        # The least of a few, since a kernel that was interrupted would take over the search.
        profile = np.min([default.time_again(self._timer) for _ in range(4)], axis=0)
        self.outcome.default_seconds = float(profile.sum())
        for contest in contests:
            contest.default_seconds = default.seconds_of(contest, [profile])[0]
        self.outcome.contests = contests

        def take_turn(trials: Sequence[Trial], turn: int) -> list[float]:
            self._timer(default.runner, default.arrays)  # Only to cool the trials' weights.
            times = {n: trials[n].seconds(self._timer) for n in race.in_turn(len(trials), turn)}
            return [times[n] for n in range(len(trials))]

        while self._clock() < start + seconds - confirming and (found := _most_urgent(contests)):
            contest, candidate = found
            announce(f"{contest.names[0]}: {candidate.choice}")
            before = contest.best
            contest.challenge(candidate, take_turn)
            if contest.best != before:
                self._save(contest)
        if can_confirm and any(contest.is_changed for contest in contests):
            announce("confirming on the whole network")
            self._confirm(default)

    def _save(self, contest: Contest) -> None:
        save_record(self.outcome.machine, contest.key, contest.best.knobs)

    def _find_contests(self) -> list[Contest]:
        passes, graph = self._builder.passes, self._module.clone()
        run_passes(graph, passes[: self._place], verify_each=False)
        equal: dict[str, list[Decision]] = defaultdict(list)
        for decision in self._selection.decide(graph):
            equal[layer_key(*decision.layers)].append(decision)
        if not equal:
            raise Error("there is no convolution to tune")
        lowering, threads = passes[self._place + 1 :], self.outcome.machine.threads
        return [Contest(decisions, lowering, threads) for decisions in equal.values()]

    def _default_network(self) -> Network:
        """Not from the code cache, since the time that it takes to compile is needed."""
        passes = list(self._builder.passes)
        passes[self._place] = ConvSelectAlgorithm(
            threads=self.outcome.machine.threads, precision=self._selection.precision
        )
        builder = replace(self._builder, passes=passes, use_cache=False)
        return Network(self._module, builder, self._inputs)

    def _confirm(self, default: Network) -> None:
        """Compile as any later compile will, and withdraw what turns out to be worse there."""
        tuned = Network(self._module, self._builder, self._inputs)
        changed = [contest for contest in self.outcome.contests if contest.is_changed]
        if not self._agree(tuned, default):
            return self._withdraw(changed, "the network's results drift too far")
        networks, turns = (default, tuned), ([], [])
        for turn in range(race.TURNS):
            for n in race.in_turn(2, turn):
                turns[n].append(networks[n].time_again(self._timer))
        before, after = np.sum(turns[0], axis=1), np.sum(turns[1], axis=1)
        if race.beats(before, after):
            return self._withdraw(changed, "the network is slower")
        self.outcome.default_seconds = float(np.median(before))
        for contest in changed:
            old, new = default.seconds_of(contest, turns[0]), tuned.seconds_of(contest, turns[1])
            contest.default_seconds, contest.share = float(np.median(old)), race.ratio(new, old)
            if contest.share > 1:
                self._withdraw([contest], "it is slower in the network")
                after += np.subtract(old, new)
        self.outcome.tuned_seconds = self.outcome.default_seconds * race.ratio(after, before)

    def _agree(self, tuned: Network, default: Network) -> bool:
        found, expected = (observe(network.runner, self._inputs) for network in (tuned, default))
        least = TOLERANCES["float16"] * (self._selection.precision == "fast")
        return all(
            relative_errors(found[name], array).max(initial=0)
            <= max(TOLERANCES.get(array.dtype.name, 0), least)
            for name, array in expected.items()
        )

    def _withdraw(self, contests: Sequence[Contest], reason: str) -> None:
        for contest in contests:
            self.outcome.withdrawals.append(f"{contest.best} for {contest.names[0]}: {reason}")
            contest.fall_back()
            self._save(contest)


def _find_selection(builder: Builder) -> tuple[int, ConvSelectAlgorithm]:
    for place, current in enumerate(builder.passes):
        if isinstance(current, ConvSelectAlgorithm) and current.tuned:
            return place, current
    raise Error(
        "these passes do not follow tuning records, so there is nothing to tune",
        notes=["leave out --algorithm, or give the pipeline a conv-select-algorithm{tuned}"],
    )


def _most_urgent(contests: Sequence[Contest]) -> tuple[Contest, Candidate] | None:
    pairs = ((contest, contest.candidates.most_promising(contest.best)) for contest in contests)
    unfinished = [(contest, candidate) for contest, candidate in pairs if candidate]
    return max(unfinished, key=lambda pair: pair[0].urgency(pair[1]), default=None)
