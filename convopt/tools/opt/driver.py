"""One run of `convopt-opt`: each piece of the input goes through the passes to the output."""

import os
import re
import sys
from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from convopt.dialects.context import new_context
from convopt.dialects.parser import parse_module, read_source, weights_beside
from convopt.dialects.printer import print_ir
from convopt.dialects.weights import WeightsWriter
from convopt.errors import Diagnostic, Error, handling_remarks, print_diagnostic
from convopt.pipeline import run_passes
from convopt.tools.ir_output import weights_file_for, weights_writer_for, write_ir
from convopt.tools.opt.expectations import mismatches, read_expectations

_SEPARATOR = "// -----"


class Driver:
    def __init__(self, arguments: Namespace) -> None:
        self._arguments = arguments
        self._context = new_context(arguments.allow_unregistered_dialect)
        self._filename = "<stdin>" if arguments.file == "-" else arguments.file
        self._weights_in = weights_beside(arguments.file)
        self._weights_out = weights_writer_for(arguments.output_file)
        self._seconds: dict[str, float] = defaultdict(float)
        self._has_failed = False

    def run(self) -> int:
        arguments = self._arguments
        text = read_source(arguments.file)
        pieces = [text]
        if arguments.split_input_file:
            pieces = re.split(rf"(?m)^[ \t]*{_SEPARATOR}[ \t]*$", text)
        outputs: list[str] = []
        first_line = 1
        for piece in pieces:
            outputs.append(self._process(piece, first_line))
            first_line += piece.count("\n")
        if arguments.mlir_timing:
            self._report_times()
        if not self._has_failed or arguments.output_file == "-":
            write_ir(arguments.output_file, f"{_SEPARATOR}\n".join(outputs), self._weights_out)
        return int(self._has_failed)

    def _process(self, text: str, first_line: int) -> str:
        """The output for one piece of the input. Its errors are reported here."""
        process = self._check if self._arguments.verify_diagnostics else self._compile
        try:
            return process(text, first_line)
        except Error as error:
            self._report(error.diagnostic)
            return ""

    def _report(self, problem: Diagnostic) -> None:
        print_diagnostic(problem)
        self._has_failed = True

    def _check(self, text: str, first_line: int) -> str:
        expected = read_expectations(text, self._filename, first_line)
        found: list[Diagnostic] = []
        output = ""
        try:
            with handling_remarks(found.append):
                output = self._compile(text, first_line)
        except Error as error:
            found.append(error.diagnostic)
        for problem in mismatches(expected, found):
            self._report(problem)
        return output

    def _compile(self, text: str, first_line: int) -> str:
        with self._timing("(parse)"):
            module = parse_module(text, self._filename, self._context, first_line, self._weights_in)
        for current in self._arguments.passes:
            self._apply(current, module)
        with self._timing("(print)"):
            if self._arguments.target in ("llvm", "asm"):
                return _native_code(module, self._arguments)
            return self._render(module, self._home_of_weights())

    def _home_of_weights(self) -> WeightsWriter | None:
        """The output gets a weights file if the input has one. Otherwise it is self-contained."""
        source, output = self._arguments.file, self._arguments.output_file
        if (file := self._weights_in.file) is None:
            return None
        is_in_place = os.path.realpath(source) == os.path.realpath(output)
        if file == weights_file_for(output) and not is_in_place:
            raise Error(f"writing {output} would replace {file}, the weights of {source}")
        return self._weights_out

    def _apply(self, current: ModulePass, module: ModuleOp) -> None:
        arguments, name = self._arguments, current.name
        if arguments.mlir_print_ir_before_all or name in arguments.mlir_print_ir_before:
            _dump(f"Before {name}", self._render(module))
        is_shown = arguments.mlir_print_ir_after_all or name in arguments.mlir_print_ir_after
        before = None
        if arguments.mlir_print_ir_after_change:
            is_shown = is_shown or not arguments.mlir_print_ir_after
            before = print_ir(module) if is_shown else None
        with self._timing(name):
            run_passes(module, [current], self._context, verify_each=not arguments.disable_verify)
        if is_shown and (before is None or before != print_ir(module)):
            _dump(f"After {name}", self._render(module))

    def _render(self, module: ModuleOp, weights: WeightsWriter | None = None) -> str:
        arguments = self._arguments
        if arguments.target == "loops":
            from convopt.dialects.loop_view import print_loops

            return print_loops(module)
        style = arguments.print_op_generic, arguments.elide_above, arguments.print_debuginfo
        return print_ir(module, *style, weights)

    @contextmanager
    def _timing(self, name: str) -> Iterator[None]:
        start = perf_counter()
        yield
        self._seconds[name] += perf_counter() - start

    def _report_times(self) -> None:
        total = sum(self._seconds.values())
        print("Execution time report", file=sys.stderr)
        for name, seconds in (*self._seconds.items(), ("Total", total)):
            print(f"{seconds:10.4f} s {seconds / (total or 1):7.1%}  {name}", file=sys.stderr)


def _native_code(module: ModuleOp, arguments: Namespace) -> str:
    # These load NumPy and LLVM.
    from convopt.analysis.calls import entry_function
    from convopt.lowering.auto_schedule import AutoSchedule
    from convopt.model.runner import as_loops
    from convopt.runtime.native.program import assembly_of, llvm_of

    module = as_loops(module)
    scheduled = ["host", *(p.target for p in arguments.passes if isinstance(p, AutoSchedule))]
    code_of = llvm_of if arguments.target == "llvm" else assembly_of
    return code_of(module, entry_function(module), arguments.cpu or scheduled[-1])


def _dump(moment: str, text: str) -> None:
    print(f"// -----// IR Dump {moment} //----- //\n{text}", file=sys.stderr)
