"""Running a submission in a child process. That contains accidents; it is not a sandbox."""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

# The child limits its own CPU time. This is for one that sleeps, or ignores the limit.
_GRACE_SECONDS = 5


@dataclass(frozen=True)
class Job:
    file: str
    pass_name: str
    inputs: Sequence[tuple[str, str]]
    """The IR and the pass's options, for each run."""
    forbidden: Sequence[str]
    seconds: float


@dataclass(frozen=True)
class Outcome:
    kind: Literal["printed", "refused", "failed", "stopped", "forbidden"]
    text: str
    """The IR if it was printed, and otherwise a message."""


def run_submission(job: Job) -> list[Outcome]:
    """One outcome for each input. What stops the child is the outcome of all that remain."""
    with TemporaryDirectory() as folder:
        job_file, outcome_file = Path(folder, "job.json"), Path(folder, "outcomes.jsonl")
        job_file.write_text(json.dumps(asdict(job)))
        outcome_file.touch()
        ending = _run_child([str(job_file), str(outcome_file)], job.seconds + _GRACE_SECONDS)
        outcomes: list[Outcome] = []
        with suppress(ValueError, TypeError):  # A killed child may leave half a line.
            for line in outcome_file.read_text().splitlines():
                outcomes.append(Outcome(**json.loads(line)))
    if not outcomes or outcomes[-1].kind not in ("stopped", "forbidden"):
        outcomes.append(Outcome("stopped", ending))
    return (outcomes + outcomes[-1:] * len(job.inputs))[: len(job.inputs)]


def _run_child(arguments: Sequence[str], seconds: float) -> str:
    """Says how the child ended."""
    child = subprocess.Popen(
        # With -P, a student's file cannot stand in for a module that the child imports.
        [sys.executable, "-P", "-m", "convopt.course.child", *arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONHASHSEED": "0", "OPENBLAS_NUM_THREADS": "1"},
        start_new_session=True,
    )
    try:
        return f"the submission ended its process early, with exit code {child.wait(seconds)}"
    except subprocess.TimeoutExpired:
        return f"still running after {seconds:g} s; is there an endless loop?"
    finally:
        if child.poll() is None:
            os.killpg(child.pid, signal.SIGKILL)
            child.wait()
