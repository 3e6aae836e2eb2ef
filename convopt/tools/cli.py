"""The `convopt` command."""

from __future__ import annotations

import atexit
import gc
import sys
from argparse import Namespace
from collections.abc import Sequence
from importlib.metadata import version

from convopt.target import NAMED_TARGETS
from convopt.tools.course import add_course_commands, course
from convopt.tools.shell import ArgumentParser, run_command


def _add_source_options(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="an MLIR or ONNX file")
    parser.add_argument(
        "--shape",
        action="append",
        default=[],
        metavar="[NAME=]1x3x224x224",
        help="the shape of an input, or the size of a named dimension, as in batch=8",
    )
    parser.set_defaults(nominal=[])
    parser.add_argument(
        "--outputs",
        action="extend",
        nargs="+",
        metavar="NAME",
        help="end an ONNX model at these values, in place of its own outputs",
    )


def _add_nominal_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--nominal",
        action="append",
        default=[],
        metavar="[NAME=]1x3x224x224",
        help="keep the sizes symbolic, and make the code fastest at these; written as --shape is",
    )


def _add_compiling_options(parser: ArgumentParser) -> None:
    _add_source_options(parser)
    add = parser.add_argument
    add(
        "--constant",
        action="append",
        default=[],
        metavar="NAME[=X.npy]",
        help="fold this input at compile time, as weights are",
    )
    add(
        "--algorithm",
        default="auto",
        help="auto, direct, im2col, indirect, winograd, paired, int16, spatial-pack or strassen",
    )
    add(
        "--precision",
        default="full",
        choices=("full", "fast"),
        help="fast lets layers multiply in 16-bit integers, with errors of about 1e-3",
    )
    half = parser.add_mutually_exclusive_group().add_argument
    half("--half-weights", action="store_true", help="store all f32 weights as f16")
    half("--half-layer", action="append", default=[], metavar="NAME", help="or only this layer's")
    add("-p", "--pipeline", "--passes", help="passes to run in place of the default ones")
    add("--load-pass-plugin", action="append", default=[], metavar="FILE.py", help="more passes")
    add("--threads", type=int, help="by default, as many as the process has CPUs")
    add("--target", default="host", help=f"host, {', '.join(NAMED_TARGETS)}")
    add("--no-cache", action="store_true", help="neither read nor write the code cache")


def _add_model_options(parser: ArgumentParser) -> None:
    _add_compiling_options(parser)
    parser.set_defaults(backend="native")
    add = parser.add_argument
    add(
        "--input",
        action="extend",
        nargs="+",
        default=[],
        metavar="[NAME=]X.npy",
        help="inputs, in order or by name; an .npz file gives several, and NAME=3 a scalar; "
        "the others are random",
    )
    add("--seed", type=int, default=0, help="for the random inputs")


def _parser() -> ArgumentParser:
    parser = ArgumentParser(prog="convopt", description="Compile convolutions, and run them.")
    parser.add_argument("--version", action="version", version=f"convopt {version('convopt')}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add_command(name: str, summary: str) -> ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary)

    _add_model_options(run := add_command("run", "Run a file, and summarise or save its results."))
    run.add_argument("-o", "--output", metavar="OUT.npz", help="save the results")
    run.add_argument("--backend", default="native", choices=("native", "numpy"))
    run.add_argument("--stats", action="store_true", help="count arithmetic, traffic and misses")
    _add_model_options(
        check := add_command("check", "Execute the IR after every pass, and natively.")
    )
    _add_model_options(bench := add_command("bench", "Time a file, in total and per layer."))
    bench.add_argument("--json", action="store_true", help="print JSON in place of a table")
    bench.add_argument("--in-order", action="store_true", help="list the kernels as they run")
    bench.add_argument("--seconds", type=float, default=1.0, help="how long to measure")
    _add_model_options(explain := add_command("explain", "Say what was fused and chosen, and why."))
    explain.add_argument("--schedules", action="store_true", help="print each kernel's steps")
    explain.add_argument("--html", metavar="OUT", help="measure it too, and write a page")
    explain.add_argument("--seconds", type=float, default=1.0, help="how long --html measures")
    _add_compiling_options(
        show := add_command("show", "Draw the loops before and after each step.")
    )
    show.add_argument("-o", "--output", required=True, metavar="PAGE.html")
    show.add_argument("--clip", type=int, metavar="N", help="run N iterations of each loop at most")
    _add_model_options(tune := add_command("tune", "Measure the choices, and keep the best."))
    tune.add_argument("--seconds", type=float, default=120.0, help="the budget; 120 by default")
    _add_source_options(importer := add_command("import", "Turn an ONNX model into readable IR."))
    importer.add_argument("-o", "--output", default="-", metavar="MODEL.mlir")
    importer.set_defaults(command="import_")
    _add_compiling_options(export := add_command("export", "Write a model for C programs to link."))
    export.add_argument("-o", "--output", required=True, metavar="DIR")
    export.add_argument("--name", help="the prefix of its C names; by default, the name of FILE")
    for command in (run, check, bench, importer, export):
        _add_nominal_option(command)
    add_course_commands(add_command("course", "List, start and grade the course's exercises."))
    return parser


def _dispatch(options: Namespace) -> int:
    if options.command == "course":
        return course(options)
    from convopt.tools import commands  # Loads NumPy and LLVM, which --help does not need.

    atexit.register(gc.freeze)  # Python would take seconds to collect a network's IR at exit.
    getattr(commands, options.command)(options)
    return 0


def main(arguments: Sequence[str] | None = None) -> int:
    return run_command(lambda: _dispatch(_parser().parse_args(arguments)))


if __name__ == "__main__":
    sys.exit(main())
