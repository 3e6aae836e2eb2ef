"""`convopt-opt`: read MLIR, apply passes, and print the result."""

import atexit
import gc
import sys
from collections.abc import Sequence

from convopt.tools.shell import run_command


def main(words: Sequence[str] | None = None) -> int:
    return run_command(lambda: _run(sys.argv[1:] if words is None else words))


def _run(words: Sequence[str]) -> int:
    # Loading xDSL and building IR make many objects and little garbage. Searching them for cycles
    # at Python's usual rate, and once more at exit, takes a fifth of the time.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    from convopt.tools.opt.arguments import describe_passes, parse_arguments
    from convopt.tools.opt.driver import Driver

    arguments = parse_arguments(words)
    if arguments.version:
        from importlib.metadata import version

        print(f"convopt-opt {version('convopt')}, on xDSL {version('xdsl')}")
        return 0
    if arguments.list_passes:
        print(describe_passes(arguments.plugins))
        return 0
    return Driver(arguments).run()
