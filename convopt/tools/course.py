"""`convopt course`: the commands of students, and of teachers."""

import json
import os
import secrets
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from convopt.errors import Error, print_diagnostic
from convopt.files import read_input
from convopt.tools.shell import printable, write_atomically

if TYPE_CHECKING:
    from convopt.course.catalog import Catalog, Entry
    from convopt.course.grader import Grade, Grader

_SOME_NOT_GRADED = 2


def add_course_commands(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="ACTION")

    def add_action(name: str, handler: object, summary: str) -> Callable[..., object]:
        action = actions.add_parser(name, help=summary, description=summary)
        action.set_defaults(handler=handler, user=None, time_limit=None)
        action.add_argument(
            "--exercises",
            action="append",
            default=[],
            type=Path,
            metavar="FOLDER",
            help="a folder of further exercises",
        )
        return action.add_argument

    add_action("list", _list, "List the exercises.")

    start = add_action("start", _start, "Copy an exercise's files. Nothing is overwritten.")
    start("name", metavar="NAME")
    start("--solution", action="store_true", help="copy the solution, not the starter")

    grade = add_action("grade", _grade, "Grade a folder. Exits with 0 only on full marks.")
    grade("--save-failure", metavar="CASE.mlir", help="write the input of the first failing case")
    grade("--gradescope", metavar="OUT.json", help="write the marks in Gradescope's format")
    grade("--leaderboard", action="store_true", help="also time the code; this changes no mark")

    grade_class = add_action("grade-class", _grade_class, "Grade each folder in DIR as a student.")
    grade_class("-o", "--output", required=True, type=Path, metavar="MARKS.csv")

    gradescope = add_action("gradescope", _gradescope, "Make an autograder for Gradescope.")
    gradescope("name", metavar="NAME")
    gradescope("-o", "--output", required=True, type=Path, metavar="FILE.zip")

    publish = add_action("publish", _publish, "Make what students get. It holds no solution.")
    publish("names", nargs="+", metavar="NAME")
    publish("-o", "--output", required=True, type=Path, metavar="DIR")

    for add in (start, grade, grade_class):
        add("directory", metavar="DIR", type=Path)
    for add in (grade, grade_class):
        add("--only", metavar="NAME", help="grade this exercise; by default, each one handed in")
        add("--user", metavar="NAME", help="run submissions as this user, with no network")
    for add in (grade, grade_class, gradescope):
        default = "none" if add is grade else "a new one"
        add("--seed", type=int, help=f"draws hidden cases; by default, {default}")
        add("--seed-file", metavar="FILE", help="holds the seed, out of other users' sight")
        add("--time-limit", type=float, metavar="SECONDS", help="CPU time for the pass")


def course(options: Namespace) -> int:
    from convopt.course.catalog import Catalog  # Loads xDSL, which --help does not need.
    from convopt.course.processes import account_of

    if options.time_limit is not None and not 0 < options.time_limit <= 3600:
        raise Error(f"the time limit must be above 0 and at most 3600 s, not {options.time_limit}")
    if options.user is not None:
        account_of(options.user)
    return options.handler(Catalog(options.exercises), options)


def _say(text: str) -> None:
    print("\n".join(map(printable, text.split("\n"))), flush=True)


def _list(catalog: "Catalog", options: Namespace) -> int:
    width = max(map(len, catalog.entries))
    for name, entry in catalog.entries.items():
        _say(f"{name:<{width}}  {entry.exercise.summary}")
    return 0


def _start(catalog: "Catalog", options: Namespace) -> int:
    entry, directory = catalog.find(options.name), options.directory
    for path in entry.start(directory, options.solution):
        _say(f"created {path}")
    _say(f"Read {directory / entry.name}.md, and edit {entry.submission_in(directory)}.")
    return 0


