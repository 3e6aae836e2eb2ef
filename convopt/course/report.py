"""A grade as text, and in Gradescope's results format."""

from collections.abc import Mapping, Sequence
from textwrap import indent
from typing import Any

from convopt.course.grader import Grade, Mark
from convopt.dialects.loop_view import print_loops
from convopt.errors import with_escapes
from convopt.ir import loops_in

_MOST_LINES = 40
_MOST_CHARACTERS = 400
_HIDDEN = "The public cases pass, but a hidden one fails. Try other shapes, with --seed 1, 2, ..."


def _shortened(text: str) -> str:
    """A submission chooses some of this text, so it may be long, or hold control characters."""
    lines = text.splitlines()
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES:] = [f"... and {len(lines) - _MOST_LINES} more lines"]
    return "\n".join(with_escapes(line[:_MOST_CHARACTERS]) for line in lines)


def _feedback(marks: Sequence[Mark], hides: bool) -> list[str]:
    """For each part. An error is told once, and only the first failure shows the loops."""
    texts: list[str] = []
    first_with: dict[str, Mark] = {}
    for mark in marks:
        if (case := mark.failed_case) is None:
            texts.append(mark.feedback)
        elif mark.is_hidden and hides:
            texts.append(_HIDDEN)
        elif (first := first_with.setdefault(mark.feedback, mark)) is not mark:
            texts.append(f'the same error as in "{first.part.name}"')
        else:
            kind = "hidden case" if mark.is_hidden else "case"
            options = f", with {case.options}" if case.options else ""
            lines = [f"smallest failing {kind}: {case.label}{options}", _shortened(mark.feedback)]
            if len(first_with) == 1 and mark.output and loops_in(mark.output):
                lines += ["your loops:", indent(_shortened(print_loops(mark.output)), "  ")]
            texts.append("\n".join(lines))
    return texts


def as_text(grade: Grade) -> str:
    """For whoever ran the grader. They have the hidden cases, so those show too."""
    lines = [f"missing: {_shortened(grade.missing)}"] if grade.missing else []
    for mark, feedback in zip(grade.marks, _feedback(grade.marks, hides=False)):
        verdict = "FAIL" if mark.failed_case else "ok"
        lines += [f"{verdict:<5}{mark.points}/{mark.part.points}  {mark.part.name}"]
        lines += [indent(feedback, " " * 10)] if feedback else []
    if any(mark.failed_case for mark in grade.marks):
        lines += ['For help, see "Debugging" in api.md.']
    return "\n".join([*lines, f"{grade.name}: {grade.points}/{grade.possible}"])


def as_gradescope(grades: Sequence[Grade], leaderboard: Mapping[str, float]) -> dict[str, Any]:
    """For the student, so with nothing of a hidden case."""
    tests: list[dict[str, Any]] = []

    def add(name: str, score: int, possible: int, output: str) -> None:
        tests.append({"name": name, "score": score, "max_score": possible, "output": output})

    for grade in grades:
        if grade.missing:
            add(f"{grade.name}.py is missing", 0, grade.possible, _shortened(grade.missing))
        for mark, feedback in zip(grade.marks, _feedback(grade.marks, hides=True)):
            if mark.failed_case and not mark.is_hidden:
                feedback += f"\n\nthe input:\n{mark.failed_case.ir}"
            add(f"{grade.name}: {mark.part.name}", mark.points, mark.part.points, feedback)
    return {
        "score": sum(test["score"] for test in tests),
        "stdout_visibility": "hidden",
        "test_output_format": "text",
        "tests": tests,
        "leaderboard": [{"name": name, "value": value} for name, value in leaderboard.items()],
    }
