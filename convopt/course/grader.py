"""Grading: the child process transforms each case, and this process judges the IR it printed."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from random import Random
from time import process_time

from xdsl.dialects.builtin import ModuleOp

from convopt.course.catalog import Entry
from convopt.course.exercise import Case, Mistake, Part
from convopt.course.submission import Job, Outcome, run_submission
from convopt.course.time_limit import OutOfTime, time_limit
from convopt.dialects.context import new_context
from convopt.dialects.parser import parse_module
from convopt.errors import Error

_SOLUTIONS = "convopt.course.exercises"
# A part gets this long even if an earlier one has used up the time.
_LEAST_SECONDS = 0.5


@dataclass(frozen=True)
class Mark:
    part: Part
    feedback: str = ""
    failed_case: Case | None = None
    timed: list[tuple[ModuleOp, int]] = field(default_factory=list)
    """Correct outputs for the leaderboard, each with its floating-point operations."""

    @property
    def points(self) -> int:
        return 0 if self.failed_case else self.part.points


def grade(entry: Entry, directory: Path, seed: int, seconds: float) -> list[Mark]:
    """`seconds` of CPU time go to the pass on all cases, and twice that to checking its output."""
    parts = entry.exercise.parts(Random(seed))
    cases = sorted((case for part in parts for case in part.cases), key=lambda case: case.size)
    inputs = list(dict.fromkeys((case.ir, case.options) for case in cases))
    file = entry.submission_in(directory)
    if file.is_file():
        forbidden = [*entry.exercise.forbidden, _SOLUTIONS]
        outcomes = run_submission(Job(str(file), entry.pass_name, inputs, forbidden, seconds))
    else:
        outcomes = [Outcome("stopped", f"there is no {file}")] * len(inputs)
    if outcomes[-1].kind == "forbidden":
        outcomes = outcomes[-1:] * len(inputs)
    by_input, parse = dict(zip(inputs, outcomes)), cache(_parse)
    deadline = process_time() + 2 * seconds
    return [
        _mark(part, by_input, parse, max(deadline - process_time(), _LEAST_SECONDS))
        for part in parts
    ]


def _parse(ir: str) -> ModuleOp:
    return parse_module(ir, "output.mlir", new_context(allow_unregistered=True))


def _mark(
    part: Part,
    outcomes: dict[tuple[str, str], Outcome],
    parse: Callable[[str], ModuleOp],
    seconds: float,
) -> Mark:
    cases = sorted(part.cases, key=lambda case: case.size)
    case, figure, timed = cases[0], None, []
    try:
        with time_limit(seconds):
            for case in cases:
                outcome = outcomes[case.ir, case.options]
                _check_outcome(case, outcome)
                if case.check:
                    figure = case.check(module := parse(outcome.text))
                    timed += [(module, case.flops)] if case.flops else []
    except Mistake as mistake:
        return Mark(part, str(mistake), case)
    except Error as error:
        return Mark(part, f"the output does not run: {error.message}", case)
    except (OutOfTime, MemoryError):
        return Mark(part, "the output takes too long to run; look at its loop bounds", case)
    except Exception as error:  # No output, however odd, may leave a student without a score.
        return Mark(part, f"the output could not be checked: {error!r}", case)
    return Mark(part, figure or "", timed=timed)


def _check_outcome(case: Case, outcome: Outcome) -> None:
    if outcome.kind == "forbidden":
        raise Mistake(f"no marks: the submission {outcome.text}; this job is yours to write")
    if outcome.kind in ("failed", "stopped"):
        raise Mistake(outcome.text)
    if outcome.kind == "printed":
        if case.refuse_because:
            raise Mistake(f"the pass must raise convopt.Error here: {case.refuse_because}")
    elif not case.refuse_because:
        raise Mistake(f"the pass refused a valid input: {outcome.text}")
    elif missing := [word for word in case.refusal_mentions if word not in outcome.text]:
        raise Mistake(f"the message '{outcome.text}' should mention {' and '.join(missing)}")