def _seed(options: Namespace, default: int) -> int:
    if options.seed_file is None:
        return default if options.seed is None else options.seed
    if options.seed is not None:
        raise Error("give either --seed or --seed-file")
    try:
        return int(read_input(options.seed_file).decode("utf-8-sig"))
    except ValueError:
        raise Error(f"{options.seed_file} must hold one integer, the seed") from None


def _grader(entry: "Entry", seed: int, options: Namespace) -> "Grader":
    from convopt.course.grader import Grader

    grader = Grader(entry, seed, options.time_limit, options.user)
    _ = grader.cases  # A fault in them shows before any submission runs.
    return grader


def _grade(catalog: "Catalog", options: Namespace) -> int:
    from convopt.course.catalog import PUBLIC_SEED
    from convopt.course.report import as_gradescope, as_text
    from convopt.tools.leaderboard import gflops

    directory, seed = options.directory, _seed(options, PUBLIC_SEED)
    entries = [catalog.find(options.only)] if options.only else catalog.submitted_in([directory])
    grades: list[Grade] = []
    leaderboard: dict[str, float] = {}
    for entry in entries:
        try:
            grade = _grader(entry, seed, options).grade(entry.submission_in(directory))
        except Error as error:
            print_diagnostic(error.diagnostic)
            _say(f"{entry.name}: not graded")
            continue
        grades.append(grade)
        _say(as_text(grade))
        timed = [each for mark in grade.marks for each in mark.timed]
        if options.leaderboard and timed and (rate := gflops(timed, options.user)):
            leaderboard[f"{entry.name} GFLOP/s"] = rate
            _say(f"{entry.name}: {rate} GFLOP/s on this machine")
    if len(grades) < len(entries):
        return 1
    if options.gradescope:
        results = json.dumps(as_gradescope(grades, leaderboard), indent=2)
        write_atomically(options.gradescope, results.encode())
    failed = [mark.failed_case for grade in grades for mark in grade.marks if mark.failed_case]
    if failed and options.save_failure:
        write_atomically(options.save_failure, failed[0].ir.encode())
    return int(not all(grade.is_full for grade in grades))


def _grade_class(catalog: "Catalog", options: Namespace) -> int:
    from convopt.course.classroom import (
        as_csv,
        grade_student,
        require_solvable,
        strays_in,
        students_in,
    )

    students, seed = students_in(options.directory), _seed(options, secrets.randbits(64))
    entries = [catalog.find(options.only)] if options.only else catalog.submitted_in(students)
    graders = [_grader(entry, seed, options) for entry in entries]
    if options.output.is_dir() or not os.access(options.output.parent, os.W_OK):
        raise Error(f"cannot write {options.output}; name a file in a folder that you can write to")
    for grader in graders:
        require_solvable(grader)
    rows = []
    for folder in students:
        rows.append(row := grade_student(folder, graders))
        cells = ", ".join(f"{name} {cell}" for name, cell in row.cells.items())
        print(printable(f"{row.student}: {cells}"), flush=True)
    write_atomically(options.output, as_csv(rows))
    _say(f"Wrote {options.output}. To grade on the same cases again, give --seed {seed}")
    for file in strays_in(options.directory):
        _say(f"{file} is not graded, since it is in no student's folder.")
    if ungraded := sum(not row.is_graded for row in rows):
        _say(f"{ungraded} of {len(rows)} students are not graded; the column of notes says why.")
    return _SOME_NOT_GRADED if ungraded else 0


def _gradescope(catalog: "Catalog", options: Namespace) -> int:
    from convopt.course.publishing import gradescope_archive

    grader = _grader(catalog.find(options.name), _seed(options, secrets.randbits(64)), options)
    write_atomically(options.output, gradescope_archive(grader))
    _say(f"Wrote {options.output}. Keep it private: it holds the seed, {grader.seed}")
    return 0


def _publish(catalog: "Catalog", options: Namespace) -> int:
    from convopt.course.publishing import publish

    for path in publish([catalog.find(name) for name in options.names], options.output):
        _say(f"created {path}")
    return 0
