"""Marks as text for a student, and in Gradescope's results format."""

from collections.abc import Mapping, Sequence
from textwrap import indent
from typing import Any

from convopt.course.grader import Mark


def _feedback(mark: Mark) -> str:
    if (case := mark.failed_case) is None:
        return mark.feedback
    options = f", with {case.options}" if case.options else ""
    return f"smallest failing case: {case.label}{options}\n{mark.feedback}"


def as_text(name: str, marks: Sequence[Mark]) -> str:
    lines: list[str] = []
    for mark in marks:
        verdict = "FAIL" if mark.failed_case else "ok"
        lines += [f"{verdict:<5}{mark.points}/{mark.part.points}  {mark.part.name}"]
        lines += [indent(_feedback(mark), " " * 10)] if _feedback(mark) else []
    if any(mark.failed_case for mark in marks):
        lines += ['For help, see "Debugging" in api.md.']
    earned, possible = sum(m.points for m in marks), sum(m.part.points for m in marks)
    return "\n".join([*lines, f"{name}: {earned}/{possible}"])


def as_gradescope(
    marks: Mapping[str, Sequence[Mark]], leaderboard: Mapping[str, float]
) -> dict[str, Any]:
    tests = [
        {
            "name": f"{name}: {mark.part.name}",
            "score": mark.points,
            "max_score": mark.part.points,
            "output": _feedback(mark) + (f"\n\n{mark.failed_case.ir}" if mark.failed_case else ""),
        }
        for name, its_marks in marks.items()
        for mark in its_marks
    ]
    return {
        "score": sum(test["score"] for test in tests),
        "tests": tests,
        "leaderboard": [{"name": name, "value": value} for name, value in leaderboard.items()],
    }
