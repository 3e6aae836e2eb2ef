"""`--verify-diagnostics`: comments such as `// expected-error @+1 {{text}}`, and checking them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from convopt.errors import Diagnostic, Error, Location

_MARK = re.compile(r"//.*?\bexpected-(error|warning|remark|note)(-re)?(?![\w-])")
_DETAILS = re.compile(r"\s*(?:@([+-]\d+|above|below|unknown))?\s*\{\{(.*)\}\}\s*")


@dataclass(frozen=True)
class Expectation:
    severity: str
    text: str
    pattern: re.Pattern[str]
    line: int | None
    """Where the diagnostic must point; None for one that has no place."""
    comment: Location

    def accepts(self, diagnostic: Diagnostic) -> bool:
        line = diagnostic.location.line if diagnostic.location else None
        # A note has no place of its own, so its comment may be anywhere.
        is_placed = self.line == line or self.severity == "note"
        is_worded = self.pattern.search(diagnostic.message) is not None
        return self.severity == diagnostic.severity and is_placed and is_worded


def read_expectations(text: str, filename: str, first_line: int) -> list[Expectation]:
    lines = dict(enumerate(text.split("\n"), first_line))
    marks = {number: mark for number, line in lines.items() if (mark := _MARK.search(line))}
    expectations: list[Expectation] = []
    for number, mark in marks.items():
        comment = Location(filename, number, mark.start() + 1)
        if not (details := _DETAILS.fullmatch(mark.string, mark.end())):
            raise Error(f"write this as: expected-{mark[1]} @+1 {{{{text}}}}", comment)
        where, words = details.groups()
        if where in ("above", "below"):
            line = number
            while line in marks:
                line += 1 if where == "below" else -1
        else:
            line = None if where == "unknown" else number + int(where or 0)
        pattern = _pattern(words, comment) if mark[2] else re.compile(re.escape(words))
        expectations.append(Expectation(mark[1], words, pattern, line, comment))
    return expectations


def _pattern(words: str, comment: Location) -> re.Pattern[str]:
    """With `-re`, what is inside further double braces is a regular expression."""
    pieces = re.split(r"\{\{(.*?\}*)\}\}", words)
    try:
        return re.compile(
            "".join(f"(?:{p})" if n % 2 else re.escape(p) for n, p in enumerate(pieces))
        )
    except re.error as error:
        raise Error(f"this is not a regular expression: {error.msg}", comment) from None


def mismatches(expected: Sequence[Expectation], found: Sequence[Diagnostic]) -> list[Diagnostic]:
    """An error for each diagnostic that no comment expects, and each comment that is not met.

    Notes are checked only if some comment expects a note.
    """
    if any(expectation.severity == "note" for expectation in expected):
        notes = [Diagnostic("note", note, d.location) for d in found for note in d.notes]
        found = [*found, *notes]
    waiting, problems = list(expected), list[Diagnostic]()
    for diagnostic in found:
        if met := next((e for e in waiting if e.accepts(diagnostic)), None):
            waiting.remove(met)
        else:
            message = f"unexpected {diagnostic.severity}: {diagnostic.message}"
            problems.append(Diagnostic("error", message, diagnostic.location, diagnostic.notes))
    return problems + [
        Diagnostic("error", f'expected {e.severity} "{e.text}" was not produced', e.comment)
        for e in waiting
    ]
