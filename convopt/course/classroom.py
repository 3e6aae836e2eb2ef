"""Grading a folder for each student, into a table that a spreadsheet can open."""

import csv
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from convopt.course.grader import Grader
from convopt.course.processes import in_fork
from convopt.course.report import as_text
from convopt.errors import Error

MISSING, NOT_GRADED = "missing", "not graded"


@dataclass(frozen=True)
class Row:
    student: str
    cells: Mapping[str, int | str]
    """By exercise: the points, `MISSING` or `NOT_GRADED`."""
    notes: Sequence[str]

    @property
    def is_graded(self) -> bool:
        return NOT_GRADED not in self.cells.values()

    @property
    def total(self) -> int | str:
        points = sum(cell for cell in self.cells.values() if isinstance(cell, int))
        return points if self.is_graded else NOT_GRADED


def students_in(directory: Path) -> list[Path]:
    try:
        folders = sorted(filter(Path.is_dir, directory.iterdir()))
    except OSError as error:
        raise Error(f"cannot read {directory}: {error.strerror}") from None
    # Unpacking an archive or cloning a repository leaves folders of these kinds.
    if not (found := [f for f in folders if not f.name.startswith((".", "__"))]):
        raise Error(
            f"{directory} holds no folders; put each student's files in a folder of its own"
        )
    return found


def strays_in(directory: Path) -> list[Path]:
    """Python files that are in no student's folder, and so get no row."""
    return sorted(p for p in directory.glob("*.py") if p.is_file() and not p.name.startswith("."))


def require_solvable(grader: Grader) -> None:
    """A check that expects the wrong thing raises no exception, and would fail every student."""
    solution = grader.entry.solution
    # Not as the other user, for whom hidden.py would be copied along with the solution.
    if solution.is_file() and not (grade := replace(grader, user=None).grade(solution)).is_full:
        raise Error(f"{solution} does not get full marks", notes=as_text(grade).splitlines())


def grade_student(folder: Path, graders: Sequence[Grader]) -> Row:
    cells: dict[str, int | str] = {}
    notes: list[str] = []
    for grader in graders:
        try:
            cell, note = _grade_apart(grader, folder)
        except Error as error:
            cell, note = NOT_GRADED, str(error)
        cells[grader.entry.name] = cell
        notes += [note] if note else []
    return Row(folder.name, cells, notes)


def _grade_apart(grader: Grader, folder: Path) -> tuple[int | str, str]:
    """In a process of its own: checking one student's output could use up all memory."""

    def cell_and_note() -> tuple[int | str, str]:
        grade = grader.grade(grader.entry.submission_in(folder))
        if grade.missing:
            return MISSING, grade.missing
        failed = ", ".join(f'"{mark.part.name}"' for mark in grade.marks if mark.failed_case)
        return grade.points, failed and f"{grade.name} fails {failed}"

    return in_fork(cell_and_note)


def as_csv(rows: Sequence[Row]) -> bytes:
    stream = io.StringIO()
    csv.writer(stream).writerow(map(_as_text, ["student", *rows[0].cells, "total", "notes"]))
    csv.writer(stream, quoting=csv.QUOTE_NONNUMERIC).writerows(
        [_as_text(row.student), *row.cells.values(), row.total, _as_text("; ".join(row.notes))]
        for row in rows
    )
    # Without the byte order mark, Excel misreads any name that is not ASCII.
    return stream.getvalue().encode("utf-8-sig", "backslashreplace")


def _as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
