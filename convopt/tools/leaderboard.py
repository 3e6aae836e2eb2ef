"""Timing a student's output. It is native code, so it runs as confined as the submission did."""

import json
import sys
from collections.abc import Sequence

from convopt.course.processes import confine_this_process, run_confined

_MOST_SECONDS = 120


def gflops(timed: Sequence[tuple[str, int]], user: str | None) -> float:
    """On one thread, of IR texts with their floating-point operations. 0 if they do not run."""
    ending = run_confined(__name__, json.dumps(timed), _MOST_SECONDS, user)
    return float(ending.output) if ending.exit_code == 0 else 0


def main() -> None:
    from convopt.course.checks import private_generator
    from convopt.dialects.parser import parse_module
    from convopt.model.runner import NativeRunner, compile_natively
    from convopt.tools.bench import measure

    timed, flops, milliseconds = json.load(sys.stdin), 0, 0.0
    with open(confine_this_process(), "w") as stream:
        for ir, its_flops in timed:
            runner = NativeRunner(*compile_natively(parse_module(ir)), threads=1)
            inputs = [p.random(private_generator()) for p in runner.interface.signature.inputs]
            flops += its_flops
            milliseconds += measure(runner, inputs, seconds=0.5).total.milliseconds
        print(round(flops / milliseconds / 1e6, 1), file=stream)


if __name__ == "__main__":
    main()
