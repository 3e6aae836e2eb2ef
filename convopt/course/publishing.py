"""What leaves the teacher's machine: the students' folder, and the archive for Gradescope."""

import shlex
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from jinja2 import StrictUndefined, Template

from convopt.course.catalog import PUBLIC_SEED, Catalog, Entry
from convopt.course.classroom import require_solvable
from convopt.course.grader import Grader
from convopt.course.wheel import files_under, students_wheel, zipped
from convopt.errors import Error

_TEMPLATES = Path(__file__).parent / "templates"


def _render(name: str, **values: object) -> bytes:
    text = (_TEMPLATES / f"{name}.jinja").read_text("utf-8")
    template = Template(text, keep_trailing_newline=True, undefined=StrictUndefined)
    return template.render(values, quote=shlex.quote).encode()


def publish(entries: Sequence[Entry], directory: Path) -> list[Path]:
    """Make `directory`, whole or not at all. Returns what it holds."""
    wheel, contents = students_wheel((Catalog().entries | {e.name: e for e in entries}).values())
    readme = _render("README.md", wheel=wheel, names=[entry.name for entry in entries])
    try:
        if directory.exists() and any(directory.iterdir()):
            raise Error(f"{directory} is not empty; publish into a new folder")
        directory.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=directory.parent) as scratch:
            (draft := Path(scratch, "draft")).mkdir()
            (draft / wheel).write_bytes(contents)
            (draft / "README.md").write_bytes(readme)
            for entry in entries:
                _copy_public_files(entry, draft / entry.folder.name)
            draft.replace(directory)
    except OSError as error:
        raise Error(f"cannot write {directory}: {error.strerror}") from None
    return sorted(directory.iterdir())


def _copy_public_files(entry: Entry, folder: Path) -> None:
    entry.parts(PUBLIC_SEED)
    folder.mkdir(exist_ok=True)
    for path in entry.public_files:
        shutil.copyfile(path, folder / path.name)
    try:
        Entry(folder).parts(PUBLIC_SEED)
    except Error as error:
        message = f"'{entry.name}' does not work from its public files alone"
        notes = [error.message, "list the files that it reads in Exercise(files=[...])"]
        raise Error(message, notes=notes) from None


def gradescope_archive(grader: Grader) -> bytes:
    """The scripts, the seed, the exercise with its hidden cases, and a wheel with neither."""
    entry, (parts, _) = grader.entry, grader.cases
    require_solvable(grader)
    wheel, contents = students_wheel(Catalog().entries.values())
    options = [f"--only={entry.name}"]
    options += [f"--time-limit={grader.seconds}"] if grader.seconds else []
    options += ["--leaderboard"] if any(c.flops for part in parts for c in part.cases) else []
    python = f"{sys.version_info.major}.{sys.version_info.minor}"
    files = {
        "setup.sh": _render("setup.sh", wheel=wheel, python=python),
        "run_autograder": _render("run_autograder", options=shlex.join(options)),
        "seed": f"{grader.seed}\n".encode(),
        wheel: contents,
    }
    for path in files_under(entry.folder):
        if path != entry.solution:
            name = path.relative_to(entry.folder.parent).as_posix()
            files[f"exercises/{name}"] = path.read_bytes()
    return zipped(files)
