"""Refusals and remarks, with the place in the source that they are about."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, cast

if TYPE_CHECKING:
    from xdsl.ir import Operation


@dataclass(frozen=True)
class Location:
    file: str
    line: int
    column: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


def locate(place: Operation | Location | None) -> Location | None:
    """Where an op came from. An op that a pass made takes the place of the op around it."""
    while place is not None and not isinstance(place, Location):
        from xdsl.dialects.builtin import FileLineColLoc  # `convopt.load` runs without xDSL.

        if isinstance(found := place.location, FileLineColLoc):
            return Location(found.filename.data, found.line.data, found.column.data)
        place = place.parent_op()
    return place


def naming_node(message: str, op: Operation | None) -> str:
    """For a failure in a call. An op from ONNX has no line, so the message names its node."""
    from xdsl.dialects.builtin import NameLoc

    while op is not None and not isinstance(op.location, NameLoc):
        op = op.parent_op()
    return f"the node '{cast(NameLoc, op.location).desc.data}': {message}" if op else message


@dataclass(frozen=True)
class Diagnostic:
    severity: str
    message: str
    location: Location | None = None
    notes: tuple[str, ...] = ()

    def __str__(self) -> str:
        prefix = f"{self.location}: " if self.location else ""
        lines = [f"{prefix}{self.severity}: {self.message}"]
        return "\n".join(lines + [f"note: {note}" for note in self.notes])


class Error(Exception):
    """convopt refuses something. `str(error)` reads `file:line:col: error: ...`."""

    def __init__(
        self, message: str, at: Operation | Location | None = None, notes: Sequence[str] = ()
    ) -> None:
        super().__init__(message)
        self.message = message
        self.location = locate(at)
        self.notes = tuple(notes)

    @property
    def diagnostic(self) -> Diagnostic:
        return Diagnostic("error", self.message, self.location, self.notes)

    def __str__(self) -> str:
        return str(self.diagnostic)


class Excess(Error):
    """The input is past one of the limits. It is not handed to onnxruntime either."""


class Unsupported(Error):
    """The importer refuses parts of an ONNX model, which onnxruntime may be able to run."""

    def __init__(self, message: str, notes: Sequence[str], survey: Any) -> None:
        super().__init__(message, notes=notes)
        self.survey = survey
        """The `Survey` that says which parts."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Error, (self.message, None, self.notes)


def reason_for(error: Exception) -> str:
    """What an exception says of the op or the node on which a library raised it.

    Where the library checks nothing, Python's own message is about the library's variables.
    """
    match error:
        case KeyError():
            return f"it lacks {error}, or refers to that where it is not defined"
        case IndexError():
            return "it has the wrong number of operands, results, regions or dimensions"
        case OverflowError():
            return "a number in it is too large for its type"
        case AttributeError() | TypeError() | AssertionError():
            return "an operand or an attribute is of the wrong kind"
    return " ".join(str(error).split()) or "this form of it is not supported"


BAD_DIVISION = "an integer division by zero, or one that overflows"


def failed_assertion(op: Operation) -> str:
    """What either back end says when the condition of a `cf.assert` is false."""
    return f"assertion failed: {cast(Any, op.properties['msg']).data}"


def with_escapes(text: str) -> str:
    """A name from a user's file may hold control characters, which a terminal would obey."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def print_diagnostic(diagnostic: Diagnostic) -> None:
    print("\n".join(map(with_escapes, str(diagnostic).split("\n"))), file=sys.stderr)


_remark_handler: ContextVar[Callable[[Diagnostic], None]] = ContextVar(
    "remark_handler", default=print_diagnostic
)


def remark(message: str, at: Operation | Location | None = None) -> None:
    """Tell the user of something that did not stop the compilation."""
    _remark_handler.get()(Diagnostic("remark", message, locate(at)))


@contextmanager
def handling_remarks(handler: Callable[[Diagnostic], None]) -> Iterator[None]:
    """Send remarks to `handler` in place of standard error."""
    token = _remark_handler.set(handler)
    try:
        yield
    finally:
        _remark_handler.reset(token)


def ignoring_remarks() -> AbstractContextManager[None]:
    return handling_remarks(lambda _: None)
