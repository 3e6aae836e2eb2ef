"""Running a submission in a child process, which reports only IR and messages."""

import json
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from convopt.course.processes import run_confined
from convopt.errors import Error

# The child limits its own CPU time. This is for one that sleeps, or ignores the limit.
_GRACE_SECONDS = 5
# A busy machine may give the child only a part of a core.
_WALL_SECONDS_PER_CPU_SECOND = 4


@dataclass(frozen=True)
class Job:
    file: str
    pass_name: str
    inputs: Sequence[tuple[str, str]]
    """The IR and the pass's options, for each run."""
    forbidden: Sequence[str]
    seconds: float
    data: Sequence[str] = ()
    """The exercise's files, which the submission finds beside itself."""
    user: str | None = None


@dataclass(frozen=True)
class Outcome:
    kind: Literal["printed", "refused", "failed", "stopped", "forbidden"]
    text: str
    """The IR if it was printed, and otherwise a message."""


def run_submission(job: Job) -> list[Outcome]:
    """One outcome for each input, or fewer if something stopped the child. That is the last."""
    file, seconds = Path(job.file), job.seconds * _WALL_SECONDS_PER_CPU_SECOND + _GRACE_SECONDS
    with TemporaryDirectory() as name:
        _copy_files(job, folder := Path(name))
        request = json.dumps(asdict(replace(job, file=str(folder / file.name))))
        ending = run_confined("convopt.course.child", request, seconds, job.user, folder)
    outcomes = [
        replace(outcome, text=outcome.text.replace(str(folder / file.name), job.file))
        for outcome in _read_outcomes(ending.output)
    ][: len(job.inputs)]
    if len(outcomes) == len(job.inputs) or {"stopped", "forbidden"} & {o.kind for o in outcomes}:
        return outcomes
    reason = f"the submission ended its process early, with exit code {ending.exit_code}"
    if ending.exit_code is None:
        reason = f"still running after {seconds:g} s; is there an endless loop?"
    return [*outcomes, Outcome("stopped", reason)]


def _copy_files(job: Job, folder: Path) -> None:
    """The child works on copies, so it needs no right to the student's folder or the teacher's."""
    # A link could make this process copy what the other user may not read.
    own = [p for p in Path(job.file).parent.glob("*.py") if not (job.user and p.is_symlink())]
    try:
        for source in filter(Path.is_file, [*own, *map(Path, job.data)]):
            shutil.copyfile(source, folder / source.name).chmod(0o644)
    except OSError as error:
        raise Error(f"cannot copy {error.filename}: {error.strerror}") from None
    if job.user:
        folder.chmod(0o755)


def _read_outcomes(output: str) -> Iterator[Outcome]:
    # A killed child may leave half a line, and a submission may write anything.
    with suppress(ValueError, TypeError, RecursionError):
        for line in output.splitlines():
            yield Outcome(*map(str, json.loads(line)))  # pyright: ignore[reportArgumentType]
