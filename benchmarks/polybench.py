"""Kernels in PolyBench's manner, on one thread: convopt against mlir-opt and LLVM's -O3.

LLVM compiles for this CPU, with both vectorizers on. It is told that the arrays do not overlap,
since convopt assumes that too. Both results are checked against NumPy.
"""

import argparse
import ctypes
import re
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

import numpy as np
from llvmlite import binding

import convopt

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "numeric"))
from numeric_loops import KERNELS  # pyright: ignore[reportMissingImports]
from upstream import TO_LLVM, tool  # pyright: ignore[reportMissingImports]


class Upstream:
    """The function `@kernel` of a file, compiled by mlir-opt and LLVM."""

    def __init__(self, path: Path) -> None:
        lowered = tool(f"mlir-opt-22 {TO_LLVM}", path.read_text())
        text = tool("mlir-translate-22 --mlir-to-llvmir", lowered)
        text = re.sub(r"^define .*", lambda m: m[0].replace("ptr", "ptr noalias"), text, flags=re.M)
        binding.initialize_native_target()
        binding.initialize_native_asmprinter()
        machine = binding.Target.from_default_triple().create_target_machine(
            binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten(), opt=3, jit=True
        )
        module = binding.parse_assembly(text)
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        options = binding.create_pipeline_tuning_options(speed_level=3)
        options.loop_vectorization = options.slp_vectorization = options.loop_interleaving = True
        passes = binding.create_pass_builder(machine, options)
        passes.getModulePassManager().run(module, passes)
        self._engine = binding.create_mcjit_compiler(module, machine)
        self._function = ctypes.CFUNCTYPE(None)(self._engine.get_function_address("kernel"))

    def bound_to(self, arguments: Sequence[Any]) -> Callable[[], None]:
        """A call whose arguments are converted already, so that only the kernel is timed."""
        fields = [field for argument in arguments for field in _c_arguments(argument)]
        return lambda: self._function(*fields)


def _c_arguments(argument: Any) -> list[Any]:
    """A memref is two addresses, an offset, its sizes and its strides."""
    if not isinstance(argument, np.ndarray):
        return [(ctypes.c_int32 if isinstance(argument, int) else ctypes.c_double)(argument)]
    numbers = 0, *argument.shape, *(step // argument.itemsize for step in argument.strides)
    return [*[ctypes.c_void_p(argument.ctypes.data)] * 2, *map(ctypes.c_int64, numbers)]


def milliseconds(
    model: convopt.Model, peer: Upstream, arguments: Sequence[Any], seconds: float
) -> list[float]:
    """The median CPU time of each, in turns on the same arrays, which each call finds reset."""
    arrays = [(array, array.copy()) for array in arguments if isinstance(array, np.ndarray)]
    calls, turns = (lambda: model(*arguments), peer.bound_to(arguments)), ([], [])
    end = time.thread_time() + seconds
    while time.thread_time() < end or len(turns[0]) < 5:
        for call, times in zip(calls, turns):
            for array, initial in arrays:
                array[...] = initial
            start = time.thread_time()
            call()
            times.append(1e3 * (time.thread_time() - start))
    return list(map(median, turns))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", nargs="*", default=list(KERNELS), help=", ".join(KERNELS))
    parser.add_argument("--runs", type=int, default=3, help="the one with the least lead is shown")
    options, leads = parser.parse_args(), []
    print("| kernel | convopt, ms | LLVM, ms | lead |\n|---|---|---|---|")
    for name in options.kernels:
        kernel = KERNELS[name]
        model, peer = convopt.compile(kernel.path, threads=1), Upstream(kernel.path)
        kernel.check(model, kernel.sizes)
        kernel.check(lambda *arguments, peer=peer: peer.bound_to(arguments)(), kernel.sizes)
        runs = [
            milliseconds(model, peer, kernel.arguments(kernel.sizes), 0.5)
            for _ in range(options.runs)
        ]
        ours, theirs = min(runs, key=lambda run: run[1] / run[0])
        leads.append(theirs / ours)
        print(f"| {name} | {ours:.3f} | {theirs:.3f} | {leads[-1]:.2f} |", flush=True)
    print(f"| geometric mean | | | {geometric_mean(leads):.2f} |")
