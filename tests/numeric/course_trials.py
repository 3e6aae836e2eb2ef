"""Running `convopt course` on changed solutions, for the tests and for the run of mutants."""

from pathlib import Path

from convopt.course.catalog import Catalog
from convopt.course.child import outcomes_of
from convopt.course.processes import in_fork

ENTRIES = Catalog().entries


def run_in_fork(job):
    """Saves the half second in which a new Python imports xDSL. A fork would know the secrets."""
    return in_fork(lambda: list(outcomes_of(job)))


def submit(name, old="", new="", folder="."):
    """The solution, with one piece replaced."""
    ENTRIES[name].submission_in(Path(folder)).unlink(missing_ok=True)
    ENTRIES[name].start(Path(folder), with_solution=True)
    text = (file := Path(folder, f"{name}.py")).read_text()
    assert not old or text.count(old) == 1
    file.write_text(text.replace(old, new))
    return file


def submit_body(name, code, folder="."):
    """The solution, with `code` in place of what its pass does."""
    head = "op: ModuleOp) -> None:\n"
    return submit(name, head, f"{head}        {code}\n        return\n", folder)
