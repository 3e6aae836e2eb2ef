"""Check an exercise's cases by mutating its solution. Lists the mutants that keep full marks.

    python benchmarks/course_mutants.py [NAME...] [--exercises FOLDER]

A survivor is either as good as the solution, or shows that a case is missing. One whose outputs are
the solution's very text is marked `=`: it changed nothing, or code that no case reaches.
"""

import ast
import sys
from argparse import ArgumentParser
from collections.abc import Iterator
from copy import deepcopy
from pathlib import Path
from tempfile import TemporaryDirectory

from convopt.course import grader
from convopt.course.catalog import Catalog, Entry
from convopt.course.submission import Job, Outcome

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "numeric"))
from course_trials import run_in_fork  # noqa: E402

OPERATORS = {
    ast.Add: [ast.Sub],
    ast.Sub: [ast.Add],
    ast.Mult: [ast.Add],
    ast.FloorDiv: [ast.Mod],
    ast.Mod: [ast.FloorDiv],
    ast.Lt: [ast.LtE, ast.NotEq],
    ast.LtE: [ast.Lt],
    ast.Gt: [ast.GtE, ast.Eq],
    ast.GtE: [ast.Gt],
    ast.Eq: [ast.GtE, ast.LtE],
    ast.NotEq: [ast.Lt, ast.Gt],
}
PAIRS = [("min", "max"), ("rows", "columns"), ("before", "after"), ("stride", "dilation")]
PAIRS += [("any", "all"), ("low", "high"), ("height", "width"), ("insert_before", "insert_after")]
CONFUSED = dict(PAIRS) | {second: first for first, second in PAIRS}


def variants(node: ast.AST) -> Iterator[ast.AST]:
    """What a student might have written in place of `node`."""
    match node:
        case ast.BinOp(left, op, right):
            yield from (left, right)
            yield from (ast.BinOp(left, other(), right) for other in OPERATORS.get(type(op), ()))
        case ast.Compare(left, [op], right):
            yield from (ast.Compare(left, [o()], right) for o in OPERATORS.get(type(op), ()))
        case ast.BoolOp(_, values):
            yield from values
        case ast.Constant(int(value)) if not isinstance(value, bool):
            yield from (ast.Constant(value + 1), ast.Constant(value - 1))
        case ast.Name(name, ast.Load()) if name in CONFUSED:
            yield ast.Name(CONFUSED[name])
        case ast.Attribute(value, name):
            if name in CONFUSED:
                yield ast.Attribute(value, CONFUSED[name])
                yield ast.Call(ast.Name("min"), [node, ast.Constant(1)], [])
        case ast.If(_, body, others):
            yield from (ast.If(ast.Constant(always), body, others) for always in (True, False))
        case ast.For(target, items, body):
            for part in ("[:1]", "[1:]", "[-1:]", "[:-1]"):
                fewer = ast.parse(f"list({ast.unparse(items)}){part}", mode="eval").body
                yield ast.For(target, fewer, body, [])
        case ast.Expr(ast.Call()):
            yield ast.Pass()


def mutants(source: str) -> Iterator[tuple[str, str]]:
    """Each with a description."""
    tree = ast.parse(source)
    for number, node in enumerate(ast.walk(tree)):
        for variant in variants(node):
            copy = deepcopy(tree)
            changed = list(ast.walk(copy))[number]
            changed.__class__, changed.__dict__ = type(variant), vars(node) | vars(variant)
            old, new = (ast.unparse(each).partition("\n")[0] for each in (node, changed))
            yield f"line {node.lineno}: {old}  ->  {new}", ast.unparse(copy)


def try_exercise(entry: Entry, folder: Path) -> None:
    entry.start(folder, with_solution=True)
    file, judge = entry.submission_in(folder), grader.Grader(entry)
    outcomes: list[Outcome] = []

    def run(job: Job) -> list[Outcome]:
        outcomes[:] = run_in_fork(job)
        return outcomes

    grader.run_submission = run
    assert judge.grade(file).is_full
    right, tried, survivors = list(outcomes), 0, 0
    for description, source in mutants(file.read_text()):
        file.write_text(source)
        tried += 1
        if judge.grade(file).is_full:
            survivors += 1
            print(f"  {'=' if outcomes == right else ' '} {description}", flush=True)
    print(f"{entry.name}: {survivors} of {tried} mutants keep full marks", flush=True)


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--exercises", action="append", default=[], type=Path)
    options = parser.parse_args()
    catalog = Catalog(options.exercises)
    for name in options.names or catalog.entries:
        with TemporaryDirectory() as folder:
            try_exercise(catalog.find(name), Path(folder))


if __name__ == "__main__":
    main()
