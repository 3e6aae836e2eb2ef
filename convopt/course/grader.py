"""Grading: the child process transforms each case, and this process judges the IR it printed.

The public cases are those of seed 0, which every student can draw. Hidden cases come afterwards, in
a second child, so nothing that a submission says about a public case can tell of a hidden one.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from time import process_time

from xdsl.dialects.builtin import ModuleOp

from convopt.course.catalog import PUBLIC_SEED, Entry
from convopt.course.exercise import Case, Mistake, Part
from convopt.course.submission import Job, Outcome, run_submission
from convopt.course.time_limit import OutOfTime, time_limit
from convopt.dialects.context import new_context
from convopt.dialects.parser import parse_module
from convopt.errors import Error

_SOLUTIONS = "convopt.course.exercises"
# A part gets this long even if an earlier one has used up the time.
_LEAST_SECONDS = 0.5
_MOST_NAMES = 8


@dataclass(frozen=True)
class Mark:
    part: Part
    feedback: str = ""
    failed_case: Case | None = None
    output: ModuleOp | None = None
    """What the pass made of the failed case."""
    is_hidden: bool = False
    """Whether the failed case is. If so, the feedback and the output are for the teacher alone."""
    timed: list[tuple[str, int]] = field(default_factory=list)
    """Correct outputs for the leaderboard, each with its floating-point operations."""

    @property
    def points(self) -> int:
        return 0 if self.failed_case else self.part.points


@dataclass(frozen=True)
class Grade:
    name: str
    possible: int
    marks: Sequence[Mark] = ()
    missing: str = ""
    """If the file is missing, what there is in its place."""

    @property
    def points(self) -> int:
        return sum(mark.points for mark in self.marks)

    @property
    def is_full(self) -> bool:
        return not self.missing and not any(mark.failed_case for mark in self.marks)


@dataclass(frozen=True)
class Grader:
    entry: Entry
    seed: int = PUBLIC_SEED
    seconds: float | None = None
    """CPU time for the pass on all public cases, and again on the hidden. Checks get twice it."""
    user: str | None = None

    @cached_property
    def cases(self) -> tuple[Sequence[Part], Mapping[str, Sequence[Case]]]:
        """The public parts, and the hidden cases of each."""
        parts = self.entry.parts(PUBLIC_SEED)
        return parts, self.entry.hidden_cases(self.seed, parts)

    def grade(self, file: Path) -> Grade:
        """Raises an `Error` if the exercise or the machine is at fault. That is no zero."""
        parts, hidden = self.cases
        grade = Grade(self.entry.name, sum(part.points for part in parts))
        if not file.is_file() or (self.user and file.is_symlink()):
            return replace(grade, missing=_what_is_missing(file))
        marks, _ = self._mark_parts(parts, file)
        passed = [mark.part for mark in marks if not mark.failed_case]
        if second := [replace(p, cases=hidden[p.name]) for p in passed if hidden[p.name]]:
            later, is_forbidden = self._mark_parts(second, file)
            failed = {mark.part.name: mark for mark in later if mark.failed_case}
            if is_forbidden:
                failed = {part.name: later[0] for part in passed}
            marks = [
                replace(failed[m.part.name], part=m.part, is_hidden=True)
                if m.part.name in failed
                else m
                for m in marks
            ]
        return replace(grade, marks=marks)

    def _mark_parts(self, parts: Sequence[Part], file: Path) -> tuple[list[Mark], bool]:
        """And whether the submission did what is forbidden, which fails them all."""
        entry, seconds = self.entry, self.seconds or self.entry.exercise.seconds
        cases = sorted((case for part in parts for case in part.cases), key=lambda case: case.size)
        inputs = list(dict.fromkeys((case.ir, case.options) for case in cases))
        forbidden = [*entry.exercise.forbidden, _SOLUTIONS]
        data = list(map(str, entry.further_files))
        job = Job(str(file), entry.pass_name, inputs, forbidden, seconds, data, self.user)
        outcomes = run_submission(job)
        if is_forbidden := outcomes[-1].kind == "forbidden":
            outcomes = outcomes[-1:]
        # What stopped the child is the outcome of all the inputs that remain.
        by_input = dict(zip(inputs, outcomes + outcomes[-1:] * len(inputs)))
        parse, deadline = cache(_parse), process_time() + 2 * seconds
        with entry.as_its_fault():
            return [
                _mark(part, by_input, parse, max(deadline - process_time(), _LEAST_SECONDS))
                for part in parts
            ], is_forbidden


def _what_is_missing(file: Path) -> str:
    if not file.parent.is_dir():
        return f"there is no {file}, and no such folder"
    if file.is_symlink():
        return f"{file} is a link; hand in the file itself"
    names = sorted(path.name + "/" * path.is_dir() for path in file.parent.iterdir())
    listed = ", ".join(names[:_MOST_NAMES] + ["..."] * (len(names) > _MOST_NAMES))
    return f"there is no {file}; the folder holds {listed or 'nothing'}"


def _parse(ir: str) -> ModuleOp:
    return parse_module(ir, "output.mlir", new_context(allow_unregistered=True))


def _mark(
    part: Part,
    outcomes: Mapping[tuple[str, str], Outcome],
    parse: Callable[[str], ModuleOp],
    seconds: float,
) -> Mark:
    cases = sorted(part.cases, key=lambda case: case.size)
    case, output, figure, timed = cases[0], None, None, []
    try:
        with time_limit(seconds):
            for case in cases:
                outcome, output = outcomes[case.ir, case.options], None
                _check_outcome(case, outcome)
                if case.check:
                    figure = case.check(output := parse(outcome.text))
                    timed += [(outcome.text, case.flops)] if case.flops else []
        return Mark(part, str(figure or ""), timed=timed)
    except Mistake as mistake:
        feedback = str(mistake)
    except Error as error:
        feedback = f"the output does not run: {error.message}"
    except (OutOfTime, MemoryError):
        feedback = "the output takes too long to run; look at its loop bounds"
    parse(case.ir)  # If the input is not valid, the fault is the exercise's.
    return Mark(part, feedback, case, output)


def _check_outcome(case: Case, outcome: Outcome) -> None:
    if outcome.kind == "forbidden":
        raise Mistake(f"no marks: the submission {outcome.text}")
    if outcome.kind == "printed":
        if case.refuse_because:
            raise Mistake(f"the pass must raise convopt.Error here: {case.refuse_because}")
    elif outcome.kind != "refused":
        raise Mistake(outcome.text)
    elif not case.refuse_because:
        raise Mistake(f"the pass refused a valid input: {outcome.text}")
    elif missing := [word for word in case.refusal_mentions if word not in outcome.text]:
        raise Mistake(f"the message '{outcome.text}' should mention {' and '.join(missing)}")
