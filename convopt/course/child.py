"""The process in which a submission runs. It reports IR and errors, and knows nothing of scores."""

import gc
import json
import os
import sys
import traceback
from collections.abc import Iterator
from dataclasses import astuple

from convopt.course.processes import confine_this_process
from convopt.course.submission import Job, Outcome
from convopt.course.time_limit import OutOfTime, time_limit
from convopt.course.watch import Watch
from convopt.dialects.context import new_context
from convopt.dialects.parser import parse_module
from convopt.dialects.printer import print_ir
from convopt.dialects.verifier import verify
from convopt.errors import Error
from convopt.pipeline import Plugins, load_plugin, parse_pipeline, run_passes


def _apply(job: Job, ir: str, options: str, plugins: Plugins, watch: Watch) -> Outcome:
    context = new_context(allow_unregistered=True)
    module = parse_module(ir, "case.mlir", context)
    try:
        with watch.watching():
            passes = parse_pipeline(f"{job.pass_name}{{{options}}}", plugins)
            run_passes(module, passes, context, verify_each=False)
    except Error as error:
        # An error with a cause stands for an exception that the pass did not mean to raise.
        if error.__cause__:
            return Outcome("failed", str(error))
        return Outcome("refused", "\nnote: ".join([error.message, *error.notes]))
    try:
        verify(module)
    except Error as error:
        return Outcome("failed", f"the pass left invalid IR: {error.message}")
    return Outcome("printed", print_ir(module))


def _run(job: Job, watch: Watch) -> Iterator[Outcome]:
    try:
        with time_limit(job.seconds):
            with watch.watching():
                plugins = load_plugin(job.file)
            if job.pass_name not in plugins:
                raise Error(f"{job.file} must define a pass whose name is '{job.pass_name}'")
            for ir, options in job.inputs:
                yield _apply(job, ir, options, plugins, watch)
    except Error as error:
        yield Outcome("stopped", str(error))
    except OutOfTime as error:
        frames = traceback.extract_tb(error.__traceback__)
        places = [f", at {job.file}:{f.lineno}" for f in frames if f.filename == job.file]
        message = f"still running after {job.seconds:g} s{''.join(places[-1:])}"
        yield Outcome("stopped", f"{message}; is there an endless loop?")


def outcomes_of(job: Job) -> Iterator[Outcome]:
    """Run the submission in this process, which is fit for nothing else afterwards."""
    gc.set_threshold(200_000)  # Building IR makes many objects and little garbage.
    watch = Watch(job.forbidden)
    for outcome in _run(job, watch):
        if watch.offence:
            yield Outcome("forbidden", watch.offence)
            return
        yield outcome


def main() -> None:
    job = Job(**json.load(sys.stdin))
    with open(confine_this_process(), "w") as stream:
        for outcome in outcomes_of(job):
            print(json.dumps(astuple(outcome)), file=stream, flush=True)
    os._exit(0)  # A thread that the submission left running would keep the process.


if __name__ == "__main__":
    main()
