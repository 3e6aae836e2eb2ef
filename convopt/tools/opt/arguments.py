"""The command line of `convopt-opt`: the flags of mlir-opt and of xdsl-opt, side by side."""

import argparse
import re
from collections.abc import Collection, Sequence
from inspect import cleandoc
from textwrap import fill, indent

from xdsl.passes import ModulePass

from convopt.errors import Error
from convopt.pipeline import (
    OWN_PASSES,
    WITHHELD_PASSES,
    Plugins,
    find_pass,
    is_required,
    load_plugin,
    options_of,
    parse_pipeline,
    pass_names,
    suggestion,
)
from convopt.tools.shell import ArgumentParser

# The first spelling names the attribute that holds the value.
_SWITCHES = {
    "--list-passes": "list the passes with their options",
    "--split-input-file": "treat the pieces between `// -----` lines separately",
    "--verify-diagnostics --parsing-diagnostics": "check the expected-error comments, and so on",
    "--allow-unregistered-dialect": "accept unknown ops in generic form",
    "--disable-verify": "do not verify the IR after each pass",
    "--print-op-generic --mlir-print-op-generic": "print ops in generic form",
    "--print-debuginfo --mlir-print-debuginfo": "print each op's source location",
    "--mlir-print-ir-before-all": "print the IR before each pass, on standard error",
    "--mlir-print-ir-after-all --print-between-passes": "print the IR after each pass, likewise",
    "--mlir-print-ir-after-change": "print the IR only after passes that change it",
    "--mlir-timing --time-passes": "report the time of each pass, on standard error",
    "--version -v": "print the version",
}
# These ask mlir-opt for what convopt-opt always does.
_IGNORED = ("--mlir-print-local-scope", "--mlir-disable-threading", "--verify-each")


def _parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="convopt-opt",
        usage="%(prog)s [FILE] [-p PIPELINE] [--PASS[=OPTIONS] ...] [flags]",
        description="Read MLIR, apply passes in the order given, and print the result.",
        epilog='Every pass is also a flag: --loop-tile="loops=i,j sizes=4,4". '
        "A long flag takes one dash or two.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("file", nargs="?", default="-", metavar="FILE", help="by default, standard input")
    add("-o", "--output-file", default="-", metavar="FILE", help="by default, standard output")
    add(
        *("-p", "--passes", "--pass-pipeline"),
        action="append",
        default=[],
        metavar="PIPELINE",
        help="such as 'loop-split{loop=i factor=4},cse', perhaps inside 'builtin.module(...)'",
    )
    add(
        *("-t", "--target"),
        choices=("mlir", "loops", "llvm", "asm"),
        default="mlir",
        help="loops is pseudo-code; llvm and asm are the native code",
    )
    add(
        "--cpu",
        metavar="TARGET",
        help="the target of -t llvm and -t asm; by default that of auto-schedule, or the host",
    )
    add("--load-pass-plugin", action="append", default=[], metavar="FILE.py", help="add its passes")
    for moment in ("before", "after"):
        add(
            f"--mlir-print-ir-{moment}",
            action="extend",
            type=lambda names: names.split(","),
            default=[],
            metavar="PASS",
            help=f"print the IR {moment} these passes, on standard error",
        )
    add(
        "--mlir-elide-elementsattrs-if-larger",
        dest="elide_above",
        type=int,
        metavar="N",
        help="leave out constants of more than N elements",
    )
    for spellings, description in _SWITCHES.items():
        add(*spellings.split(), action="store_true", help=description)
    add(*_IGNORED, action="store_true", help=argparse.SUPPRESS)
    return parser


def parse_arguments(words: Sequence[str]) -> argparse.Namespace:
    """The flags, with the loaded `plugins`, and all the `passes` in command-line order."""
    parser = _parser()
    flags = parser._option_string_actions
    words = [_with_two_dashes(word, flags) for word in words]
    plugins: dict[str, type[ModulePass]] = {}
    for path in parser.parse_known_args(words)[0].load_pass_plugin:
        plugins |= load_plugin(path)
    arguments = parser.parse_args([_as_pipeline_flag(word, flags, plugins) for word in words])
    arguments.plugins = plugins
    arguments.passes = [step for text in arguments.passes for step in parse_pipeline(text, plugins)]
    for name in arguments.mlir_print_ir_before + arguments.mlir_print_ir_after:
        find_pass(name, plugins)
    return arguments


def _with_two_dashes(word: str, flags: Collection[str]) -> str:
    name = word.partition("=")[0]
    return f"-{word}" if re.fullmatch(r"-[a-z][\w-]+", name) and name not in flags else word


def _as_pipeline_flag(word: str, flags: Collection[str], plugins: Plugins) -> str:
    """`--cse` is short for `--passes=cse`, and `--a="x=1"` for `--passes=a{x=1}`."""
    flag, _, options = word.partition("=")
    if not flag.startswith("--") or flag == "--" or flag in flags:
        return word
    if flag[2:] not in WITHHELD_PASSES and flag[2:] not in (names := pass_names(plugins)):
        known = [*flags, *(f"--{name}" for name in names)]
        raise Error(
            f"unknown flag or pass '{flag}'{suggestion(flag, known)}",
            notes=["convopt-opt --help lists the flags, and --list-passes the passes"],
        )
    return f"--passes={flag[2:]}{{{options}}}"


def describe_passes(plugins: Plugins) -> str:
    """What `--list-passes` prints."""
    lines: list[str] = []
    described = dict.fromkeys([*plugins, *OWN_PASSES])
    for name in described:
        kind = find_pass(name, plugins)
        options = [
            f"{key}=..." if is_required(option) else f"[{key}={_default(option.default)}]"
            for key, option in options_of(kind).items()
        ]
        summary = cleandoc(kind.__doc__ or "").partition("\n\n")[0]
        lines += [" ".join([name, *options]), indent(summary, "    ")]
    others = " ".join(name for name in pass_names(plugins) if name not in described)
    lines += ["", "From xDSL:", indent(fill(others, 96, break_on_hyphens=False), "    ")]
    return "\n".join(lines)


def _default(value: object) -> str:
    return str(value) if isinstance(value, str | int | float) else "..."
