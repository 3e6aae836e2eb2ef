"""`convopt course`: list, start and grade exercises."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from convopt.errors import Error
from convopt.tools.shell import write_atomically

if TYPE_CHECKING:
    from convopt.course.catalog import Catalog
    from convopt.course.grader import Mark


def add_course_commands(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="ACTION")
    listing = actions.add_parser("list", help="List the exercises.")
    start = actions.add_parser("start", help="Copy an exercise's files. Nothing is overwritten.")
    grade = actions.add_parser("grade", help="Grade a folder. Exits with 0 only on full marks.")
    start.add_argument("name", metavar="NAME")
    start.add_argument("--solution", action="store_true", help="copy the solution, not the starter")
    for action in (start, grade):
        action.add_argument("directory", metavar="DIR", type=Path)
    add = grade.add_argument
    add("--only", metavar="NAME", help="grade this exercise; by default, each one that is in DIR")
    add("--seed", type=int, default=0, help="from which the shapes are drawn")
    add("--time-limit", type=float, metavar="SECONDS", help="CPU time for the pass")
    add("--save-failure", metavar="CASE.mlir", help="write the input of the first failing case")
    add("--gradescope", metavar="OUT.json", help="write the marks in Gradescope's format")
    add("--leaderboard", action="store_true", help="also time the code; this changes no mark")
    for action, handler in ((listing, _list), (start, _start), (grade, _grade)):
        action.set_defaults(handler=handler)
        action.add_argument(
            "--exercises",
            action="append",
            default=[],
            type=Path,
            metavar="FOLDER",
            help="a folder of further exercises",
        )


def course(options: Namespace) -> int:
    from convopt.course.catalog import Catalog  # Loads xDSL, which --help does not need.

    return options.handler(Catalog(options.exercises), options)


def _list(catalog: "Catalog", options: Namespace) -> int:
    width = max(map(len, catalog.entries))
    for name, entry in catalog.entries.items():
        print(f"{name:<{width}}  {entry.exercise.summary}")
    return 0


def _start(catalog: "Catalog", options: Namespace) -> int:
    entry, directory = catalog.find(options.name), options.directory
    for path in entry.start(directory, options.solution):
        print(f"created {path}")
    print(f"Read {directory / entry.name}.md, and edit {entry.submission_in(directory)}.")
    return 0


def _grade(catalog: "Catalog", options: Namespace) -> int:
    from convopt.course.grader import grade
    from convopt.course.report import as_gradescope, as_text

    if options.time_limit is not None and not 0 < options.time_limit <= 3600:
        raise Error(f"the time limit must be above 0 and at most 3600 s, not {options.time_limit}")
    directory = options.directory
    entries = [catalog.find(options.only)] if options.only else catalog.submitted_in(directory)
    marks: dict[str, Sequence[Mark]] = {}
    leaderboard: dict[str, float] = {}
    for entry in entries:
        seconds = options.time_limit or entry.exercise.seconds
        marks[entry.name] = grade(entry, directory, options.seed, seconds)
        print(as_text(entry.name, marks[entry.name]), flush=True)
        if options.leaderboard and (rate := _gflops(marks[entry.name])):
            leaderboard[f"{entry.name} GFLOP/s"] = rate
            print(f"{entry.name}: {rate} GFLOP/s on this machine")
    if options.gradescope:
        results = json.dumps(as_gradescope(marks, leaderboard), indent=2)
        write_atomically(options.gradescope, results.encode())
    failed = [mark.failed_case for each in marks.values() for mark in each if mark.failed_case]
    if failed and options.save_failure:
        write_atomically(options.save_failure, failed[0].ir.encode())
    return int(bool(failed))


def _gflops(marks: Sequence["Mark"]) -> float:
    """On one thread. Only IR that the interpreter has found correct runs natively."""
    import numpy as np

    from convopt.model.runner import NativeRunner, compile_natively
    from convopt.tools.bench import measure

    flops = milliseconds = 0
    for module, its_flops in (timed for mark in marks for timed in mark.timed):
        runner = NativeRunner(*compile_natively(module), threads=1)
        inputs = [p.random(np.random.default_rng(0)) for p in runner.interface.signature.inputs]
        flops += its_flops
        milliseconds += measure(runner, inputs, seconds=0.5).total.milliseconds
    return round(flops / milliseconds / 1e6, 1) if flops else 0
